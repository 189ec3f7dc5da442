"""The stages of a fit, called in order."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stanmix.backend.programs import compile_all
from stanmix.data.rows import warn_of_rows
from stanmix.inference.coarseness import rounded_if_coarse
from stanmix.inference.posterior import independent, sample_posterior
from stanmix.inference.problem import Problem, pose
from stanmix.inference.runner import SamplerOptions
from stanmix.inference.smoothing import loosened, smoothed
from stanmix.inference.splitting import split_anew
from stanmix.inference.strays import refuse_strays
from stanmix.model.families import FAMILIES, family_named
from stanmix.model.families.kernels import Kernels
from stanmix.model.request import Request
from stanmix.model.spaces import Circle
from stanmix.parsing import arguments
from stanmix.results.diagnostics import ConvergenceWarning
from stanmix.results.fit import Fit
from stanmix.results.maximum import MaximumLikelihood, maximise
from stanmix.threads import one_blas_thread


def estimate(
    y: Any,
    family: str,
    *,
    k: int | str = 1,
    data: Any = None,
    formula: str | Sequence[str] | None = None,
    groups: Any = None,
    priors: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    equal_spread: bool = False,
    uniform: bool = False,
    opposite: bool = False,
    non_targets: Any = None,
    units: str | Circle | None = None,
    counts: Any = None,
    limits: tuple[float | None, float | None] | None = None,
    resolution: float | None = None,
    rounding: str | None = None,
    known: Any = None,
    accept: str | Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    chains: int = 4,
    draws: int = 1000,
    cores: int | None = None,
    seed: Any = None,
    progress: bool | None = None,
    compress: bool = True,
) -> Fit:
    """Sample the posterior of a mixture.

    Args:
        y: Numbers, text such as "<0.1", datetimes, clock strings or compass points.
        family: On the line, "normal", "skew_normal" or "student_t", or for ln y "lognormal",
            "log_skew_normal" or "log_student_t". On a circle, "von_mises" or "wrapped_cauchy".
        k: The number of components, from 1 to 8, not counting a uniform or a swap one; or
            "smooth", for a density of any shape.
        data: A pandas, polars or Arrow table. With it, `y`, `groups`, `counts` and `known` may
            each be a column's name, and answers may be split `by` any of its columns.
        formula: How parameters depend on its columns, such as "p ~ s(age) + sex + (1 | village)",
            or a list of such formulas.
        groups: Each row's group. Groups have their own, partly pooled, weights; or with
            k="smooth", their own curves.
        priors: By parameter name: bounds (lower, upper) or a frozen SciPy distribution.
        fixed: By parameter name: a known value.
        equal_spread: Whether the components share one sd, kappa or rho.
        uniform: Whether to add a uniform component, on a circle.
        opposite: With k=2 on a circle, whether `mu_1` lies half a turn from `mu_0`.
        non_targets: For swap errors: names of columns, or a table, of each row's other items, as
            angles in the frame of `y`, and missing where a row has fewer.
        units: "radians", "degrees", "compass", "hours" or a `Circle`.
        counts: How many times each row was observed.
        limits: Detection limits (lower, upper); a value at or beyond one is censored.
        resolution: The step that values were rounded to; inferred by default, and 0 for exact.
        rounding: "nearest" or "down".
        known: The component of each control row, and missing for the other rows.
        accept: The check, or list of them, that a refusal named and that these data may skip.
        keep: Columns of `data` for `save` to write, beside those that the model uses.
        chains: The number of Markov chains.
        draws: Draws kept from each chain.
        cores: How many chains run at once; all the machine's by default.
        seed: The same seed and the same usable rows give the same draws.
        progress: Whether to show Stan's progress; by default, only on long runs.
        compress: Whether a few weighted nodes may stand in for the data.
    """
    request = Request.read(family, k, uniform, equal_spread, priors, fixed, formula, opposite)
    options = SamplerOptions.read(chains, draws, cores, progress, compress)
    problem = pose(
        y,
        request,
        data=data,
        groups=groups,
        non_targets=non_targets,
        units=units,
        counts=counts,
        limits=limits,
        resolution=resolution,
        rounding=rounding,
        known=known,
        accept=accept,
        keep=keep,
    )
    return with_warnings(fit_problem(problem, options, seed))


def estimate_prevalence(
    y: Any,
    family: str,
    *,
    data: Any = None,
    formula: str | Sequence[str] | None = None,
    groups: Any = None,
    priors: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    counts: Any = None,
    limits: tuple[float | None, float | None] | None = None,
    resolution: float | None = None,
    rounding: str | None = None,
    known: Any = None,
    accept: str | Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    chains: int = 4,
    draws: int = 1000,
    cores: int | None = None,
    seed: Any = None,
    progress: bool | None = None,
    compress: bool = True,
) -> Fit:
    """Fit two classes of any shape: the negatives, numbered 0, and the positives, numbered 1.

    A valley in the readings tells them apart or, failing that, controls do. With neither, the
    prevalence's interval reaches 0. The printed fit says which it is.

    Args:
        family: "normal", or "lognormal" to work on the log scale. It assumes no shape.
        formula: Of `p`, the prevalence, such as "p ~ s(age) + sex" or "p ~ catalytic(age)"; or of
            `shift`, which moves all the readings, such as "shift ~ (1 | plate)".
        priors, fixed: Of the formulas' coefficients, and of `sd_groups`.
        known: 0 or "negative", or 1 or "positive", for each control; missing for the other rows.

    The other arguments are those of `estimate`.
    """
    request = Request.read_classes(family, priors, fixed, formula)
    options = SamplerOptions.read(chains, draws, cores, progress, compress)
    problem = pose(
        y,
        request,
        data=data,
        groups=groups,
        counts=counts,
        limits=limits,
        resolution=resolution,
        rounding=rounding,
        known=known,
        accept=accept,
        keep=keep,
    )
    return with_warnings(fit_problem(problem, options, seed))


@one_blas_thread()
def fit_problem(problem: Problem, options: SamplerOptions, seed: Any, prior: bool = False) -> Fit:
    """The fit of a posed problem, with no warnings raised."""
    rng = arguments.generator(seed)
    problem = smoothed(problem) if problem.request.smooth else rounded_if_coarse(problem)
    fit = _fitted(problem, options, rng, prior)
    if not prior and (looser := loosened(problem, fit.evidence.overshrunk)):
        return _fitted(looser, options, rng, prior)
    return fit


def _fitted(
    problem: Problem, options: SamplerOptions, rng: np.random.Generator, prior: bool
) -> Fit:
    model, table = problem.model, problem.observations.table
    total = options.chains * options.draws
    cells = total * max(model.regression.starts[-1], 1) * model.size
    arguments.check_cells(cells, "The draws", "Ask for fewer `draws` or `chains`, or merge levels.")
    if prior:
        posterior = independent(model, model.sample_prior(total, rng), options.chains)
    else:
        refuse_strays(problem)
        posterior = sample_posterior(model, table, options, rng)
    fit = Fit(model, problem.observations, posterior, prior)
    if model.smooth and model.size == 2:
        split = split_anew(fit.population(), table, rng)
        fit = replace(fit, posterior=replace(posterior, split=split))
    return fit


def with_warnings(fit: Fit) -> Fit:
    """Warn, at the user's call, of rows left out and of problems that remain."""
    warn_of_rows(fit.observations.rows, stacklevel=4)
    if problems := fit.problems:
        warnings.warn(" ".join(problems), ConvergenceWarning, stacklevel=3)
    if not fit.model.is_identified:
        warnings.warn(fit.evidence.doubt, stacklevel=3)
    return fit


