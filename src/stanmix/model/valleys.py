"""The valleys of a smooth density, of which the main one parts negatives from positives."""

from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Floats, Ints, Mask, chunks, safe_log
from stanmix.model.families.kernels import Kernels

# A valley is clear if its smaller peak stands on this many rows above it, and if it dips by enough
# standard errors for its level as a share of that peak. Chance makes many shallow dips.
_FEWEST_ROWS = 3
_LEVELS, _ERRORS = (0.55, 0.8, 0.9), (2.0, 3.5, 5.0)
# It is beyond doubt below this level, under a peak of so many rows.
_DEEP, _MANY_ROWS = 0.15, 40
# The sd of the error that overlap makes in the share above a valley, as a share of the mass that
# its level would put between the two peaks. docs/validation.md has the coverage that this gives.
_OVERLAP = 0.2
# A tail holds up to its density times this many of its decay lengths.
_TAILS = 4


@dataclass(frozen=True)
class Valley:
    """What the draws of a density agree on. All values are internal."""

    x: float
    steepness: float
    probability: float  # the share of the draws that dip there
    clear: bool
    share_above: float
    excess: float  # the mass of its smaller side that stands above its level
    overlap: float
    low: float  # from here to `high`, the density is below its smaller peak
    high: float


@dataclass(frozen=True)
class Profile:
    """B densities at the kernels' centres."""

    x: Floats  # (E,)
    spacing: Floats  # (E,) the stretch that each stands for
    heights: Floats  # (B, E)

    @classmethod
    def of(cls, kernels: Kernels, weights: Floats) -> Profile:
        """Beyond a detection limit only the mass is known, so it is spread thinly there."""
        x, (low, high) = kernels.centres, kernels.visible
        heights, spacing = weights @ kernels.densities(x).T, np.gradient(x)
        seen = (low <= x) & (x <= high)
        typical = heights.mean(axis=0)[seen]
        for hidden, ends, inward in ((x < low, [-np.inf, low], 1), (x > high, [high, np.inf], -1)):
            if hidden.any():
                # A long tail of the visible rows must not pass for a peak.
                decay = _decay_length(x[seen][::inward], typical[::inward])
                length = max(2 * np.abs(x[hidden] - x[seen][::inward][0]).max(), _TAILS * decay)
                spacing[hidden] = length / hidden.sum()
                heights[:, hidden] = weights @ kernels.masses(*np.array(ends)[:, None]).T / length
        return cls(x, spacing, heights)

    def excess(self, allowed: Mask | bool = True) -> Floats:
        """(B, E): at each allowed dip, the mass of its smaller side above its level; else 0."""
        heights = self.heights
        dips, inner = np.zeros(heights.shape, bool), heights[:, 1:-1]
        dips[:, 1:-1] = (inner <= heights[:, :-2]) & (inner < heights[:, 2:])
        excess, (member, at) = np.zeros(heights.shape), np.nonzero(dips & allowed)
        for some in chunks(len(member), len(self.x)):
            own, place = member[some], at[some]
            above = np.maximum(heights[own] - heights[own, place, None], 0) * self.spacing
            left = (above * (np.arange(len(self.x)) < place[:, None])).sum(axis=1)
            excess[own, place] = np.minimum(left, above.sum(axis=1) - left)
        return excess

    def peaks(self, valleys: Ints) -> tuple[Ints, Ints]:
        """The highest point on each side of each density's valley."""
        before = np.arange(len(self.x)) < valleys[:, None]
        return (self.heights * before).argmax(axis=1), (self.heights * ~before).argmax(axis=1)

    def share_above(self, valleys: Ints) -> Floats:
        mass = self.heights * self.spacing
        sides = np.sign(np.arange(len(self.x)) - valleys[:, None])
        shares: Floats = np.vecdot(mass, sides + 1) / (2 * mass.sum(axis=1))
        return shares

    def overlap(self, valleys: Ints) -> Floats:
        """(B,) how far the share above each valley may be from the share of the upper class."""
        lower, upper = self.peaks(valleys)
        level, *peaks = self.heights[np.arange(len(valleys)), [valleys, lower, upper]]
        # In a deep valley the classes' tails end sooner.
        reach = (self.x[upper] - self.x[lower]) * np.sqrt(level / (np.minimum(*peaks) + 1e-300))
        error: Floats = _OVERLAP * level * reach
        return error

    def steepness(self, valleys: Ints) -> Floats:
        """(B,) how fast the log odds of the upper class rise through the valley.

        Each class is taken to fall as a normal would, from its peak to half the valley's height.
        """
        members, total = np.arange(len(valleys)), np.zeros(len(valleys))
        logs = safe_log(self.heights + 1e-12)
        spacing: Floats = np.gradient(self.x)[valleys]
        for peak in self.peaks(valleys):
            fall = np.maximum(logs[members, peak] - logs[members, valleys], 0) + np.log(2)
            distance = np.abs(self.x[peak] - self.x[valleys])
            total += 2 * fall / np.maximum(distance, spacing)
        return total


