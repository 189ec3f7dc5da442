"""`Mixture`: a distribution with known parameters."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, chunks, softmax
from stanmix.model import answers, roc
from stanmix.model.classes import Classes, read_positive
from stanmix.model.cutoffs import Aim, Cutoffs
from stanmix.model.ensemble import Ensemble
from stanmix.model.families import Family, family_named, space_of
from stanmix.model.naming import Quantity, columns_of, group_quantities, typical_quantities
from stanmix.model.parameters import Params, extra_components
from stanmix.model.peaks import peak_table
from stanmix.model.readout import Readout
from stanmix.model.spaces import Circle, read_angle, read_positions
from stanmix.parsing import arguments
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.columns import as_series
from stanmix.parsing.labels import as_label, find_labels, label_index, read_labels
from stanmix.parsing.overrides import NEW_ROWS
from stanmix.parsing.readings import read


class Mixture:
    """A frozen mixture. Values and densities are in the user's units.

    Args:
        family: As for `estimate`.
        mu: A mean, or one per component; of ln y for a log family.
        p: The weights, equal by default. With two components a single number is `p_1`.
            A mapping of group to weights makes groups.
        uniform: On a circle, the weight of an added uniform component, or True to give that
            weight as the last of `p`.
        units: "radians", "degrees", "compass", "hours" or a `Circle`.
        **spread: `sd`, `kappa` or `rho`, and any `skew` or `nu`: one value, or one per component.
    """

    ensemble: Ensemble
    _named: pd.Series
    _order: list[int]  # the components from the lowest to the top one
    _readout: Readout

    def __init__(
        self,
        family: str,
        mu: Any = (),
        *,
        p: Any = None,
        uniform: bool | float = False,
        units: str | Circle | None = None,
        **spread: Any,
    ) -> None:
        kind = family_named(family)
        means = read(as_series(mu, "mu"), "mu")
        space = space_of(kind, units, means.values, means.kind, "mu")
        centres = np.array(arguments.number_list(means.values, "mu")) / space.scale
        if isinstance(space, Circle) and space.name == "hours":
            for hour in means.values:
                read_angle(space, hour, "mu")
        if uniform and not kind.circular:
            raise ValueError("`uniform` needs a circular family: the line has no uniform.")
        if not len(centres) and not uniform:
            raise ValueError("`mu` is missing. Give a mean for each component.")
        centres, spreads, *shapes = _components(kind, centres, spread)
        by_group = dict(p) if isinstance(p, Mapping) else {None: p}
        if not by_group:
            raise ValueError("`p` names no group. Give weights for at least one.")
        weights = np.array([_weights(one, len(centres), uniform) for one in by_group.values()])
        if uniform:
            centres, spreads = np.append(centres, 0), np.append(spreads, 0)
            shapes = [np.append(x, one.start) for x, one in zip(shapes, kind.shapes, strict=True)]
        groups = tuple(map(as_label, by_group)) if isinstance(p, Mapping) else ()
        shares = np.full(len(weights), 1 / len(weights))
        overall = (shares @ weights)[None]
        by_shape = np.reshape(shapes, (-1, len(centres))).T[None]
        params = Params.plain(centres[None], spreads[None], overall, by_shape)
        extras = extra_components(False, bool(uniform))
        named = list(typical_quantities(kind, space, params, extras, False))
        one = Ensemble.typical(kind, space, params, extras)
        named += group_quantities(one.components, groups, weights.T[None]) if groups else ()
        self.ensemble = replace(one, weights=weights[None, ..., None], groups=groups, shares=shares)
        self._named, self._order = first_values(named), _order_of(self.ensemble)
        self._readout = Readout(space)

    @classmethod
    def of(
        cls,
        ensemble: Ensemble,
        params: pd.Series,
        ranked: bool = False,
        readout: Readout | None = None,
    ) -> Mixture:
        """Wrap an ensemble of one member, whose components may be `ranked` already."""
        mixture = cls.__new__(cls)
        mixture.ensemble, mixture._named = ensemble, params
        mixture._order = _order_of(ensemble, ranked)
        mixture._readout = readout or Readout(ensemble.space)
        return mixture

    @property
    def params(self) -> pd.Series:
        """Every parameter, named as in a fit's draws."""
        return self._named.copy()

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value:.6g}" for name, value in self.params.head(24).items())
        return f"Mixture({self.ensemble.family.name!r}, {shown})"

    def logpdf(self, y: Any, group: Any = None) -> Any:
        """Log-density per unit of y, in one group or else in the whole population."""
        one = self._for_group(group)
        return self._at(y, lambda x: one.logpdf(x)[0] + one.space.log_jacobian(x))

    def pdf(self, y: Any, group: Any = None) -> Any:
        """Density per unit of y, in one group or else in the whole population."""
        return np.exp(self.logpdf(y, group))

    def cdf(self, y: Any, group: Any = None) -> Any:
        """Probability below y. On a circle it starts at -pi for radians and otherwise at 0."""
        one = self._for_group(group)
        space = one.space
        if not isinstance(space, Circle):
            return self._at(y, lambda x: one.mass(np.array([-np.inf]), x)[0, 0])

        def arc(y: Floats) -> Floats:
            end = space.start + space.period
            return np.where(y == end, end, space.canonical(y)) / space.scale

        return self._at(y, lambda x: one.mass(np.array([space.start]), x)[0, 0], arc)

    def sample(self, n: int, seed: Any = None, group: Any = None) -> Floats:
        """`n` random values."""
        first = np.zeros(arguments.whole_number(n, "n", 0, arguments.MAX_ROWS), np.intp)
        return self._for_group(group).sample(first, first, arguments.generator(seed))[0]

    def membership(self, y: Any, groups: Any = None) -> pd.DataFrame:
        """Each value's probability of coming from each component."""
        ensemble, column = self.ensemble, as_series(y, "y")
        x = ensemble.space.to_internal(read_positions(ensemble.space, column, "y"))
        x[np.isinf(x)] = np.nan
        group: Ints = np.zeros(len(x), np.intp)
        if groups is None:
            ensemble = ensemble.pooled()
        else:
            groups = RowIndex.of(y, column).beside(groups, "groups")
            codes, labels = read_labels(groups, "groups", np.ones(len(x), bool), NEW_ROWS)
            group = find_labels(labels, ensemble.groups, "groups")[codes]
        shares = np.empty((len(x), len(ensemble.components)))
        for rows in chunks(len(x), ensemble.weights[0, 0].size):
            values = ensemble.values(group[rows])
            joint = ensemble.family.logpdf(x[rows], *values.arguments) + values.log_weights
            shares[rows] = (
                softmax(joint[0], 0).reshape(shares.shape[1], -1, joint.shape[2]).sum(1).T
            )
        return pd.DataFrame(shares, index=column.index, columns=ensemble.components)

    def mass(self, lower: Any, upper: Any, by_group: bool = False) -> float | pd.Series:
        """Probability between two values; on a circle, going up from `lower` and round."""
        masses = self.ensemble.mass(*answers.read_range(self.ensemble.space, lower, upper))
        return self._report(masses[0, :, 0], by_group, None)

    def positives(self, positive: Any = None) -> tuple[int, ...]:
        """The components that count as positive: those given, or else the top one."""
        return read_positive(positive, self.ensemble.components, self._order[self.ensemble.k - 1])

    def prevalence(
        self, by_group: bool = False, weights: Any = None, *, positive: Any = None
    ) -> float | pd.Series:
        """The share of the `positive` components; `weights` maps each group to its population."""
        shares = self.ensemble.component_weights[0][:, self.positives(positive)].sum(axis=1)
        return self._report(shares, by_group, weights)

    def cutoff(
        self,
        specificity: float | None = None,
        sensitivity: float | None = None,
        at: float | None = None,
        *,
        positive: Any = None,
    ) -> pd.Series:
        """The cut-off with its sensitivity and specificity, as for `Fit.cutoff`."""
        classes = self._classes(positive)
        found = Cutoffs.of([classes], Aim.read(specificity, sensitivity, at, self._readout))
        if found.lacking:
            raise ValueError("Membership never crosses 0.5 between the means. Pass `specificity`.")
        return pd.Series({name: values.item() for name, values in found.columns.items()})

    def roc(self, specificity: Any = None, *, positive: Any = None) -> pd.Series:
        """The sensitivity at each specificity, as for `Fit.roc`."""
        wanted = roc.read_specificities(specificity)
        found = roc.roc(self._classes(positive), wanted)[0]
        return pd.Series(found, pd.Index(wanted, name="specificity"), name="sensitivity")

    def auc(self, *, positive: Any = None) -> float:
        """The area under the ROC curve."""
        return float(roc.auc(self._classes(positive))[0])

    def activity_level(self) -> float:
        """The mean of a circular density over its maximum."""
        return float(answers.activity_level(self.ensemble)[0])

    def mean_direction(self) -> float:
        """The direction of the mean vector of a circular density."""
        return float(self.ensemble.space.report_means(np.angle([self._mean_vector()]))[0])

    def resultant_length(self) -> float:
        """The length of that vector."""
        return abs(self._mean_vector())

    def _mean_vector(self) -> complex:
        one = self.ensemble.pooled()
        return complex((one.weights * answers.mean_vectors(one.family, *one.arguments[:2])).sum())

    def peaks(self) -> pd.DataFrame:
        """A row per peak of the density."""
        return peak_table(self.ensemble, 0.95)

    def _classes(self, positive: Any) -> Classes:
        ensemble, order = self.ensemble, self._order
        ranked = replace(
            ensemble,
            arguments=[values[:, :, order] for values in ensemble.arguments],
            weights=ensemble.weights[:, :, order],
        )
        return Classes.of(ranked, tuple(map(order.index, self.positives(positive))), self._readout)

    def _report(self, values: Floats, by_group: bool, weights: Any) -> float | pd.Series:
        groups, shares = self.ensemble.groups, self.ensemble.shares
        if by_group:
            answers.check_by_group(bool(groups), weights)
            return pd.Series(values, index=label_index(groups, "group"))
        return float(
            values @ (shares if weights is None else answers.population_shares(groups, weights))
        )

    def _for_group(self, group: Any) -> Ensemble:
        ensemble = self.ensemble
        if group is not None:
            ensemble = ensemble.only(find_labels([group], ensemble.groups, "group"))
        return ensemble.pooled()

    def _at(
        self,
        y: Any,
        function: Callable[[Floats], Floats],
        to_internal: Callable[[Floats], Floats] | None = None,
    ) -> Any:
        """Apply a function of x to values of any shape, as a SciPy distribution would."""
        space, shape = self.ensemble.space, np.shape(y)
        if not space.circular and np.asarray(y).dtype.kind == "f":
            values = np.ravel(y).astype(float)  # may be infinite
        else:
            values = read_positions(space, np.ravel(y) if len(shape) > 1 else y, "y")
        x = (to_internal or space.to_internal)(values)
        result = np.empty_like(x)
        for rows in chunks(len(x), self.ensemble.pieces):
            result[rows] = function(x[rows])
        return result.reshape(shape)[()]


