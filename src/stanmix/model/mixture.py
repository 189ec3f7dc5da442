"""`Mixture`: a distribution with known parameters."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, chunks, softmax
from stanmix.model import answers, roc
from stanmix.model.classes import Classes, read_positive
from stanmix.model.cutoffs import Aim, Cutoffs
from stanmix.model.ensemble import Ensemble
from stanmix.model.families import family_named
from stanmix.model.groups import population_shares
from stanmix.model.mixture_input import read_components, read_group_weights, read_means
from stanmix.model.naming import Quantity, columns_of, group_quantities, typical_quantities
from stanmix.model.parameters import Params, extra_components
from stanmix.model.peaks import peak_table
from stanmix.model.positions import read_positions, read_range
from stanmix.model.readout import Readout
from stanmix.model.spaces import Circle
from stanmix.parsing import arguments
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.columns import as_series
from stanmix.parsing.labels import find_labels, label_index, read_labels
from stanmix.parsing.overrides import NEW_ROWS


class Mixture:
    """A mixture distribution whose parameters you give.

    It answers the same questions as a `Fit`, but with plain numbers, since nothing is uncertain.
    Use it to plan a study, or as the truth to compare a fit with. Components are numbered from 0,
    in the order of `mu`.

    Args:
        family: The components' shape. On the line, "normal", "skew_normal" or "student_t"; for
            ln y, "lognormal", "log_skew_normal" or "log_student_t"; and on a circle, "von_mises"
            or "wrapped_cauchy".
        mu: A mean, or one for each component. For a log family it is the mean of ln y. On a
            circle it may be a time such as "06:00", or a compass point such as "NNE".
        p: The components' weights, which sum to 1 and are equal by default. With two components,
            a single number is `p_1`. A dict of `{group: weights}` makes groups of equal size.
        uniform: On a circle, the weight of an added component that has no preferred direction;
            or True, if that weight is the last of `p`.
        units: On a circle, "radians", "degrees", "compass", "hours" or a `Circle`. The default is
            radians, unless `mu` is written as times or compass points.
        **spread: The family's other parameters, each as one value or one for each component:
            `sd` on the line, `kappa` for a von Mises and `rho` for a wrapped Cauchy. A
            skew-normal also takes `skew`, and a t takes `nu`.

    Example:
        >>> assay = sm.Mixture("normal", mu=[0, 3], sd=1, p=0.3)
        >>> assay
        Mixture('normal', mu_0=0, mu_1=3, sd_0=1, sd_1=1, p_0=0.7, p_1=0.3)
        >>> dawn = sm.Mixture("von_mises", mu="06:00", kappa=2)
        >>> round(dawn.mass("04:00", "08:00"), 1)
        0.5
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
        space, centres = read_means(kind, mu, units)
        kind.check_uniform(uniform)
        if not len(centres) and not uniform:
            raise ValueError("`mu` is missing. Give a mean for each component.")
        centres, spreads, *shapes = read_components(kind, centres, spread)
        groups, weights = read_group_weights(p, len(centres), uniform)
        if uniform:
            centres, spreads = np.append(centres, 0), np.append(spreads, 0)
            shapes = [np.append(x, one.start) for x, one in zip(shapes, kind.shapes, strict=True)]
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
        """Every parameter, as a Series with the names that a fit's draws have.

        Example:
            >>> dawn = sm.Mixture("von_mises", mu="06:00", kappa=2)
            >>> dawn.params.round(2).to_dict()
            {'mu': 6.0, 'kappa': 2.0}
        """
        return self._named.copy()

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value:.6g}" for name, value in self.params.head(24).items())
        return f"Mixture({self.ensemble.family.name!r}, {shown or 'uniform=True'})"

    def logpdf(self, y: Any, group: Any = None) -> Any:
        """The natural logarithm of `pdf`, which stays accurate far out in the tails.

        Args:
            y: A value or an array of values. On a circle, any angle or a time such as "07:30".
            group: One group's label. Left out, it is the whole population.

        Returns:
            A number, or an array of the shape of `y`.

        Example:
            >>> assay = sm.Mixture("normal", mu=[0, 3], sd=1, p=0.3)
            >>> assay.logpdf([0, 3]).round(1)
            array([-1.3, -2.1])
        """
        one = self._for_group(group)
        return self._at(y, lambda x: one.logpdf(x)[0] + one.space.log_jacobian(x))

    def pdf(self, y: Any, group: Any = None) -> Any:
        """The probability density.

        Args:
            y: A value or an array of values. On a circle, any angle or a time such as "07:30".
            group: One group's label. Left out, it is the whole population.

        Returns:
            A number, or an array of the shape of `y`. It is per unit of y, such as per hour.

        Example:
            >>> dawn = sm.Mixture("von_mises", mu="06:00", kappa=2)
            >>> dawn.pdf(["07:30", "12:00"]).round(2)
            array([0.12, 0.02])
        """
        return np.exp(self.logpdf(y, group))

    def cdf(self, y: Any, group: Any = None) -> Any:
        """The probability of a value below `y`.

        On a circle, it counts from -pi for radians, and from 0 for any other units.

        Args:
            y: A value or an array of values. On a circle, any angle or a time such as "07:30".
            group: One group's label. Left out, it is the whole population.

        Returns:
            A number from 0 to 1, or an array of the shape of `y`.

        Example:
            >>> assay = sm.Mixture("normal", mu=[0, 3], sd=1, p=0.3)
            >>> assay.cdf([0, 1.5]).round(2)
            array([0.35, 0.67])
        """
        one = self._for_group(group)
        space = one.space
        if not isinstance(space, Circle):
            return self._at(y, lambda x: one.mass(np.array([-np.inf]), x)[0, 0])

        def arc(y: Floats) -> Floats:
            end = space.start + space.period
            return np.where(y == end, end, space.canonical(y)) / space.scale

        return self._at(y, lambda x: one.mass(np.array([space.start]), x)[0, 0], arc)

    def sample(self, n: int, seed: Any = None, group: Any = None) -> Floats:
        """Draw random values. `simulate` also gives the component that each came from.

        Args:
            n: How many values.
            seed: A whole number or a NumPy generator, to make the values repeatable.
            group: One group's label. Left out, it is the whole population.

        Returns:
            An array of `n` values, in the units of y.

        Example:
            >>> assay = sm.Mixture("normal", mu=[0, 3], sd=1, p=0.3)
            >>> assay.sample(100, seed=1).shape
            (100,)
        """
        first = np.zeros(arguments.whole_number(n, "n", 0, arguments.MAX_ROWS), np.intp)
        return self._for_group(group).sample(first, first, arguments.generator(seed))[0]

    def membership(self, y: Any, groups: Any = None) -> pd.DataFrame:
        """Each value's probability of coming from each component.

        Args:
            y: A column of values.
            groups: The group of each value. Left out, the weights are the whole population's.

        Returns:
            A DataFrame with a row for each value and a column for each component. Each row sums
            to 1, or is NaN if its value is missing or impossible.

        Example:
            >>> assay = sm.Mixture("normal", mu=[0, 3], sd=1, p=0.3)
            >>> assay.membership([1.5, 3]).round(2)
                  0     1
            0  0.70  0.30
            1  0.03  0.97
        """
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
        """The probability of a range of values.

        Args:
            lower: Where the range starts. On the line, None leaves it open.
            upper: Where it ends, or on the line None. On a circle the range goes up from `lower`
                and round, so "22:00" to "04:00" is the night.
            by_group: Whether to give each group's own answer.

        Returns:
            A number from 0 to 1; with `by_group`, a Series with one for each group.

        Example:
            >>> dawn = sm.Mixture("von_mises", mu="06:00", kappa=2)
            >>> round(dawn.mass("22:00", "04:00"), 2)
            0.24
        """
        masses = self.ensemble.mass(*read_range(self.ensemble.space, lower, upper))
        return self._report(masses[0, :, 0], by_group, None)

    def positives(self, positive: Any = None) -> tuple[int, ...]:
        """The components that count as positive in `prevalence`, `cutoff`, `roc` and `auc`.

        Args:
            positive: A component's number, or a list of them. Left out, it is the one with the
                highest mean; on a circle, the last one that isn't uniform.

        Returns:
            A tuple of the components' numbers, in increasing order.

        Example:
            >>> sm.Mixture("normal", mu=[0, 6, 3], sd=1).positives()
            (1,)
        """
        return read_positive(positive, self.ensemble.components, self._order[self.ensemble.k - 1])

    def prevalence(
        self, by_group: bool = False, weights: Any = None, *, positive: Any = None
    ) -> float | pd.Series:
        """The share of the population that is positive.

        Args:
            by_group: Whether to give each group's own answer.
            weights: A dict of `{group: population}`, by which to combine the groups.
            positive: The components that count as positive, as for `positives`.

        Returns:
            A number from 0 to 1; with `by_group`, a Series with one for each group.

        Example:
            >>> ages = sm.Mixture("normal", mu=[0, 3], sd=1, p={"young": 0.2, "old": 0.6})
            >>> round(ages.prevalence(weights={"young": 3000, "old": 1000}), 2)
            0.3
        """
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
        """The reading that parts negatives from positives, and how well it does so.

        By default it is where a reading is as likely to be positive as negative. Give at most one
        of `specificity`, `sensitivity` and `at` to choose another. It needs a family on the line.

        Args:
            specificity: The share of negatives that must be called negative.
            sensitivity: The share of positives that must be called positive.
            at: A cut-off of your own, in the units of y.
            positive: The components that count as positive, as for `positives`. They must be
                the highest components, or the lowest.

        Returns:
            A Series of `cutoff`, in the units of y, and its `sensitivity` and `specificity`.

        Example:
            >>> assay = sm.Mixture("normal", mu=[0, 3], sd=1, p=0.3)
            >>> assay.cutoff(specificity=0.99).round(2).to_dict()
            {'cutoff': 2.33, 'sensitivity': 0.75, 'specificity': 0.99}
        """
        classes = self._classes(positive)
        found = Cutoffs.of([classes], Aim.read(specificity, sensitivity, at, self._readout))
        if found.lacking:
            raise ValueError("Membership never crosses 0.5 between the means. Pass `specificity`.")
        return pd.Series({name: values.item() for name, values in found.columns.items()})

    def roc(self, specificity: Any = None, *, positive: Any = None) -> pd.Series:
        """The ROC curve: the sensitivity that a cut-off has at each specificity.

        Args:
            specificity: Numbers from 0 to 1. The default is every hundredth, 0.995 and 0.999.
            positive: The components that count as positive, as for `positives`.

        Returns:
            A Series of sensitivities, indexed by specificity.

        Example:
            >>> assay = sm.Mixture("normal", mu=[0, 3], sd=1, p=0.3)
            >>> assay.roc([0.9, 0.99]).round(2).to_dict()
            {0.9: 0.96, 0.99: 0.75}
        """
        wanted = roc.read_specificities(specificity)
        found = roc.roc(self._classes(positive), wanted)[0]
        return pd.Series(found, pd.Index(wanted, name="specificity"), name="sensitivity")

    def auc(self, *, positive: Any = None) -> float:
        """The area under the ROC curve: the chance that a positive reads beyond a negative.

        Args:
            positive: The components that count as positive, as for `positives`.

        Returns:
            A number that is 0.5 for a useless test and 1 for a perfect one.

        Example:
            >>> assay = sm.Mixture("normal", mu=[0, 3], sd=1, p=0.3)
            >>> round(assay.auc(), 2)
            0.98
        """
        return float(roc.auc(self._classes(positive))[0])

    def activity_level(self) -> float:
        """The share of the day that is spent active, if all are active at the busiest time.

        It is the mean of a circular density over its maximum.

        Returns:
            A number from 0 to 1, which is 1 for the same activity at all hours.

        Example:
            >>> dawn = sm.Mixture("von_mises", mu="06:00", kappa=2)
            >>> round(dawn.activity_level(), 2)
            0.31
        """
        return float(answers.activity_level(self.ensemble)[0])

    def mean_direction(self) -> float:
        """The average direction, or time of day, of a circular density.

        It is the direction of the mean vector, which averages the values as arrows of length 1.
        It says little where `resultant_length` is near 0.

        Returns:
            An angle in the mixture's units.

        Example:
            >>> night = sm.Mixture("von_mises", mu=["22:00", "04:00"], kappa=2)
            >>> round(night.mean_direction(), 2)
            1.0
        """
        return float(self.ensemble.space.report_means(np.angle([self._mean_vector()]))[0])

    def resultant_length(self) -> float:
        """How closely a circular density gathers round its mean direction.

        Returns:
            The length of the mean vector: 1 if all values are the same, and 0 if they balance
            out round the circle.

        Example:
            >>> dawn = sm.Mixture("von_mises", mu="06:00", kappa=2)
            >>> round(dawn.resultant_length(), 2)
            0.7
        """
        return abs(self._mean_vector())

    def _mean_vector(self) -> complex:
        one = self.ensemble.pooled()
        return complex((one.weights * answers.mean_vectors(one.family, *one.arguments[:2])).sum())

    def peaks(self) -> pd.DataFrame:
        """The peaks of the density. Components that lie close together share one.

        Returns:
            A DataFrame with a row for each peak, and its `position` in the units of y. The other
            columns match `Fit.peaks`: `lower` and `upper` equal `position`, and `probability` is 1.

        Example:
            >>> assay = sm.Mixture("normal", mu=[0, 3], sd=1, p=0.3)
            >>> assay.peaks()["position"].round(1).tolist()
            [0.0, 2.9]
        """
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
            if not groups:
                raise ValueError("`by_group` needs a model with groups. Give `p={group: weights}`.")
            if weights is not None:
                raise ValueError("`weights` combines the groups, so it can't go with `by_group`.")
            return pd.Series(values, index=label_index(groups, "group"))
        return float(values @ (shares if weights is None else population_shares(groups, weights)))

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
