"""`Regression`: how a model's parameters depend on covariates, with the coefficients' priors.

`Params` holds a coefficient for every component and column, so that relabelling is a permutation.
Stan and the search for modes see only the free ones, flat, in the order of the effects.
"""

import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from stanmix.arrays import Floats, Mask
from stanmix.model.design import Bend, Design, Force, Part
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior
from stanmix.model.swaps import NON_TARGET, Swap
from stanmix.model.terms import CURVE, MEAN, WEIGHTS, Catalytic, Curve, Term, factor_of
from stanmix.model.variables import helmert
from stanmix.parsing import arguments
from stanmix.parsing.labels import Label, label_text
from stanmix.parsing.tables import Table

if TYPE_CHECKING:
    from scipy.sparse import csr_array

GROUP = "group"
_FEW_LEVELS = 20


@dataclass(frozen=True, eq=False)
class Effect:
    """J sets of a term's coefficients, and the components that each set moves."""

    term: int
    name: str  # of the parameter, as in "mu_1", "shift" or "p"
    loading: Floats  # (J, K)
    reports: dict[str, Floats]  # by name, the (K,) contrast of components that is reported
    sd: Prior | None = None  # of a random term
    priors: tuple[Prior, ...] = ()  # of a fixed term's free values
    # From those values to the coefficients, where the user's priors single some out.
    basis: Floats | None = None
    given: dict[str, Prior] = field(default_factory=dict)  # the user's priors, in their units
    of_groups: bool = False  # whether `groups` made it


def weight_contrasts(size: int) -> Floats:
    """A loading that favours no component. Any two logits' difference gets one value's variance."""
    loading: Floats = helmert(size) / np.sqrt(2)
    return loading


