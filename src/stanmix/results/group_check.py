"""Whether the groups' own counts contradict what a model says of them."""

from typing import Literal

import numpy as np

from stanmix.arrays import Floats, Ints, Mask, log_sum_exp, safe_log
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.model.population import Population
from stanmix.model.position_text import reading_text
from stanmix.model.regression import GROUP
from stanmix.model.spaces import TURN
from stanmix.model.specification import Model
from stanmix.model.terms import CURVE, MEAN
from stanmix.parsing.labels import label_titles
from stanmix.parsing.tables import Column, Table
from stanmix.results import asking, populations
from stanmix.results.shape_check import bin_edges

# What an answer depends on: the whole density, its mean vector, or the mass between two angles.
type Aspect = Literal["shape", "mean"] | tuple[Floats, Floats]

_DRAWS, _FEWEST_ROWS, _MOST_LEVELS = 32, 10, 100
# A contradiction is this unlikely by chance, and is of this many sds of a single row.
_CHANCE, _MATTERS = 0.001, 0.12
# Keeps the far tail of a narrow peak from deciding.
_RIDGE = 0.003
_TILTS = 1.2 ** np.arange(-24, 5)


def has_levels(column: Column) -> bool:
    return column.labels is not None or len(np.unique(column.values)) <= _MOST_LEVELS


def contradiction(
    fitted: Population, observations: Observations, aspect: Aspect, asked: Table
) -> str:
    """Why an answer can't be given for each level, with the call that works; if so.

    Args:
        fitted: The fitted rows, split into the levels.
        asked: The values of some of those columns that the answer is about.
    """
    points, level = _rows_by_level(fitted, observations)
    sizes = np.bincount(level, points.count, len(fitted.groups))
    places = np.sort(np.argsort(-sizes)[: min((sizes >= _FEWEST_ROWS).sum(), _MOST_LEVELS)])
    if len(fitted.groups) < 2 or not (wanted := _wanted(fitted, asked)[places]).any():
        return ""
    model = fitted.model
    if model.space.circular:
        edges = _edges(points, aspect)
        if not len(edges):
            return ""
        arc = np.searchsorted(edges[1:-1], edges[0] + (points.x - edges[0]) % TURN, "right")
    else:
        edges = np.concatenate([[-np.inf], bin_edges(points.pooled(), 48), [np.inf]])
        arc = np.searchsorted(edges[1:-1], points.x + 1e-12 * points.side)
    arcs, sizes, own = len(edges) - 1, sizes[places], np.isin(level, places)
    place = np.searchsorted(places, level[own]) * arcs + arc[own]
    seen = np.bincount(place, points.count[own], len(places) * arcs).reshape(-1, arcs)
    expected = fitted.thinned(_DRAWS).ensemble(places).mass(edges[:-1], edges[1:]).mean(axis=0)
    gaps, features = seen / sizes[:, None] - expected, _features(model, edges, aspect)
    if (worst := _worst(gaps, expected, features, sizes, wanted)) is None:
        return ""
    inside: Floats | Mask
    if isinstance(aspect, tuple):
        ends, inside = [float(end[0]) for end in aspect], features[:, 0]
    else:
        behind = np.append(0, np.cumsum(gaps[worst]))
        first, last = int(behind.argmin()), int(behind.argmax())
        ends = list(edges[[first, last]])
        inside = (np.arange(arcs) - first) % arcs < (last - first) % arcs
    names = " and ".join(f"`{x}`" for x in _names(fitted, observations))
    low, high = (reading_text(model.space, end) for end in ends)
    (label,) = label_titles([fitted.groups[places[worst]]])
    return (
        f"The model doesn't follow the rows by {names}. Of the {sizes[worst]:,.0f} rows of "
        f"{label!r}, {seen[worst] @ inside / sizes[worst]:.0%} lie from {low} to {high}, but the "
        f"model puts {expected[worst] @ inside:.0%} there. {_remedy(fitted, observations)}."
    )


def _names(fitted: Population, observations: Observations) -> list[str]:
    return list(dict.fromkeys(observations.data.group_name if x == GROUP else x for x in fitted.by))


