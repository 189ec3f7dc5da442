"""Which parameters get a panel."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanmix.results.draw_sources import draws_of

_MOST_PANELS = 36


def read_draws(source: Any, name: str) -> pd.DataFrame:
    try:
        draws = draws_of(source).rename(columns=str)
    except ValueError as error:
        raise ValueError(f"`{name}` can't be plotted. {error}") from None
    if draws.columns.has_duplicates or not len(draws.columns):
        raise ValueError(
            f"`{name}` has the numeric columns {list(draws.columns[:20])}. "
            "Pass draws with one column for each of one or more parameters."
        )
    return draws


def chosen_parameters(draws: pd.DataFrame, desired: Any, room: int) -> tuple[list[str], str]:
    """The parameters to draw, by default as many as there is `room` for, and a note if not all."""
    names = list(draws.columns)
    if desired is None:
        chosen = list(draws.columns[np.isfinite(draws).any()]) or names
        if len(chosen) > room:
            # A few of many groups, or of a long vector, would say little.
            scalars = [name for name in chosen if "_for_" not in name and "[" not in name]
            sds = [name for name in chosen if re.match(r"sd_\w+\[", name)]
            levels = {name[3:].partition("[")[2][:-1] for name in sds}
            scalars += [x for x in chosen if x not in sds and _is_coefficient(x, levels)] + sds
            chosen = (scalars or chosen)[:room]
        return chosen, f"{len(chosen)} of {len(names):,} parameters" * (len(chosen) < len(names))
    several = isinstance(desired, Iterable) and not isinstance(desired, str)
    chosen = list(dict.fromkeys(map(str, desired if several else [desired])))
    refuse_unknown(chosen, names, "params_desired")
    if not 1 <= len(chosen) <= _MOST_PANELS:
        raise ValueError(
            f"`params_desired` must name 1 to {_MOST_PANELS} parameters; got {len(chosen):,}. "
            "Leave it out, or spread them over several plots."
        )
    return chosen, ""


def _is_coefficient(name: str, random_terms: set[str]) -> bool:
    """Whether it is like mu[age] or mu[sex=m], and not one random level's or a vector's element."""
    inside = re.fullmatch(r"\w+\[([^\d=].*)\]", name)
    return bool(inside and not any(inside[1].startswith(f"{term}=") for term in random_terms))


def by_parameter(values: Any, name: str) -> dict[str, Any]:
    """A dict, a Series or a one-row table, keyed by parameter."""
    if isinstance(values, pd.DataFrame) and len(values) == 1:
        values = values.iloc[0]
    if values is not None and not isinstance(values, Mapping | pd.Series):
        raise ValueError(
            f"`{name}` must be keyed by parameter; got a {type(values).__name__}. "
            'Pass a dict such as {"mu": ...}, or a Series.'
        )
    return {} if values is None else {str(key): value for key, value in values.items()}


def refuse_unknown(given: Iterable[str], names: list[str], argument: str) -> None:
    for name in given:
        if name not in names:
            known = ", ".join(names[:20]) + ", ..." * (len(names) > 20)
            raise ValueError(
                f"`{argument}` names {name!r}, which is not a parameter. Choose from: {known}."
            )
