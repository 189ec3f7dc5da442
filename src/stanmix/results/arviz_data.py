"""A fit as ArviZ data."""

from typing import TYPE_CHECKING, Any

import numpy as np

from stanmix.backend.output import STATISTICS
from stanmix.data.observations import Observations
from stanmix.inference import likelihood
from stanmix.inference.posterior import Posterior
from stanmix.model.specification import Model
from stanmix.parsing import arguments

if TYPE_CHECKING:
    import xarray


def arviz_tree(
    model: Model, observations: Observations, posterior: Posterior, log_likelihood: bool
) -> "xarray.DataTree":
    import xarray

    shape, rows = posterior.statistics.shape[:2], observations.rows
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}

    def by_draw(arrays: dict[str, Any]) -> xarray.Dataset:
        dimensions = ("chain", "draw", "row")
        variables = {name: (dimensions[: x.ndim], x) for name, x in arrays.items()}
        return xarray.Dataset(variables, coords, {"inference_library": "stanmix"})

    columns = model.free_columns(posterior.params)
    statistics = dict(zip(STATISTICS, np.moveaxis(posterior.statistics, 2, 0), strict=True))
    for name, kind in (("diverging", bool), ("tree_depth", int), ("n_steps", int)):
        statistics[name] = statistics[name].astype(kind)
    usable = rows.usable
    groups = {
        # A slash would start a subgroup.
        "posterior": by_draw({n.replace("/", "%2F"): x.reshape(shape) for n, x in columns.items()}),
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
    return xarray.DataTree.from_dict(groups)
