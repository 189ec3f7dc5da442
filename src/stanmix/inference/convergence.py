"""R-hat and effective sample sizes, through ArviZ."""

import threading
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, run_starts

MAX_R_HAT = 1.01
MIN_ESS = 400
COLUMNS = ["ess_bulk", "ess_tail", "r_hat"]
# ArviZ swaps the warning filters as it works. Two threads at once would leave them all ignored.
_ONE_AT_A_TIME = threading.Lock()


@lru_cache(maxsize=4)
def _normal_scores(size: int) -> Floats:
    """For the ranks 1, 1.5, 2, ..., size."""
    from scipy.special import ndtri

    scores: Floats = ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
    return scores


def _rank_normalised(values: Floats) -> tuple[Floats, Floats]:
    """Normal scores in the shape of `values`, and the values sorted.

    ArviZ would rank each parameter three times through scipy.stats, which takes a quarter of
    a small fit. Given the scores, its results are the same.
    """
    order = np.argsort(values, axis=None)
    ordered = values.ravel()[order]
    starts = run_starts(ordered)
    ties = np.diff(starts, append=values.size)
    scores = np.empty(values.size)
    scores[order] = np.repeat(_normal_scores(values.size)[2 * starts + ties - 1], ties)
    return scores.reshape(values.shape), ordered


def _measure(draws: Floats) -> tuple[float, float, float]:
    from arviz_stats.base import array_stats

    half = draws.shape[1] // 2
    if half < 4 or not np.isfinite(draws).all():
        return np.nan, np.nan, np.nan
    halves = np.vstack([draws[:, :half], draws[:, -half:]])
    bulk, ordered = _rank_normalised(halves)
    if ordered[0] == ordered[-1]:
        return draws.size, draws.size, 1.0
    size = len(ordered)
    folded, _ = _rank_normalised(np.abs(halves - (ordered[size // 2 - 1] + ordered[size // 2]) / 2))
    tails = [halves <= ordered[int(share * (size - 1))] for share in (0.05, 0.95)]
    with np.errstate(divide="ignore", invalid="ignore"):
        ess = array_stats.ess(np.array([bulk, *tails]), method="identity")
        r_hat = array_stats.rhat(np.array([bulk, folded]), method="identity")
    return ess[0], ess[1:].min(), np.fmax(*r_hat)


def convergence_table(columns: Mapping[str, Floats], chains: int) -> pd.DataFrame:
    """A row of COLUMNS for each quantity, whose draws are given chain after chain."""
    rows: list[tuple[float, float, float]] = []
    measured: dict[float, tuple[Floats, tuple[float, float, float]]] = {}
    for values in columns.values():
        # Of two weights that sum to 1, the second repeats the first's figures.
        twin = measured.get(round(1 - values[0], 9))
        if twin and np.allclose(twin[0] + values, 1, rtol=0, atol=1e-12):
            rows.append(twin[1])
        else:
            with _ONE_AT_A_TIME:
                rows.append(_measure(values.reshape(chains, -1)))
            measured[round(values[0], 9)] = values, rows[-1]
    return pd.DataFrame(np.reshape(rows, (-1, 3)), index=list(columns), columns=COLUMNS)


def problems(table: pd.DataFrame, divergences: int) -> list[str]:
    """What is wrong with a run, in plain words, each with its remedy."""
    found = []
    simpler = "a smaller `k`, `equal_spread=True`, firmer `priors` or fewer terms in any formula"
    if divergences:
        found.append(
            f"{divergences} of the iterations diverged, so part of the posterior may be missed. "
            f"The data may not support this model: try {simpler}."
        )
    values = table.to_numpy()
    if np.isnan(values).any():
        return [*found, "There are too few draws to judge convergence. Raise `draws`."]
    r_hat, ess = values[:, 2], values[:, :2].min(axis=1)
    if r_hat.max(initial=1) > MAX_R_HAT:
        found.append(
            f"The chains disagree about {table.index[r_hat.argmax()]} (R-hat {r_hat.max():.3f}, "
            f"above {MAX_R_HAT}). Raise `draws`, or try {simpler}."
        )
    if ess.min(initial=np.inf) < MIN_ESS:
        found.append(
            f"There are only {ess.min():.0f} effective draws of {table.index[ess.argmin()]} "
            f"(below {MIN_ESS}), so its interval is rough. Raise `draws`."
        )
    return found
