"""A fit as ArviZ data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stanmix.backend.output import STATISTICS
from stanmix.data.observations import Observations
from stanmix.inference import likelihood
from stanmix.inference.posterior import Posterior
from stanmix.model.naming import Quantity, columns_of
from stanmix.model.specification import Model
from stanmix.parsing import arguments
from stanmix.parsing.labels import label_text

if TYPE_CHECKING:
    import xarray

_ATTRIBUTES = {"inference_library": "stanmix"}


def arviz_tree(
    model: Model,
    observations: Observations,
    posterior: Posterior,
    quantities: list[Quantity],
    log_likelihood: bool,
    dimensions: bool = False,
) -> xarray.DataTree:
    """With `dimensions`, the levels of a factor share a variable. Otherwise each has its own."""
    import xarray

    shape, rows = posterior.statistics.shape[:2], observations.rows
    coords = xarray.Coordinates({"chain": np.arange(shape[0]), "draw": np.arange(shape[1])})

    def by_draw(arrays: dict[str, Any]) -> xarray.Dataset:
        names = ("chain", "draw", "row")
        variables = {name: (names[: x.ndim], x) for name, x in arrays.items()}
        return xarray.Dataset(variables, coords, _ATTRIBUTES)

    statistics = dict(zip(STATISTICS, np.moveaxis(posterior.statistics, 2, 0), strict=True))
    for name, kind in (("diverging", bool), ("tree_depth", int), ("n_steps", int)):
        statistics[name] = statistics[name].astype(kind)
    usable = rows.usable
    groups = {
        "posterior": _posterior(quantities, coords, dimensions),
        "sample_stats": by_draw(statistics),
        "observed_data": xarray.Dataset({"y": ("row", rows.y[usable])}),
    }
    if log_likelihood:
        points = observations.points(rows, usable)
        if rows.counts is not None:
            arguments.check_cells(int(points.total), "The log-likelihood", "Use `compare`.")
            points = points[np.repeat(np.arange(len(points)), points.count.astype(int))]
            y = np.repeat(rows.y[usable], rows.counts[usable].astype(int))
            groups["observed_data"] = xarray.Dataset({"y": ("row", y)})
        cells = len(points) * len(posterior.params)
        arguments.check_cells(cells, "The log-likelihood", "Use `compare`, which needs none.")
        each = likelihood.pointwise(model.family, posterior.params, points) + points.log_units()
        groups["log_likelihood"] = by_draw({"y": each.reshape(*shape, -1)})
    # `from_dict` would copy and align each group a second time.
    tree = xarray.DataTree()
    tree.children = {name: xarray.DataTree(group) for name, group in groups.items()}
    return tree


def _posterior(
    quantities: list[Quantity], draws: xarray.Coordinates, dimensions: bool
) -> xarray.Dataset:
    import xarray

    def escaped(name: str) -> str:
        # A slash would start a subgroup.
        return name.replace("/", "%2F")

    by_draw, shape = ("chain", "draw"), (draws.sizes["chain"], draws.sizes["draw"])
    scalars = columns_of(one for one in quantities if not (dimensions and one.dimension))
    variables: dict[str, Any] = {
        escaped(name): (by_draw, values.reshape(shape)) for name, values in scalars.items()
    }
    coords: dict[str, list[Any]] = {}
    for one in quantities if dimensions else ():
        if one.dimension:
            numbers = pd.Index(one.labels, tupleize_cols=False).dtype.kind in "if"
            labels = list(one.labels if numbers else map(label_text, one.labels))
            name = escaped(one.dimension)
            while name in (*by_draw, *variables) or coords.setdefault(name, labels) != labels:
                name += "_"
            key = escaped(one.name) + "_" * (one.name in scalars)
            variables[key] = (*by_draw, name), one.values.reshape(*shape, -1)
    return xarray.Dataset(variables, draws.assign(coords) if coords else draws, _ATTRIBUTES)
