"""A fit as a netCDF file. docs/saved-fits.md describes the format."""

import io
import json
import os
import uuid
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stanmix.data.observations import Observations
from stanmix.data.rows import Rows
from stanmix.inference.posterior import Posterior
from stanmix.model.specification import Model
from stanmix.results import format_1
from stanmix.results.arviz_data import arviz_tree
from stanmix.results.saved_labels import as_plain, encode, encode_level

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
        "model": asdict(replace(model, groups=tuple(map(as_plain, model.groups))))
        | {"family": model.family.name},
        "rounding": asdict(observations.rounding) if observations.rounding else None,
        "limits": observations.limits,
        "missing": rows.missing,
        **_label_headers(rows),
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


def _label_headers(rows: Rows) -> dict[str, Any]:
    """`index` holds labels of most types as text, and `labels` restores their types."""
    index, levels = rows.index.labels, []
    plain: dict[str, Any] = {"names": [name if name is None else str(name) for name in index.names]}
    if isinstance(index, pd.RangeIndex):
        plain["range"] = [index.start, index.stop, index.step]
    else:
        levels = [index.get_level_values(place) for place in range(index.nlevels)]
        plain["levels"] = [
            {"dtype": str(level.dtype), "values": list(map(as_plain, level.tolist()))}
            for level in levels
        ]
    typed = {
        "groups": list(map(encode, rows.groups)),
        "index_given": rows.index.given,
        "index_names": list(map(encode, index.names)),
        "index_levels": list(map(encode_level, levels)),
    }
    return {"index": plain, "labels": typed}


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
                return format_1.read(
                    {name: x[...] for name, x in file["stanmix"].variables.items()}
                )
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise damaged from error
    if version < FORMAT_VERSION:
        raise damaged
    raise ValueError(
        f"{path} has format version {version}, newer than this stanmix can read "
        f"({FORMAT_VERSION}). Upgrade stanmix."
    )
