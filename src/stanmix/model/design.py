"""`Design`: the terms at some cells, which gives every parameter in each of them.

A cell is a distinct row of covariates. A model without covariates has one.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stanmix.arrays import Floats, Ints, log_sum_exp, safe_log
from stanmix.model.families import Family
from stanmix.model.families.kernels import Kernels
from stanmix.model.parameters import Params
from stanmix.model.swaps import Swap
from stanmix.model.terms import CURVE, MEAN, WEIGHTS, Block, Catalytic


class Values(NamedTuple):
    """Parameters at N cells, each (B, K, N), or (B, K, 1) if it is the same in all of them."""

    arguments: list[Floats]  # the family's, in its order
    log_weights: Floats

    def take(self, cells: Ints) -> Values:
        def taken(array: Floats) -> Floats:
            return array if array.shape[2] == 1 else np.take(array, cells, axis=2)

        return Values(list(map(taken, self.arguments)), taken(self.log_weights))

    def moved(self, family: Family, effects: dict[int, Floats], force: bool = False) -> Values:
        """With effects added, on their links' scales, to the parameters in some places.

        With a `force` of infection, those of the weights multiply it, and not the odds.
        """
        arguments = [
            family.links[place].moved(values, effects[place]) if place in effects else values
            for place, values in enumerate(self.arguments)
        ]
        if WEIGHTS not in effects:
            return Values(arguments, self.log_weights)
        if force:
            ratio = np.exp(np.clip(np.diff(effects[WEIGHTS], axis=1), -100, 100))
            escaped = self.log_weights[:, :1] * ratio
            return Values(arguments, np.hstack([escaped, safe_log(-np.expm1(escaped))]))
        logits = self.log_weights + effects[WEIGHTS]
        return Values(arguments, logits - log_sum_exp(logits, axis=1)[:, None])


def typical(params: Params) -> Values:
    return Values([x[..., None] for x in params.arguments], safe_log(params.p)[..., None])


class Part(NamedTuple):
    """One term of a design."""

    place: int
    start: int  # its first column among all the coefficients
    block: Block


class Force(NamedTuple):
    """A catalytic term at some cells."""

    term: Catalytic
    start: int
    ages: Floats

    def by_band(self, params: Params) -> Floats:
        """(B, bands) forces, as shares of what the typical row has met in its life."""
        own = params.coefficients[..., self.start : self.start + self.term.size]
        relative = np.exp(np.clip((own[:, 1] - own[:, 0]) @ self.term.basis.T, -100, 100))
        forces: Floats = relative / (relative @ self.typical_exposure.T)
        return forces

    @property
    def typical_exposure(self) -> Floats:
        return self.term.exposure(np.array([self.term.typical_age]))


class Bend(NamedTuple):
    """A term of `shape` at some cells."""

    start: int
    basis: Floats  # (E, H)
    columns: int
    block: Block

    def by_column(self, params: Params) -> Floats:
        """(B, H, columns) coefficients."""
        size = self.basis.shape[1]
        own = params.coefficients[:, 0, self.start : self.start + size * self.columns]
        return own.reshape(len(own), size, self.columns)

    def at(self, params: Params, cells: Ints | slice) -> Floats:
        """(B, N, E) changes in the kernels' log weights."""
        own, (values, level) = self.by_column(params), self.block
        by_cell = (
            own @ values[cells].T if level is None else own[..., level[cells]] * values[cells].T
        )
        flat = by_cell.mT.reshape(-1, self.basis.shape[1]) @ self.basis.T
        return np.reshape(flat, (len(own), -1, len(self.basis)))

    def paired(self, params: Params, members: Ints, cells: Ints) -> Floats:
        """(N, 1, E) of each member in the cell that goes with it."""
        own, (values, level) = self.by_column(params), self.block
        if level is None:
            by_cell = np.vecdot(own[members], values[cells, None])
        else:
            by_cell = own[members, :, level[cells]] * values[cells]
        return np.asarray(by_cell @ self.basis.T)[:, None]


def _bent(family: Family, params: Params, changes: Floats) -> Values:
    """A smooth density, with (B, N, E) changes in its kernels' log weights."""
    assert isinstance(family, Kernels)
    weights = np.exp(np.clip(changes, -300, 300)) * params.shapes
    return Values(family.arguments_of(weights[:, None]), safe_log(params.p)[..., None])


