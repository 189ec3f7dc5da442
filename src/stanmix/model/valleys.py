"""The main valley of a smooth density, which parts the negatives from the positives."""

from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, safe_log
from stanmix.model.families.kernels import Kernels

# A valley is clear if this share of the draws dip there, its smaller peak stands on this many rows
# above the valley's level, and that level is at most this share of the peak's.
_SURE, _FEWEST_ROWS, _HIGHEST = 0.975, 3, 0.9
# The sd of the error that overlap makes in the share above a valley, as a share of the mass that
# its height would put between the two peaks. docs/validation.md has the coverage that this gives.
_OVERLAP = 0.15


@dataclass(frozen=True)
class Profile:
    """B densities at the kernels' centres."""

    x: Floats  # (E,)
    heights: Floats  # (B, E)

    @classmethod
    def of(cls, kernels: Kernels, weights: Floats) -> "Profile":
        """Beyond a detection limit only the mass is known, so it is spread evenly there."""
        x = kernels.centres
        heights, spacing = weights @ kernels.densities(x).T, np.gradient(x)
        for hidden in (x < kernels.visible[0], x > kernels.visible[1]):
            if hidden.any():
                mass = heights[:, hidden] @ spacing[hidden]
                heights[:, hidden] = mass[:, None] / spacing[hidden].sum()
        return cls(x, heights)

    def main_valleys(self) -> tuple[Ints, Floats]:
        """In each density, the dip whose smaller side has the most mass above its level, and that
        mass, which is 0 if there is no dip.
        """
        heights, spacing = self.heights, np.gradient(self.x)
        excess = np.zeros(heights.shape)
        inner = heights[:, 1:-1]
        member, at = np.nonzero((inner <= heights[:, :-2]) & (inner < heights[:, 2:]))
        for some in chunks(len(member), len(spacing)):
            own, place = member[some], at[some] + 1
            above = np.maximum(heights[own] - heights[own, place, None], 0) * spacing
            left = (above * (np.arange(len(spacing)) < place[:, None])).sum(axis=1)
            excess[own, place] = np.minimum(left, above.sum(axis=1) - left)
        return excess.argmax(axis=1), excess.max(axis=1)

    def peaks(self, valleys: Ints) -> tuple[Ints, Ints]:
        """The highest point on each side of each density's valley."""
        before = np.arange(len(self.x)) < valleys[:, None]
        return (self.heights * before).argmax(axis=1), (self.heights * ~before).argmax(axis=1)

    def overlap(self, valleys: Ints) -> Floats:
        """(B,) how far the share above each valley may be from the share of the upper class."""
        lower, upper = self.peaks(valleys)
        level = self.heights[np.arange(len(valleys)), valleys]
        error: Floats = _OVERLAP * level * (self.x[upper] - self.x[lower])
        return error

    def steepness(self, valleys: Ints) -> Floats:
        """(B,) how fast the log odds of the upper class rise through the valley.

        Each class is taken to fall as a normal would, from its peak to half the valley's height.
        """
        members, total = np.arange(len(valleys)), np.zeros(len(valleys))
        logs = safe_log(self.heights + 1e-12)
        for peak in self.peaks(valleys):
            fall = np.maximum(logs[members, peak] - logs[members, valleys], 0) + np.log(2)
            distance = np.abs(self.x[peak] - self.x[valleys])
            total += 2 * fall / np.maximum(distance, np.gradient(self.x)[valleys])
        return total


@dataclass(frozen=True)
class Valley:
    """What the draws of a density agree on. All values are internal."""

    place: int  # among the kernels
    x: float
    steepness: float
    probability: float  # the share of the draws that dip there
    clear: bool
    share_above: float
    overlap: float


def agreed_valley(best: Profile, draws: Profile, rows: float) -> Valley | None:
    """The main valley of the one `best` density, if it has any, as the draws see it."""
    places, excess = best.main_valleys()
    if not excess[0]:
        return None
    place, peaks = int(places[0]), np.ravel(best.peaks(places))
    heights = best.heights[0]
    probability = float(np.mean(draws.heights[:, place] < draws.heights[:, peaks].min(axis=1)))
    deep = heights[place] <= _HIGHEST * heights[peaks].min()
    clear = bool(probability >= _SURE and deep and stands_out(excess[0], rows))
    mass = heights * np.gradient(best.x)
    above = float((mass[place:].sum() - mass[place] / 2) / mass.sum())
    steepness, overlap = float(best.steepness(places)[0]), float(best.overlap(places)[0])
    return Valley(place, float(best.x[place]), steepness, probability, clear, above, overlap)


def stands_out(excess: Floats, rows: float) -> Floats:
    enough: Floats = excess * rows >= _FEWEST_ROWS
    return enough