def _remedy(fitted: Population, observations: Observations) -> str:
    model, names = fitted.model, _names(fitted, observations)
    own = [asking.model_name(name, observations) for name in fitted.by]
    terms = " * ".join(f"C({x if x.isidentifier() else f'`{x}`'})" for x in names)
    apart = "each level apart with estimate_many(..., by=)"
    if model.swap:
        return f"Give `{model.family.spread_name}` and `p` formulas with {terms}, or fit {apart}"
    if model.smooth and len(own) == 1 and own[0] in model.regression.covariates([CURVE]):
        return f"Fit {apart}" if own == [GROUP] else f"Write the term as {terms}, or fit {apart}"
    how = "the same `groups`" if own == [GROUP] else f'formula="shape ~ {terms}"'
    return f'Fit again with k="smooth" and {how}, which gives each its own curve'


def _rows_by_level(fitted: Population, observations: Observations) -> tuple[Points, Ints]:
    rows = observations.rows
    columns = populations.fitted_columns(observations, fitted.by)
    level = columns.places_among(fitted.groups)
    if not columns.per_row:
        points = observations.table.sample
        level = level[points.cell]
    else:
        used = rows.in_sample
        points, level = observations.points(rows, used), level[used]
    return points[level >= 0], level[level >= 0]


def _wanted(fitted: Population, asked: Table) -> Mask:
    levels = fitted.cells([]).table.only(fitted.by).distinct()[0]
    return np.asarray(levels.only(asked.columns).places_in(asked) >= 0)


def _edges(points: Points, aspect: Aspect) -> Floats:
    """Once round the circle: the rounding's intervals, or arcs that are short among the rows.

    There are none if those intervals don't divide the circle.
    """
    if points.rounding:
        low, high = (float(end[0]) for end in points[:1].intervals)
        cells = round(TURN / (high - low))
        if abs(cells * (high - low) - TURN) < 1e-6:
            steps: Floats = np.append(np.arange(0, cells, cells // 120 + 1), cells)
            return low + steps * (high - low)
        if cells < 120:
            return np.zeros(0)
    ends = np.ravel(aspect) if isinstance(aspect, tuple) else np.zeros(0)
    among = points.quantiles(list(np.linspace(0, 1, 25))) - 1e-9
    edges = np.unique(np.concatenate([np.arange(48) * TURN / 48, among, ends]) % TURN)
    return np.append(edges, TURN)


def _features(model: Model, edges: Floats, aspect: Aspect) -> Floats:
    """(arcs, F) whose averages the answer depends on."""
    if not model.space.circular:
        ranks = (np.arange(len(edges) - 1) + 0.5) / (len(edges) - 1)
        return np.asarray(np.cos(np.pi * np.outer(ranks, np.arange(1, 7))))
    if isinstance(aspect, tuple):
        low, high = aspect
        turns, part = np.divmod(edges - low, TURN)
        covered = turns * (high - low) + np.minimum(part, high - low)
        return np.asarray(np.clip(np.diff(covered) / np.diff(edges), 0, 1)[:, None])
    orders = [1] if aspect == "mean" else [1, 2, 3]
    middles = (edges[:-1] + edges[1:]) / 2
    if model.k == 1 and not (model.smooth or model.means[0].free or model.regression.moves(MEAN)):
        # The user has set the direction, so only the spread about it is the model's claim.
        return np.asarray(np.cos(np.outer(middles - model.means[0].lower, orders)))
    return np.asarray(np.exp(1j * np.outer(middles, orders)).view(float))


def _worst(
    gaps: Floats, expected: Floats, features: Floats, sizes: Floats, wanted: Mask
) -> int | None:
    """The wanted level that is furthest off, if score tests of each level or of all say so."""
    from scipy.special import chdtrc

    count, centred = features.shape[1], features - (expected @ features)[:, None]
    covariance = centred.mT @ (expected[..., None] * centred) + _RIDGE * np.eye(count)
    off = (gaps @ features)[..., None]
    direction = np.linalg.solve(covariance, off)
    squared = (off.mT @ direction)[:, 0]
    # A few rows in a thin tail are far likelier than the score says. The ratio of likelihoods,
    # for a model tilted in that direction, allows for it.
    tilted = safe_log(expected.clip(0))[..., None] + (centred @ direction) * _TILTS
    ratios = 2 * (squared * _TILTS - log_sum_exp(tilted, axis=1)).max(axis=1)
    scores = sizes * np.clip(ratios, 0, squared[:, 0])
    chance = min(chdtrc(count * len(sizes), scores.sum()), len(sizes) * chdtrc(count, scores.max()))
    large = wanted & (scores - count > sizes * _MATTERS**2)
    if chance > _CHANCE or chdtrc(count, (scores * large).max()) > 10 * _CHANCE:
        return None
    return int((scores * large).argmax())
