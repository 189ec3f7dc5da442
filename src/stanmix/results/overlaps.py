"""The overlap of two densities."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from stanmix.model import answers
from stanmix.model.ensemble import Ensemble
from stanmix.model.mixture import Mixture
from stanmix.parsing.labels import label_index
from stanmix.results.fit import Fit
from stanmix.results.summaries import draw_index
from stanmix.threads import in_parallel

_MOST_LEVELS = 50


def _ensemble_of(source: Fit | Mixture, accept: Any = None) -> Ensemble:
    """Of the whole population."""
    if isinstance(source, Mixture):
        return source.ensemble.pooled()
    return source.checked_population((), "shape", accept).ensemble()


def overlap(
    a: Fit | Mixture, b: Fit | Mixture | None = None, *, by: Any = None, accept: Any = None
) -> pd.Series | pd.DataFrame | float:
    """Find the area under both of two densities, from 0 for none to 1 if they are the same.

    For activity patterns, this is the coefficient of overlap. On a circle both densities need
    the same `units`, since hours, degrees and bearings differ in zero and direction. A `Circle`
    goes with any unit of its period.

    Args:
        a: A `Fit`, the result of `fit.at`, or a `Mixture`.
        b: Another. Leave it out to compare the levels of one fit.
        by: In place of `b`, a column of the fit's data with 2 to 50 levels, or a list of columns.
            By default it is the fit's `groups`.
        accept: `"misfit"`, to have the answer although the levels' own counts contradict the model.

    Returns:
        A Series with a value for each draw, indexed like `a.draws`; with `by`, a DataFrame with a
        column for each pair of levels; or for two Mixtures, one number.

    Example:
        >>> early = sm.Mixture("von_mises", mu="06:00", kappa=2)
        >>> late = sm.Mixture("von_mises", mu="09:00", kappa=2)
        >>> round(sm.overlap(early, late), 1)
        0.6
    """
    if isinstance(a, Fit) and b is None:
        return _of_pairs(a, a.default_by(by, True), accept)
    if not isinstance(a, Fit | Mixture) or not isinstance(b, Fit | Mixture):
        got = f"{type(a).__name__} and {type(b).__name__}"
        raise ValueError(f"`overlap` takes two fits or Mixtures, or one fit with `by`; got {got}.")
    if by is not None:
        raise ValueError(
            "`by` compares the levels of one fit. Leave out `by`, or the second model."
        )
    if isinstance(a, Mixture):
        if isinstance(b, Fit):
            return overlap(b, a, accept=accept)
        return float(answers.overlap(a.ensemble, b.ensemble)[0])
    first, second = _ensemble_of(a, accept), _ensemble_of(b, accept)
    # Fits that share a seed have correlated draws, so pair each with a distant one. Two views of
    # one posterior must keep their draws together.
    same = isinstance(b, Fit) and a.posterior is b.posterior
    partner = (np.arange(len(first)) + (0 if same else len(second) // 2 + 1)) % len(second)
    index = draw_index(*a.posterior.statistics.shape[:2])
    return pd.Series(answers.overlap(first, second[partner]), index, name="overlap")


def _of_pairs(fit: Fit, by: tuple[str, ...], accept: Any) -> pd.DataFrame:
    if not by:
        raise ValueError(
            '`overlap` needs a second model, or a column to compare, as in by="season".'
        )
    population = fit.checked_population(by, "shape", accept)
    if not 2 <= len(groups := population.groups) <= _MOST_LEVELS:
        raise ValueError(
            f"`by` must have 2 to {_MOST_LEVELS} levels to compare; got {len(groups):,}. Choose "
            "the levels with `fit.at`."
        )
    pairs = combinations(population.each_group(), 2)
    areas = in_parallel(lambda pair: answers.overlap(*pair), pairs)
    sides = map(label_index, zip(*combinations(groups, 2), strict=True))
    columns = pd.MultiIndex.from_arrays(list(sides), names=["first", "second"])
    index = draw_index(*fit.posterior.statistics.shape[:2])
    return pd.DataFrame(np.column_stack(areas), index, columns)