def _decay_length(x: Floats, heights: Floats) -> float:
    """How far on a density has grown by a factor of e, or peaks; 0 if it falls."""
    risen, fallen = heights >= min(np.e * heights[0], heights.max()), heights < heights[0] / 2
    end = np.argmax(risen | fallen)
    return float(abs(x[end] - x[0]) * risen[end])


def agreed_valleys(best: Profile, draws: Profile, rows: float) -> list[Valley]:
    """The clear valleys of the one `best` density, the main one first; or else its deepest dip.

    The main one has the most excess. Dips within the floor of a greater valley are part of it.
    """
    excess = best.excess()[0]
    found: list[Valley] = []
    for place in np.argsort(-excess, kind="stable")[: np.count_nonzero(excess)]:
        if not any(one.clear and one.low <= best.x[place] <= one.high for one in found):
            found.append(_valley(best, draws, place, excess[place], rows))
    return [one for one in found if one.clear] or found[:1]


def deep_valley(best: Profile, draws: Profile, rows: float) -> Valley | None:
    """The main valley, if it is beyond doubt."""
    for one in agreed_valleys(best, draws, rows)[:1]:
        at = np.searchsorted(best.x, [one.x])
        rim = best.heights[0, np.ravel(best.peaks(at))].min()
        if one.clear and best.heights[0, at[0]] < _DEEP * rim and one.excess * rows > _MANY_ROWS:
            return one
    return None


def _valley(best: Profile, draws: Profile, place: int, excess: float, rows: float) -> Valley:
    at, heights = np.array([place]), best.heights[0]
    peaks = np.ravel(best.peaks(at))
    rim = heights[peaks].min()
    # Square roots of densities have errors that are nearly normal, even where there are no rows.
    dips = np.sqrt(draws.heights[:, peaks].min(axis=1)) - np.sqrt(draws.heights[:, place])
    low, middle = np.quantile(dips, [0.16, 0.5])
    needed = np.interp(heights[place] / rim, _LEVELS, _ERRORS, right=np.inf)
    clear = middle > needed * (middle - low) and stands_out(excess, rows)
    # Its floor ends halfway up to the smaller peak.
    walls = np.flatnonzero(heights >= (heights[place] + rim) / 2)
    return Valley(
        x=float(best.x[place]),
        steepness=float(best.steepness(at)[0]),
        probability=float(np.mean(dips > 0)),
        clear=bool(clear),
        share_above=float(best.share_above(at)[0]),
        excess=float(excess),
        overlap=float(best.overlap(at)[0]),
        low=float(best.x[walls[walls < place].max()]),
        high=float(best.x[walls[walls > place].min()]),
    )


def stands_out(excess: Floats | float, rows: float) -> Mask:
    return np.asarray(excess * rows >= _FEWEST_ROWS)
