"""`Fit`: the posterior of one model, and every answer drawn from it."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, evenly
from stanmix.backend.programs import program_text
from stanmix.backend.sampler import plain
from stanmix.data.observations import Observations
from stanmix.inference import convergence
from stanmix.inference.posterior import Posterior, independent
from stanmix.inference.stan_data import standalone_data
from stanmix.model import answers
from stanmix.model.classes import read_positive
from stanmix.model.naming import Quantity, columns_of
from stanmix.model.population import Population
from stanmix.model.positions import read_positions, read_range
from stanmix.model.regression import GROUP
from stanmix.model.roc import read_specificities
from stanmix.model.specification import Model
from stanmix.parsing import arguments
from stanmix.parsing.overrides import Accepted
from stanmix.results import (
    asking,
    classifying,
    curves,
    group_check,
    infection,
    levels,
    new_rows,
    populations,
    storage,
)
from stanmix.results.arviz_data import ArvizGroups
from stanmix.results.asking import Asked
from stanmix.results.by_row import parameters_by_row
from stanmix.results.cautions import cautions
from stanmix.results.diagnostics import Diagnostics
from stanmix.results.evidence import Evidence, RestsOn
from stanmix.results.memberships import membership_table
from stanmix.results.page import Block, answer_first, as_html, as_text
from stanmix.results.report import asked_about, report
from stanmix.results.summaries import draw_index, location_table

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model, which `estimate` and `estimate_prevalence` return.

    A fit holds draws: sets of parameter values, each as plausible as any other given the data. Most
    answers have a value for each draw, so a contrast is a subtraction, and `summarise` gives its
    interval. Values in and out are in the units of your data.

    Answers are about the fitted rows, or about those given to `at`. Printed, or shown in a
    notebook, a fit gives its model, priors and parameters, any prevalence or peaks, and any problem
    or caution.

    Example:
        >>> y = sm.simulate("normal", 400, mu=[0, 6], sd=1, p=0.3, seed=1).data["y"]
        >>> fit = sm.estimate(y, "normal", k=2, seed=1)
        >>> sm.summarise(fit.prevalence()).shape
        (1, 8)
    """

    model: Model
    observations: Observations
    posterior: Posterior
    is_prior: bool = False
    asked: Asked = field(default_factory=Asked)

    @property
    def chains(self) -> int:
        """The number of independent runs of the sampler."""
        return len(self.posterior.statistics)

    @property
    def is_view(self) -> bool:
        """Whether `at` has asked it about other rows, or given it weights."""
        return self.asked.rows is not None or self.asked.is_survey

    @cached_property
    def _quantities(self) -> list[Quantity]:
        return self.model.free_quantities(self.posterior.params, self.posterior.split)

    @cached_property
    def draws(self) -> pd.DataFrame:
        """The draws, as a DataFrame indexed by (chain, draw), with a column per free parameter.

        With several components, a name ends in the number of one, as in `mu_0`. Means and spreads
        are in the units of y, or of ln y for a log family. The draws of a circular mean stay
        together, so some may lie just outside one turn, as 24.1 hours does.

        Example:
            >>> y = sm.simulate("normal", 400, mu=[0, 6], sd=1, p=0.3, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", k=2, seed=1)
            >>> list(fit.draws), len(fit.draws)
            (['mu_0', 'mu_1', 'sd_0', 'sd_1', 'p_0', 'p_1'], 4000)
        """
        return pd.DataFrame(columns_of(self._quantities), index=self._index)

    @property
    def positions(self) -> list[str]:
        """The columns of `draws` that are values of y, or of ln y."""
        return [one.name for one in self._quantities if one.kind == "position"]

    @property
    def problems(self) -> list[str]:
        """Those of `diagnostics`, without the cost of working out its cautions."""
        posterior = self.posterior
        found = posterior.convergence, posterior.divergences, not self.model.smooth
        return convergence.problems(*found) if posterior.nodes else []

    @cached_property
    def evidence(self) -> Evidence:
        """What the fitted rows say of the model's classes."""
        return Evidence(self.model, self.observations, self.posterior)

    @property
    def rests_on(self) -> RestsOn:
        """What tells the positives from the negatives, and so what the prevalence rests on.

        It is "valley" for a clear dip in the data between the classes; "controls" for rows of known
        class; "shape" if it is only the assumed shape of each class; or "nothing", and then the
        prevalence is unknown.

        Example:
            >>> y = sm.simulate("normal", 400, mu=[0, 6], sd=1, p=0.3, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", k=2, seed=1)
            >>> fit.rests_on
            'valley'
        """
        return self.evidence.rests_on

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Any problems with the sampling and cautions about the answers, as a `Diagnostics`.

        Example:
            >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", seed=1)
            >>> fit.diagnostics.ok
            True
        """
        posterior = self.posterior
        return Diagnostics(
            self.problems,
            [] if self.is_prior else cautions(self.evidence),
            posterior.divergences,
            posterior.reruns,
            posterior.mode_masses,
            posterior.nodes,
            posterior.compression_error,
        )

    def _page(self) -> list[Block]:
        parts = self.evidence, self.summary(), self._quantities, self.diagnostics, self.is_prior
        return (asked_about(self.asked) if self.is_view else []) + report(*parts)

    def __repr__(self) -> str:
        return as_text(self._page())

    def _repr_html_(self) -> str:
        # A view's printed answers are about the fitted rows, and not those that it was asked about.
        return as_html(self._page() if self.is_view else answer_first(self._page()))

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Summarise each parameter, and how well it was sampled.

        Args:
            prob: The probability that each interval holds.

        Returns:
            A DataFrame with a row for each column of `draws`. It has the `mean`, `sd` and `median`;
            the central interval, from `lower` to `upper`; `ess_bulk` and `ess_tail`, how many
            independent draws these are worth in the middle and in the tails, which should be 400 or
            more; and `r_hat`, which is at most 1.01 if the chains agree.

        Example:
            >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", seed=1)
            >>> fit.summary()["median"].round().to_dict()
            {'mu': 5.0, 'sd': 1.0}
        """
        return location_table(self.draws, prob).join(self.posterior.convergence)

    def at(self, table: Any = None, weights: Any = None, **values: Any) -> Fit:
        """Ask the same fit about other rows, such as a census or chosen ages.

        Covariates that are left out are averaged over the fitted rows. A level of a random factor
        that the fit has not seen, such as a new village, is a new draw from that factor.

        Args:
            table: A pandas, polars or Arrow table of covariates.
            weights: How many each row of `table` stands for, or that column's name. Without a
                table, they are survey weights on the fitted rows.
            **values: A value or a list for each covariate, as in `age=[5, 10]`. Every combination
                makes a row.

        Returns:
            A `Fit` with the same draws, whose answers and plots are about those rows.

        Example:
            >>> table = pd.DataFrame({"dose": np.arange(100) % 5})
            >>> table["y"] = 2 * table["dose"] + np.sin(np.arange(100))
            >>> fit = sm.estimate("y", "normal", data=table, formula="mu ~ dose", seed=1)
            >>> round(float(fit.at(dose=4).mass(6, None).mean()), 1)
            1.0
        """
        asked = asking.read_at(self.observations, self.asked, table, weights, values)
        view = replace(self, asked=asked)
        view.__dict__["evidence"] = self.evidence
        population = view.population()
        if asked.rows is not None:
            # Unseen levels and values out of range are refused here, not by the first answer.
            population[:1].average(lambda _, shares: shares)
        return view

    @property
    def rows(self) -> pd.DataFrame | None:
        """The rows that `at` was given, as a DataFrame in the order of `parameters`; or None.

        Example:
            >>> table = pd.DataFrame({"dose": np.arange(100) % 5})
            >>> table["y"] = 2 * table["dose"] + np.sin(np.arange(100))
            >>> fit = sm.estimate("y", "normal", data=table, formula="mu ~ dose", seed=1)
            >>> fit.at(dose=[1, 3]).rows["dose"].tolist()
            [1, 3]
        """
        return None if self.asked.rows is None else self.asked.rows.copy()

    def parameters(self) -> pd.DataFrame:
        """Draws of each parameter in each of the `rows` given to `at`.

        They are on their own scales, such as a weight in place of its log odds. A random factor
        that is left out has no effect. Every other covariate must be given.

        Returns:
            A DataFrame indexed like `draws`, with columns (parameter, row).

        Example:
            >>> table = pd.DataFrame({"dose": np.arange(100) % 5})
            >>> table["y"] = 2 * table["dose"] + np.sin(np.arange(100))
            >>> fit = sm.estimate("y", "normal", data=table, formula="mu ~ dose", seed=1)
            >>> fit.at(dose=[1, 3]).parameters()["mu"].mean().round().tolist()
            [2.0, 6.0]
        """
        labels = pd.RangeIndex(1) if self.asked.rows is None else self.asked.rows.index
        given = self.asked.covariates
        if others := self.population().non_targets:
            given = others.with_one(given)
        params = self.model.reported(self.posterior.params, self.posterior.split)
        values, columns = parameters_by_row(self.model, params, given, labels)
        return pd.DataFrame(values, self._index, columns)

    def population(self, by: tuple[str, ...] = ()) -> Population:
        """What the answers and plots average over."""
        if not by and not self.is_view:
            return self.evidence.population
        if by not in self._populations:
            parts = self.model, self.observations, self.posterior.params, self.asked
            self._populations[by] = populations.population_of(*parts, by, self.posterior.split)
        return self._populations[by]

    def checked_population(
        self, by: tuple[str, ...], aspect: group_check.Aspect, accept: Any
    ) -> Population:
        """The same, unless the counts of the levels that it is about contradict that aspect."""
        population, given = self.population(by), self.asked.covariates
        if "misfit" not in Accepted.read(accept, ("misfit",)) and not self.is_prior:
            own = [name for name in by if self.asked.rows is None or name not in self.asked.rows]
            if why := self.evidence.against_levels(tuple(own), aspect, given):
                raise ValueError(f'{why} For this model\'s answer anyway, pass accept="misfit".')
        return population

    @cached_property
    def _populations(self) -> dict[tuple[str, ...], Population]:
        return {}

    def default_by(self, by: Any, by_group: bool) -> tuple[str, ...]:
        """Where `by_group` is on by default, it pools a fit that has no groups."""
        return asking.read_by(by, arguments.flag(by_group, "by_group") and bool(self.model.groups))

    def density(
        self,
        y: Any = None,
        *,
        draws: int | None = None,
        prob: float = 0.95,
        by_group: bool = True,
        by: Any = None,
    ) -> pd.DataFrame:
        """The fitted density, per unit of y, with its interval.

        Args:
            y: The values at which to give it; by default, a grid over the data.
            draws: How many single curves to give, in place of their mean and interval.
            prob: The probability that each interval holds.
            by_group: Whether each group, if there are any, has its own density.
            by: A column of `data`, or a list of them, for an answer at each of its levels.

        Returns:
            A DataFrame with a row for each value and level, and the columns `y`, `group` or those
            of `by`, `mean`, `lower` and `upper`. With `draws`, there is a row for each curve too,
            and the columns are `draw`, `y`, the same levels, and `density`.

        Example:
            >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", seed=1)
            >>> list(fit.density([4, 5, 6]))
            ['y', 'mean', 'lower', 'upper']
        """
        population = self.population(self.default_by(by, by_group))
        if y is None:
            values = curves.default_grid(self.observations)
        else:
            values = read_positions(self.model.space, y, "y")
        if draws is None:
            return curves.density_band(population, values, prob)
        return curves.density_curves(population, values, self._some(draws))

    def membership(
        self, y: Any = None, groups: Any = None, *, data: Any = None, draws: int | None = None
    ) -> pd.DataFrame:
        """Each row's probability of belonging to each component.

        Args:
            y: New values, or their column in `data`; by default, the fitted rows.
            groups: The new rows' groups. Left out, they are averaged over.
            data: A table of the new rows' covariates. Any that it lacks are averaged over.
            draws: How many draws to give the probabilities of, in place of their average.

        Returns:
            A DataFrame with the index of the rows and a column for each component. Each row sums to
            1, or is NaN if its value is missing. With `draws`, the index has an outer level,
            `draw`.

        Example:
            >>> y = sm.simulate("normal", 400, mu=[0, 6], sd=1, p=0.3, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", k=2, seed=1)
            >>> fit.membership([0, 6]).round().to_numpy().tolist()
            [[1.0, 0.0], [0.0, 1.0]]
        """
        chosen = None if draws is None else self._some(draws)
        parts = self.model, self.observations, self.population().by_class()
        return membership_table(*parts, chosen, y, groups, data)

    def mass(
        self, lower: Any, upper: Any, by_group: bool = False, *, by: Any = None, accept: Any = None
    ) -> pd.Series | pd.DataFrame:
        """The share of the population whose values lie in a range.

        On a circle the range goes up from `lower` and round, so ("22:00", "02:00") is the night.

        Args:
            lower: Where the range starts. On the line, None leaves it open.
            upper: Where it ends, likewise.
            by_group: True is short for `by="group"`.
            by: A column of `data`, or a list of them, for an answer at each of its levels.
            accept: "misfit" gives the model's answer even where the levels' own counts contradict
                it. On a circle, such an answer is otherwise refused.

        Returns:
            A share from 0 to 1 for each draw: a Series indexed like `draws`, or with `by` a
            DataFrame with a column for each level.

        Example:
            >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", seed=1)
            >>> round(float(fit.mass(5, None).mean()), 1)
            0.5
        """
        ends = read_range(self.model.space, lower, upper)
        population = self.checked_population(asking.read_by(by, by_group), ends, accept)
        return self._by_level(population.mass(*ends), "mass", population)

    def positives(self, positive: Any = None) -> tuple[int, ...]:
        """The components that count as positive in `prevalence`, `cutoff`, `roc` and `auc`.

        Args:
            positive: A component's number, or a list of them. By default it is the highest, not
                counting a uniform one; but that is refused if the valley in the data contradicts
                it.

        Returns:
            A tuple of their numbers.

        Example:
            >>> y = sm.simulate("normal", 400, mu=[0, 6], sd=1, p=0.3, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", k=2, seed=1)
            >>> fit.positives()
            (1,)
        """
        places = read_positive(positive, self.model.components, self.model.k - 1)
        if positive is None and not self.is_prior and self.evidence.contradiction:
            raise ValueError(self.evidence.contradiction)
        return places

    def prevalence(
        self, by_group: bool = False, weights: Any = None, *, by: Any = None, positive: Any = None
    ) -> pd.Series | pd.DataFrame:
        """The share of the population that is positive.

        Args:
            by_group: True is short for `by="group"`.
            weights: `{group: population}`, for an overall share in which each group counts by its
                population. By default, each counts by its rows.
            by: A column of `data`, or a list of them, for an answer at each of its levels.
            positive: The component that counts as positive, or a list of them; see `positives`.

        Returns:
            A share from 0 to 1 for each draw: a Series indexed like `draws`, or with `by` a
            DataFrame with a column for each level.

        Example:
            >>> sim = sm.simulate("normal", 400, mu=[0, 6], sd=1, groups=["A", "B"], seed=1)
            >>> fit = sm.estimate("y", "normal", k=2, data=sim.data, groups="group", seed=1)
            >>> list(sm.summarise(fit.prevalence(by="group")).index)
            ['A', 'B']
        """
        positives, names = self.positives(positive), asking.read_by(by, by_group)
        if weights is not None:
            population = self.population((GROUP,) * bool(self.model.groups))
            overall = classifying.weighted_prevalence(population, positives, weights, names)
            return pd.Series(overall, self._index, name="prevalence")
        population = self.population(names)
        if not (self.is_prior or self.is_view):
            classifying.check_levels(population, positives, self.observations)
        shares = classifying.prevalence(population, positives)
        return self._by_level(shares, "prevalence", population)

    def cutoff(
        self,
        specificity: float | None = None,
        sensitivity: float | None = None,
        at: float | None = None,
        *,
        by: Any = None,
        positive: Any = None,
    ) -> pd.DataFrame:
        """A cut-off between negative and positive readings, with its accuracy.

        Give at most one of `specificity`, `sensitivity` and `at`. With none, the cut-off is where a
        reading is as likely positive as negative; a draw with no such place between the classes'
        means gives NaN and a warning. It is always a reading that the assay can give: within its
        detection limits, and on its steps if values are rounded or titres.

        A reading at or above the cut-off is positive; or at or below it, if the positives are the
        lowest components.

        Args:
            specificity: The share of negatives that must read negative.
            sensitivity: The share of positives that must read positive.
            at: A cut-off of your own, to find its accuracy.
            by: A column of `data`, or a list of them, for an answer at each of its levels.
            positive: The component that counts as positive, or a list of them; see `positives`.

        Returns:
            A DataFrame indexed like `draws`, with the columns `cutoff`, in the units of y,
            `sensitivity` and `specificity`. With `by`, each has a column for each level under it.

        Example:
            >>> y = sm.simulate("normal", 400, mu=[0, 6], sd=1, p=0.3, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", k=2, seed=1)
            >>> list(fit.cutoff(specificity=0.99))
            ['cutoff', 'sensitivity', 'specificity']
        """
        assay = self._assay(by, positive)
        found = assay.cutoffs(specificity, sensitivity, at)
        if found.notice:
            warnings.warn(found.notice, stacklevel=2)
        columns = found.columns.items()
        return pd.concat(
            {x: self._by_level(own, x, assay.population) for x, own in columns}, axis=1
        )

    def roc(self, specificity: Any = None, *, by: Any = None, positive: Any = None) -> pd.DataFrame:
        """The ROC curve: the sensitivity that goes with each specificity.

        Readings beyond a limit are ties, as are equal rounded ones. The curve is straight across
        them.

        Args:
            specificity: One or several; by default 0 to 1 in hundredths, 0.995 and 0.999.
            by: A column of `data`, or a list of them, for an answer at each of its levels.
            positive: The component that counts as positive, or a list of them; see `positives`.

        Returns:
            A DataFrame of sensitivities indexed like `draws`, with a column for each specificity.
            With `by`, these columns lie under each level.

        Example:
            >>> y = sm.simulate("normal", 400, mu=[0, 6], sd=1, p=0.3, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", k=2, seed=1)
            >>> fit.roc([0.95, 0.99]).shape
            (4000, 2)
        """
        assay, wanted = self._assay(by, positive), read_specificities(specificity)
        found, inner = assay.roc(wanted), pd.Index(wanted, name="specificity")
        columns = levels.under_levels(assay.population, [inner] * found.shape[1])
        return pd.DataFrame(found.reshape(len(found), -1), self._index, columns)

    def auc(self, *, by: Any = None, positive: Any = None) -> pd.Series | pd.DataFrame:
        """The area under the ROC curve.

        It is the chance that a positive reads beyond a negative, a tie counting half.

        Args:
            by: A column of `data`, or a list of them, for an answer at each of its levels.
            positive: The component that counts as positive, or a list of them; see `positives`.

        Returns:
            An area from 0 to 1 for each draw: a Series indexed like `draws`, or with `by` a
            DataFrame with a column for each level.

        Example:
            >>> y = sm.simulate("normal", 400, mu=[0, 6], sd=1, p=0.3, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", k=2, seed=1)
            >>> round(float(fit.auc().mean()), 2)
            1.0
        """
        assay = self._assay(by, positive)
        return self._by_level(assay.auc(), "auc", assay.population)

    def force_of_infection(self, by: Any = None) -> pd.Series | pd.DataFrame:
        """The rate at which negatives become positive.

        It needs a formula such as `p ~ catalytic(age)`.

        Args:
            by: A column of `data`, or a list of them, for an answer at each of its levels.

        Returns:
            A rate per unit of age for each draw: a Series indexed like `draws`, or with `by` a
            DataFrame with a column for each level.

        Example:
            >>> table = pd.DataFrame({"age": np.arange(400) % 20 + 1})
            >>> rng = np.random.default_rng(1)
            >>> infected = rng.exponential(10, 400) < table["age"]
            >>> table["y"] = rng.normal(6 * infected)
            >>> formula = "p ~ catalytic(age)"
            >>> fit = sm.estimate("y", "normal", k=2, data=table, formula=formula, seed=1)
            >>> round(float(fit.force_of_infection().mean()), 1)
            0.1
        """
        population = self.population(asking.read_by(by, False))
        if not self.is_prior:
            self.evidence.refuse_waning()
        forces = infection.force_of_infection(population)
        return self._by_level(forces, "force_of_infection", population)

    def activity_level(self, *, by: Any = None, accept: Any = None) -> pd.Series | pd.DataFrame:
        """The mean of a circular density over its maximum.

        If all animals are active at the peak, it is the share of the day for which they are active.

        Args:
            by: A column of `data`, or a list of them, for an answer at each of its levels.
            accept: "misfit" gives the model's answer even where the levels' own counts contradict
                it. On a circle, such an answer is otherwise refused.

        Returns:
            A share from 0 to 1 for each draw: a Series indexed like `draws`, or with `by` a
            DataFrame with a column for each level.

        Example:
            >>> sim = sm.simulate("von_mises", 400, mu=6, kappa=4, units="hours", seed=1)
            >>> fit = sm.estimate(sim.data["y"], "von_mises", units="hours", seed=1)
            >>> round(float(fit.activity_level().mean()), 1)
            0.2
        """
        population = self.checked_population(asking.read_by(by, False), "shape", accept)
        each = np.column_stack(list(map(answers.activity_level, population.each_group())))
        return self._by_level(each, "activity_level", population)

    def peaks(self, prob: float = 0.95, *, by: Any = None, accept: Any = None) -> pd.DataFrame:
        """The peaks of the density.

        These are peaks per unit of y, so a lognormal's lie below those seen on a log axis.

        Args:
            prob: The probability that each interval holds.
            by: A column of `data`, or a list of them, for an answer at each of its levels.
            accept: "misfit" gives the model's answer even where the levels' own counts contradict
                it. On a circle, such an answer is otherwise refused.

        Returns:
            A DataFrame with a row for each peak, under each level of `by`. It has the `position`,
            in the units of y; its interval, from `lower` to `upper`; and the `probability` that the
            peak exists.

        Example:
            >>> sim = sm.simulate("von_mises", 400, mu=6, kappa=4, units="hours", seed=1)
            >>> fit = sm.estimate(sim.data["y"], "von_mises", units="hours", seed=1)
            >>> fit.peaks()["position"].round().tolist()
            [6.0]
        """
        prob = arguments.probability(prob, "prob")
        population = self.checked_population(asking.read_by(by, False), "shape", accept)
        return levels.peaks_by_level(population, prob)

    def mean_direction(self, *, by: Any = None, accept: Any = None) -> pd.Series | pd.DataFrame:
        """The average direction, or time of day, of a circular density.

        Its draws stay together, so some may lie just outside one turn. Use `difference` to subtract
        one direction from another.

        Args:
            by: A column of `data`, or a list of them, for an answer at each of its levels.
            accept: "misfit" gives the model's answer even where the levels' own counts contradict
                it. On a circle, such an answer is otherwise refused.

        Returns:
            An angle in the units of y for each draw: a Series indexed like `draws`, or with `by` a
            DataFrame with a column for each level.

        Example:
            >>> sim = sm.simulate("von_mises", 400, mu=6, kappa=4, units="hours", seed=1)
            >>> fit = sm.estimate(sim.data["y"], "von_mises", units="hours", seed=1)
            >>> round(fit.mean_direction().mean())
            6
        """
        population = self.checked_population(asking.read_by(by, False), "mean", accept)
        directions = self.model.space.report_means(np.angle(population.mean_vector()))
        return self._by_level(directions, "mean_direction", population)

    def resultant_length(self, *, by: Any = None, accept: Any = None) -> pd.Series | pd.DataFrame:
        """How closely a circular density gathers round its mean direction.

        It is 0 with no preferred direction, and 1 if all values are the same.

        Args:
            by: A column of `data`, or a list of them, for an answer at each of its levels.
            accept: "misfit" gives the model's answer even where the levels' own counts contradict
                it. On a circle, such an answer is otherwise refused.

        Returns:
            A length from 0 to 1 for each draw: a Series indexed like `draws`, or with `by` a
            DataFrame with a column for each level.

        Example:
            >>> sim = sm.simulate("von_mises", 400, mu=6, kappa=4, units="hours", seed=1)
            >>> fit = sm.estimate(sim.data["y"], "von_mises", units="hours", seed=1)
            >>> bool(0.8 < fit.resultant_length().mean() < 0.95)
            True
        """
        population = self.checked_population(asking.read_by(by, False), "mean", accept)
        return self._by_level(np.abs(population.mean_vector()), "resultant_length", population)

    def predict(
        self, n: int | None = None, *, draws: int | None = None, seed: Any = None
    ) -> pd.DataFrame:
        """Simulate new rows from the fit.

        Their covariates are in the proportions of the fitted rows, or of those given to `at`.
        Values are neither rounded nor censored.

        Args:
            n: How many rows; by default, as many as were fitted.
            draws: How many whole data sets to give, each from one draw. By default there is one, in
                which each row comes from a draw of its own.
            seed: A whole number, for the same result every time; or None.

        Returns:
            A DataFrame of `n` rows, or of `n` for each data set, with the columns `draw`, `y`,
            `component` and any covariates.

        Example:
            >>> y = sm.simulate("normal", 400, mu=[0, 6], sd=1, p=0.3, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", k=2, seed=1)
            >>> fit.predict(10, draws=3, seed=1).shape
            (30, 3)
        """
        rng = arguments.generator(seed)
        n = max(int(self.observations.cell_sizes.sum()), 1) if n is None else n
        n = arguments.whole_number(n, "n", 1, arguments.MAX_ROWS)
        chosen = None if draws is None else self._some(draws)
        if chosen is not None:
            arguments.check_cells(4 * n * len(chosen), "Those data sets", "Lower `draws` or `n`.")
        return new_rows.predicted(self.population(), n, chosen, rng)

    def sample_prior(self, seed: Any = 0) -> Fit:
        """The same model with the data ignored, to see what its priors assume.

        Args:
            seed: A whole number, for the same result every time; or None.

        Returns:
            A `Fit` with as many draws, taken independently from the prior.

        Example:
            >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", seed=1)
            >>> fit.sample_prior().draws.shape
            (4000, 2)
        """
        params = self.model.sample_prior(len(self.posterior.params), arguments.generator(seed))
        return replace(self, posterior=independent(self.model, params, self.chains), is_prior=True)

    def to_arviz(
        self,
        log_likelihood: bool = False,
        predictive: bool = False,
        prior: bool = False,
        *,
        seed: Any = 0,
    ) -> xarray.DataTree:
        """The fit as data for ArviZ's summaries, plots and checks.

        It describes the fitted rows, even after `at`. The first two options each make an array of
        rows by draws, which is refused beyond 200 million numbers.

        Args:
            log_likelihood: Whether to add that group, for `arviz.loo`, `arviz.compare` and
                `arviz.psense_summary`.
            predictive: Whether to add `posterior_predictive`: the rows simulated anew in each draw,
                and rounded and censored as the data were.
            prior: Whether to add `prior` and, with `predictive`, `prior_predictive`.
            seed: A whole number, for the same result every time; or None.

        Returns:
            An xarray DataTree. It has the groups `posterior`, `sample_stats` and `observed_data`;
            `constant_data`, if the rows have more than a value; and `log_prior`, except for a
            smooth fit on the line. Parameters have the dimensions `chain` and `draw`, and any of
            `component_`, `group_` and a formula's terms. Rows lie along `row`, under their own
            index. Beside the parameters, `posterior` has any `prevalence` and
            `prevalence_for_group`; or, for curves by group on a circle, `mean_direction_for_group`
            and `resultant_length_for_group`. One that is refused or slow is left out, and the
            tree's `attrs` say why.

        Example:
            >>> y = sm.simulate("normal", 400, mu=[0, 6], sd=1, p=0.3, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", k=2, seed=1)
            >>> fit.to_arviz()["posterior"]["mu"].dims
            ('chain', 'draw', 'component_')
        """
        groups = ArvizGroups(self.evidence, self._quantities, self.is_prior)
        return groups.tree(
            arguments.flag(log_likelihood, "log_likelihood"),
            arguments.flag(predictive, "predictive"),
            arguments.flag(prior, "prior"),
            arguments.generator(seed),
        )

    def stan_code(self) -> str:
        """The Stan program behind this fit.

        Returns:
            The program as one string, with the files that it includes written out.

        Example:
            >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", seed=1)
            >>> "normal_mixture" in fit.stan_code()
            True
        """
        return program_text(self.model.family.program)

    def stan_data(self, tuned: bool = True) -> dict[str, Any]:
        """The data with which `stan_code` gives this fit in plain CmdStanPy.

        Args:
            tuned: False leaves out what serves only speed.

        Returns:
            A dict, which holds every distinct value: in the units of y on the line, as ln y for a
            log family, and in radians on a circle.

        Example:
            >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", seed=1)
            >>> fit.stan_data()["N"]
            400
        """
        table, tuned = self.observations.table, arguments.flag(tuned, "tuned")
        return plain(standalone_data(self.model, table, self.is_prior, tuned))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to one netCDF file, which `load` and ArviZ can open.

        The file includes y, the rows' index, the model's covariates and the columns named in
        `keep`. The result of `at` can't be saved.

        Args:
            path: Where to write. A file that is already there is replaced, or left intact if the
                writing fails.

        Example:
            >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
            >>> fit = sm.estimate(y, "normal", seed=1)
            >>> fit.save("fit.nc")
            >>> sm.load("fit.nc").draws.shape
            (4000, 2)
        """
        if self.is_view:
            raise ValueError(
                "A file holds a fit, but not what `at` asked of it. Save the fit itself, and call "
                "`at` again after `load`."
            )
        storage.write(path, self.model, self.observations, self.posterior, self.is_prior)

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return draw_index(*self.posterior.statistics.shape[:2])

    def _assay(self, by: Any, positive: Any) -> classifying.Assay:
        population = self.population(asking.read_by(by, False))
        return classifying.Assay.of(population, self.positives(positive), self.observations)

    def _some(self, draws: int) -> Ints:
        wanted = arguments.whole_number(draws, "draws", 1, arguments.MAX_CELLS)
        return evenly(len(self.posterior.params), wanted)

    def _by_level(
        self, values: Floats, name: str, population: Population
    ) -> pd.Series | pd.DataFrame:
        return levels.by_level(values, name, population, self._index)
