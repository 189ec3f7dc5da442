"""Summaries of draws: tables, contrasts and mastiff's helpers."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from stanmix.inference.convergence import convergence_table
from stanmix.model.positions import read_arc, read_position
from stanmix.model.spaces import Circle, circle_of
from stanmix.parsing import arguments
from stanmix.parsing.columns import as_series
from stanmix.parsing.readings import read
from stanmix.results.arviz_layout import is_arviz
from stanmix.results.draw_sources import angles_of, draws_of, former_angles_of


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
    """Summarise the draws of any answer, or of a contrast between answers.

    Args:
        draws: A Series or DataFrame of draws, such as `fit.prevalence()`; or a `Fit`, a CmdStanPy
            fit or ArviZ data.
        prob: The probability that the interval holds.

    Returns:
        A DataFrame with a row for each column of draws, and the columns of `Fit.summary`.

    Example:
        >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
        >>> fit = sm.estimate(y, "normal", seed=1)
        >>> table = sm.summarise(fit.mass(5, None) - fit.mass(7, None))
        >>> table[["median", "lower", "upper"]].shape
        (1, 3)
    """
    frame = draws_of(draws)
    chains = 1
    if "chain" in frame.index.names:
        lengths = frame.groupby(level="chain").size()
        chains = len(lengths) if lengths.nunique() == 1 else 1
        frame = frame.sort_index(level="chain", sort_remaining=False, kind="stable")
    columns = {str(j): values for j, values in enumerate(frame.to_numpy(float).T)}
    mixing = convergence_table(columns, chains).set_axis(frame.columns)
    return pd.concat([location_table(frame, prob), mixing], axis=1)


def difference(a: Any, b: Any, units: Any = None) -> Any:
    """The angle from `b` to `a`, the short way round the circle.

    Use it in place of `a - b` for times of day or directions: 01:00 is 2 hours after 23:00.

    Args:
        a: An angle, a time such as "06:30", or draws of one.
        b: The same, to be subtracted.
        units: "radians", "degrees", "compass", "hours" or a `Circle`. Times imply hours, and
            numbers radians.

    Returns:
        What `a - b` would be in type and shape, in those units. Its mean lies within half a turn
        of 0, and its draws stay together, even if some then pass half a turn.

    Example:
        >>> float(round(sm.difference(1, 23, "hours"), 6))
        2.0
    """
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
    """Each parameter's posterior mean.

    Args:
        fits: A `Fit`, a DataFrame of draws, a CmdStanPy fit, or ArviZ data, such as the result of
            `arviz.extract`. Or a list or dict of these.

    Returns:
        A Series indexed by parameter. A list or dict gives a DataFrame, with a row for each fit.

    Example:
        >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
        >>> fit = sm.estimate(y, "normal", seed=1)
        >>> sm.posterior_means(fit).round().to_dict()
        {'mu': 5.0, 'sd': 1.0}
    """
    return _each(fits, pd.DataFrame.mean, _as_rows)


def posterior_medians(fits: Any) -> pd.Series | pd.DataFrame:
    """Each parameter's posterior median.

    Args:
        fits: A `Fit`, a DataFrame of draws, a CmdStanPy fit, or ArviZ data, such as the result of
            `arviz.extract`. Or a list or dict of these.

    Returns:
        A Series indexed by parameter. A list or dict gives a DataFrame, with a row for each fit.

    Example:
        >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
        >>> fit = sm.estimate(y, "normal", seed=1)
        >>> sm.posterior_medians(fit).round().to_dict()
        {'mu': 5.0, 'sd': 1.0}
    """
    return _each(fits, pd.DataFrame.median, _as_rows)


def posterior_intervals(fits: Any, prob: float = 0.95) -> pd.DataFrame:
    """Each parameter's central posterior interval.

    Args:
        fits: A `Fit`, a DataFrame of draws, a CmdStanPy fit, or ArviZ data, such as the result of
            `arviz.extract`. Or a list or dict of these.
        prob: The probability that the interval holds.

    Returns:
        A DataFrame with the columns `lower` and `upper`, and a row for each parameter. A list or
        dict gives rows indexed by (fit, parameter).

    Example:
        >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
        >>> fit = sm.estimate(y, "normal", seed=1)
        >>> sm.posterior_intervals(fit).round().loc["mu"].tolist()
        [5.0, 5.0]
    """
    return _each(
        fits,
        lambda draws: location_table(draws, prob)[["lower", "upper"]],
        lambda tables: pd.concat(tables, names=["fit", "parameter"]),
    )


def posterior_mass_in_range(fit: Any, param: str, range: Any) -> float:
    """The posterior probability that a parameter lies in a range.

    Args:
        fit: A `Fit`, a DataFrame of draws, a CmdStanPy fit, or ArviZ data, such as the result of
            `arviz.extract`.
        param: The parameter's name, as in `Fit.draws`.
        range: (lower, upper). For the mean of a circular fit it goes up from `lower` and round,
            so ("22:00", "02:00") is the night. If ArviZ's draws of that mean have been thinned or
            changed, a range whose answer depends on going round is refused.

    Returns:
        The share of the draws that lie in the range, from 0 to 1.

    Example:
        >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
        >>> fit = sm.estimate(y, "normal", seed=1)
        >>> sm.posterior_mass_in_range(fit, "mu", (4, 6))
        1.0
    """
    draws = draws_of(fit)
    if param not in draws:
        known = ", ".join(map(str, draws.columns[:20]))
        raise ValueError(f"There is no parameter {param!r}. Choose from: {known}.")
    lower, upper = arguments.pair(range, "range")
    values = draws[param]
    if circle := angles_of(fit).get(param):
        return float(_on_arc(values, circle, lower, upper).mean())
    straight = all(isinstance(end, Real) for end in (lower, upper)) and lower <= upper
    if (circle := former_angles_of(fit).get(param)) and (
        not straight or _wrapping_matters(values, circle, lower, upper)
    ):
        raise ValueError(
            f"The draws of {param!r} have been thinned or changed since `to_arviz`, so they may no "
            f"longer be angles, and the answer for `range` {range!r} depends on that. For a range "
            "round the circle, pass the fit or all of its draws. For a straight one, pass the "
            "variable with `.drop_attrs()`."
        )
    if not straight:
        raise ValueError(f"`range` must be two numbers with lower <= upper; got {range!r}.")
    return float(values.between(lower, upper).mean())


def _on_arc(values: pd.Series, circle: Circle, lower: Any, upper: Any) -> pd.Series:
    start, length = read_arc(circle, lower, upper)
    return (values - start) % circle.period <= length


def _wrapping_matters(values: pd.Series, circle: Circle, lower: Any, upper: Any) -> bool:
    try:
        return bool((_on_arc(values, circle, lower, upper) != values.between(lower, upper)).any())
    except ValueError:
        # These ends are no angles on that circle, so the range can only be straight.
        return False
