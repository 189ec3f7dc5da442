"""Peaks of the density, matched across the members of an ensemble."""

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints
from stanmix.model.answers import local_maxima
from stanmix.model.ensemble import Ensemble
from stanmix.model.spaces import Space

# A peak less likely than the first is not shown, and one less likely than the second is doubtful.
LIKELY, SURE = 0.5, 0.95
DRAWS, _RAREST = 2000, 0.05
COLUMNS = ["position", "lower", "upper", "probability"]


def peak_table(ensemble: Ensemble, prob: float) -> pd.DataFrame:
    """A row per peak: its median position, an interval, and the share of members that have it."""
    return pd.DataFrame(peak_rows(ensemble, prob), columns=COLUMNS).rename_axis("peak")


def peak_rows(ensemble: Ensemble, prob: float) -> Floats:
    """(peaks, COLUMNS), in order of position."""
    space, ensemble = ensemble.space, ensemble.thinned(DRAWS)
    ripples = ensemble.family.any_shape or "swap" in ensemble.extras
    member, position, _ = local_maxima(ensemble, ripples)
    counts = np.bincount(member, minlength=len(ensemble))
    # As many peaks as the richest members show, but for the rarest few.
    most = int(np.sort(counts)[int((len(counts) - 1) * (1 - _RAREST))])
    rows = []
    if most:
        examples = position[counts[member] == most].reshape(-1, most)
        for peaks in _matched(space, member, position, examples[:8]):
            y = space.report_positions(peaks)
            middle, lower, upper = np.quantile(y, [0.5, (1 - prob) / 2, (1 + prob) / 2])
            shift = float(space.canonical(middle) - middle)
            rows.append((middle + shift, lower + shift, upper + shift, len(peaks) / len(ensemble)))
    return np.reshape(sorted(rows), (-1, len(COLUMNS)))


def _matched(space: Space, member: Ints, position: Floats, starts: Floats) -> list[Floats]:
    """The best clusters of the positions from any start, each with one peak per member."""
    trials, seen = [], set()
    for centres in starts:
        for step in range(5):
            distance = space.squared_distance(position, centres[:, None])
            nearest = distance.argmin(axis=0)
            belongs = np.flatnonzero(np.bincount(nearest))[:, None] == nearest
            if step:
                trials.append((distance.min(axis=0), belongs))
            # Most starts soon join the path of an earlier one.
            if (key := nearest.tobytes()) in seen:
                break
            seen.add(key)
            centres = space.mean(position, belongs / belongs.sum(axis=1, keepdims=True))
    gaps, belongs = min(trials, key=lambda trial: trial[0].sum())
    closest_first, clusters = np.argsort(gaps), []
    for mask in belongs:
        candidates = closest_first[mask[closest_first]]
        clusters.append(position[candidates[np.unique(member[candidates], return_index=True)[1]]])
    return clusters
