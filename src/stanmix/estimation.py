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
    """Fit a mixture to readings, angles or times of day.

    A mixture says that each row comes from one of `k` components, without saying which. The fit
    is Bayesian, so every parameter and answer comes as draws from the posterior. For negatives
    and positives whose shapes you don't know, use `estimate_prevalence`.

    Args:
        y: A column of numbers, text such as `"<0.1"`, datetimes, clock times or compass points.
            Rows that lack it are left out, with a warning.
        family: Each component's shape. On the line it is `"normal"`, `"skew_normal"` or
            `"student_t"`, or for ln y `"lognormal"`, `"log_skew_normal"` or `"log_student_t"`.
            On a circle it is `"von_mises"` or `"wrapped_cauchy"`.
        k: The number of components, up to 8, not counting a uniform or a swap one; or
            `"smooth"`, for a density of any shape.
        data: A pandas, polars or Arrow table. With it, `y`, `groups`, `counts` and `known` may
            each be a column's name, and answers may be split `by` any of its columns.
        formula: How parameters depend on the columns of `data`, such as
            `"p ~ s(age) + sex + (1 | village)"`, or a list of such formulas.
        groups: Each row's group. Groups have their own weights, pulled towards one another's; or
            with `k="smooth"`, their own curves.
        priors: A dict from a parameter's name to its bounds, `(lower, upper)`, or to a SciPy
            distribution. The printed fit shows the defaults.
        fixed: A dict from a parameter's name to its known value, such as `{"mu": 0}`.
        equal_spread: Whether the components share one `sd`, `kappa` or `rho`.
        uniform: Whether to add a uniform component on a circle, as for guesses.
        opposite: With `k=2` on a circle, whether `mu_1` lies half a turn from `mu_0`.
        non_targets: For swap errors in a recall task, the angles of each row's other items, as
            names of columns or a table. They are measured from the same zero as `y`, and are
            missing where a row has fewer.
        units: Of angles: `"radians"`, `"degrees"`, `"compass"`, `"hours"` or a `Circle`. By
            default, numbers are radians and times are hours.
        counts: How many times each row was observed.
        limits: Detection limits, `(lower, upper)`, either of which may be `None`. A value at or
            beyond one is censored: it is known only to lie there.
        resolution: The step that values were rounded to, or 0 if they are exact. By default it is
            inferred from tied values.
        rounding: `"nearest"` or `"down"`. Whole hours and titres need it.
        known: The component of each control row, and missing for the other rows. Controls inform
            their component, but not the weights.
        accept: The name of a check that refused these data, or a list of names, to fit them as
            they stand. The refusal gives the name.
        keep: Columns of `data` for `save` to write, beside those that the model uses.
        chains: The number of Markov chains, which are independent runs of the sampler.
        draws: The number of draws kept from each chain.
        cores: How many chains run at once; by default, one on each of the machine's cores.
        seed: The same seed and usable rows give the same draws, whatever `cores` and the order of
            the rows. By default it is random.
        progress: `True` shows Stan's own progress, and `False` none. By default, a long run prints
            a line every 5 s.
        compress: Whether a few weighted points may stand in for the rows, where that gives the
            same posterior. `False` gives Stan every distinct value, and is far slower.

    Returns:
        A `Fit` with `chains` x `draws` draws, in the units of `y`, or of ln y for a log family.

    Raises:
        ValueError: If an argument is wrong, or the data look misrecorded.
        RuntimeError: If Stan can't be installed, compiled or run.

    Example:
        >>> birds = sm.simulate("von_mises", 300, mu=[7, 18], kappa=20, units="hours", seed=1).data
        >>> fit = sm.estimate(birds["y"], "von_mises", k=2, units="hours", seed=1)
        >>> fit.summary().loc[["mu_0", "mu_1"], "median"].round().tolist()
        [7.0, 18.0]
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
    """Estimate the share of positives from an assay's readings, with no cut-off to choose.

    It fits two classes of any shape: the negatives, numbered 0, and the positives, numbered 1.
    A valley between two peaks in the readings tells them apart or, failing that, controls do.
    With neither, the prevalence is unknown, and there is a warning. `fit.rests_on` says which
    of these holds.

    Args:
        y: A column of readings, as numbers or text such as `"<0.1"`.
        family: `"lognormal"` to work with ln y, as suits concentrations and titres, or `"normal"`
            for y itself. It sets only the scale, and assumes no shape.
        data: A pandas, polars or Arrow table. With it, `y`, `groups`, `counts` and `known` may
            each be a column's name, and answers may be split `by` any of its columns.
        formula: Of `p`, the prevalence, such as `"p ~ s(age) + sex"` or `"p ~ catalytic(age)"`;
            of `shift`, which moves all the readings, such as `"shift ~ (1 | plate)"`; or a list.
        groups: Each row's group, such as its village. Groups have their own prevalences, pulled
            towards one another's.
        priors: As for `estimate`, of the formulas' coefficients and of `sd_groups`.
        fixed: Known values of those same parameters.
        counts: How many times each row was observed.
        limits: Detection limits, `(lower, upper)`, either of which may be `None`.
        resolution: The step that readings were rounded to, or 0 if they are exact. By default it
            is inferred from tied values.
        rounding: `"nearest"` or `"down"`. Titres need it, and are usually rounded down.
        known: For each control, 0 or `"negative"`, or 1 or `"positive"`; missing for other rows.
        accept: The name of a check that refused these data, or a list of names, to fit them as
            they stand.
        keep: Columns of `data` for `save` to write, beside those that the model uses.
        chains, draws, cores, seed, progress, compress: The sampler's, as for `estimate`.

    Returns:
        A `Fit`, whose `prevalence`, `cutoff`, `roc` and `membership` give the answers.

    Example:
        >>> sera = sm.simulate("lognormal", 2000, mu=[0, 4], sd=0.5, p=0.3, seed=1).data
        >>> fit = sm.estimate_prevalence(sera["y"], "lognormal", seed=1)
        >>> fit.rests_on
        'valley'
        >>> print(f"{fit.prevalence().median():.1f}")
        0.3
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
    """Find the single mixture that makes the data most likely.

    It takes the best of many starts, and needs no Stan. It uses no priors and gives no
    intervals; for those, use `estimate`.

    Args:
        y: A column of readings, angles or times, as for `estimate`.
        family: Each component's shape, as for `estimate`.
        k: The number of components, up to 8. It can't be `"smooth"`.
        data: A table whose columns the other arguments may name.
        formula: As for `estimate`, but with no splines or random terms.
        groups: Each row's group. Each gets its own weights, whatever the others' are.
        fixed, equal_spread, uniform, opposite, non_targets: The model, as for `estimate`.
        units, counts, limits, resolution, rounding, known, accept: How to read the rows, as for
            `estimate`.

    Returns:
        A `MaximumLikelihood`, with one value for each parameter.

    Example:
        >>> y = sm.simulate("normal", 500, mu=[10, 20], sd=1, seed=1).data["y"]
        >>> best = sm.maximum_likelihood(y, "normal", k=2)
        >>> best.params[["mu_0", "mu_1"]].round().tolist()
        [10.0, 20.0]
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
    """Get Stan ready now, so that no later fit has to wait or needs a network.

    It compiles any program that is not compiled yet, which takes a minute or two each, and
    installs CmdStan first if that is needed. Otherwise the first fit of each family does so.

    Args:
        families: A family's name, or a list of them; by default all. `"smooth"` names the program
            of `estimate_prevalence` and of `k="smooth"`.

    Example:
        >>> sm.setup(["normal", "smooth"])
    """
    families = [*FAMILIES, "smooth"] if families is None else families
    names = [families] if isinstance(families, str) else families
    programs = (Kernels.program if x == "smooth" else family_named(x).program for x in names)
    compile_all(dict.fromkeys(programs))