def _order_of(ensemble: Ensemble, ranked: bool = False) -> list[int]:
    if ranked or ensemble.space.circular:
        return list(range(len(ensemble.components)))
    return list(map(int, np.argsort(ensemble.middles()[0], kind="stable")))


def first_values(quantities: list[Quantity]) -> pd.Series:
    return pd.Series({name: x[0] for name, x in columns_of(quantities).items()}, dtype=float)


def _components(family: Family, means: Floats, given: dict[str, Any]) -> list[Floats]:
    """Each of the family's parameters for each component."""
    names = family.names[1:]
    given = {key: value for key, value in given.items() if value is not None}
    if set(given) != set(names if len(means) else ()):
        *first, last = (f"`{name}`" for name in family.names)
        takes = f"{', '.join(first)} and {last}"
        raise ValueError(f'A "{family.name}" mixture takes {takes}; got {list(given)}.')
    columns = [means]
    for name in names:
        values = np.array(arguments.number_list(given.get(name, []), name))
        if len(columns[0]) != len(values) and min(len(columns[0]), len(values)) != 1:
            raise ValueError(
                f"`mu` has {len(columns[0])} values and `{name}` has {len(values)}. "
                "Give one for each component."
            )
        columns = list(np.broadcast_arrays(*columns, values))
    for spread in columns[1]:
        family.check_spread(spread, names[0])
    for shape, values in zip(family.shapes, columns[2:], strict=True):
        for value in values:
            shape.check(value, shape.name)
    arguments.whole_number(len(columns[0]), "the number of components", 0, arguments.MAX_COMPONENTS)
    return [column.copy() for column in columns]