def maximum_likelihood(
    y: Any,
    family: str,
    *,
    k: int = 1,
    data: Any = None,
    formula: str | Sequence[str] | None = None,
    groups: Any = None,
    fixed: Mapping[str, Any] | None = None,
    equal_spread: bool = False,
    uniform: bool = False,
    opposite: bool = False,
    non_targets: Any = None,
    units: str | Circle | None = None,
    counts: Any = None,
    limits: tuple[float | None, float | None] | None = None,
    resolution: float | None = None,
    rounding: str | None = None,
    known: Any = None,
    accept: str | Sequence[str] | None = None,
) -> MaximumLikelihood:
    """The best of many starts, with a free weight for each group. It needs no Stan.

    The arguments are those of `estimate`. Formulas may have no splines or random terms.
    """
    request = Request.read(family, k, uniform, equal_spread, None, fixed, formula, opposite)
    if request.smooth:
        raise ValueError('k="smooth" needs its prior, or it would fit the noise. Use `estimate`.')
    problem = pose(
        y,
        request,
        data=data,
        groups=groups,
        non_targets=non_targets,
        units=units,
        counts=counts,
        limits=limits,
        resolution=resolution,
        rounding=rounding,
        known=known,
        accept=accept,
    )
    problem = rounded_if_coarse(problem)
    refuse_strays(problem)
    warn_of_rows(problem.observations.rows, stacklevel=3)
    return maximise(problem)


def setup(families: str | Iterable[str] | None = None) -> None:
    """Install CmdStan if there is none, and compile the families' programs: all by default.

    The program of `estimate_prevalence` and k="smooth" is named "smooth".
    """
    families = [*FAMILIES, "smooth"] if families is None else families
    names = [families] if isinstance(families, str) else families
    programs = (Kernels.program if x == "smooth" else family_named(x).program for x in names)
    compile_all(dict.fromkeys(programs))
