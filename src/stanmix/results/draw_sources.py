"""Draws from any source, as a table."""

from typing import Any

import numpy as np
import pandas as pd

from stanmix.model.spaces import Circle
from stanmix.results.arviz_layout import angles_in, columns_in, is_arviz

# Stan's own columns, by name, since a user's label may end in two underscores too.
_STANS_OWN = {
    *("chain__", "iter__", "draw__", "lp__", "accept_stat__", "stepsize__", "int_time__"),
    *("treedepth__", "n_leapfrog__", "divergent__", "energy__"),
    *("log_p__", "log_g__", "log_q__", "lp_approx__", "path__"),
}


def draws_of(source: Any) -> pd.DataFrame:
    """A column per parameter, from a Fit, a DataFrame, a CmdStanPy fit or ArviZ data."""
    if isinstance(source, pd.Series):
        frame = source.to_frame("value" if source.name is None else source.name)
    elif isinstance(source, pd.DataFrame):
        frame = source
    elif isinstance(getattr(source, "draws", None), pd.DataFrame):
        frame = source.draws
    elif hasattr(source, "draws_pd"):
        frame = source.draws_pd()
        if "chain__" in frame:
            frame = frame.set_index(["chain__", "iter__"]).rename_axis(["chain", "draw"])
    elif is_arviz(source):
        # `arviz.extract` may have shuffled the draws, which would hide their autocorrelation.
        frame = columns_in(source).sort_index()
    elif isinstance(source, np.ndarray) and source.ndim == 1:
        frame = pd.DataFrame({"value": source})
    else:
        raise ValueError(
            "Draws must be a Fit, a Series or DataFrame of draws, a CmdStanPy fit or ArviZ data; "
            f"got a {type(source).__name__}."
        )
    if {"chain", "draw"} <= set(frame.columns):
        frame = frame.set_index(["chain", "draw"])
    frame = frame.loc[:, [name not in _STANS_OWN for name in frame]].select_dtypes("number")
    if not len(frame):
        raise ValueError("There are no draws to summarise. Pass at least one.")
    return frame


def angles_of(source: Any) -> dict[str, Circle]:
    """The columns of `draws_of` that are known to be angles, with their circle."""
    if isinstance(source, pd.Series | pd.DataFrame):
        return {}
    if isinstance(space := getattr(getattr(source, "model", None), "space", None), Circle):
        return dict.fromkeys(source.positions, space)
    return angles_in(source, intact=True) if is_arviz(source) else {}


def former_angles_of(source: Any) -> dict[str, Circle]:
    """Those that were angles, and have since been thinned or changed by arithmetic."""
    return angles_in(source, intact=False) if is_arviz(source) else {}