@dataclass(frozen=True)
class Regression:
    """Fixed effects come first, and those of the factor with the most coefficients last."""

    terms: tuple[Term, ...] = ()
    effects: tuple[Effect, ...] = ()
    formulas: tuple[str, ...] = ()
    swap: int = 0  # the place of a component that lies on each row's non-targets; 0 for none

    @cached_property
    def starts(self) -> list[int]:
        """Each term's first column, and then the number of columns."""
        return list(accumulate((term.size for term in self.terms), initial=0))

    @cached_property
    def sizes(self) -> list[int]:
        """How many flat values each effect has."""
        return [len(effect.loading) * self.terms[effect.term].size for effect in self.effects]

    @cached_property
    def random(self) -> list[Effect]:
        return [effect for effect in self.effects if effect.sd]

    @cached_property
    def sd_priors(self) -> list[Prior]:
        return [effect.sd for effect in self.effects if effect.sd]

    @cached_property
    def fixed_priors(self) -> list[Prior]:
        return [prior for effect in self.effects for prior in effect.priors]

    @property
    def random_sizes(self) -> list[int]:
        return self.sizes[len(self.effects) - len(self.random) :]

    @cached_property
    def largest_factor(self) -> tuple[int, int]:
        """Its number of levels, and of coefficients in each. They are the last flat values."""
        factors = [factor_of(self.terms[effect.term]) for effect in self.effects]
        if not factors or not (last := factors[-1]):
            return 0, 0
        own = [one is not None and one.factors == last.factors for one in factors]
        each = int(np.dot(own, self.sizes)) // last.size
        # A few weights cost less to whiten along with all else than to give a stage of their own.
        few = last.size * each <= _FEW_LEVELS and not self.moves_components
        return (0, 0) if few else (last.size, each)

    @cached_property
    def group_effect(self) -> Effect | None:
        return next((effect for effect in self.effects if effect.of_groups), None)

    @property
    def groups(self) -> tuple[Label, ...]:
        factor = factor_of(self.terms[self.group_effect.term]) if self.group_effect else None
        return factor.levels if factor else ()

    def columns(self, term: int) -> slice:
        return slice(self.starts[term], self.starts[term + 1])

    def covariates(self, places: Collection[int] | None = None) -> list[str]:
        """Those of the parameters in some places, or of all."""
        terms = (term for term in self.terms if places is None or term.place in places)
        return list(dict.fromkeys(name for term in terms for name in term.covariates))

    def moves(self, place: int) -> bool:
        return any(term.place == place for term in self.terms)

    @property
    def moves_components(self) -> bool:
        return self.moves_shape or any(term.place >= MEAN for term in self.terms)

    @property
    def moves_shape(self) -> bool:
        return any(isinstance(term, Curve) and term.along for term in self.terms)

    @property
    def curve(self) -> tuple[Curve, slice]:
        """A smooth model's curve for all rows, and its columns."""
        return next(
            (term, self.columns(number))
            for number, term in enumerate(self.terms)
            if isinstance(term, Curve) and not term.along
        )

    def _bends(self, table: Table) -> tuple[Bend, ...]:
        return tuple(
            Bend(start, term.basis, term.along.size, term.along.block(table))
            for term, start in zip(self.terms, self.starts, strict=False)
            if isinstance(term, Curve) and term.along
        )

    def design(self, table: Table, places: Collection[int] | None = None) -> Design:
        parts = [
            Part(term.place, start, term.block(table))
            for term, start in zip(self.terms, self.starts, strict=False)
            if places is None or term.place in places
        ]
        with_force = places is None or WEIGHTS in places
        bends = self._bends(table) if places is None or CURVE in places else ()
        force, column = self.force(table) if with_force else None, table.columns.get(NON_TARGET)
        swap = Swap(self.swap, column.values[:, None]) if column else None
        return Design(tuple(parts), len(table), force, bends, swap)

    @cached_property
    def catalytic(self) -> Catalytic | None:
        return next((term for term in self.terms if isinstance(term, Catalytic)), None)

    def force(self, table: Table | None = None) -> Force | None:
        if not (term := self.catalytic):
            return None
        ages = np.zeros(0) if table is None else term.ages(table)
        return Force(term, self.starts[self.terms.index(term)], ages)

    def of_shift(self) -> Regression:
        """The terms that move all the means together, as those of a single component."""
        effects = [effect for effect in self.effects if effect.name == "shift"]
        return Regression(
            tuple(self.terms[effect.term] for effect in effects),
            tuple(
                replace(effect, term=j, loading=np.ones((1, 1)), reports={"shift": np.ones(1)})
                for j, effect in enumerate(effects)
            ),
        )

    def fitted_design(self, cells: Table, sampled: Mask) -> Design:
        """The cells that hold only controls have no weights, and may lie outside their terms."""
        blanked = Table(
            {name: x.blanked(~sampled) for name, x in cells.columns.items()}, len(cells)
        )
        parts = [
            Part(term.place, start, term.block(blanked if term.place == WEIGHTS else cells))
            for term, start in zip(self.terms, self.starts, strict=False)
        ]
        return Design(tuple(parts), len(cells), self.force(blanked), self._bends(cells))

    def flat_pieces(self) -> Iterator[tuple[Effect, slice]]:
        ends = np.cumsum(self.sizes, dtype=int)
        for effect, size, end in zip(self.effects, self.sizes, ends, strict=True):
            yield effect, slice(end - size, end)

    def filled(self, params: Params, flat: Floats, sds: Floats) -> Params:
        """With the coefficients (B, P) and the sds (B, T) of the random effects."""
        coefficients = np.zeros((*params.mu.shape, self.starts[-1]))
        by_term = np.zeros((*params.mu.shape, len(self.terms)))
        for effect, piece in self.flat_pieces():
            own = flat[:, piece] if effect.basis is None else flat[:, piece] @ effect.basis.T
            own = own.reshape(len(flat), len(effect.loading), -1)
            coefficients[..., self.columns(effect.term)] += effect.loading.T @ own
        for effect, sd in zip(self.random, sds.T, strict=True):
            by_term[:, effect.loading.any(axis=0), effect.term] = sd[:, None]
        return replace(params, coefficients=coefficients, sds=by_term)

    def flat(self, params: Params) -> tuple[Floats, Floats]:
        """The inverse of `filled`."""
        flat = np.empty((len(params), sum(self.sizes)))
        for effect, piece in self.flat_pieces():
            own = params.coefficients[..., self.columns(effect.term)]
            own = (np.linalg.pinv(effect.loading.T) @ own).reshape(len(params), -1)
            flat[:, piece] = own if effect.basis is None else np.linalg.solve(effect.basis, own.T).T
        sds = [sd_of(effect, params) for effect in self.random]
        return flat, np.reshape(sds, (len(sds), len(params))).T

    def matrix(self, design: Design, directions: dict[int, Floats]) -> csr_array:
        """(cells * D, P): from flat coefficients to each cell's effects along D directions.

        Args:
            directions: By place, a (K, D) map from the components' effects. Others are left out.
        """
        from scipy.sparse import csr_array

        count = next(iter(directions.values())).shape[1]
        entries = [(np.zeros(0), np.zeros(0, np.intp), np.zeros(0, np.intp))]
        for effect, piece in self.flat_pieces():
            place, _, (values, level) = design.parts[effect.term]
            if place not in directions:
                continue
            along, size = effect.loading @ directions[place], self.terms[effect.term].size
            cell, column = np.nonzero(values)
            for j, d in zip(*np.nonzero(np.abs(along) > 1e-12), strict=True):
                if effect.basis is None:
                    own = values[cell, column]
                    flat = j * size + (column if level is None else level[cell])
                else:
                    mixed = values @ effect.basis[j * size : (j + 1) * size]
                    cell, flat = np.nonzero(mixed)
                    own = mixed[cell, flat]
                entries.append((along[j, d] * own, cell * count + d, piece.start + flat))
        value, row, column = map(np.concatenate, zip(*entries, strict=True))
        return csr_array((value, (row, column)), (design.cells * count, sum(self.sizes)))

    def sample_prior(self, params: Params, rng: np.random.Generator) -> Params:
        count = len(params)
        sds = np.reshape([prior.sample(count, rng) for prior in self.sd_priors], (-1, count)).T
        fixed = np.reshape([prior.sample(count, rng) for prior in self.fixed_priors], (-1, count)).T
        scales = np.repeat(sds, self.random_sizes, axis=1)
        return self.filled(params, np.hstack([fixed, scales * rng.normal(size=scales.shape)]), sds)

    def with_levels_of(
        self, table: Table, params: Params, fitted: Table | None = None
    ) -> tuple[Regression, Params]:
        """With a new draw for each unseen level, which is the same whenever it is asked for.

        A term of several factors takes those that the table lacks from `fitted`.
        """
        terms, blocks = list(self.terms), []
        for number, term in enumerate(self.terms):
            blocks.append(params.coefficients[..., self.columns(number)])
            if not (factor := factor_of(term)) or not any(x in table for x in factor.factors):
                continue
            own = table.only(factor.factors).distinct()[0]
            if absent := [name for name in factor.factors if name not in table]:
                if fitted is None:
                    continue
                own = own.crossed(fitted.only(absent).distinct()[0])
            if not (unseen := factor.unseen(own)):
                continue
            # A curve has several coefficients for each level.
            each = term.size // factor.size
            count = params.mu.size * each * len(unseen)
            arguments.check_cells(count, "Those new levels", "Give fewer.")
            longer = replace(factor, levels=(*factor.levels, *unseen))
            terms[number] = replace(term, along=longer) if isinstance(term, Curve) else longer
            by_level = [blocks[-1].reshape(*params.mu.shape, each, -1)]
            by_level += [self._new_level(number, label, each, params) for label in unseen]
            blocks[-1] = np.concatenate(by_level, axis=3).reshape(*params.mu.shape, -1)
        if terms == list(self.terms):
            return self, params
        coefficients = np.concatenate(blocks, axis=2)
        return replace(self, terms=tuple(terms)), replace(params, coefficients=coefficients)

    def _new_level(self, term: int, label: Label, each: int, params: Params) -> Floats:
        """(B, K, each, 1)"""
        rng = np.random.default_rng([term, zlib.crc32(label_text(label).encode())])
        new = sum(
            sd_of(effect, params)[:, None, None]
            * (rng.normal(size=(len(params), each, len(effect.loading))) @ effect.loading)
            for effect in self.effects
            if effect.term == term
        )
        return np.asarray(new).mT[..., None]

    def role(self, component: int) -> tuple[object, ...]:
        """Equal for components that the effects treat alike."""
        role: list[object] = []
        for effect in self.effects:
            own = effect.loading[:, component]
            titles = tuple(name.partition("[")[2] for name in effect.given)
            if abs(effect.loading.sum()) > 1e-9:
                role += (
                    [(effect.term, effect.sd, titles, *effect.given.values())] if own.any() else []
                )
            # Swapping two components only changes the sign of their one contrast.
            elif effect.basis is not None and (
                len(own) > 1 or not all(p.even for p in effect.priors)
            ):
                role.append(component)
        return tuple(role)


def sd_of(effect: Effect, params: Params) -> Floats:
    sd: Floats = params.sds[:, np.abs(effect.loading).sum(axis=0).argmax(), effect.term]
    return sd
