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


def peak_table(ensemble: Ensemble, prob: float) -> pd.DataFrame:
    """A row per peak: its median position, an interval, and the share of members that have it."""
    space, ensemble = ensemble.space, ensemble.thinned(DRAWS)
    ripples = ensemble.family.any_shape or "swap" in ensemble.extras
    member, position, _ = local_maxima(ensemble, ripples)
    counts = np.bincount(member, minlength=len(ensemble))
    # As many peaks as the richest members show, but for the rarest few.
    most = int(np.quantile(counts, 1 - _RAREST, method="lower"))
    rows = []
    if most:
        examples = position[counts[member] == most].reshape(-1, most)
        trials = [_match(space, member, position, centres) for centres in examples[:8]]
        for peaks in min(trials, key=lambda trial: trial[0])[1]:
            y = space.report_positions(peaks)
            middle, lower, upper = np.quantile(y, [0.5, (1 - prob) / 2, (1 + prob) / 2])
            shift = float(space.canonical(middle) - middle)
            rows.append((middle + shift, lower + shift, upper + shift, len(peaks) / len(ensemble)))
    table = pd.DataFrame(rows, columns=["position", "lower", "upper", "probability"], dtype=float)
    return table.sort_values("position", ignore_index=True).rename_axis("peak")


def _match(
    space: Space, member: Ints, position: Floats, centres: Floats
) -> tuple[float, list[Floats]]:
    """Cluster the positions, keeping one peak per member in each cluster. Also gives the cost."""
    for _ in range(5):
        distance = space.squared_distance(position, centres[:, None])
        nearest = distance.argmin(axis=0)
        belongs = np.unique(nearest)[:, None] == nearest
        centres = space.mean(position, belongs / belongs.sum(axis=1, keepdims=True))
    closest_first = np.argsort(distance.min(axis=0))
    clusters = []
    for mask in belongs:
        candidates = closest_first[mask[closest_first]]
        clusters.append(position[candidates[np.unique(member[candidates], return_index=True)[1]]])
    return float(distance.min(axis=0).sum()), clusters
