"""The draws of a run, and where its chains can be taken up again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stanmix.arrays import Floats, Ints
from stanmix.backend.output import DIVERGING
from stanmix.backend.sampler import Tuning
from stanmix.inference.frames import Frame
from stanmix.inference.polar import Polar
from stanmix.model.parameters import Params


@dataclass(frozen=True)
class Start:
    """Where one chain begins. With a step size, it goes on from there without a warm-up."""

    frame: Frame | Polar
    z: Floats
    z_levels: Floats
    step_size: float | None = None


@dataclass(frozen=True)
class Run:
    params: Params  # chain after chain
    statistics: Floats  # (chains, draws, 7)
    ends: list[Start]
    tuning: Tuning

    @classmethod
    def join(cls, pieces: Sequence[Run]) -> Run:
        """Pieces of the same chains, each begun at the ends of the one before."""
        if len(pieces) == 1:
            return pieces[0]
        params = Params.join(
            [
                piece.params[chain * piece.draws : (chain + 1) * piece.draws]
                for chain in range(pieces[0].chains)
                for piece in pieces
            ]
        )
        statistics = np.concatenate([piece.statistics for piece in pieces], axis=1)
        return replace(pieces[-1], params=params, statistics=statistics)

    @property
    def chains(self) -> int:
        return len(self.statistics)

    @property
    def draws(self) -> int:
        return int(self.statistics.shape[1])

    def of_first(self, chains: int) -> Run:
        params = self.params[: chains * self.draws]
        return Run(params, self.statistics[:chains], self.ends[:chains], self.tuning)

    def halved(self) -> Run:
        """Every second draw, counting back from the last, so that later ones keep the spacing."""
        kept = np.arange((self.draws - 1) % 2, self.draws, 2)
        return Run(
            self.params[(np.arange(self.chains)[:, None] * self.draws + kept).ravel()],
            np.array([thinned_statistics(chain, kept) for chain in self.statistics]),
            self.ends,
            replace(self.tuning, thin=2 * self.tuning.thin),
        )


def thinned_statistics(statistics: Floats, kept: Ints) -> Floats:
    """These rows of (draws, 7), each with the divergences of those dropped before it."""
    thinned: Floats = statistics[kept]
    if len(kept):
        starts = np.append(0, kept[:-1] + 1)
        thinned[:, DIVERGING] = np.add.reduceat(statistics[:, DIVERGING], starts)
    return thinned
