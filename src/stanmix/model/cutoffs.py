"""The cut-off between two classes: where they are equally likely, or for a wanted accuracy."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stanmix.arrays import Floats, Ints, Mask, safe_log
from stanmix.model.classes import Classes, SharedClasses, cdf, probit, shared_grid
from stanmix.model.ensemble import Ensemble
from stanmix.model.positions import read_position
from stanmix.model.readout import Readout
from stanmix.model.roots import roots, widened
from stanmix.parsing import arguments

_QUANTILE_GRID, _CROSSING_GRID = 12, 32


@dataclass(frozen=True)
class Aim:
    """What a cut-off is asked for by: the argument's name, if any, and its value."""

    name: str = ""
    value: float = np.nan

    @classmethod
    def read(cls, specificity: Any, sensitivity: Any, at: Any, readout: Readout) -> Aim:
        options = {"specificity": specificity, "sensitivity": sensitivity, "at": at}
        given = [name for name, value in options.items() if value is not None]
        if len(given) > 1:
            raise ValueError(f"`{given[0]}` and `{given[1]}` each set the cut-off. Give only one.")
        if not given:
            return cls()
        if at is None:
            return cls(given[0], arguments.probability(options[given[0]], given[0]))
        value, (lower, upper) = read_position(readout.space, at, "at"), readout.limits
        if not lower <= value <= upper:
            raise ValueError(
                f"`at` is {value:g}, beyond the detection limit of "
                f"{np.clip(value, lower, upper):g}, where nothing can be measured. Give the limit "
                "or a value inside it."
            )
        if not np.isfinite(readout.space.to_internal(np.array([value]))[0]):
            raise ValueError(f"`at` must be a possible reading, in the units of y; got {at!r}.")
        return cls("at", value)


@dataclass(frozen=True)
class Cutoffs:
    """For B members and G groups."""

    columns: dict[str, Floats]  # (B, G) cutoff, sensitivity and specificity; NaN if there is none
    short: Mask  # (B, G) whether a detection limit keeps it from its aim
    aim: Aim

    @classmethod
    def of(cls, groups: Iterable[Classes], aim: Aim) -> Cutoffs:
        """Refuses an aim that is out of reach in most members of every group."""
        *values, short = np.concatenate([_cutoff(one, aim) for one in groups], axis=2)
        columns = dict(zip(("cutoff", "sensitivity", "specificity"), values, strict=True))
        if (short.mean(axis=0) > 0.5).all():
            limit, best = (np.median(columns[name][short > 0]) for name in ("cutoff", aim.name))
            raise ValueError(
                f"A {aim.name} of {aim.value:g} needs a cut-off beyond the detection limit, where "
                f"nothing can be measured. The most is about {best:.6g}: ask for less, or pass "
                f"at={limit:.13g}."
            )
        return cls(columns, short > 0, aim)

    @property
    def lacking(self) -> float:
        return float(np.isnan(self.columns["cutoff"]).mean())

    @property
    def notice(self) -> str:
        if self.lacking:
            share = "under 0.1%" if self.lacking < 0.001 else f"{self.lacking:.1%}"
            return (
                f"In {share} of draws membership never crosses 0.5 between the means, "
                "so they have no cut-off. Pass `specificity` to get one for every draw."
            )
        return self.short.any().item() * (
            f"In {self.short.mean():.1%} of draws a {self.aim.name} of {self.aim.value:g} needs a "
            f"cut-off beyond the detection limit. They give the limit, with its lower "
            f"{self.aim.name}."
        )


