"""Data sets from a mixture, or from a model with covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import AnyArray, Floats, Ints
from stanmix.data.covariates import Data, with_covariates
from stanmix.data.non_targets import non_target_table, with_non_targets
from stanmix.data.rows import Rows
from stanmix.inference.problem import regression_of
from stanmix.model.building import DataScale, build_model
from stanmix.model.ensemble import Ensemble
from stanmix.model.families import family_named
from stanmix.model.mixture import Mixture, first_values
from stanmix.model.parameters import Params
from stanmix.model.population import Population, Weighted, sample_cells
from stanmix.model.request import Request, names_a_term, read_settings
from stanmix.model.simulation import Simulation, row_table, with_frequencies, with_groups
from stanmix.model.spaces import Space
from stanmix.model.specification import Model
from stanmix.model.swaps import NON_TARGET, NonTargets
from stanmix.parsing import arguments
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.formulas import read_formulas
from stanmix.parsing.labels import label_column
from stanmix.parsing.overrides import CHECKS, NEW_ROWS, Accepted
from stanmix.parsing.tables import Column, Table, read_table


def simulate(
    family: str,
    n: int | None = None,
    *,
    groups: Any = None,
    group_frequencies: Any = None,
    sd_groups: float | None = None,
    data: Any = None,
    formula: str | Sequence[str] | None = None,
    coefficients: Mapping[str, float] | None = None,
    non_targets: Any = None,
    swap: float | None = None,
    seed: Any = None,
    **mixture: Any,
) -> Simulation:
    """Make a data set from a mixture whose parameters you choose.

    Use it to try an analysis where the truth is known, or to plan the size of a study.

    Args:
        family: Each component's shape, as for `estimate`.
        n: The number of rows. Leave it out with `data`.
        groups: Distinct labels. Their weights are drawn around `p`. To set those yourself, give
            `p={group: weights}` instead.
        group_frequencies: The groups' relative sizes, in order or by label; by default equal.
        sd_groups: How far the groups' weights vary, as an sd of log odds; by default 1.
        data: A table of covariates. One value is drawn for each of its rows.
        formula: How the parameters depend on those columns, as for `estimate`.
        coefficients: A dict with each fixed coefficient and each random term's sd, named as in a
            fit's draws, such as `{"p_1[age]": 0.05}`. Random terms and splines are drawn with
            those sds.
        non_targets: For swap errors, the columns of `data` that hold each row's other items.
        swap: The weight of swaps in the typical row. The other weights shrink in proportion.
        seed: The same seed gives the same data.
        **mixture: The arguments of `Mixture`: `mu`; `sd`, `kappa` or `rho`; and any `skew`, `nu`,
            `p`, `uniform` and `units`. With a formula they are those of the typical row, whose
            covariates are at their averages.

    Returns:
        A `Simulation`. Its `data` is a DataFrame of `y`, the true `component`, and any `group` or
        covariates. Its `params` and `mixture` hold the truth.

    Example:
        >>> sim = sm.simulate("lognormal", 100, mu=[0, 3], sd=0.5, p=0.2, groups=["A", "B"], seed=1)
        >>> len(sim.data), list(sim.data.columns)
        (100, ['y', 'component', 'group'])
    """
    rng = arguments.generator(seed)
    if (non_targets is None) != (swap is None) or (swap is not None and data is None):
        raise ValueError("Swaps need `data`, its `non_targets` and their weight, `swap`. Give all.")
    if data is not None or formula is not None or coefficients is not None:
        if data is None or any(x is not None for x in (n, groups, group_frequencies, sd_groups)):
            raise ValueError(
                "A `formula` needs `data`, whose rows take the place of `n` and `groups`. "
                'For groups, give it a column, and write "p ~ (1 | column)".'
            )
        table, given = read_table(data, "data"), read_settings(coefficients, "coefficients")
        return _with_covariates(family, table, formula, given, mixture, rng, non_targets, swap)
    n = arguments.whole_number(n, "n", 1, arguments.MAX_ROWS)
    truth = Mixture(family, **mixture)
    if groups is not None:
        truth = with_groups(truth, groups, 1.0 if sd_groups is None else sd_groups, rng)
    elif sd_groups is not None:
        raise ValueError("`sd_groups` needs `groups`. Give their labels, or leave it out.")
    if group_frequencies is not None:
        truth = with_frequencies(truth, group_frequencies)
    ensemble = truth.ensemble
    group = rng.choice(len(ensemble.shares), n, p=ensemble.shares)
    table = row_table(*ensemble.sample(np.zeros(n, np.intp), group, rng), ensemble.components)
    if ensemble.groups:
        table["group"] = label_column(group, ensemble.groups)
    return Simulation(table, truth.params, truth)


@dataclass(frozen=True)
class Simulator:
    """A model with rows of covariates, but no values of y yet."""

    model: Model
    rows: Rows

    @classmethod
    def of(
        cls,
        request: Request,
        space: Space,
        table: pd.DataFrame | None,
        groups: Any,
        known: Ints,
        non_targets: Any = None,
    ) -> Simulator:
        """`known` is each row's component if it is a control, and otherwise -1."""
        if not len(known):
            raise ValueError("`data` has no rows. Give it one for each row to simulate.")
        zeros, index = np.zeros(len(known), np.int8), RowIndex(pd.RangeIndex(len(known)), False)
        rows = Rows(zeros.astype(float), zeros, known, zeros, None, index)
        data = Data(table).lined_up(index, False)
        rows = with_covariates(
            rows, request, data, groups, Accepted(frozenset(CHECKS) - {"labels"}, False)
        )
        if rows.incomplete:
            raise ValueError(
                f"{rows.incomplete:,} rows of `data` lack a covariate. Fill them in or drop them."
            )
        if non_targets is not None:
            others = non_target_table(non_targets, data.table, index)
            request, rows = request.with_swaps(), with_non_targets(rows, others, space, NEW_ROWS)
        regression, request = regression_of(request, space, rows, groups is not None)
        return cls(build_model(request, DataScale(space, 0, 1, 0, regression)), rows)

    def rows_from(self, truth: Params, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """A value and a component for each row."""
        rows, first = self.rows, np.zeros(len(self.rows.y), np.intp)
        cells, cell = rows.cells, rows.cell
        if rows.non_targets is not None:
            angles = rows.non_targets[cell]
            chosen = (rng.random(len(cell)) * np.isfinite(angles).sum(axis=1)).astype(np.intp)
            own = Column(angles[np.arange(len(cell)), chosen])
            cells, cell = cells[cell].beside(Table({NON_TARGET: own})), np.arange(len(cell))
        return sample_cells(self.model, truth, cells, first, cell, rng, rows.known)


def _with_covariates(
    family: str,
    table: pd.DataFrame,
    formula: Any,
    coefficients: dict[str, Any],
    mixture: dict[str, Any],
    rng: np.random.Generator,
    non_targets: Any,
    swap: float | None,
) -> Simulation:
    if taken := {"y", "component"} & set(table.columns):
        raise ValueError(f"`data` has a column {min(taken)!r}, which the result needs. Rename it.")
    kind, formulas = family_named(family), read_formulas(formula)
    if any(x.infection and (x.infection.breaks or x.infection.smooth) for x in formulas):
        raise ValueError(
            "Only a constant force of infection can be simulated: write catalytic(age), and give "
            "the prevalence at the mean age as `p`."
        )
    # Without an intercept, the coefficients alone set a parameter.
    lefts = {one.left for one in formulas if not one.intercept}
    origins: dict[str, Any] = {
        n: link.origin for n, link in zip(kind.names, kind.links, strict=True) if n in lefts
    }
    typical = Mixture(family, **origins | mixture).ensemble
    if not kind.circular and (np.diff(typical.mu.ravel()) < 0).any():
        raise ValueError("With `data`, give `mu` in increasing order, as a fit numbers them.")
    if typical.groups:
        raise ValueError('With `data`, `p` is the typical row\'s. For groups, write "p ~ column".')
    request = Request(
        kind, typical.k, bool(typical.extras), False, {}, coefficients, formulas=formulas
    )
    simulator = Simulator.of(
        request, typical.space, table, None, np.full(len(table), -1), non_targets
    )
    model = simulator.model
    held = [x for x, own in zip(kind.names, model.priors_by_place, strict=True) if not own[0].free]
    if clash := [
        name
        for name in [*held, *["p"] * (not model.weights_free)]
        if mixture.get(name) is not None and name in lefts
    ]:
        raise ValueError(f"The formula of `{clash[0]}` has no intercept. Leave `{clash[0]}` out.")
    if lacking := model.defaulted():
        raise ValueError(
            f"`coefficients` lacks {lacking[0]!r}. It needs: {', '.join(lacking[:20])}."
        )
    if wrong := [name for name in coefficients if not names_a_term(name)]:
        raise ValueError(f"{wrong[0]!r} is no coefficient. Pass it as an argument of its own.")
    if swap is not None:
        typical = _with_swaps(typical, arguments.probability(swap, "swap"))
    mu, spread, *shapes = (
        np.where([prior.free for prior in priors], values[:, 0, :, 0], [x.lower for x in priors])
        for values, priors in zip(typical.arguments, model.priors_by_place, strict=True)
    )
    p = typical.component_weights[:, 0] if model.weights_free else np.array([model.lowest])
    truth = Params.plain(mu, spread, p, np.stack(shapes, axis=2) if shapes else None)
    truth = model.regression.sample_prior(truth, rng)
    drawn = row_table(*simulator.rows_from(truth, rng), model.components).set_axis(table.index)
    rows, params = simulator.rows, first_values(model.quantities(truth))
    sizes: AnyArray = np.bincount(rows.cell)  # Integers, which serve as weights too.
    fitted = Weighted(rows.cells, sizes)
    others = None if rows.non_targets is None else NonTargets(*fitted, rows.non_targets)
    everyone = Population(model, truth, fitted, non_targets=others)
    whole = Mixture.of(everyone.ensemble(), params, ranked=True)
    return Simulation(pd.concat([drawn, table], axis=1), params, whole)


def _with_swaps(typical: Ensemble, share: float) -> Ensemble:
    """With a copy of component 0 in the swap component's place."""
    k = typical.k
    copies = [np.insert(values, k, values[:, :, 0], axis=2) for values in typical.arguments]
    weights = np.insert(typical.weights * (1 - share), k, share, axis=2)
    return replace(typical, arguments=copies, weights=weights, extras=("swap", *typical.extras))
