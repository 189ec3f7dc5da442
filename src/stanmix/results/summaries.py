"""Summaries of draws: tables, contrasts and mastiff's helpers."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from stanmix.inference.convergence import convergence_table
from stanmix.model.spaces import Circle, circle_of, read_position
from stanmix.parsing import arguments
from stanmix.parsing.columns import as_series
from stanmix.parsing.readings import read
from stanmix.results.arviz_layout import angles_in, columns_in, is_arviz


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
        frame = columns_in(source)
    elif isinstance(source, np.ndarray) and source.ndim == 1:
        frame = pd.DataFrame({"value": source})
    else:
        raise ValueError(
            "Draws must be a Fit, a Series or DataFrame of draws, a CmdStanPy fit or ArviZ data; "
            f"got a {type(source).__name__}."
        )
    if {"chain", "draw"} <= set(frame.columns):
        frame = frame.set_index(["chain", "draw"])
    frame = frame.loc[:, [not str(name).endswith("__") for name in frame]].select_dtypes("number")
    if not len(frame):
        raise ValueError("There are no draws to summarise. Pass at least one.")
    return frame


def angles_of(source: Any) -> dict[str, Circle]:
    """The columns of `draws_of` that are known to be angles, with their circle."""
    if isinstance(source, pd.Series | pd.DataFrame):
        return {}
    if isinstance(space := getattr(getattr(source, "model", None), "space", None), Circle):
        return dict.fromkeys(source.positions, space)
    return angles_in(source) if is_arviz(source) else {}


def draw_index(chains: int, draws: int) -> pd.MultiIndex:
    codes = np.repeat(np.arange(chains), draws), np.tile(np.arange(draws), chains)
    levels = pd.RangeIndex(chains), pd.RangeIndex(draws)
    return pd.MultiIndex(levels, codes, names=["chain", "draw"], verify_integrity=False)


def interval_levels(prob: float) -> list[float]:
    tail = (1 - arguments.probability(prob, "prob")) / 2
    return [tail, 1 - tail]


def location_table(draws: pd.DataFrame, prob: float) -> pd.DataFrame:
    median, lower, upper = draws.quantile([0.5, *interval_levels(prob)]).to_numpy()
    columns = {"mean": draws.mean().to_numpy(), "sd": draws.std().to_numpy(), "median": median}
    return pd.DataFrame(
        columns | {"lower": lower, "upper": upper}, index=draws.columns, dtype=float
    )


def summarise(draws: Any, prob: float = 0.95) -> pd.DataFrame:
    """The table of `Fit.summary` for any derived answer, contrast or other draws."""
    frame = draws_of(draws)
    chains = 1
    if "chain" in frame.index.names:
        lengths = frame.groupby(level="chain").size()
        chains = len(lengths) if lengths.nunique() == 1 else 1
        # `arviz.extract` may have shuffled the draws, which would hide their autocorrelation.
        order = [name for name in ("chain", "draw") if name in frame.index.names]
        order = order if is_arviz(draws) else order[:1]
        frame = frame.sort_index(level=order, sort_remaining=False, kind="stable")
    columns = {str(j): values for j, values in enumerate(frame.to_numpy(float).T)}
    mixing = convergence_table(columns, chains).set_axis(frame.columns)
    return pd.concat([location_table(frame, prob), mixing], axis=1)


def difference(a: Any, b: Any, units: Any = None) -> Any:
    """The angle from `b` to `a`, the short way round, with no seam among its draws."""
    if isinstance(a, str) or isinstance(b, str):
        named = read(as_series(a if isinstance(a, str) else b, "a"), "a")
        units = circle_of(units, named.values, named.kind, "difference")
        a, b = (read_position(units, x, "difference") if isinstance(x, str) else x for x in (a, b))
    gap = a - b
    values = np.atleast_1d(np.asarray(gap, float))
    circle = circle_of(units, np.append(np.ravel(a), np.ravel(b)), "number", "difference")
    unwrapped = circle.report_means(values / circle.scale)
    unwrapped -= circle.period * np.floor(unwrapped.mean(axis=0) / circle.period + 0.5)
    return gap + (unwrapped - values).reshape(np.shape(gap))


def _each(fits: Any, measure: Callable[[pd.DataFrame], Any], combine: Callable[..., Any]) -> Any:
    if isinstance(fits, list | tuple):
        fits = dict(enumerate(fits))
    elif not isinstance(fits, Mapping) or is_arviz(fits):
        return measure(draws_of(fits))
    if not fits:
        raise ValueError("The list of fits is empty. Pass at least one.")
    return combine({label: measure(draws_of(fit)) for label, fit in fits.items()})


def _as_rows(series: dict[Any, pd.Series]) -> pd.DataFrame:
    return pd.DataFrame(series).T.rename_axis("fit")


def posterior_means(fits: Any) -> pd.Series | pd.DataFrame:
    """Each parameter's mean. A list or dict of fits gives a row per fit."""
    return _each(fits, pd.DataFrame.mean, _as_rows)


def posterior_medians(fits: Any) -> pd.Series | pd.DataFrame:
    """Each parameter's median. A list or dict of fits gives a row per fit."""
    return _each(fits, pd.DataFrame.median, _as_rows)


def posterior_intervals(fits: Any, prob: float = 0.95) -> pd.DataFrame:
    """Each parameter's central interval. Several fits are indexed by (fit, parameter)."""
    return _each(
        fits,
        lambda draws: location_table(draws, prob)[["lower", "upper"]],
        lambda tables: pd.concat(tables, names=["fit", "parameter"]),
    )


def posterior_mass_in_range(fit: Any, param: str, range: Any) -> float:
    """The share of draws of `param` within range=(lower, upper); an arc for a circular mean."""
    draws = draws_of(fit)
    if param not in draws:
        known = ", ".join(map(str, draws.columns[:20]))
        raise ValueError(f"There is no parameter {param!r}. Choose from: {known}.")
    lower, upper = arguments.pair(range, "range")
    if space := angles_of(fit).get(param):
        start, length = space.arc(lower, upper)
        return float(((draws[param] - start) % space.period <= length).mean())
    if not all(isinstance(end, Real) for end in (lower, upper)) or not lower <= upper:
        raise ValueError(f"`range` must be two numbers with lower <= upper; got {range!r}.")
    return float(draws[param].between(lower, upper).mean())
