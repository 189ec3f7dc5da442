"""Many cells' components as the few pieces of an `Ensemble`."""

import numpy as np

from stanmix.arrays import Floats, Ints, Mask, ranks, run_starts
from stanmix.model.families import Family
from stanmix.model.spaces import Space, wrap

# Up to this many cells in a group are kept as they are.
_MOST_EXACT = 32
# Beyond it, cells merge if they are this close: in their means as a share of their width, and in
# their other parameters on the link's scale. That moves a density by about one part in 1,000.
_MEAN_STEP, _OTHER_STEP = 0.15, 0.06


def as_pieces(
    family: Family, space: Space, arguments: list[Floats], weights: Floats, group: Ints
) -> list[Floats]:
    """The weights and then the arguments, each (B, G, K, U), from (B, K, C) sorted by group."""
    if np.bincount(group).max() > _MOST_EXACT:
        return _merged(
            family, space, [np.broadcast_to(x, weights.shape) for x in arguments], weights, group
        )
    cell, real = _padded_runs(group)
    taken = [np.broadcast_to(x, weights.shape)[..., cell] for x in (weights, *arguments)]
    taken[0] *= real
    return [array.transpose(0, 2, 1, 3) for array in taken]


def _padded_runs(keys: Ints) -> tuple[Ints, Mask]:
    """(runs, longest) positions of each run of equal keys, and which are not just its padding."""
    starts = run_starts(keys)
    sizes = np.diff(starts, append=len(keys))
    place = np.arange(sizes.max())
    return starts[:, None] + np.minimum(place, sizes[:, None] - 1), place < sizes[:, None]


def _merged(
    family: Family, space: Space, arguments: list[Floats], weights: Floats, group: Ints
) -> list[Floats]:
    batch, size, _ = weights.shape
    groups = int(group[-1]) + 1
    mu, spread, *shapes = arguments
    mu = wrap(mu) if space.circular else mu
    width_bin = np.rint(np.log(family.width(spread)) / _OTHER_STEP)
    bins = [
        width_bin,
        np.rint(mu / (_MEAN_STEP * np.exp(_OTHER_STEP * width_bin))),
        *(
            np.rint(link.of(x) / _OTHER_STEP)
            for link, x in zip(family.links[2:], shapes, strict=True)
        ),
    ]
    owner = (np.arange(batch)[:, None, None] * groups + group) * size + np.arange(size)[:, None]
    piece = owner = owner.ravel()
    for own in bins:
        codes = ranks(np.clip(own, -1e15, 1e15).astype(np.int64).ravel())
        piece = ranks(piece * (codes.max() + 1) + codes)
    flat = weights.ravel() + 1e-200
    total = np.bincount(piece, flat)
    means = [np.bincount(piece, flat * x.ravel()) / total for x in (mu, spread, *shapes)]
    owners = np.zeros(len(total), np.intp)
    owners[piece] = owner
    chosen, real = _padded_runs(owners)
    arrays = [total[chosen] * real, *(mean[chosen] for mean in means)]
    return [array.reshape(batch, groups, size, -1) for array in arrays]


def joined(parts: list[list[Floats]]) -> list[Floats]:
    """Results for successive members, padded with pieces of no weight to the same number."""
    most = max(part[0].shape[3] for part in parts)

    def padded(array: Floats, is_weight: bool) -> Floats:
        widths = [(0, 0)] * 3 + [(0, most - array.shape[3])]
        return np.pad(array, widths) if is_weight else np.pad(array, widths, "edge")

    return [
        np.concatenate([x if x.shape[3] == most else padded(x, not j) for x in arrays])
        for j, arrays in enumerate(zip(*parts, strict=True))
    ]
