"""What a printed fit says of swaps, whose coefficients alone would mislead."""

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.naming import coefficient_name
from stanmix.model.terms import WEIGHTS, FixedTerms
from stanmix.model.titles import component_titles
from stanmix.parsing.labels import label_titles
from stanmix.results.evidence import Evidence

_MOST_LEVELS = 12


def unknowable(evidence: Evidence) -> list[str]:
    """The coefficients of swaps that the rows with non-targets don't determine."""
    model = evidence.model
    if not model.swap or not (fitted := evidence.population.non_targets):
        return []
    able = np.flatnonzero(np.isfinite(fitted.angles).any(axis=1) & (fitted.weights > 0))
    names = []
    for effect in model.regression.effects:
        term = model.regression.terms[effect.term]
        if isinstance(term, FixedTerms) and "p_swap" in effect.reports:
            columns = term.block(fitted.table.only(term.covariates)[able]).values
            design: Floats = np.column_stack([np.ones(len(able)), columns])
            square: Floats = design.T @ design
            wanted: Floats = np.column_stack([term.absolute, term.report])
            # A coefficient is determined if it is a weighted sum of those rows' log odds.
            left: Floats = wanted - wanted @ np.linalg.pinv(square, 1e-10) @ square
            beyond = np.abs(left).max(axis=1) > 1e-4 * np.abs(wanted).max(axis=1)
            names += [coefficient_name("p_swap", term.names[j]) for j in np.flatnonzero(beyond)]
    return names


def share_lines(evidence: Evidence) -> list[str]:
    """A heading and each level's weights, since log odds hide swaps that rise with the guesses."""
    model, cells = evidence.model, evidence.observations.rows.cells
    factors = [
        name
        for term in model.regression.terms
        if model.swap and isinstance(term, FixedTerms) and term.place == WEIGHTS
        for name in term.covariates
        if len(cells.only([name]).distinct()[0]) <= _MOST_LEVELS
    ]
    if not factors:
        return []
    population = evidence.population.thinned(1000).split_by((factors[0],))
    titles = component_titles(model.family, model.components)
    shares = np.quantile(population.component_weights(), [0.5, 0.025, 0.975], axis=0)
    lines = [f"Shares of the responses by {factors[0]}, with 95% intervals"]
    for level, own in zip(label_titles(population.groups), np.moveaxis(shares, 0, 2), strict=True):
        parts = (
            "{} {:.2f} ({:.2f} to {:.2f})".format(title.lower(), *values)
            for title, values in zip(titles, own, strict=True)
        )
        lines.append(f"{level}: {', '.join(parts)}")
    return lines
