"""The workflow of the R package mastiff, as presets of `simulate` and `estimate`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from stanmix.estimation import fit_problem, with_warnings
from stanmix.inference.problem import pose
from stanmix.inference.runner import SamplerOptions
from stanmix.model.prior_input import read_bounds
from stanmix.model.request import Request
from stanmix.model.simulation import Simulation
from stanmix.model.specification import mastiff_name
from stanmix.parsing import arguments
from stanmix.results.fit import Fit
from stanmix.simulating import simulate


def simulate_mixture_of_two_normals(
    n: int = 500,
    groups: Any = ("A", "B", "C", "D", "E"),
    group_frequencies: Any = None,
    mu_0: float = 0.0,
    mu_1: float | None = None,
    sd_0: float = 0.5,
    sd_1: float = 1.0,
    p: float = 0.5,
    sd_groups: float = 1.0,
    seed: Any = None,
) -> Simulation:
    """Simulate readings from two normal classes, as mastiff's function of this name does.

    Args:
        n: The number of rows.
        groups: The groups' labels, or None for no groups.
        group_frequencies: Each group's relative size, as a list or by label. Equal by default.
        mu_0: The mean of the lower class.
        mu_1: The mean of the upper class; `mu_0 + 3` by default.
        sd_0: The standard deviation of the lower class.
        sd_1: The standard deviation of the upper class.
        p: The share of the upper class in the median group.
        sd_groups: The standard deviation between groups of the log odds of that share.
        seed: A whole number, for the same rows every time.

    Returns:
        A `Simulation`. Its `data` has `n` rows, with the columns `y`, `d` (1 for the upper class)
        and, if there are groups, `group`.

    Example:
        >>> sim = sm.simulate_mixture_of_two_normals(200, p=0.3, seed=1)
        >>> list(sim.data)
        ['y', 'd', 'group']
    """
    mu_0 = arguments.finite_number(mu_0, "mu_0")
    mu_1 = mu_0 + 3 if mu_1 is None else arguments.finite_number(mu_1, "mu_1")
    if mu_1 <= mu_0:
        raise ValueError(f"`mu_1` must be above `mu_0`; got {mu_1:g} and {mu_0:g}. Swap them.")
    simulation = simulate(
        "normal",
        n,
        mu=[mu_0, mu_1],
        sd=[sd_0, sd_1],
        p=arguments.finite_number(p, "p"),
        groups=groups,
        group_frequencies=group_frequencies,
        sd_groups=None if groups is None else sd_groups,
        seed=seed,
    )
    return replace(
        simulation,
        data=simulation.data.rename(columns={"component": "d"}),
        params=simulation.params.rename(mastiff_name).drop(""),
    )


def estimate_mixture_of_two_normals(
    y: Any,
    prior_boundaries: Mapping[str, Any] | pd.DataFrame | None = None,
    groups: Any = None,
    *,
    sample_posterior_not_prior: bool = True,
    report_stan_progress: bool = False,
    fixed: Mapping[str, Any] | None = None,
    equal_spread: bool = False,
    chains: int = 4,
    draws: int = 1000,
    cores: int | None = None,
    seed: Any = None,
    compress: bool = True,
    **data: Any,
) -> Fit:
    """Fit two normal classes, with mastiff's names and priors.

    Args:
        y: The readings.
        prior_boundaries: `{name: (lower, upper)}`, or a DataFrame of `param`, `lower` and `upper`,
            for uniform priors. `mu_1` is uniform from its lower bound or `mu_0`, whichever is
            higher. A parameter that is left out keeps its default prior.
        groups: Each row's group. Groups differ only in the share of the upper class.
        sample_posterior_not_prior: False samples the prior alone.
        report_stan_progress: Whether to show Stan's own progress.
        fixed: `{name: value}` for parameters that are known.
        equal_spread: Whether the classes share one standard deviation.
        chains: The number of independent runs of the sampler.
        draws: The draws kept from each chain.
        cores: How many chains run at once; by default, as many as there are cores.
        seed: A whole number, for the same draws every time.
        compress: False gives Stan every distinct value, which is far slower.
        **data: `counts`, `limits`, `resolution`, `rounding`, `known` and `accept`, as for
            `estimate`.

    Returns:
        A `Fit`, in which `p` is the share of the upper class and `p_for_A` is that in group A.

    Example:
        >>> y = sm.simulate_mixture_of_two_normals(200, seed=1).data["y"]
        >>> fit = sm.estimate_mixture_of_two_normals(y, {"p": (0, 1)}, seed=1)
        >>> list(fit.draws)
        ['mu_0', 'mu_1', 'sd_0', 'sd_1', 'p']
    """
    priors = _read_boundaries(prior_boundaries)
    if groups is None:
        priors.pop("sd_groups", None)
    if equal_spread and (both := [priors.pop(name) for name in ("sd_0", "sd_1") if name in priors]):
        priors["sd"] = (max(lower for lower, _ in both), min(upper for _, upper in both))
    request = Request.read("normal", 2, False, equal_spread, priors, fixed)
    conditional = "mu_1" in priors or ("mu" in priors and "mu_1" not in request.fixed)
    request = replace(request, conditional=conditional, mastiff_names=True)
    progress = arguments.flag(report_stan_progress, "report_stan_progress") or None
    options = SamplerOptions.read(chains, draws, cores, progress, compress)
    prior = not arguments.flag(sample_posterior_not_prior, "sample_posterior_not_prior")
    return with_warnings(fit_problem(pose(y, request, groups=groups, **data), options, seed, prior))


def _read_boundaries(boundaries: Any) -> dict[str, tuple[float, float]]:
    if isinstance(boundaries, pd.DataFrame):
        table = boundaries.rename(columns=lambda name: str(name).strip().lower()).dropna(how="all")
        if not {"param", "lower", "upper"} <= set(table) or table["param"].duplicated().any():
            raise ValueError(
                "A table of `prior_boundaries` needs the columns param, lower and upper, and one "
                f"row for each parameter; got the columns {list(boundaries)}."
            )
        boundaries = {str(r.param).strip(): (r.lower, r.upper) for r in table.itertuples()}
    if boundaries is not None and not isinstance(boundaries, Mapping):
        raise ValueError(f"`prior_boundaries` must be a dict or a DataFrame; got {boundaries!r}.")
    return {name: read_bounds(bounds, name) for name, bounds in (boundaries or {}).items()}
