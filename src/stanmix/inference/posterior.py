"""From a model and its data to labelled, diagnosed draws, with poor runs repaired."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, chunks, evenly
from stanmix.backend.sampler import STATISTICS, Tuning
from stanmix.data.compression import binned
from stanmix.data.points import Points
from stanmix.inference import em, likelihood, relabelling
from stanmix.inference.convergence import COLUMNS, MIN_ESS, convergence_table, problems
from stanmix.inference.modes import LEAST_MASS, Mode, find_modes, log_posterior, masses
from stanmix.inference.repair import restarts
from stanmix.inference.runner import Runner, SamplerOptions, Start, reduced
from stanmix.model.parameters import Params
from stanmix.model.specification import Model

# Trees are kept shallow, since a flat direction round the circle never makes a U-turn.
_FIRST = Tuning(warmup=100, thin=1, adapt_delta=0.85, max_depth=5)
# Three long steps cross a small normal posterior as well as seven short ones do.
_BRISK = replace(_FIRST, adapt_delta=0.63)
_BRISK_PARAMETERS = 6
_CAREFUL = Tuning(warmup=200, thin=2, adapt_delta=0.93, max_depth=5)
_LONG = Tuning(warmup=300, thin=10, adapt_delta=0.9, max_depth=6)
_TINY_STEPS = Tuning(warmup=300, thin=4, adapt_delta=0.98, max_depth=6)
_DIVERGING = STATISTICS.index("diverging")
# A separate mode with less mass gives so few draws that its first run will do.
_MINOR_MASS = 0.02


@dataclass(frozen=True)
class Posterior:
    params: Params  # chain after chain
    statistics: Floats  # (chains, draws, 7)
    convergence: pd.DataFrame
    reruns: int = 0
    mode_masses: tuple[float, ...] = (1.0,)
    nodes: int = 0
    compression_error: float = 0.0

    @property
    def divergences(self) -> int:
        return int(self.statistics[..., _DIVERGING].sum())


def independent(model: Model, params: Params, chains: int) -> Posterior:
    """Draws that were made without a Markov chain, so that each one counts in full."""
    names = list(model.free_columns(params))
    table = pd.DataFrame([[len(params), len(params), 1]] * len(names), names, COLUMNS, float)
    return Posterior(params, np.zeros((chains, len(params) // chains, len(STATISTICS))), table)


def sample_posterior(
    model: Model, table: Points, options: SamplerOptions, rng: np.random.Generator
) -> Posterior:
    fine = reduced(table)
    modes = find_modes(model, table, fine)
    gaussian = modes[0].frame.gaussian
    if not gaussian.centre.size and not gaussian.effect_centre.size:
        params = modes[0].params[np.zeros(options.chains * options.draws, np.intp)]
        return independent(model, _with_grid(model, params, fine, rng), options.chains)
    modes = [mode for mode, mass in zip(modes, masses(modes), strict=True) if mass > LEAST_MASS]
    runner = Runner(model, table, fine, options, rng)
    runner.fit_nodes(Params.join([mode.frame.scatter(16, 1.5, rng) for mode in modes]))
    return _explore(runner, modes)


def _explore(runner: Runner, modes: list[Mode]) -> Posterior:
    """Sample with chains started in every mode, and repair the run if need be."""
    model, options = runner.model, runner.options
    origins = np.arange(max(options.chains, len(modes))) % len(modes)
    starts = [
        Start(mode.frame, *mode.frame.gaussian.standard_normal(1, runner.rng), mode.params)
        for mode in (modes[j] for j in origins)
    ]
    params, statistics = runner.run(starts, _BRISK if _is_simple(runner, modes) else _FIRST)
    unsettled = len(origins) > options.chains
    if len(modes) > 1:
        visits = _visits(runner, modes, params)
        # A mode that the chains left and never came back to is hidden, whatever R-hat says.
        unsettled |= bool((visits.mean(axis=0) < masses(modes) / 3 - 0.005).any())
        visits[np.arange(len(origins)), origins] += 1e-9
        if len(basins := _basins(visits, 0)) > 1:
            return _weigh_apart(runner, modes, basins, params, statistics)

    tried, best = [_FIRST], None
    while True:
        params, switched = relabelling.aligned(model, params, modes[0].params)
        roaming = len(modes) > 1 or switched > 0.01
        posterior = _diagnosed(runner, params, statistics, roaming)
        best = min(posterior, best or posterior, key=_flaws)
        mixed = not unsettled and not _flaws(posterior)[0]
        if tried[-1] == _LONG and not mixed and len(modes) > 1:
            basins = _basins(_visits(runner, modes, params), 0.3)
            if len(basins) > 1:
                return _weigh_apart(runner, modes, basins, params, statistics)
        tuning = _next_tuning(tried, posterior, mixed, roaming)
        if tuning is None:
            return replace(best, reruns=len(tried) - 1)
        tried.append(tuning)
        runner.fit_nodes(params[evenly(len(params), 64)])
        ends = [(chain + 1) * options.draws - 1 for chain in range(options.chains)]
        params, statistics = runner.run(restarts(modes[0], params, ends, roaming), tuning)
        unsettled, best = False, None if unsettled else best


def _is_simple(runner: Runner, modes: list[Mode]) -> bool:
    """Whether the posterior is small, and close to its Laplace approximation out to 3 sd."""
    frame, size = modes[0].frame, len(modes[0].frame.gaussian.centre)
    if len(modes) > 1 or runner.model.groups or size > _BRISK_PARAMETERS:
        return False
    z = 3 * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    at = frame.gaussian.at(z, np.zeros((len(z), *frame.gaussian.effect_centre.shape)))
    heights = log_posterior(frame.coordinates, runner.nodes, True, *at)[:, 0]
    return bool(np.abs(heights[0] - heights[1:] - 4.5).max() < 1.5)


def _flaws(posterior: Posterior) -> tuple[bool, bool, float]:
    """Poor mixing, then divergences, then a low ESS: a key that puts the best run first."""
    table = posterior.convergence
    # No rerun can find 400 effective draws among very few.
    poorly_mixed = bool(problems(table, 0, min(MIN_ESS, len(posterior.params) / 4)))
    return poorly_mixed, posterior.divergences > 0 and not poorly_mixed, -table["ess_bulk"].min()


def _next_tuning(tried: list[Tuning], last: Posterior, mixed: bool, roaming: bool) -> Tuning | None:
    """The cheapest rerun that is likely to mend the last run, if it needs and has one."""
    if mixed and not last.divergences:
        return None
    nearly = not roaming and last.convergence["ess_bulk"].min() > len(last.params) / 200
    if tried == [_FIRST] and (mixed or nearly):
        return _CAREFUL
    if not mixed and _LONG not in tried:
        return _LONG
    return _TINY_STEPS if mixed and _TINY_STEPS not in tried else None


def _diagnosed(runner: Runner, params: Params, statistics: Floats, roaming: bool) -> Posterior:
    model = runner.model
    params = _with_grid(model, relabelling.numbered(model, params), runner.nodes, runner.rng)
    columns = model.free_columns(params)
    if roaming:
        # Relabelling can make stuck chains look alike. The density has no labels to fool it.
        x = binned(runner.fine.pooled(), 5).x[:20]
        shares = np.full(params.weights.shape[1], 1 / params.weights.shape[1])
        densities = model.ensemble(params, shares).logpdf(x)
        y = model.space.canonical(model.space.from_internal(x))
        columns |= {f"the density at {at:.6g}": d for at, d in zip(y, densities.T, strict=True)}
    table = convergence_table(columns, len(statistics))
    return Posterior(
        params, statistics, table, nodes=len(runner.nodes), compression_error=runner.error
    )


def _with_grid(model: Model, params: Params, points: Points, rng: np.random.Generator) -> Params:
    """Draw the spread that Stan summed out, given each draw's mean."""
    if not model.grid:
        return params
    values, spread = np.array(model.grid)[:, 0], np.empty_like(params.spread)
    for rows in chunks(len(params), len(values) // 10):
        scores = likelihood.over_grid(model, params[rows], points)
        spread[rows, 0] = values[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]
    return replace(params, spread=spread)


def _visits(runner: Runner, modes: list[Mode], params: Params) -> Floats:
    """(chains, modes): the share of each chain's draws that lie nearest to each mode."""
    points = em.sketch(runner.fine, runner.model.size)
    centres = em.signature(runner.model, Params.join([mode.params for mode in modes]), points)
    nearest = np.empty(len(params), np.intp)
    for rows in chunks(len(params), centres.size):
        signatures = em.signature(runner.model, params[rows], points)
        nearest[rows] = (np.square(centres).sum(axis=1) - 2 * signatures @ centres.T).argmin(axis=1)
    by_chain = nearest.reshape(-1, runner.options.draws, 1) == np.arange(len(modes))
    shares: Floats = by_chain.mean(axis=1)
    return shares


def _basins(visits: Floats, least_overlap: float) -> list[tuple[Ints, Ints]]:
    """The chains and the modes of each set of chains that share time in the same modes."""
    from scipy.sparse.csgraph import connected_components

    overlap = np.minimum(visits[:, None], visits[None]).sum(axis=2)
    _, basin_of_chain = connected_components(overlap > least_overlap)
    basin_of_mode = basin_of_chain[visits.argmax(axis=0)]
    return [
        (np.flatnonzero(basin_of_chain == basin), np.flatnonzero(basin_of_mode == basin))
        for basin in np.unique(basin_of_mode)
    ]


def _weigh_apart(
    runner: Runner,
    modes: list[Mode],
    basins: list[tuple[Ints, Ints]],
    pilot: Params,
    pilot_statistics: Floats,
) -> Posterior:
    """Sample each basin by itself, and mix the draws by Laplace's masses.

    Pooling the chains would weigh the basins by where the chains happened to start.
    """
    model, chains, draws = runner.model, runner.options.chains, runner.options.draws
    mass = np.array([masses(modes)[members].sum() for _, members in basins])
    # Each chain takes its share from every basin, so that any one chain is a fair sample.
    positions = (np.arange(draws)[None] + (np.arange(chains)[:, None] + 0.5) / chains) / draws
    basin_of_draw = np.minimum(np.searchsorted(np.cumsum(mass), positions), len(mass) - 1)
    basin_of_draw = runner.rng.permuted(basin_of_draw, axis=1).ravel()
    batches, statistics, diagnosed, shares = [], [], [], []
    for number, (own_chains, members) in enumerate(basins):
        if mass[number] < _MINOR_MASS:
            params = pilot[(own_chains[:, None] * draws + np.arange(draws)).ravel()]
            params = _with_grid(model, params, runner.nodes, runner.rng)
            own_statistics = pilot_statistics[own_chains]
            shares.append(mass[number])
        else:
            diagnosed.append(_explore(runner, [modes[j] for j in members]))
            params, own_statistics = diagnosed[-1].params, diagnosed[-1].statistics
            shares += [mass[number] * share for share in diagnosed[-1].mode_masses]
        chosen = evenly(len(params), int((basin_of_draw == number).sum()))
        batches.append(params[chosen])
        statistics.append(own_statistics.reshape(len(params), -1)[chosen])
    places = np.argsort(np.argsort(basin_of_draw, kind="stable"))
    params, _ = relabelling.aligned(model, Params.join(batches)[places], modes[0].params)
    within = pd.concat([one.convergence for one in diagnosed]).groupby(level=0, sort=False)
    return Posterior(
        relabelling.numbered(model, params),
        np.concatenate(statistics)[places].reshape(chains, draws, -1),
        within.agg({"ess_bulk": "min", "ess_tail": "min", "r_hat": "max"}),
        reruns=1 + sum(one.reruns for one in diagnosed),
        mode_masses=tuple(sorted(map(float, shares), reverse=True)),
        nodes=max(one.nodes for one in diagnosed),
        compression_error=max(one.compression_error for one in diagnosed),
    )
