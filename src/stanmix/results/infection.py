"""The force of infection of a catalytic model, and ages at which the data contradict it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, run_starts, softmax, systematic
from stanmix.data.observations import Observations
from stanmix.inference import likelihood
from stanmix.model.design import Force
from stanmix.model.population import Population
from stanmix.model.terms import WEIGHTS
from stanmix.parsing import arguments

_BINS, _MOST_POINTS = 10, 50_000
# A fall in prevalence must be this large, and this many standard errors.
CAUTION, REFUSAL = (0.08, 4.0), (0.15, 5.0)


def force_of_infection(population: Population) -> Floats:
    """(B, G): the rate at which each group's negatives become positive."""
    model, params = population.model, population.by_class().params
    if not model.regression.catalytic:
        raise ValueError(
            'A force of infection needs a catalytic model. Fit with formula="p ~ catalytic(age)", '
            "or catalytic(age, breaks=[...]) or catalytic(age, smooth=True) if it changes with age."
        )
    cells = population.nodes([WEIGHTS])
    arguments.check_cells(len(params) * len(cells.labels), "That answer", "Use fewer levels.")
    design, starts = model.regression.design(cells.table, [WEIGHTS]), run_starts(cells.group)
    force = design.force
    assert force is not None
    exposure, band = force.term.exposure(force.ages), _bands(force)
    found = []
    for some in chunks(len(params), 2 * len(band)):
        by_band = force.by_band(params[some])
        escaped = design.at(model.family, params[some]).log_weights[:, 0]
        each = -escaped * by_band[:, band] / (by_band @ exposure.T)
        highest = np.maximum.reduceat(escaped, starts, axis=1)[:, cells.group]
        at_risk = cells.shares * np.exp(escaped - highest)
        totals = (np.add.reduceat(x, starts, axis=1) for x in (at_risk * each, at_risk))
        found.append(np.divide(*totals))
    return np.concatenate(found)


def _bands(force: Force) -> Ints:
    return np.searchsorted(force.term.edges[1:-1], force.ages, side="right")


class _Bins(NamedTuple):
    """The rows in about ten bins of age."""

    titles: list[str]
    seen: Floats  # their mean memberships
    fitted: Floats
    variance: Floats


def _binned(population: Population, observations: Observations, even_odds: bool) -> _Bins:
    model, sample = population.model, observations.table.sample
    force = sample.design.force
    assert force is not None
    if len(sample) > _MOST_POINTS:
        chosen, counts = systematic(sample.count, _MOST_POINTS)
        sample = replace(sample[chosen], count=counts * _MOST_POINTS / sample.total)
    central, ages = population.params.central(circular=False), force.ages[sample.cell]
    values = sample.design.at(model.family, central, sample.cell)
    judged = values._replace(log_weights=np.zeros((1, 2, 1))) if even_odds else values
    member = softmax(likelihood.joint_of(model.family, judged, sample)[0], axis=0)[1]
    shares = np.append(0.03, np.arange(1, _BINS) / _BINS)
    edges = np.quantile(ages, shares, weights=sample.count, method="inverted_cdf")
    bins = np.unique(np.searchsorted(edges, ages), return_inverse=True)[1]
    rows = np.bincount(bins, sample.count)
    seen, fitted = (
        np.bincount(bins, sample.count * x) / rows
        for x in (member, np.exp(values.log_weights[0, 1]))
    )
    spans = (np.round(ages[bins == j], 3) for j in range(len(rows)))
    titles = [f"where `{force.term.column}` is {x.min():.3g} to {x.max():.3g}" for x in spans]
    return _Bins(titles, seen, fitted, (seen * (1 - seen) + 1 / rows) / rows)


def misfit(population: Population, observations: Observations) -> str:
    """The ages at which the model's prevalence is furthest from the rows' own."""
    if not (term := population.model.regression.catalytic):
        return ""
    titles, seen, fitted, variance = _binned(population, observations, even_odds=False)
    score = np.abs(seen - fitted) / np.sqrt(variance) * (np.abs(seen - fitted) > CAUTION[0])
    if score.max() < CAUTION[1]:
        return ""
    j, name = int(score.argmax()), term.column
    remedy = f'Use "p ~ s({name})", since no force of infection may explain that.'
    if np.isinf(term.edges[-1]):
        remedy = f"Let the force change with age: catalytic({name}, smooth=True), or `breaks`."
    return (
        f"The model's prevalence is too {'high' if fitted[j] > seen[j] else 'low'} {titles[j]}: "
        f"{fitted[j]:.2g}, though those rows' memberships average {seen[j]:.2g}. {remedy}"
    )


def waning(population: Population, observations: Observations, least: tuple[float, float]) -> str:
    """Where prevalence falls with age, by more than the other covariates explain."""
    if not (term := population.model.regression.catalytic):
        return ""
    # At even odds, since the model's own would pull the memberships towards a rise.
    titles, seen, fitted, variance = _binned(population, observations, even_odds=True)
    # From each bin to each older one.
    fall = np.triu(seen[:, None] - seen - np.maximum(fitted[:, None] - fitted, 0), 1)
    score = fall / np.sqrt(variance[:, None] + variance) * (fall > least[0])
    if score.max() < least[1]:
        return ""
    name, places = term.column, np.unravel_index(score.argmax(), score.shape)
    young, old = (f"{seen[j]:.2g} {titles[j]}" for j in places)
    return (
        f"The share of high readings falls from {young}, to {old}. Waning or maternal antibody "
        "contradicts a catalytic model, in which no one turns negative, so its force of infection "
        f'is too high before the fall and too low after. Use "p ~ s({name})"; or, if only infants '
        "read high, leave them out."
    )