def _cutoff(classes: Classes, aim: Aim) -> Floats:
    """(4, B, G) cut-offs, sensitivities, specificities, and whether they fall short of the aim."""
    readout, short = classes.readout, np.zeros((len(classes), 1), bool)
    if aim.name == "at":
        x, cutoff = readout.applied(np.array([aim.value]), classes.rising)
        return np.array(np.broadcast_arrays(cutoff, *classes.accuracy(x), short))
    if not aim.name:
        crossings = (
            _table_crossings(classes) if isinstance(classes, SharedClasses) else _crossings(classes)
        )
        below, above = readout.around(_least_errors(classes, crossings))
        x = _least_errors(classes, [below, above]) if (below < above).any() else below
    elif (aim.name == "specificity") == classes.rising:
        exact = _quantile(classes.sides[0], aim.value)[:, None]
        x, short = readout.around(exact)[1], exact > readout.ends[1]
    else:
        exact = _quantile(classes.sides[1], 1 - aim.value)[:, None]
        x, short = readout.around(exact)[0], exact < readout.ends[0]
    cutoff = readout.cutoff(x, classes.rising)
    return np.array(np.broadcast_arrays(cutoff, *classes.accuracy(x), short))


def _quantile(side: Ensemble, share: float) -> Floats:
    def excess(below: Floats) -> Floats:
        return probit(below) - probit(np.array(share))

    def of_members(members: Ints, x: Floats) -> Floats:
        return excess(cdf(side[members], x[:, None]))[:, 0]

    grid = shared_grid([side], _QUANTILE_GRID)
    values = excess(cdf(side, grid))
    pair = np.clip((values < 0).sum(axis=1), 1, len(grid) - 1) + np.array([[-1], [0]])
    return roots(of_members, *widened(of_members, grid[pair], values[np.arange(len(side)), pair]))


def _crossings(classes: Classes) -> list[Floats]:
    """(B, 1) where membership first rises through 0.5 between the means, where it next does, and
    so on. They are NaN for a member that has no more.
    """
    means = classes.inner_means.T
    start, end = np.median(means, axis=0)
    grid = np.linspace(start, end, _CROSSING_GRID)
    low, high, at_means = means[:, :1], means[:, 1:], classes.log_odds(means)
    values = np.select([grid <= low, grid >= high], np.hsplit(at_means, 2), classes.log_odds(grid))
    values = np.column_stack([at_means[:, 0], values, at_means[:, 1]])
    x = np.hstack([low, np.clip(grid, low, high), high])
    member, place = np.nonzero((values[:, :-1] <= 0) & (values[:, 1:] >= 0))
    pair = place + np.array([[0], [1]])

    def of_members(some: Ints, at: Floats) -> Floats:
        return classes[member[some]].log_odds(at[:, None])[:, 0]

    rank = np.arange(len(member)) - np.searchsorted(member, member)
    found = np.full((rank.max(initial=0) + 1, len(classes), 1), np.nan)
    found[rank, member, 0] = roots(of_members, x[member, pair], values[member, pair])
    return list(found)


def _table_crossings(classes: SharedClasses) -> list[Floats]:
    """(B, G) of the same. A search for each of many groups is slow, so each member's ratio of the
    two densities is inverted once for all of them.
    """
    grid, (low, high) = classes.grid, classes.inner_means
    lower, upper = (np.maximum(side.logpdf(grid), -1e100) for side in classes.sides)
    wanted = np.subtract(*safe_log(classes.shares + 1e-300))
    rises = (np.diff(upper - lower) > 0) & (grid[1:] >= low[:, None]) & (grid[:-1] <= high[:, None])
    # A member has a layer for each stretch over which its ratio rises.
    layers: list[Floats] = []
    for member, ratio in enumerate(upper - lower):
        stretches = np.flatnonzero(np.diff(rises[member], prepend=False, append=False))
        for layer, (first, last) in enumerate(stretches.reshape(-1, 2)):
            if layer == len(layers):
                layers.append(np.full(wanted.shape, np.nan))
            own = slice(first, last + 1)
            x = np.interp(wanted[member], ratio[own], grid[own], np.nan, np.nan)
            layers[layer][member] = np.where((low[member] <= x) & (x <= high[member]), x, np.nan)
    return layers or [np.full(wanted.shape, np.nan)]


def _least_errors(classes: Classes, thresholds: list[Floats]) -> Floats:
    """The best of some (B, G) thresholds, or the first of equals; NaN only where all are."""
    best, *rivals = thresholds
    for x in rivals:
        best = np.where(np.isnan(best) | (classes.errors(x) < classes.errors(best)), x, best)
    return best
