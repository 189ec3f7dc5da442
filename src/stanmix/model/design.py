"""`Design`: the terms at some cells, which gives every parameter in each of them.

A cell is a distinct row of covariates. A model without covariates has one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stanmix.arrays import Floats, Ints, log_sum_exp, safe_log
from stanmix.model.families import Family
from stanmix.model.parameters import Params
from stanmix.model.terms import WEIGHTS, Block


class Values(NamedTuple):
    """Parameters at N cells, each (B, K, N), or (B, K, 1) if it is the same in all of them."""

    arguments: list[Floats]  # the family's, in its order
    log_weights: Floats

    def take(self, cells: Ints) -> "Values":
        def taken(array: Floats) -> Floats:
            return array if array.shape[2] == 1 else np.take(array, cells, axis=2)

        return Values(list(map(taken, self.arguments)), taken(self.log_weights))

    def moved(self, family: Family, effects: dict[int, Floats]) -> "Values":
        """With effects added, on their links' scales, to the parameters in some places."""
        arguments = [
            link.moved(values, effects[place]) if place in effects else values
            for place, (link, values) in enumerate(zip(family.links, self.arguments, strict=True))
        ]
        if WEIGHTS not in effects:
            return Values(arguments, self.log_weights)
        logits = self.log_weights + effects[WEIGHTS]
        return Values(arguments, logits - log_sum_exp(logits, axis=1)[:, None])


def typical(params: Params) -> Values:
    return Values([x[..., None] for x in params.arguments], safe_log(params.p)[..., None])


class Part(NamedTuple):
    """One term of a design."""

    place: int
    start: int  # its first column among all the coefficients
    block: Block


@dataclass(frozen=True, eq=False)
class Design:
    parts: tuple[Part, ...] = ()
    cells: int = 1

    @property
    def moves_components(self) -> bool:
        return any(part.place != WEIGHTS for part in self.parts)

    def at(self, family: Family, params: Params, cells: Ints | None = None) -> Values:
        """The parameters in these cells, or in all."""
        if not self.parts:
            return typical(params)
        if cells is not None and len(cells) > self.cells:
            return self.at(family, params).take(cells)
        return typical(params).moved(family, self.effects(params, cells))

    def effects(self, params: Params, cells: Ints | None = None) -> dict[int, Floats]:
        """By place, the (B, K, N) sums of the terms."""
        rows = slice(None) if cells is None else cells
        sums: dict[int, Floats] = {}
        for place, start, (values, level) in self.parts:
            if level is None:
                own = params.coefficients[..., start : start + values.shape[1]]
                effect = (own.reshape(-1, own.shape[2]) @ values[rows].T).reshape(
                    *own.shape[:2], -1
                )
            else:
                effect = np.take(params.coefficients, start + level[rows], axis=2)
                effect *= values[rows, 0]
            sums[place] = sums[place] + effect if place in sums else effect
        return sums

    def paired(self, family: Family, params: Params, members: Ints, cells: Ints) -> Values:
        """(N, K, 1): each member's parameters in the cell that goes with it."""
        sums: dict[int, Floats] = {}
        for place, start, (values, level) in self.parts:
            first = start if level is None else start + level[cells]
            for column, own in enumerate(values.T):
                effect = params.coefficients[members, :, first + column] * own[cells, None]
                sums[place] = sums.get(place, 0) + effect[..., None]
        own_typical = Params.plain(*(array[members] for array in params.arrays[:4]))
        return typical(own_typical).moved(family, sums)
