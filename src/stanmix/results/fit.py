"""`Fit`: the posterior of one model, and every answer drawn from it."""

import os
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, evenly
from stanmix.backend.programs import program_text
from stanmix.backend.sampler import plain
from stanmix.data.observations import Observations
from stanmix.data.rows import Rows, read_rows
from stanmix.inference import convergence
from stanmix.inference.posterior import Posterior, independent
from stanmix.inference.stan_data import standalone_data
from stanmix.model import answers
from stanmix.model.ensemble import Ensemble
from stanmix.model.mixture import Mixture
from stanmix.model.peaks import peak_table
from stanmix.model.simulation import sample_table
from stanmix.model.spaces import read_positions
from stanmix.model.specification import Model
from stanmix.parsing import arguments
from stanmix.parsing.labels import find_labels, one_or_many
from stanmix.parsing.overrides import NEW_ROWS
from stanmix.results import curves, rowwise, storage
from stanmix.results.arviz_data import arviz_tree
from stanmix.results.cautions import cautions
from stanmix.results.diagnostics import Diagnostics
from stanmix.results.report import report
from stanmix.results.summaries import draw_index, location_table

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `estimate` returns. Values in and out are in the user's units."""

    model: Model
    observations: Observations
    posterior: Posterior
    is_prior: bool = False

    @property
    def chains(self) -> int:
        return len(self.posterior.statistics)

    @cached_property
    def ensemble(self) -> Ensemble:
        return self.model.ensemble(self.posterior.params, self.observations.shares)

    @cached_property
    def draws(self) -> pd.DataFrame:
        """A column per free parameter, indexed by (chain, draw)."""
        return self._by_draw(self.model.free_columns(self.posterior.params))

    @property
    def problems(self) -> list[str]:
        """Those of `diagnostics`, without the cost of working out its cautions."""
        posterior = self.posterior
        sampled = posterior.nodes > 0
        return convergence.problems(posterior.convergence, posterior.divergences) if sampled else []

    @cached_property
    def diagnostics(self) -> Diagnostics:
        posterior = self.posterior
        return Diagnostics(
            self.problems,
            [] if self.is_prior else cautions(self.model, self.ensemble, self.observations),
            posterior.divergences,
            posterior.reruns,
            posterior.mode_masses,
            posterior.nodes,
            posterior.compression_error,
        )

    def __repr__(self) -> str:
        chains, draws, _ = self.posterior.statistics.shape
        parts = self.model, self.observations, self.summary(), self.diagnostics
        return report(*parts, chains=chains, draws=draws, is_prior=self.is_prior)

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per parameter, with its central `prob` interval and its convergence."""
        return location_table(self.draws, prob).join(self.posterior.convergence)

    def density(
        self, y: Any = None, *, draws: int | None = None, prob: float = 0.95, by_group: bool = True
    ) -> pd.DataFrame:
        """The density per unit of y, by default on a grid over the data.

        Columns are y, group (if there are groups), mean, lower and upper. With `draws`, they are
        draw, y, group and density, for that many posterior curves.
        """
        ensemble = self.ensemble if by_group else self.ensemble.pooled()
        if y is None:
            values = curves.default_grid(self.observations)
        else:
            values = read_positions(ensemble.space, y, "y")
        if draws is None:
            return curves.density_band(ensemble, values, prob)
        chosen = self._some(draws)
        return curves.density_curves(ensemble[chosen], values, chosen)

    def membership(
        self, y: Any = None, groups: Any = None, *, draws: int | None = None
    ) -> pd.DataFrame:
        """Each row's probability of each component, for the fitted rows or for new ones.

        New rows without `groups` use the overall weights. With `draws`, the index gains an outer
        level, draw, and each draw gives its own probabilities.
        """
        ensemble, rows = self.ensemble, self.observations.rows
        if y is not None:
            rows = self._new_rows(y, groups)
            ensemble = ensemble if groups is not None else ensemble.pooled()
        elif groups is not None:
            raise ValueError("`groups` describes new rows, so it needs their `y` too.")
        present = ~np.isnan(rows.y)
        points = self.observations.points(rows, present)
        size, chosen = self.model.size, None if draws is None else self._some(draws)
        copies = 1 if chosen is None else len(chosen)
        arguments.check_cells(copies * len(rows.y) * size, "Those memberships", "Ask for fewer.")
        shares = np.full((copies, len(rows.y), size), np.nan)
        if present.any() and chosen is None:
            shares[0, present] = rowwise.mean_membership(ensemble, points)
        elif present.any() and chosen is not None:
            shares[:, present] = rowwise.membership_by_draw(ensemble[chosen], points).mT
        tables = [pd.DataFrame(one, rows.index.labels, ensemble.components) for one in shares]
        return tables[0] if chosen is None else pd.concat(tables, keys=chosen, names=["draw"])

    def mass(self, lower: Any, upper: Any, by_group: bool = False) -> pd.Series | pd.DataFrame:
        """Probability between two values; on a circle, going up from `lower` and round."""
        masses = answers.mass_by_group(self.ensemble, lower, upper)
        return self._overall_or_by_group(masses, "mass", by_group, None)

    def prevalence(self, by_group: bool = False, weights: Any = None) -> pd.Series | pd.DataFrame:
        """The top component's share. Groups count by their rows, or by {group: population}."""
        shares = answers.prevalence_by_group(self.ensemble)
        return self._overall_or_by_group(shares, "prevalence", by_group, weights)

    def cutoff(self, specificity: float | None = None) -> pd.DataFrame:
        """Per draw: the cutoff, its sensitivity and its specificity.

        By default it is the point between the top two means where membership is 0.5 at the
        overall prevalence. A draw that has no such point gives NaN.
        """
        table = self._by_draw(answers.cutoff(self.ensemble, specificity))
        if (lacking := table["cutoff"].isna().mean()) > 0:
            warnings.warn(
                f"In {lacking:.1%} of draws membership never crosses 0.5 between the means, so "
                "they have no cut-off. Pass `specificity` to get one for every draw.",
                stacklevel=2,
            )
        return table

    def activity_level(self) -> pd.Series:
        """The mean of a circular density over its maximum."""
        return self._by_draw({"activity_level": answers.activity_level(self.ensemble)}).iloc[:, 0]

    def peaks(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per peak of the density: position, interval and the probability that it exists."""
        return peak_table(self.ensemble.thinned(2000), arguments.probability(prob, "prob"))

    def predict(
        self, n: int | None = None, *, draws: int | None = None, seed: Any = None
    ) -> pd.DataFrame:
        """New rows from the posterior predictive, neither rounded nor censored.

        There are as many as were fitted, or `n`, with the groups in the same proportions. Each
        comes from its own posterior draw. With `draws`, there are that many replicate data sets,
        each from one draw.
        """
        rng, shares = arguments.generator(seed), self.observations.shares
        n = max(int(self.observations.group_sizes.sum()), 1) if n is None else n
        n = arguments.whole_number(n, "n", 1, arguments.MAX_ROWS)
        group = np.searchsorted(np.cumsum(shares)[:-1], (np.arange(n) + 0.5) / n)
        if draws is None:
            member = rng.integers(len(self.ensemble), size=n)
        else:
            chosen = self._some(draws)
            arguments.check_cells(4 * n * len(chosen), "Those data sets", "Lower `draws` or `n`.")
            member, group = np.repeat(chosen, n), np.tile(group, len(chosen))
        table = sample_table(self.ensemble, member, group, rng)
        table.insert(0, "draw", member)
        return table

    def sample_prior(self, seed: Any = 0) -> "Fit":
        """The same model with the data ignored: as many independent draws from its prior."""
        params = self.model.sample_prior(len(self.ensemble), arguments.generator(seed))
        return replace(self, posterior=independent(self.model, params, self.chains), is_prior=True)

    def to_arviz(self, log_likelihood: bool = False) -> "xarray.DataTree":
        """An ArviZ DataTree. `log_likelihood` adds that group, with its rows-by-draws array."""
        return arviz_tree(self.model, self.observations, self.posterior, log_likelihood)

    def stan_code(self) -> str:
        """The Stan program, with its includes expanded."""
        return program_text(self.model.family.program)

    def stan_data(self, tuned: bool = True) -> dict[str, Any]:
        """Data with which `stan_code` gives this posterior in plain CmdStanPy.

        They hold every distinct value: in the units of y on the line, as ln y for a lognormal, and
        in radians on a circle. `tuned=False` leaves out what serves only speed.
        """
        table, tuned = self.observations.table, arguments.flag(tuned, "tuned")
        return plain(standalone_data(self.model, table, self.is_prior, tuned))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `load` and ArviZ can open. It includes the data."""
        storage.write(path, self.model, self.observations, self.posterior, self.is_prior)

    def _by_draw(self, columns: dict[str, Floats]) -> pd.DataFrame:
        return pd.DataFrame(columns, index=draw_index(*self.posterior.statistics.shape[:2]))

    def _some(self, draws: int) -> Ints:
        wanted = arguments.whole_number(draws, "draws", 1, arguments.MAX_CELLS)
        return evenly(len(self.ensemble), wanted)

    def _overall_or_by_group(
        self, values: Floats, name: str, by_group: bool, weights: Any
    ) -> pd.Series | pd.DataFrame:
        if by_group:
            groups = answers.group_index(self.ensemble, weights)
            return pd.DataFrame(values, index=self._by_draw({}).index, columns=groups)
        return self._by_draw({name: values @ answers.population_shares(self.ensemble, weights)})[
            name
        ]

    def _new_rows(self, y: Any, groups: Any) -> Rows:
        model = self.model
        rows, *_ = read_rows(
            y,
            model.family,
            units=model.space if model.space.circular else None,
            limits=self.observations.limits,
            groups=one_or_many(groups, model.groups),
            components=self.ensemble.components,
            accepted=NEW_ROWS,
        )
        if not rows.groups:
            return rows
        return replace(rows, source=find_labels(rows.groups, model.groups, "groups")[rows.source])


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. It needs no CmdStan."""
    return Fit(*storage.read(path))


def overlap(a: Fit | Mixture, b: Fit | Mixture) -> pd.Series | float:
    """The area under both of two densities, from 0 to 1: per draw, or a number for two Mixtures."""
    if not isinstance(a, Fit | Mixture) or not isinstance(b, Fit | Mixture):
        got = f"{type(a).__name__} and {type(b).__name__}"
        raise ValueError(f"`overlap` takes two fits or Mixtures; got {got}.")
    if isinstance(a, Mixture):
        return (
            overlap(b, a)
            if isinstance(b, Fit)
            else float(answers.overlap(a.ensemble, b.ensemble)[0])
        )
    count, other = len(a.ensemble), len(b.ensemble)
    # Fits that share a seed have correlated draws, so pair each with a distant one.
    partner = (np.arange(count) + (0 if a is b else other // 2 + 1)) % other
    return a._by_draw({"overlap": answers.overlap(a.ensemble, b.ensemble[partner])})["overlap"]
