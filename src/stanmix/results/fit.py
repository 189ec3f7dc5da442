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
from stanmix.model.regression import GROUP
from stanmix.model.roc import read_specificities
from stanmix.model.spaces import read_positions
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
    storage,
)
from stanmix.results.arviz_data import ArvizGroups
from stanmix.results.asking import Asked
from stanmix.results.by_row import parameters_by_row
from stanmix.results.cautions import cautions
from stanmix.results.circle_report import shape_lines
from stanmix.results.diagnostics import Diagnostics
from stanmix.results.evidence import Evidence, RestsOn
from stanmix.results.memberships import membership_table
from stanmix.results.report import prevalence_line, report
from stanmix.results.summaries import draw_index, location_table

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `estimate` returns. Values in and out are in the user's units.

    Answers are about the fitted rows, or about those given to `at`. Their `by` names a column, or
    a list of them, and gives the answer for each of its levels. On a circle, an answer that the
    levels' own counts contradict is refused, unless it is asked for with accept="misfit".
    """

    model: Model
    observations: Observations
    posterior: Posterior
    is_prior: bool = False
    asked: Asked = field(default_factory=Asked)

    @property
    def chains(self) -> int:
        return len(self.posterior.statistics)

    @cached_property
    def _quantities(self) -> list[Quantity]:
        return self.model.free_quantities(self.posterior.params, self.posterior.split)

    @cached_property
    def draws(self) -> pd.DataFrame:
        """A column per free parameter, indexed by (chain, draw)."""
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
        """What identifies the prevalence: "valley", "controls", "shape" or "nothing"."""
        return self.evidence.rests_on

    @cached_property
    def diagnostics(self) -> Diagnostics:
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

    def __repr__(self) -> str:
        chains, draws, _ = self.posterior.statistics.shape
        parts = self.model, self.observations, self.summary(), self._quantities, self.diagnostics
        share = "" if self.is_prior else prevalence_line(self.evidence)
        text = report(
            *parts,
            chains=chains,
            draws=draws,
            is_prior=self.is_prior,
            prevalence=share,
            hidden=self.evidence.hidden_classes,
            shape=[] if self.is_prior else shape_lines(self.evidence),
        )
        if self.asked.rows is None and not self.asked.is_survey:
            return text
        rows, weighted = self.asked.rows, " by their weights" * (self.asked.weights is not None)
        about = f"the fitted rows{weighted}." if rows is None else f"these rows{weighted}:"
        listing = "" if rows is None else "\n" + rows.to_string(max_rows=10)
        return f"Answers are about {about}{listing}\n\nThey come from this posterior:\n{text}"

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per parameter, with its central `prob` interval and its convergence."""
        return location_table(self.draws, prob).join(self.posterior.convergence)

    def at(self, table: Any = None, weights: Any = None, **values: Any) -> Fit:
        """The same posterior, asked about the rows of `table`, or about `values` crossed.

        Covariates that are left out are averaged over the fitted rows. An unseen level of a random
        factor is a new draw from that factor.

        Args:
            weights: How many each row of `table` stands for, or that column's name. Without a
                table, they are survey weights on the fitted rows.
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
        """The rows that `at` was given, in the order of `parameters`."""
        return None if self.asked.rows is None else self.asked.rows.copy()

    def parameters(self) -> pd.DataFrame:
        """Draws of each parameter in each of the `rows`, with columns (parameter, row).

        A random factor that is left out has no effect. A fixed covariate must be given.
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
        if not by and self.asked.rows is None and not self.asked.is_survey:
            return self.evidence.population
        if by not in self._populations:
            parts = self.model, self.observations, self.posterior.params, self.asked
            self._populations[by] = asking.population_of(*parts, by, self.posterior.split)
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
        """The density per unit of y, by default on a grid over the data.

        Columns are y, group or those of `by`, mean, lower and upper. With `draws`, they are draw,
        y, the same groups, and density, for that many posterior curves.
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
        """Each row's probability of each component, for the fitted rows or for new ones.

        New rows take their covariates from `data`, and any that they lack are averaged over. With
        `draws`, the index gains an outer level, draw, and each draw gives its own probabilities.
        """
        chosen = None if draws is None else self._some(draws)
        parts = self.model, self.observations, self.population().by_class()
        return membership_table(*parts, chosen, y, groups, data)

    def mass(
        self, lower: Any, upper: Any, by_group: bool = False, *, by: Any = None, accept: Any = None
    ) -> pd.Series | pd.DataFrame:
        """Probability between two values; on a circle, going up from `lower` and round."""
        ends = answers.read_range(self.model.space, lower, upper)
        population = self.checked_population(asking.read_by(by, by_group), ends, accept)
        return self._by_level(population.mass(*ends), "mass", population)

    def positives(self, positive: Any = None) -> tuple[int, ...]:
        """The components that count as positive: the one or several given, or else the top one.

        That is refused where the valley in the data contradicts it.
        """
        places = read_positive(positive, self.model.components, self.model.k - 1)
        if positive is None and not self.is_prior and self.evidence.contradiction:
            raise ValueError(self.evidence.contradiction)
        return places

    def prevalence(
        self, by_group: bool = False, weights: Any = None, *, by: Any = None, positive: Any = None
    ) -> pd.Series | pd.DataFrame:
        """The `positive` components' share. Groups count by rows, or by {group: population}."""
        positives, names = self.positives(positive), asking.read_by(by, by_group)
        if weights is not None:
            population = self.population((GROUP,) * bool(self.model.groups))
            overall = classifying.weighted_prevalence(population, positives, weights, names)
            return pd.Series(overall, self._index, name="prevalence")
        population = self.population(names)
        if not (self.is_prior or self.asked.rows is not None or self.asked.is_survey):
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
        """Per draw: the cutoff, its sensitivity and its specificity, and under each any levels.

        It has the wanted `specificity` or `sensitivity`, or lies `at` a value. By default it is
        where membership is 0.5, between the classes' nearest means, and NaN if that is nowhere.
        It is always a reading that the assay can give: within its limits, and on its steps.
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
        """Per draw: the sensitivity at each `specificity` (by default 0 to 1), under any levels.

        Readings beyond a limit are ties, as are equal rounded ones: there the curve is straight.
        """
        assay, wanted = self._assay(by, positive), read_specificities(specificity)
        found, inner = assay.roc(wanted), pd.Index(wanted, name="specificity")
        columns = levels.under_levels(assay.population, [inner] * found.shape[1])
        return pd.DataFrame(found.reshape(len(found), -1), self._index, columns)

    def auc(self, *, by: Any = None, positive: Any = None) -> pd.Series | pd.DataFrame:
        """The area under `roc`: how often a positive reads beyond a negative, a tie being half."""
        assay = self._assay(by, positive)
        return self._by_level(assay.auc(), "auc", assay.population)

    def force_of_infection(self, by: Any = None) -> pd.Series | pd.DataFrame:
        """The rate at which negatives become positive, per unit of a catalytic term's age."""
        population = self.population(asking.read_by(by, False))
        if not self.is_prior:
            self.evidence.refuse_waning()
        forces = infection.force_of_infection(population)
        return self._by_level(forces, "force_of_infection", population)

    def activity_level(self, *, by: Any = None, accept: Any = None) -> pd.Series | pd.DataFrame:
        """The mean of a circular density over its maximum."""
        population = self.checked_population(asking.read_by(by, False), "shape", accept)
        each = np.column_stack(list(map(answers.activity_level, population.each_group())))
        return self._by_level(each, "activity_level", population)

    def peaks(self, prob: float = 0.95, *, by: Any = None, accept: Any = None) -> pd.DataFrame:
        """A row per peak of the density: position, interval and the probability that it exists."""
        prob = arguments.probability(prob, "prob")
        population = self.checked_population(asking.read_by(by, False), "shape", accept)
        return levels.peaks_by_level(population, prob)

    def mean_direction(self, *, by: Any = None, accept: Any = None) -> pd.Series | pd.DataFrame:
        """The direction of the mean vector of a circular density, with no seam among its draws."""
        population = self.checked_population(asking.read_by(by, False), "mean", accept)
        directions = self.model.space.report_means(np.angle(population.mean_vector()))
        return self._by_level(directions, "mean_direction", population)

    def resultant_length(self, *, by: Any = None, accept: Any = None) -> pd.Series | pd.DataFrame:
        """The length of that vector: 0 with no preferred direction, and 1 with only one."""
        population = self.checked_population(asking.read_by(by, False), "mean", accept)
        return self._by_level(np.abs(population.mean_vector()), "resultant_length", population)

    def predict(
        self, n: int | None = None, *, draws: int | None = None, seed: Any = None
    ) -> pd.DataFrame:
        """New rows from the posterior predictive, neither rounded nor censored.

        There are as many as were fitted, or `n`, with the covariates in the same proportions. Each
        comes from its own posterior draw. With `draws`, there are that many replicate data sets,
        each from one draw.
        """
        rng = arguments.generator(seed)
        n = max(int(self.observations.cell_sizes.sum()), 1) if n is None else n
        n = arguments.whole_number(n, "n", 1, arguments.MAX_ROWS)
        chosen = None if draws is None else self._some(draws)
        if chosen is not None:
            arguments.check_cells(4 * n * len(chosen), "Those data sets", "Lower `draws` or `n`.")
        return new_rows.predicted(self.population(), n, chosen, rng)

    def sample_prior(self, seed: Any = 0) -> Fit:
        """The same model with the data ignored: as many independent draws from its prior."""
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
        """An ArviZ DataTree."""
        groups = ArvizGroups(self.model, self.observations, self.posterior, self._quantities)
        return groups.tree(
            arguments.flag(log_likelihood, "log_likelihood"),
            arguments.flag(predictive, "predictive"),
            arguments.flag(prior, "prior"),
            arguments.generator(seed),
        )

    def stan_code(self) -> str:
        """The Stan program, with its includes expanded."""
        return program_text(self.model.family.program)

    def stan_data(self, tuned: bool = True) -> dict[str, Any]:
        """Data with which `stan_code` gives this posterior in plain CmdStanPy.

        They hold every distinct value: in the units of y on the line, as ln y for a log family, and
        in radians on a circle. `tuned=False` leaves out what serves only speed.
        """
        table, tuned = self.observations.table, arguments.flag(tuned, "tuned")
        return plain(standalone_data(self.model, table, self.is_prior, tuned))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `load` and ArviZ can open.

        It includes y, the model's covariates and the columns named in `keep`.
        """
        if self.asked.rows is not None or self.asked.is_survey:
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
