"""A fit, or many, as a netCDF file. docs/saved-fits.md describes the format."""

from __future__ import annotations

import io
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from stanmix.arrays import AnyArray
from stanmix.data.observations import Observations
from stanmix.inference.posterior import Posterior
from stanmix.model.specification import Model
from stanmix.parsing.labels import Label, label_titles
from stanmix.results import format_1, format_2
from stanmix.results.arviz_data import ArvizGroups
from stanmix.results.evidence import Evidence
from stanmix.results.saved_labels import decode, encode

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 2
_READERS = {1: format_1.read, 2: format_2.read}
_VERSION_KEY = "stanmix_format_version"
_OWN, _CONTENTS = "stanmix", "stanmix_fits"

# The arguments of `Fit`.
type Parts = tuple[Model, Observations, Posterior, bool]


class SavedFailure(Exception):
    """What a file keeps of the exception of a fit that failed: its type's name and its message."""

    def __init__(self, type_name: str, message: str) -> None:
        super().__init__(type_name, message)
        self.type_name, self.message = type_name, message

    @classmethod
    def of(cls, error: BaseException) -> SavedFailure:
        return error if isinstance(error, cls) else cls(type(error).__name__, str(error))

    def __str__(self) -> str:
        return self.message


class Many(NamedTuple):
    """Fits and failures in order, and what each part of a key is called."""

    outcomes: dict[Label, Parts | SavedFailure]
    names: tuple[Label, ...]


def write(
    path: str | os.PathLike[str],
    model: Model,
    observations: Observations,
    posterior: Posterior,
    is_prior: bool,
) -> None:
    _write_trees(path, [("", _tree(model, observations, posterior, is_prior))])


def write_many(path: str | os.PathLike[str], many: Many) -> None:
    _write_trees(path, _trees(many))


def _tree(
    model: Model, observations: Observations, posterior: Posterior, is_prior: bool
) -> xarray.DataTree:
    import xarray

    arrays = format_2.write(model, observations, posterior, is_prior)
    named = model.free_quantities(posterior.params, posterior.split)
    tree = ArvizGroups(Evidence(model, observations, posterior), named, is_prior).for_file()
    tree[_OWN] = xarray.DataTree(xarray.Dataset(arrays))
    tree.attrs[_VERSION_KEY] = FORMAT_VERSION
    return tree


def _trees(many: Many) -> Iterator[tuple[str, xarray.DataTree]]:
    """Each fit's tree under the name of its group, and then the root with the list of them."""
    import xarray

    entries = []
    for place, (key, outcome) in enumerate(many.outcomes.items()):
        entry = {"key": encode(key)}
        if isinstance(outcome, SavedFailure):
            entry |= {"type": outcome.type_name, "message": outcome.message}
        else:
            entry["group"], tree = f"fit_{place}", _tree(*outcome)
            # HDF5 can't hold every character.
            tree.attrs["label"] = "".join(filter(str.isprintable, label_titles([key])[0]))
            yield entry["group"], tree
        entries.append(entry)
    text = json.dumps({"names": list(map(encode, many.names)), "fits": entries})
    contents = xarray.Dataset({"header": ("header_byte", np.frombuffer(text.encode(), np.uint8))})
    root = xarray.Dataset(attrs={_VERSION_KEY: FORMAT_VERSION})
    yield "", xarray.DataTree.from_dict({"/": root, _CONTENTS: contents})


def _write_trees(
    path: str | os.PathLike[str], trees: Iterable[tuple[str, xarray.DataTree]]
) -> None:
    """Group by group, since one DataTree of many fits would take quadratic time to build."""
    import h5netcdf
    from xarray.backends import H5NetCDFStore

    # HDF5 copes badly with a failed write, so it only ever writes to memory.
    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        for prefix, tree in trees:
            for node in tree.subtree:
                name = f"{prefix}{node.path}".strip("/")
                group, dataset = file.create_group(name) if name else file, node.to_dataset()
                checked = dataset.data_vars if node.name in (_OWN, _CONTENTS) else ()
                checksums = {variable: {"fletcher32": True} for variable in checked}
                dataset.dump_to_store(H5NetCDFStore(group, mode="w"), encoding=checksums)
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


def read(path: str | os.PathLike[str]) -> Parts | Many:
    # Not h5netcdf, which searches the whole file for the dimensions of each variable.
    import h5py

    content = io.BytesIO(Path(path).expanduser().read_bytes())
    damaged = ValueError(
        f"{path} is not a complete stanmix fit: it is truncated, damaged or of another kind. "
        "Load a file written by `save`, and copy it again if the copy was interrupted."
    )
    try:
        with h5py.File(content, "r") as file:
            version = int(file.attrs[_VERSION_KEY].item())
            if version in _READERS:
                return (_read_many if _CONTENTS in file else _read_one)(file, version)
    except (OSError, KeyError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise damaged from error
    if version < FORMAT_VERSION:
        raise damaged
    raise ValueError(
        f"{path} has format version {version}, newer than this stanmix can read "
        f"({FORMAT_VERSION}). Upgrade stanmix."
    )


def _variables(group: Any) -> dict[str, AnyArray]:
    """netCDF keeps each dimension as a "scale" beside them."""
    return {name: x[...] for name, x in group.items() if not x.is_scale}


def _read_one(group: Any, version: int) -> Parts:
    return _READERS[version](_variables(group[_OWN]))


def _read_many(file: Any, version: int) -> Many:
    header = json.loads(_variables(file[_CONTENTS])["header"].tobytes())
    outcomes = {
        decode(entry["key"]): _read_one(file[entry["group"]], version)
        if "group" in entry
        else SavedFailure(entry["type"], entry["message"])
        for entry in header["fits"]
    }
    return Many(outcomes, tuple(map(decode, header["names"])))
