"""The writer and reader of format version 2, which docs/saved-fits.md describes.

Every key is spelt out, so that classes can change without changing what a file means.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import AnyArray
from stanmix.data.covariates import Data
from stanmix.data.observations import Observations
from stanmix.data.rows import Rows
from stanmix.inference.posterior import Posterior
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.parsing.labels import as_label
from stanmix.parsing.tables import Column, Table
from stanmix.results import saved_index, saved_parts, saved_regression
from stanmix.results.saved_labels import decode, encode

# By variable: the names of its dimensions, and its values.
type Arrays = dict[str, tuple[tuple[str, ...], AnyArray]]

_PARAMS = {
    "mu": (),
    "spread": (),
    "p": (),
    "shapes": ("shape",),
    "coefficients": ("column",),
    "sds": ("term",),
}


def write(model: Model, observations: Observations, posterior: Posterior, is_prior: bool) -> Arrays:
    """The variables of the file's `stanmix` group."""
    rows, data, params = observations.rows, observations.data, posterior.params
    arrays: Arrays = {
        name: (("sample", "component", *more), getattr(params, name))
        for name, more in _PARAMS.items()
    }
    if split := posterior.split:
        arrays["split_p"] = ("sample", "component"), split.p
        arrays["split_shapes"] = ("sample", "component", "shape"), split.shapes
        arrays["split_prevalence"] = ("sample", "boundary"), split.prevalence
    arrays["statistics"] = ("chain", "draw", "statistic"), posterior.statistics
    arrays["convergence"] = ("diagnosed", "measure"), posterior.convergence.to_numpy()
    for name in ("y", "side", "known", "cell", "counts"):
        if (values := getattr(rows, name)) is not None:
            arrays[name] = ("input_row",), values
    if rows.non_targets is not None:
        arrays["non_targets"] = ("distinct_row", "non_target"), rows.non_targets
    given = {} if data.table is None else {name: data.table[name] for name in data.kept}
    kept = {name: _as_column(values) for name, values in given.items()}
    for prefix, dimension, columns in (
        ("covariate", "distinct_row", rows.cells.columns),
        ("kept", "input_row", kept),
    ):
        arrays |= {
            f"{prefix}_{j}": ((dimension,), x.values) for j, x in enumerate(columns.values())
        }
    header = saved_parts.header_of(model, observations, posterior, is_prior) | {
        "regression": saved_regression.write(model.regression),
        "incomplete": rows.incomplete,
        "covariates": _described(rows.cells.columns),
        "kept": [
            one | {"categorical": isinstance(values.dtype, pd.CategoricalDtype)}
            for one, values in zip(_described(kept), given.values(), strict=True)
        ],
        "group_name": data.group_name,
        "y_name": data.y_name,
        "non_targets": data.non_targets,
    }
    text = json.dumps(header, default=lambda value: value.tolist())
    arrays["header"] = ("header_byte",), np.frombuffer(text.encode(), np.uint8)
    return {name: variable for name, variable in arrays.items() if variable[1].size}


def _as_column(values: pd.Series) -> Column:
    if pd.api.types.is_float_dtype(values):
        return Column(values.to_numpy(float, na_value=np.nan))
    ordered = isinstance(values.dtype, pd.CategoricalDtype)
    codes, distinct = pd.factorize(
        values.map(as_label, "ignore") if values.dtype == object else values, sort=ordered
    )
    return Column(codes, tuple(map(as_label, distinct)))


def _described(columns: Mapping[str, Column]) -> list[dict[str, Any]]:
    return [
        {"name": name, "levels": None if one.labels is None else list(map(encode, one.labels))}
        for name, one in columns.items()
    ]


def _columns(saved: list[Any], prefix: str, arrays: Mapping[str, AnyArray]) -> dict[str, Column]:
    return {
        one["name"]: Column(
            arrays[f"{prefix}_{j}"],
            None if one["levels"] is None else tuple(map(decode, one["levels"])),
        )
        for j, one in enumerate(saved)
    }


def read(arrays: Mapping[str, AnyArray]) -> tuple[Model, Observations, Posterior, bool]:
    """From the variables of the file's `stanmix` group. The last says whether it is a prior."""
    header = json.loads(arrays["header"].tobytes())
    regression = saved_regression.read(header["regression"])
    model = saved_parts.model(header["model"], regression)
    covariates = _columns(header["covariates"], "covariate", arrays)
    by_cell = arrays.get("covariate_0", arrays.get("non_targets"))
    rows = Rows(
        y=arrays["y"],
        side=arrays["side"],
        known=arrays["known"],
        cell=arrays["cell"],
        counts=arrays.get("counts"),
        index=saved_index.read(header),
        cells=Table(covariates, 1 if by_cell is None else len(by_cell)),
        non_targets=arrays.get("non_targets"),
        missing=header["missing"],
        incomplete=header["incomplete"],
    )
    kept = Table(_columns(header["kept"], "kept", arrays)).for_pandas()
    for one in header["kept"]:
        if one["levels"] is not None and not one["categorical"]:
            kept[one["name"]] = np.asarray(kept[one["name"]])
    table = pd.DataFrame(kept, rows.index.labels) if kept else None
    names = header["group_name"], header.get("y_name", "y"), tuple(header.get("non_targets", ()))
    data = Data(table, tuple(kept), *names)
    none = np.zeros((*arrays["mu"].shape, 0))
    params = Params(**{name: arrays.get(name, none) for name in _PARAMS})
    if params.coefficients.shape[2] != regression.starts[-1]:
        raise ValueError("The coefficients don't match the terms.")
    observations = saved_parts.observations(header, rows, model, data)
    return model, observations, saved_parts.posterior(header, arrays, params), header["is_prior"]
