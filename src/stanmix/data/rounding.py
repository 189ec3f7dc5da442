"""Rounded values: the interval that each stands for."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stanmix.arrays import Floats
from stanmix.data.lattices import Lattice, find_lattice
from stanmix.data.ties import Ties
from stanmix.model.spaces import Circle, Line, Space
from stanmix.parsing import arguments


@dataclass(frozen=True)
class Rounding:
    """`step` is in the units of y, or of ln y for a `ratio` scale such as doubling dilutions."""

    step: float
    down: bool = False
    ratio: bool = False
    inferred: bool = False

    def moved(self, y: Floats, steps: Floats | float) -> Floats:
        moved: Floats = y * np.exp(steps * self.step) if self.ratio else y + steps * self.step
        return moved

    def cell(self, space: Space, x: Floats) -> tuple[Floats, Floats]:
        """The ends of the intervals whose middles are x, all on the internal scale."""
        if isinstance(space, Line) and space.log and not self.ratio:
            y = space.from_internal(x)
            return space.to_internal(self.moved(y, -0.5)), space.to_internal(self.moved(y, 0.5))
        half = self.step / space.scale / 2
        return x - half, x + half

    def censoring_edge(self, limits: Floats, side: int, seen: Floats) -> Floats:
        """Where censoring at `limits` meets the nearest interval that can be reported.

        Without this, censored and rounded rows would overlap or leave a gap between them.
        """
        places = (np.log(limits / seen[0]) if self.ratio else limits - seen[0]) / self.step
        inward = -side * places
        nearest = -side * np.where(np.isin(limits, seen), inward, np.floor(inward + 1e-6) + 1)
        return self.moved(seen[:1], nearest + 0.5 * self.down + 0.5 * side)

    def __str__(self) -> str:
        step = f"a factor of {np.exp(self.step):.4g}" if self.ratio else f"{self.step:.4g}"
        how = (
            f"down in steps of {step}" if self.down else f"to the nearest {step.removeprefix('a ')}"
        )
        source = " (inferred; resolution=0 treats values as exact)" if self.inferred else ""
        return f"rounded {how}{source}"


class Recording(NamedTuple):
    """How the values were written down."""

    rounding: Rounding | None
    lattice: Lattice | None = None  # if the step was found in the values, which may have strays
    tentative: bool = False  # whether the rounding is to be used only if components are narrow


def read_rounding(
    resolution: Any,
    rounding: Any,
    ties: Ties,
    space: Space,
    sectors: Lattice | None,
    components: int = 1,
) -> Recording:
    """From the arguments, the `sectors` that compass point names imply, and the values."""
    if rounding is not None and (
        not isinstance(rounding, str) or rounding not in ("nearest", "down")
    ):
        raise ValueError(f'`rounding` must be "nearest" or "down"; got {rounding!r}.')
    if resolution is not None:
        _check_resolution(resolution, space)
        if resolution == 0:
            return Recording(None)
    down, hours = rounding == "down", isinstance(space, Circle) and space.name == "hours"
    if sectors and not resolution:
        return Recording(Rounding(sectors.step, down), sectors)
    found = None
    if hours and ties.total >= 5 and not ties.many and not (ties.values % 1).any():
        found = Lattice(1.0, 0.0)
    elif (hours or not resolution) and (ties.many or rounding):
        found = find_lattice(ties, space, components)
    whole_hours = hours and found and ties.total >= 5 and not found.step % 1 + found.origin % 1
    if whole_hours and rounding is None and (resolution is None or resolution >= 1):
        raise ValueError(
            '`y` holds whole hours, which can be read two ways. Pass rounding="down" if 22 means '
            '22:00 to 22:59, as from `.dt.hour`, or rounding="nearest" if it means 21:30 to '
            "22:29. For exact times, pass resolution=0."
        )
    if resolution:
        return Recording(Rounding(float(resolution), down))
    if found and found.ratio and rounding is None:
        raise ValueError(
            f"`y` holds titres, in steps of a factor of {np.exp(found.step):.3g}, which can be "
            'read two ways. Pass rounding="down" if each is the last dilution that reacted, as is '
            'usual, or rounding="nearest". For exact values, pass resolution=0.'
        )
    if rounding and not found:
        raise ValueError(
            "`rounding` was given, but the values of `y` lie on no regular lattice. "
            "Pass `resolution`, the step they were rounded to."
        )
    if not found:
        return Recording(None)
    return Recording(Rounding(found.step, down, found.ratio, inferred=True), found, not rounding)


def _check_resolution(resolution: Any, space: Space) -> None:
    widest = space.period / 2 if isinstance(space, Circle) else np.inf
    if not 0 <= arguments.finite_number(resolution, "resolution") <= widest:
        raise ValueError(
            f"`resolution` must lie from 0 to {widest:g}, in the units of y; got {resolution!r}."
        )
