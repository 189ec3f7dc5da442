"""R-hat and effective sample sizes, as ArviZ defines them and the tests check.

arviz-stats would cost the speed targets. In CPU time, its import takes 1.4 s, which is ten small
fits. It then takes 5.5 ms for each quantity's 4,000 draws, against 1.3 ms here, where many are
measured at once: 20 ms more on a small fit, and 20 s more on 5,000 groups.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, chunks

# In each chain. Fewer give no R-hat or ESS.
FEWEST_DRAWS = 8
MAX_R_HAT = 1.01
MIN_ESS = 400
COLUMNS = ["ess_bulk", "ess_tail", "r_hat"]


@lru_cache(maxsize=4)
def _normal_scores(size: int) -> Floats:
    """For the ranks 1, 1.5, 2, ..., size."""
    from scipy.special import ndtri

    scores: Floats = ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
    return scores


def _rank_normalised(values: Floats) -> tuple[Floats, Floats]:
    """The normal scores within each row of (Q, draws), and the rows sorted."""
    size = values.shape[1]
    order = (np.argsort(values) + size * np.arange(len(values))[:, None]).ravel()
    ordered = values.ravel()[order]
    changes = np.append(True, ordered[1:] != ordered[:-1])
    changes[::size] = True
    starts = np.flatnonzero(changes)
    ties = np.diff(starts, append=values.size)
    scores = np.empty(values.size)
    scores[order] = np.repeat(_normal_scores(size)[2 * (starts % size) + ties - 1], ties)
    return scores.reshape(values.shape), ordered.reshape(values.shape)


def _variances(chains: Floats) -> tuple[Floats, Floats]:
    """Of (Q, chains, draws): the variance within chains, and the estimate of the whole."""
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / chains.shape[2]) + chains.mean(axis=2).var(axis=1, ddof=1)


def _ess(chains: Floats) -> Floats:
    """(Q,) by Geyer's initial monotone sequence."""
    length, total, (within, whole) = chains.shape[2], chains[0].size, _variances(chains)
    padded = 2 ** (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(chains - chains.mean(axis=2, keepdims=True), padded)
    power = (np.square(spectrum.real) + np.square(spectrum.imag)).mean(axis=1)
    covariance = np.fft.irfft(power)[:, : (length - 1) // 2 * 2] / length
    rho = 1 - (within[:, None] - covariance) / whole[:, None]
    rho[:, 0] = 1
    pairs, rows = rho[:, ::2] + rho[:, 1::2], np.arange(len(chains))
    counted = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    last = counted.sum(axis=1)
    edge = rho[rows, 2 * last]
    time = 2 * (np.minimum.accumulate(pairs[:, :-1], axis=1) * counted).sum(axis=1) - 1
    time += np.where(pairs[rows, last] >= 0, edge, np.maximum(edge, 0))
    ess: Floats = np.where(whole > 0, total / np.maximum(time, 1 / np.log10(total)), total)
    return ess


def _measure(draws: Floats) -> Floats:
    """(Q, 3) from (Q, chains, draws)."""
    count, half = len(draws), draws.shape[2] // 2
    if 2 * half < FEWEST_DRAWS:
        return np.full((count, 3), np.nan)
    halves = np.hstack([draws[..., :half], draws[..., -half:]])
    flat = halves.reshape(count, -1)
    (bulk, ordered), size = _rank_normalised(flat), flat.shape[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        middle = ordered[:, size // 2 - 1 : size // 2 + 1].mean(axis=1, keepdims=True)
        folded, _ = _rank_normalised(np.abs(flat - middle))
        tails = [flat <= ordered[:, [int(share * (size - 1))]] for share in (0.05, 0.95)]
        ess = [_ess(x.reshape(halves.shape).astype(float)) for x in (bulk, *tails)]
        within, whole = _variances(np.vstack([bulk, folded]).reshape(-1, *halves.shape[1:]))
        r_hat = np.fmax(*np.sqrt(whole / within).reshape(2, -1))
    table = np.column_stack([ess[0], np.minimum(*ess[1:]), r_hat])
    table[ordered[:, 0] == ordered[:, -1]] = draws[0].size, draws[0].size, 1
    table[~np.isfinite(draws).all(axis=(1, 2))] = np.nan
    return table


def convergence_table(columns: Mapping[str, Floats], chains: int) -> pd.DataFrame:
    """A row of COLUMNS for each quantity, whose draws are given chain after chain."""
    distinct: list[Floats] = []
    places: list[int] = []
    by_first_draw: dict[float, int] = {}
    for values in columns.values():
        # Of two weights that sum to 1, the second repeats the first's figures.
        twin = by_first_draw.get(round(1 - values[0], 9))
        if twin is None or not np.allclose(distinct[twin] + values, 1, rtol=0, atol=1e-12):
            twin = by_first_draw[round(values[0], 9)] = len(distinct)
            distinct.append(values)
        places.append(twin)
    table = np.empty((len(distinct), 3))
    for some in chunks(len(distinct), 8 * len(distinct[0])) if distinct else ():
        table[some] = _measure(np.reshape(distinct[some], (len(distinct[some]), chains, -1)))
    return pd.DataFrame(table[places], index=list(columns), columns=COLUMNS)


def problems(table: pd.DataFrame, divergences: int, has_k: bool = True) -> list[str]:
    """What is wrong with a run, in plain words, each with its remedy."""
    found = []
    simpler = "a smaller `k`, `equal_spread=True`, " * has_k
    simpler += "firmer `priors` or fewer terms in any formula"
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
