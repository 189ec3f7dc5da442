"""A fit as ArviZ data, and as a netCDF file. docs/saved-fits.md describes the format."""

import io
import json
import os
import uuid
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stanmix.backend.sampler import STATISTICS
from stanmix.data.observations import Observations
from stanmix.data.rounding import Rounding
from stanmix.data.rows import Rows
from stanmix.inference import convergence, likelihood
from stanmix.inference.posterior import Posterior
from stanmix.model.families import family_named
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior
from stanmix.model.spaces import Circle, Line
from stanmix.model.specification import Model
from stanmix.parsing import arguments

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 1
_VERSION_KEY = "stanmix_format_version"
_PARAM_DIMENSIONS = {
    "mu": ("sample", "component"),
    "spread": ("sample", "component"),
    "p": ("sample", "component"),
    "weights": ("sample", "group", "component"),
    "sd_groups": ("sample",),
}
_RUN_FACTS = ("reruns", "mode_masses", "nodes", "compression_error")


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


def write(
    path: str | os.PathLike[str],
    model: Model,
    observations: Observations,
    posterior: Posterior,
    is_prior: bool,
) -> None:
    import xarray

    rows = observations.rows
    header = {
        "model": asdict(model) | {"family": model.family.name},
        "rounding": asdict(observations.rounding) if observations.rounding else None,
        "limits": observations.limits,
        "missing": rows.missing,
        "index": _index_header(rows.index),
        "is_prior": is_prior,
        "diagnosed": list(posterior.convergence.index),
        "run": {name: getattr(posterior, name) for name in _RUN_FACTS},
    }
    text = np.frombuffer(json.dumps(header, default=np.generic.item).encode(), np.uint8)
    arrays = {
        name: (dims, getattr(posterior.params, name)) for name, dims in _PARAM_DIMENSIONS.items()
    }
    arrays |= {
        "header": (("header_byte",), text),
        "statistics": (("chain", "draw", "statistic"), posterior.statistics),
        "convergence": (("diagnosed", "measure"), posterior.convergence.to_numpy()),
    }
    for name in ("y", "side", "source", "counts"):
        if getattr(rows, name) is not None:
            arrays[name] = (("input_row",), getattr(rows, name))
    tree = arviz_tree(model, observations, posterior, False)
    tree["stanmix"] = xarray.DataTree(xarray.Dataset(arrays))
    tree.attrs[_VERSION_KEY] = FORMAT_VERSION
    # HDF5 copes badly with a failed write, so it only ever writes to memory.
    content = io.BytesIO()
    checksums = {name: {"fletcher32": True} for name, (_, x) in arrays.items() if x.size}
    tree.to_netcdf(content, engine="h5netcdf", encoding={"/stanmix": checksums})
    _replace_atomically(Path(path).expanduser(), content.getbuffer())


def _replace_atomically(path: Path, content: memoryview) -> None:
    target = path.resolve()
    partial = target.with_name(f".stanmix-{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise type(error)(
            f"Could not save to {path}: {error.strerror}. Any earlier file there is intact. "
            "Choose a file name in a folder that exists, is writable and has free space."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def _index_header(index: pd.Index) -> dict[str, Any]:
    names = [None if name is None else str(name) for name in index.names]
    if isinstance(index, pd.RangeIndex):
        return {"names": names, "range": [index.start, index.stop, index.step]}
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    return {"names": names, "levels": [_level_header(level) for level in levels]}


def _level_header(level: pd.Index) -> dict[str, Any]:
    plain = [x if isinstance(x, str | int | float | None) else str(x) for x in level.tolist()]
    return {"dtype": str(level.dtype), "values": plain}


def _read_index(header: dict[str, Any]) -> pd.Index:
    if "range" in header:
        return pd.RangeIndex(*header["range"], name=header["names"][0])
    levels = []
    for level in header["levels"]:
        as_text = level["dtype"].startswith("interval")
        values = [None if x == "<NA>" else x for x in level["values"]]
        levels.append(pd.Index(values, dtype=object if as_text else level["dtype"]))
    index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
    return index.set_names(header["names"])


def read(path: str | os.PathLike[str]) -> tuple[Model, Observations, Posterior, bool]:
    import h5netcdf

    content = io.BytesIO(Path(path).expanduser().read_bytes())
    damaged = ValueError(
        f"{path} is not a complete stanmix fit: it is truncated, damaged or of another kind. "
        "Load a file written by Fit.save, and copy it again if the copy was interrupted."
    )
    try:
        with h5netcdf.File(content, "r") as file:
            version = int(file.attrs[_VERSION_KEY])
            if version == FORMAT_VERSION:
                return _assemble({name: x[...] for name, x in file["stanmix"].variables.items()})
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise damaged from error
    if version < FORMAT_VERSION:
        raise damaged
    raise ValueError(
        f"{path} has format version {version}, newer than this stanmix can read "
        f"({FORMAT_VERSION}). Upgrade stanmix."
    )


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _prior(saved: dict[str, Any]) -> Prior:
    return Prior(**{name: _tuples(value) for name, value in saved.items()})


def _model(header: dict[str, Any]) -> Model:
    saved = {name: _tuples(value) for name, value in header.items()}
    saved["family"] = family_named(saved["family"])
    saved["space"] = (Circle if saved["family"].circular else Line)(**saved["space"])
    saved["sd_groups"] = _prior(saved["sd_groups"])
    for name in ("means", "spreads"):
        saved[name] = tuple(map(_prior, saved[name]))
    return Model(**saved)


def _assemble(arrays: dict[str, Any]) -> tuple[Model, Observations, Posterior, bool]:
    header = json.loads(arrays["header"].tobytes())
    model = _model(header["model"])
    columns = arrays["y"], arrays["side"], arrays["source"], arrays.get("counts")
    rows = Rows(*columns, _read_index(header["index"]), model.groups, header["missing"])
    rounding = Rounding(**header["rounding"]) if header["rounding"] else None
    posterior = Posterior(
        Params(*(arrays[field.name] for field in fields(Params))),
        arrays["statistics"],
        pd.DataFrame(arrays["convergence"], header["diagnosed"], convergence.COLUMNS),
        **{name: _tuples(value) for name, value in header["run"].items()},
    )
    observations = Observations(rows, model.space, rounding, _tuples(header["limits"]))
    return model, observations, posterior, header["is_prior"]