def _weights(p: Any, k: int, uniform: bool | float) -> Floats:
    if isinstance(uniform, bool | np.bool_) or not uniform:
        return read_weights(p, k + bool(uniform), bool(uniform), "p")
    share = arguments.finite_number(uniform, "uniform")
    if not 0 < share <= 1:
        raise ValueError(f"`uniform` must be True or a weight from 0 to 1; got {uniform!r}.")
    if not k:
        return np.ones(1)
    if (
        p is not None
        and len(given := arguments.number_list(p, "p")) == k
        and (np.isclose(sum(given) + share, 1))
    ):
        return read_weights([*given, share], k + 1, True, "p")
    return np.append((1 - share) * read_weights(p, k, False, "p"), share)


def read_weights(p: Any, count: int, uniform: bool, name: str) -> Floats:
    """Weights that sum to 1. Of two, a single number is that of the last ordinary component."""
    if p is None:
        return np.full(count, 1 / count)
    given = arguments.number_list(p, name)
    if count == 2 and np.ndim(p) == 0:
        given = [given[0], 1 - given[0]] if uniform else [1 - given[0], given[0]]
    weights = np.array(given)
    if len(weights) != count or weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
        raise ValueError(
            f"`{name}` must be {count} non-negative weight{'s' * (count > 1)} summing to 1"
            f"{', or one number from 0 to 1' * (count == 2)}; got {p!r}."
        )
    normalised: Floats = weights / weights.sum()
    return normalised
