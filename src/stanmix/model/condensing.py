"""Many cells as a few bins of their numeric covariates, which give the same averages."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from stanmix.arrays import Floats, Ints, ranks
from stanmix.model.design import Values
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN, FixedTerms, Levels, Spline, Term
from stanmix.parsing.tables import Column, Table

_MANY_CELLS, _FEWEST_BINS = 1000, 32
# Of an average, as a share of itself. That is a tenth of its posterior sd after a million rows.
_ERROR = 1e-4


class Bins(NamedTuple):
    means: Table
    weights: Floats
    cells: Table
    which: Ints  # each cell's bin


def condensed(
    model: Model,
    probes: Params,
    places: Collection[int] | None,
    table: Table,
    weights: Floats,
    by: tuple[str, ...],
) -> Bins | None:
    """None, unless bins can halve the cells at a negligible error.

    Args:
        probes: The draws at which the error is measured, in each group of `by`.
    """
    regression = model.regression
    if len(table) <= _MANY_CELLS or model.swap or regression.moves_shape:
        return None
    whole = {*by, *(name for term in regression.terms for name in _factors(term))}
    numbers = {name: one.values for name, one in table.columns.items() if one.labels is None}
    along = {name: _along(x) for name, x in numbers.items() if name not in whole and np.ptp(x) > 0}
    if not along:
        return None
    keys = dict(table.columns)
    if (term := regression.catalytic) and term.column in along:
        # A force of infection jumps between bands, so no bin may span two.
        keys["`band`"] = Column(np.searchsorted(term.edges, numbers[term.column], "right"))
    exact = regression.design(table, places).at(model.family, probes)
    group, count = table.only(by).distinct()[1], float(_FEWEST_BINS)
    while count < len(table):
        codes = {name: Column((count * x).astype(np.intp)) for name, x in along.items()}
        which = Table(keys | codes, len(table)).distinct()[1]
        totals = np.bincount(which, weights)
        if 2 * len(totals) > len(table):
            break
        example = np.empty(len(totals), np.intp)
        example[which] = np.arange(len(table))
        means = {x: Column(_means(numbers[x], weights, which, example)) for x in along}
        bins = table[example].beside(Table(means, len(totals)))
        rough = regression.design(bins, places).at(model.family, probes).take(which)
        error = _error(model, exact, rough, weights, which, group[example])
        if error <= _ERROR:
            return Bins(bins, totals, table, which)
        # The error falls as the square of a bin's width.
        count *= np.clip(1.1 * np.sqrt(error / _ERROR), 1.3, 16)
    return None


def _factors(term: Term) -> list[str]:
    """The columns whose values it takes as levels, even if they are numbers."""
    match term:
        case FixedTerms():
            return [one.column for product in term.products for one in product if one.levels]
        case Levels():
            return [*term.factors, *(one.column for one in term.slope if one.levels)]
        case Spline() if term.by:
            return [term.by.column]
    return []


def _along(x: Floats) -> Floats:
    """From 0 to 1, half by rank and half by value, so that no bin is crowded and none is wide."""
    rank = ranks(x)
    along: Floats = (rank / rank.max() + (x - x.min()) / np.ptp(x)) / 2
    return along


def _means(x: Floats, weights: Floats, which: Ints, example: Ints) -> Floats:
    """Exact for a bin of one value, which rounding could otherwise move over a band's edge."""
    gaps = np.bincount(which, weights * (x - x[example][which]))
    means: Floats = x[example] + gaps / np.bincount(which, weights)
    return means


def _error(
    model: Model, exact: Values, rough: Values, weights: Floats, which: Ints, group: Ints
) -> float:
    """The first two terms of the relative error, for the worst draw, component and group."""
    gaps, worst = list(_gaps(model, exact, rough)), 0.0
    for draw, j in np.ndindex(exact.log_weights.shape[:2]):
        shares = np.exp(exact.log_weights[draw, j]) * weights + 1e-300
        errors = np.zeros(len(group))
        for gap in (one[draw, j] for one in gaps if j < one.shape[1]):
            errors += np.abs(np.bincount(which, shares * gap))
            errors += np.bincount(which, shares * gap**2) / 2
        totals = np.bincount(group, np.bincount(which, shares))
        worst = np.maximum(worst, np.max(np.bincount(group, errors) / totals))
    return float(worst)


def _gaps(model: Model, exact: Values, rough: Values) -> Iterator[Floats]:
    """(B, K, C) on scales where a change of 1 changes a density by about its own size."""
    family, k = model.family, model.k
    yield np.maximum(exact.log_weights, -700) - np.maximum(rough.log_weights, -700)
    for place, link in enumerate(family.links):
        if model.regression.moves(place):
            own, theirs = (link.of(one.arguments[place][:, :k]) for one in (exact, rough))
            yield (own - theirs) / (family.width(exact.arguments[1][:, :k]) if place == MEAN else 1)
