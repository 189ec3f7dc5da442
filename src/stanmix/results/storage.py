"""A fit as a netCDF file. docs/saved-fits.md describes the format."""

import io
import os
import uuid
from pathlib import Path

from stanmix.data.observations import Observations
from stanmix.inference.posterior import Posterior
from stanmix.model.specification import Model
from stanmix.results import format_1, format_2
from stanmix.results.arviz_data import arviz_tree

FORMAT_VERSION = 2
_READERS = {1: format_1.read, 2: format_2.read}
_VERSION_KEY = "stanmix_format_version"


def write(
    path: str | os.PathLike[str],
    model: Model,
    observations: Observations,
    posterior: Posterior,
    is_prior: bool,
) -> None:
    import xarray

    arrays = format_2.write(model, observations, posterior, is_prior)
    named = model.free_quantities(posterior.params)
    tree = arviz_tree(model, observations, posterior, named, log_likelihood=False, dimensions=True)
    tree["stanmix"] = xarray.DataTree(xarray.Dataset(arrays))
    tree.attrs[_VERSION_KEY] = FORMAT_VERSION
    # HDF5 copes badly with a failed write, so it only ever writes to memory.
    content = io.BytesIO()
    checksums = {name: {"fletcher32": True} for name in arrays}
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
            if version in _READERS:
                return _READERS[version](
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
