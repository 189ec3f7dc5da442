"""`Waves`: densities on a circle as Fourier series, whose cost doesn't grow with their pieces."""

from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Complexes, Floats, Ints, chunks
from stanmix.model.families import Family
from stanmix.model.spaces import TURN

_MOST_HARMONICS, _NEGLIGIBLE = 256, 1e-14
# A series has an absolute error, so it would lose the digits of a lower density.
_LEAST_DENSITY = 1e-7


@dataclass(frozen=True)
class Waves:
    """Methods take values of shape (N,), (1, N) or (B, N), and give (B, G, N)."""

    moments: Complexes  # (B, G, H) integrals of exp(ihx) times the density, from h = 0

    @classmethod
    def of(cls, family: Family, weights: Floats, mu: Floats, spread: Floats) -> Waves | None:
        """From (B, G, P) pieces; unless one is too narrow or some density too low."""
        narrowest = spread.flat[[family.width(spread).argmin()]]
        if (lengths := family.harmonics(narrowest, _MOST_HARMONICS)) is None:
            return None
        count = int(np.argmax(lengths[:, 0] < _NEGLIGIBLE))
        if not count:
            return None
        moments = np.empty((*weights.shape[:2], count + 1), complex)
        moments[..., 0] = weights.sum(axis=2)
        for rows in chunks(len(weights), weights[0].size * count // 8):
            turned, turn = weights[rows].astype(complex), np.exp(1j * mu[rows])
            own = family.harmonics(spread[rows], count)
            assert own is not None
            for h, length in enumerate(own, start=1):
                turned *= turn
                moments[rows, :, h] = np.vecdot(length, turned)
            lowest = cls(moments[rows]).densities(np.linspace(0, TURN, 2 * count + 1)).min()
            if not lowest > _LEAST_DENSITY:
                return None
        return cls(moments)

    def __getitem__(self, rows: slice | Ints) -> Waves:
        return Waves(self.moments[rows])

    def densities(self, x: Floats) -> Floats:
        return (self.moments[..., :1].real + 2 * _series(self.moments[..., 1:], x)) / TURN

    def mass(self, low: Floats, high: Floats) -> Floats:
        integrals = self.moments[..., 1:] * (1j / np.arange(1, self.moments.shape[2]))
        change = _series(integrals, high) - _series(integrals, low)
        flat = self.moments[..., :1].real * (high - low)[..., None, :]
        return np.asarray(np.clip((flat + 2 * change) / TURN, 0, 1))


def _series(terms: Complexes, x: Floats) -> Floats:
    """The real part of the sum of each term times exp(-ihx), from h = 1."""
    if x.size == x.shape[-1]:
        waves = np.exp(1j * np.outer(x, np.arange(1, terms.shape[2] + 1))).view(float)
        flat = np.ascontiguousarray(terms).reshape(-1, terms.shape[2]).view(float) @ waves.T
        return np.reshape(flat, (*terms.shape[:2], -1))
    turn, total = np.exp(-1j * x)[:, None], np.zeros((*terms.shape[:2], x.shape[1]), complex)
    for term in terms.T[::-1]:
        total += term.T[..., None]
        total *= turn
    return total.real