@dataclass(frozen=True, eq=False)
class Design:
    parts: tuple[Part, ...] = ()
    cells: int = 1
    force: Force | None = None
    bends: tuple[Bend, ...] = ()  # a model with these has no other covariates
    swap: Swap | None = None

    @property
    def depth(self) -> int:
        """How many values a component has in each cell, roughly, for the sizes of arrays."""
        return len(self.bends[0].basis) // 4 if self.bends else 1 + bool(self.swap)

    @property
    def moves_components(self) -> bool:
        return bool(self.swap) or any(part.place >= MEAN for part in self.parts)

    def only(self, cells: Ints) -> Design:
        """Of these cells, numbered anew."""
        force, swap = self.force, self.swap
        return Design(
            tuple(part._replace(block=part.block.only(cells)) for part in self.parts),
            len(cells),
            force and force._replace(ages=force.ages[cells]),
            tuple(bend._replace(block=bend.block.only(cells)) for bend in self.bends),
            swap and Swap(swap.place, swap.angles[cells]),
        )

    def at(self, family: Family, params: Params, cells: Ints | None = None) -> Values:
        """The parameters in these cells, or in all."""
        if not (self.parts or self.swap):
            return typical(params)
        if cells is not None and len(cells) > self.cells:
            return self.at(family, params).take(cells)
        rows = slice(None) if cells is None else cells
        if self.bends:
            return _bent(family, params, np.sum([x.at(params, rows) for x in self.bends], axis=0))
        values = self.moved(family, params, self.effects(params, cells))
        if not self.swap:
            return values
        (mu, *others), log_weights = values
        mu, log_weights = self.swap.applied(mu, log_weights, rows)
        return Values([mu, *others], log_weights)

    def moved(self, family: Family, params: Params, effects: dict[int, Floats]) -> Values:
        return typical(params).moved(family, effects, bool(self.force))

    def effects(self, params: Params, cells: Ints | None = None) -> dict[int, Floats]:
        """By place, the (B, K, N) sums of the terms."""
        rows = slice(None) if cells is None else cells
        sums: dict[int, Floats] = {}
        for place, start, (values, level) in self.parts:
            if place == CURVE:
                continue
            if level is None:
                own = params.coefficients[..., start : start + values.shape[1]]
                effect = (own.reshape(-1, own.shape[2]) @ values[rows].T).reshape(
                    *own.shape[:2], -1
                )
            else:
                effect = np.take(params.coefficients, start + level[rows], axis=2)
                effect *= values[rows, 0]
            sums[place] = sums[place] + effect if place in sums else effect
        if force := self.force:
            met = force.by_band(params) @ force.term.exposure(force.ages[rows]).T
            sums[WEIGHTS][:, 1] += np.log(met)
        return sums

    def linearised(self, params: Params) -> Design:
        """With the slopes of a force of infection, at one set of parameters, as its block."""
        if not (force := self.force):
            return self
        met = np.vstack([force.term.exposure(force.ages), force.typical_exposure])
        met *= force.by_band(params)
        slopes = met / met.sum(axis=1, keepdims=True) @ force.term.basis
        own = Part(WEIGHTS, force.start, Block(slopes[:-1] - slopes[-1]))
        return replace(self, parts=tuple(own if x.start == own.start else x for x in self.parts))

    def paired(self, family: Family, params: Params, members: Ints, cells: Ints) -> Values:
        """(N, K, 1): each member's parameters in the cell that goes with it."""
        plain = Params.plain(*(x[members] for x in params.arrays[:4]))
        if self.bends:
            changes = [bend.paired(params, members, cells) for bend in self.bends]
            return _bent(family, plain, np.sum(changes, axis=0))
        sums: dict[int, Floats] = {}
        for place, start, (values, level) in self.parts:
            first = start if level is None else start + level[cells]
            for column, own in enumerate(values.T if place != CURVE else ()):
                effect = params.coefficients[members, :, first + column] * own[cells, None]
                sums[place] = sums.get(place, 0) + effect[..., None]
        if force := self.force:
            met = np.vecdot(force.by_band(params)[members], force.term.exposure(force.ages[cells]))
            sums[WEIGHTS][:, 1, 0] += np.log(met)
        moved = self.moved(family, plain, sums)
        if not self.swap:
            return moved
        (mu, *others), log_weights = moved
        mu, log_weights = self.swap.applied(mu.T, log_weights.T, cells)
        return Values([mu.T, *others], log_weights.T)
