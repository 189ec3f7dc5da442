"""Simulation-based calibration: does the posterior cover the truth as often as it claims?"""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, evenly
from stanmix.batch import fit_one, read_arguments, run_all
from stanmix.data.rows import read_limits
from stanmix.inference import likelihood
from stanmix.inference.runner import SamplerOptions
from stanmix.model.building import DataScale, Request, build_model
from stanmix.model.ensemble import Ensemble
from stanmix.model.families import space_of
from stanmix.model.parameters import Params
from stanmix.model.simulation import read_group_labels
from stanmix.model.spaces import Line
from stanmix.model.specification import Model
from stanmix.parsing import arguments
from stanmix.parsing.labels import Label, label_column
from stanmix.parsing.overrides import CHECKS
from stanmix.results.fit import Fit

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
        ranks: A row per data set and a column per quantity: how many of 199 posterior draws lie
            below the truth. They are uniform when the posterior is right.
        converged: Whether each of those fits' diagnostics were ok.
        failures: The exception of each data set that could not be fitted.
    """

    ranks: pd.DataFrame
    converged: pd.Series
    failures: dict[int, BaseException]

    @property
    def unconverged(self) -> float:
        """The share of fits with a convergence problem."""
        return float(1 - self.converged.mean())

    @property
    def table(self) -> pd.DataFrame:
        """Per quantity: coverage of 50% and 95% intervals, and a p-value for uniform ranks."""
        from scipy.stats import chisquare

        distance = (self.ranks + 0.5 - RANKS / 2).abs() / (RANKS / 2)
        uniformity = self.ranks.apply(
            lambda ranks: chisquare(np.bincount(ranks * _BINS // RANKS, minlength=_BINS)).pvalue
        )
        coverage = {f"coverage_{level}": (distance < level / 100).mean() for level in (50, 95)}
        return pd.DataFrame(coverage | {"uniformity_p": uniformity})

    def plot(self) -> "ggplot":
        """Histograms of the ranks, with the band that uniform ones stay within."""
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
    """Draw parameters from the prior, simulate `n` rows, fit them, and rank the truth.

    Args:
        priors: Needed for every mean and sd on the line, whose defaults depend on the data.
        **options: The other arguments of `estimate`. Here `groups` is the distinct labels, which
            share the rows equally; `known` is the number of controls added for each component;
            and the rows are censored by `limits` and rounded to `resolution`.
    """
    n = arguments.whole_number(n, "n", 2, arguments.MAX_ROWS)
    datasets = arguments.whole_number(datasets, "datasets", 1, 100_000)
    request, sampler, data = read_arguments(family, priors=priors, **options)
    if sampler.chains * sampler.draws < RANKS:
        raise ValueError(f"Ranking needs {RANKS} draws or more in all. Raise `draws`.")
    if data.get("counts") is not None:
        raise ValueError("`calibrate` makes its own rows, so it takes no `counts`. Set `n`.")
    groups = () if data.get("groups") is None else read_group_labels(data["groups"])
    if len(groups) > n:
        raise ValueError(f"{len(groups)} groups need at least as many rows. Raise `n`.")
    controls = arguments.whole_number(data.get("known") or 0, "known", 0, 1_000_000)
    read_limits(data.get("limits"), request.family)
    model = _generating_model(request, data.get("units"), groups)
    data = data | {"resolution": data.get("resolution") or 0}
    entropy = int(arguments.generator(seed).integers(2**63))
    jobs = [(model, n, controls, request, data, sampler, [entropy, j]) for j in range(datasets)]
    outcomes = dict(enumerate(run_all(_rank_one, jobs, executor, cores, progress)))
    done = {j: result for j, result in outcomes.items() if not isinstance(result, BaseException)}
    failures = {j: error for j, error in outcomes.items() if isinstance(error, BaseException)}
    if not done:
        raise failures[0]
    ranks = pd.DataFrame.from_dict({j: one.ranks for j, one in done.items()}, orient="index")
    varied = set().union(*(one.varied for one in done.values()))
    converged = pd.Series({j: one.converged for j, one in done.items()})
    return Calibration(ranks[[name for name in ranks if name in varied]], converged, failures)


def _generating_model(request: Request, units: Any, groups: tuple[Label, ...]) -> Model:
    family = request.family
    space = space_of(family, units, np.zeros(1), "number", "y")
    model = build_model(request, DataScale(space, 0, 1, 0, groups))
    if isinstance(space, Line):
        given = {*request.priors, *request.fixed}
        for name in model.named_priors():
            if name != "sd_groups" and not {name, f"{name}_0", name.split("_")[0]} & given:
                raise ValueError(
                    f"`calibrate` needs a prior for {name}, since its default depends on the "
                    'data. Pass priors such as {"mu": (-5, 5), "sd": (0.3, 2)}.'
                )
    return model


def _rank_one(
    model: Model,
    n: int,
    controls: int,
    request: Request,
    data: dict[str, Any],
    options: SamplerOptions,
    seed: list[int],
) -> _Ranked:
    rng = np.random.default_rng(seed)
    groups = max(len(model.groups), 1)
    truth = model.ensemble(model.sample_prior(1, rng), np.full(groups, 1 / groups))
    group = np.arange(n) % groups
    y, _ = truth.sample(np.zeros(n, np.intp), group, rng)
    known = np.repeat(np.arange(model.size), controls)
    x = model.family.sample(truth.params.mu[0, known], truth.params.spread[0, known], rng)
    y = np.append(y, model.space.canonical(model.space.from_internal(x)))
    if step := data["resolution"]:
        down = data.get("rounding") == "down"
        y = step * np.floor(y / step + 0.5 * (not down))
    labels = label_column(np.append(group, known * 0), model.groups or [0])
    own = {
        "groups": labels if model.groups else None,
        "known": np.append(np.full(n, np.nan), known),
        # Dropping the data sets that happen to look misrecorded would bias the ranks.
        "accept": CHECKS,
    }
    fit = fit_one(y, request, data | own, options, rng)

    draws = fit.posterior.params[evenly(len(fit.ensemble), RANKS - 1)]
    both = replace(
        fit.ensemble, params=Params.join([truth.on_scale_of(fit.model.space).params, draws])
    )
    ranks: dict[str, int] = {}
    varied: set[str] = set()
    for name, values in _quantities(fit, both).items():
        tied = np.isclose(values[1:], values[0], rtol=1e-13, atol=0)
        below = np.count_nonzero((values[1:] < values[0]) & ~tied)
        ranks[name] = int(below + rng.integers(tied.sum() + 1))
        varied |= set() if tied.all() else {name}
    return _Ranked(ranks, varied, not fit.problems)


def _quantities(fit: Fit, ensemble: Ensemble) -> dict[str, Floats]:
    """Quantities that don't depend on how a circle's components are labelled."""
    params, table, model = ensemble.params, fit.observations.table, fit.model
    found = {"log_likelihood": likelihood.total(model.family, params, table)}
    if model.space.circular:
        at = {"0": 0.0, "a third": 2 * np.pi / 3, "two thirds": 4 * np.pi / 3}
    else:
        at = {"mean - sd": -1.0, "mean": 0.0, "mean + sd": 1.0}
    densities = ensemble.logpdf(np.array(list(at.values()))).T
    found |= {f"density at {name}": row for name, row in zip(at, densities, strict=True)}
    if not model.space.circular:
        return found | model.free_columns(params)
    k, name = model.k, model.family.spread_name
    vector = (ensemble.overall_weights * np.exp(1j * params.mu))[:, :k].sum(axis=1)
    found |= {"mean cos mu": vector.real, "mean sin mu": vector.imag}
    if k:
        found[f"largest {name}"] = params.spread[:, :k].max(axis=1)
    if k > 1:
        found[f"smallest {name}"] = params.spread[:, :k].min(axis=1)
    if model.groups:
        found["largest p in the first group"] = params.weights[:, 0].max(axis=1)
    return found | {"largest p": params.p.max(axis=1), "sd_groups": params.sd_groups}
