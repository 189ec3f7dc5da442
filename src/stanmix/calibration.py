"""Simulation-based calibration: does the posterior cover the truth as often as it claims?"""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, evenly
from stanmix.data.points import Points
from stanmix.data.rows import read_limits
from stanmix.inference import likelihood
from stanmix.inference.runner import SamplerOptions
from stanmix.jobs import fit_one, read_arguments, run_all
from stanmix.model.families import space_of
from stanmix.model.groups import read_group_labels
from stanmix.model.parameters import Params, suffixed
from stanmix.model.regression import Regression
from stanmix.model.request import Request, is_coefficient
from stanmix.model.spaces import Line
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN
from stanmix.parsing import arguments
from stanmix.parsing.labels import label_column
from stanmix.parsing.overrides import CHECKS
from stanmix.parsing.tables import read_table
from stanmix.results.fit import Fit
from stanmix.simulating import Simulator

if TYPE_CHECKING:
    from plotnine import ggplot

# With 199 draws there are 200 ranks, and the middle 190 are exactly a 95% interval.
RANKS = 200
_BINS = 10


class _Ranked(NamedTuple):
    ranks: dict[str, int]
    varied: set[str]  # the other quantities are constant, and may be so by the model
    converged: bool


@dataclass(frozen=True, eq=False)
class Calibration:
    """What `calibrate` found.

    Attributes:
        ranks: A DataFrame with a row per data set and a column per quantity. Each value is how
            many of 199 posterior draws lie below the truth. If the posterior is right, every
            rank from 0 to 199 is equally likely.
        converged: A Series that says whether each of those data sets was sampled with no problem.
        failures: The exception of each data set that could not be fitted, by its number.

    Example:
        >>> result = sm.calibrate("von_mises", 30, datasets=4, seed=1, progress=False)
        >>> len(result.ranks), result.failures
        (4, {})
    """

    ranks: pd.DataFrame
    converged: pd.Series
    failures: dict[int, BaseException]

    @property
    def unconverged(self) -> float:
        """The share of fits, from 0 to 1, whose sampling had a problem."""
        return float(1 - self.converged.mean())

    @property
    def table(self) -> pd.DataFrame:
        """A DataFrame with a row for each quantity.

        `coverage_50` and `coverage_95` are the shares of data sets whose 50% and 95% intervals held
        the truth. `uniformity_p` is the p-value of a chi-square test that the ranks are uniform, so
        a tiny one shows a fault.
        """
        from scipy.stats import chisquare

        distance = (self.ranks + 0.5 - RANKS / 2).abs() / (RANKS / 2)
        uniformity = self.ranks.apply(
            lambda ranks: chisquare(np.bincount(ranks * _BINS // RANKS, minlength=_BINS)).pvalue
        )
        coverage = {f"coverage_{level}": (distance < level / 100).mean() for level in (50, 95)}
        return pd.DataFrame(coverage | {"uniformity_p": uniformity})

    def plot(self) -> ggplot:
        """Plot histograms of the ranks, with the band that uniform ones stay within.

        A U shape means that the intervals are too narrow, a hump too wide, and a slope biased.

        Returns:
            A plotnine `ggplot`, with a panel for each quantity.

        Example:
            >>> priors = {"mu": (-5, 5), "sd": (0.5, 2)}
            >>> result = sm.calibrate("normal", 30, priors=priors, datasets=4, progress=False)
            >>> plot = result.plot()
        """
        from stanmix.plots.ranks import plot_ranks

        return plot_ranks(self.ranks, RANKS, _BINS)

    def __repr__(self) -> str:
        return (
            f"{len(self.ranks)} data sets; {self.unconverged:.1%} unconverged; "
            f"{len(self.failures)} more failed\n{self.table.round(3).to_string()}"
        )


def calibrate(
    family: str,
    n: int = 200,
    *,
    priors: Mapping[str, Any] | None = None,
    datasets: int = 200,
    executor: Executor | None = None,
    cores: int | None = None,
    seed: Any = None,
    progress: bool | None = True,
    **options: Any,
) -> Calibration:
    """Check by simulation that a model's intervals hold the truth as often as they claim.

    For each data set, it draws true parameters from the priors, simulates rows, fits them and
    ranks the truth among the posterior's draws. It ranks the log-likelihood and the density as
    well as the parameters. On a circle it ranks only what doesn't depend on how the components
    are numbered.

    Args:
        family: As for `estimate`.
        n: The number of rows in each data set.
        priors: As for `estimate`. On the line, every mean, sd and coefficient of a mean needs
            one, since their defaults depend on the data.
        datasets: The number of data sets. Use 200 or more for a real check.
        executor: A `concurrent.futures.Executor` to run the fits, such as a cluster's.
        cores: Without an `executor`, how many fits run at once; by default, one on each core.
        seed: The same seed gives the same result.
        progress: Whether to show a progress bar. `None` shows it only after 5 s.
        **options: The other arguments of `estimate`, but for `counts` and `k="smooth"`. Here
            `groups` is the distinct labels, which share the rows equally; `known` is the number
            of controls added for each component; the rows are censored by `limits` and rounded to
            `resolution`; and `data` holds the covariates of a `formula`, with its rows in place
            of `n`.

    Returns:
        A `Calibration`, whose `table` has a row for each quantity that was ranked.

    Example:
        >>> priors = {"mu": (-5, 5), "sd": (0.5, 2)}
        >>> result = sm.calibrate("normal", 30, priors=priors, datasets=4, seed=1, progress=False)
        >>> list(result.table.columns)
        ['coverage_50', 'coverage_95', 'uniformity_p']
    """
    n = arguments.whole_number(n, "n", 2, arguments.MAX_ROWS)
    datasets = arguments.whole_number(datasets, "datasets", 1, 100_000)
    request, sampler, data = read_arguments(family, priors=priors, **options)
    if request.smooth:
        raise ValueError("A smooth fit's prior depends on the data, so give `k` a number.")
    if sampler.chains * sampler.draws < RANKS:
        raise ValueError(f"Ranking needs {RANKS} draws or more in all. Raise `draws`.")
    if data.get("counts") is not None:
        raise ValueError("`calibrate` makes its own rows, so it takes no `counts`. Set `n`.")
    table = None if data.get("data") is None else read_table(data["data"], "data")
    n = n if table is None else len(table)
    if table is not None and isinstance(data.get("groups"), str):
        raise ValueError('Here `groups` lists labels. For a column, write "p ~ (1 | column)".')
    groups = () if data.get("groups") is None else read_group_labels(data["groups"])
    if len(groups) > n:
        raise ValueError(f"{len(groups)} groups need at least as many rows. Raise `n`.")
    controls = arguments.whole_number(data.get("known") or 0, "known", 0, 1_000_000)
    read_limits(data.get("limits"), request.family)
    step = arguments.finite_number(data.get("resolution") or 0, "resolution")
    if controls and data.get("non_targets") is not None:
        raise ValueError("A swap can't be a control, so leave out `known` or `non_targets`.")
    known = np.append(np.full(n, -1), np.repeat(np.arange(request.size), controls))
    # Controls borrow the covariates of the first rows.
    source = np.arange(len(known)) % n
    data = data | {
        "data": None if table is None else table.iloc[source].reset_index(drop=True),
        "groups": label_column(source % len(groups), groups) if groups else None,
        "known": np.where(known < 0, np.nan, known),
        "resolution": step,
        # Dropping the data sets that happen to look misrecorded would bias the ranks.
        "accept": CHECKS,
    }
    space = space_of(request.family, data.get("units"), np.zeros(1), "number", "y")
    simulator = Simulator.of(
        request, space, data["data"], data["groups"], known, data.get("non_targets")
    )
    _require_priors(simulator.model, request)
    entropy = int(arguments.generator(seed).integers(2**63))
    jobs = [(simulator, request, data, sampler, [entropy, j]) for j in range(datasets)]
    outcomes = dict(enumerate(run_all(_rank_one, jobs, executor, cores, progress)))
    done = {j: result for j, result in outcomes.items() if not isinstance(result, BaseException)}
    failures = {j: error for j, error in outcomes.items() if isinstance(error, BaseException)}
    if not done:
        raise failures[0]
    ranks = pd.DataFrame.from_dict({j: one.ranks for j, one in done.items()}, orient="index")
    varied = set().union(*(one.varied for one in done.values()))
    converged = pd.Series({j: one.converged for j, one in done.items()})
    return Calibration(ranks[[name for name in ranks if name in varied]], converged, failures)


def _require_priors(model: Model, request: Request) -> None:
    if not isinstance(model.space, Line):
        return
    given = {*request.priors, *request.fixed}
    given |= {name for stem in given & {*model.family.names} for name in suffixed(stem, model.k)}
    lacking = [
        name
        for name, prior in replace(model, regression=Regression()).named_priors().items()
        if prior.free and not {name, f"{name}_0"} & given
    ]
    lacking += model.defaulted(MEAN)
    if lacking:
        raise ValueError(
            f"`calibrate` needs a prior for {lacking[0]}, since its default depends on the "
            'data. Pass priors such as {"mu": (-5, 5), "sd": (0.3, 2)}.'
        )


def _rank_one(
    simulator: Simulator,
    request: Request,
    data: dict[str, Any],
    options: SamplerOptions,
    seed: list[int],
) -> _Ranked:
    rng = np.random.default_rng(seed)
    truth = simulator.model.sample_prior(1, rng)
    y, _ = simulator.rows_from(truth, rng)
    if step := data["resolution"]:
        down = data.get("rounding") == "down"
        y = step * np.floor(y / step + 0.5 * (not down))
    fit = fit_one(y, request, data, options, rng)

    draws = fit.posterior.params[evenly(len(fit.posterior.params), RANKS - 1)]
    both = Params.join([simulator.model.on_scale_of(fit.model.space, truth), draws])
    ranks: dict[str, int] = {}
    varied: set[str] = set()
    for name, values in _quantities(fit, both).items():
        tied = np.isclose(values[1:], values[0], rtol=1e-13, atol=0)
        below = np.count_nonzero((values[1:] < values[0]) & ~tied)
        ranks[name] = int(below + rng.integers(tied.sum() + 1))
        varied |= set() if tied.all() else {name}
    return _Ranked(ranks, varied, not fit.problems)


def _quantities(fit: Fit, params: Params) -> dict[str, Floats]:
    """Quantities that don't depend on how a circle's components are labelled."""
    table, model = fit.observations.table, fit.model
    found = {"log_likelihood": likelihood.total(model.family, params, table)}
    if model.space.circular:
        at = {"0": 0.0, "a third": 2 * np.pi / 3, "two thirds": 4 * np.pi / 3}
    else:
        at = {"mean - sd": -1.0, "mean": 0.0, "mean + sd": 1.0}
    x, population = np.array(list(at.values())), replace(fit.population(), params=params)
    densities = {"": population.ensemble().logpdf(x)}
    for end, cell in (("first", 0), ("last", -1)) if model.regression.formulas else ():
        points = replace(Points.at(x, model.space, table.sample.cell[cell]), design=table.design)
        densities[f" for the {end} covariate values"] = likelihood.pointwise(
            model.family, params, points
        )
    for where, rows in densities.items():
        found |= {f"density at {name}{where}": row for name, row in zip(at, rows.T, strict=True)}
    if not model.space.circular:
        return found | model.free_columns(params)
    k, name = model.k, model.family.spread_name
    vector = (population.component_weights()[:, 0] * np.exp(1j * params.mu))[:, :k].sum(axis=1)
    found |= {"mean cos mu": vector.real, "mean sin mu": vector.imag}
    if k:
        found[f"largest {name}"] = params.spread[:, :k].max(axis=1)
    if k > 1:
        found[f"smallest {name}"] = params.spread[:, :k].min(axis=1)
    if model.groups:
        first = table.design.at(model.family, params, table.sample.cell[:1]).log_weights[..., 0]
        found["largest p in the first group"] = np.exp(first.max(axis=1))
    for one in model.free_quantities(params):
        labelled = model.exchangeable and one.name != "sd_groups"
        if is_coefficient(one.name) and one.kind == "other" and not labelled:
            found[one.name] = one.values
    return found | {"largest p": params.p.max(axis=1)}
