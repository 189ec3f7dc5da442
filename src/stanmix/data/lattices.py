"""The regular steps that the bulk of some tied values lie on."""

from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Floats, Mask
from stanmix.data.ties import Ties, real_gaps
from stanmix.model.spaces import Circle, Line, Space

_MOST_STRAYS = 0.2
_CHANCE = 1e-3
# Shares of a step. They allow for steps that were themselves rounded, like 10 degrees in radians.
_SLACK = 0.02
_DILUTIONS = (10, 5, 4, 10**0.5, 3, 2, 1.5, 2**0.5)
# Titres are written with two digits or one: 12 or 13 for 12.5, and 3 for 3.125.
_TITRE_SLACK = 0.065


@dataclass(frozen=True)
class Lattice:
    """The points origin + n step; for a `ratio`, their exponentials."""

    step: float
    origin: float
    ratio: bool = False

    def places(self, y: Floats) -> Floats:
        return ((np.log(y) if self.ratio else y) - self.origin) / self.step

    def holds(self, y: Floats) -> Mask:
        places = self.places(y)
        slack = _TITRE_SLACK / self.step if self.ratio else 2 * _SLACK
        near: Mask = np.abs(places - np.rint(places)) < slack
        return near

    def snapped(self, y: Floats, down: bool) -> Floats:
        """Each stray as the point that it would have been rounded to, and titres in full."""
        places, held = self.places(y), self.holds(y)
        # Halves go to the even point, so that they don't all move one way.
        whole = np.where(held | (not down), np.rint(places), np.floor(places))
        points = self.origin + self.step * whole
        points = np.exp(points) if self.ratio else points
        right = np.isclose(points, y, rtol=1e-9, atol=0) if self.ratio else held
        return np.where(right, y, points)


def lattice_step(values: Floats, space: Space) -> float:
    """The step of the lattice that all the sorted values lie on, or 0."""
    if len(values) < 2:
        return 0.0
    if isinstance(space, Circle):
        values = np.append(values, values[0] + space.period)
    gaps, offsets = real_gaps(values), values - values[0]
    for guess in (np.quantile(gaps, 0.25, method="lower"), gaps.min()):
        places = np.append(0, np.cumsum(np.rint(np.diff(values) / guess)))
        step = offsets[-1] / places[-1]
        if np.abs(offsets - places * step).max() < _SLACK * step:
            tidy = float(f"{step:.5g}")
            return tidy if abs(tidy / step - 1) < 1e-6 else float(step)
    return 0.0


def find_lattice(ties: Ties, space: Space, components: int = 1) -> Lattice | None:
    """The coarsest lattice that all but a few stray rows lie on."""
    even = _even_lattice(ties, space, components)
    if not (isinstance(space, Line) and space.log and len(ties) > 1):
        return even
    logs = np.log(ties.values)
    if len(ties) == 2:
        # As when only two dilutions lie between the limits.
        diluted = (
            ties.values[0] > 1 and np.isclose(ties.values[1] / ties.values[0], [2, 3, 4]).any()
        )
        return Lattice(logs[1] - logs[0], logs[0], ratio=True) if diluted else even
    ratio = lattice_step(logs, space)
    # High titres are written most exactly.
    origin = logs[ties.counts >= ties.counts.max() / 10][-1]
    # Titres such as 10, 20, 40, 80 lie on both lattices, but fill only the one of ratios.
    all_titres = ratio and (
        not even or np.ptp(logs) / ratio + 0.5 < np.ptp(ties.values) / even.step
    )
    for step in np.log(_DILUTIONS):
        if all_titres and step < 1.5 * ratio:
            break
        series = Lattice(float(step), origin, ratio=True)
        if _is_bulk(series, ties, components, even.step if even else 0):
            return series
    return Lattice(ratio, logs[0], ratio=True) if all_titres else even


def _even_lattice(ties: Ties, space: Space, components: int) -> Lattice | None:
    step = lattice_step(ties.values, space)
    of_all = Lattice(step, ties.values[0]) if step else None
    # Strays are rare, so the commonest values show the step without them.
    order = np.argsort(-ties.counts, kind="stable")
    enough = np.searchsorted(np.cumsum(ties.counts[order]), (1 - _MOST_STRAYS) * ties.total)
    common = np.sort(ties.values[order[: enough + 1][ties.counts[order[: enough + 1]] > 1]])
    if len(common) < 3 or not len(gaps := real_gaps(common)):
        return of_all
    guess = np.quantile(gaps, 0.25, method="lower")
    guess = gaps[np.abs(gaps / guess - 1) < 0.1].mean()
    if step and guess < 1.5 * step:
        return of_all
    bulk = ties.values[Lattice(guess, ties.values[order[0]]).holds(ties.values)]
    step = lattice_step(bulk, space)
    # Readings under one step, as of negatives given with more decimals, must not be rounded to 0.
    if isinstance(space, Line) and space.log and ties.values[0] < min(bulk[0], step):
        return of_all
    if step and _is_bulk(of_bulk := Lattice(step, bulk[0]), ties, components, 0):
        return of_bulk
    return of_all


def _is_bulk(lattice: Lattice, ties: Ties, components: int, finer: float) -> bool:
    """Whether so few rows lie between the lattice's points that they can only be strays.

    Args:
        finer: A step in the units of y. Points no further apart than that have nothing between.
    """
    from scipy.special import pdtr

    held = ties[lattice.holds(ties.values)]
    strays = ties.total - held.total
    if strays > max(1, _MOST_STRAYS * ties.total):
        return False
    places, first, cell = np.unique(
        np.rint(lattice.places(held.values)), return_index=True, return_inverse=True
    )
    counts = np.bincount(cell, held.counts)
    # A few narrow components, evenly spaced, would look the same.
    if np.count_nonzero(counts > 1) <= max(components, 2) or len(held) > len(places) + 2:
        return False
    # Strays that crowd where the lattice has few rows are a class, written down another way.
    off = ties[~lattice.holds(ties.values)]
    near, cell = np.unique(np.rint(lattice.places(off.values)), return_inverse=True)
    crowds = np.bincount(cell, off.counts)
    on_point = np.where(np.isin(near, places), np.interp(near, places, counts), 0)
    if crowds @ (crowds > on_point) > max(2, strays / 2):
        return False
    # Under finer rounding, about as many rows would lie between two points as on the lesser.
    hiding = (np.diff(places) == 1) & (np.diff(held.values[first]) > 1.5 * finer)
    return bool(pdtr(strays, np.minimum(counts[1:], counts[:-1]) @ hiding) < _CHANCE)


def sector_lattice(bearings: Ties) -> Lattice:
    """The coarsest kind of compass point, of 4, 8 or 16, that all but a few rows use."""
    for width in (90.0, 45.0):
        sectors = Lattice(width, 0.0)
        if sectors.holds(bearings.values).all() or _is_bulk(sectors, bearings, 1, 0):
            return sectors
    return Lattice(22.5, 0.0)
