"""From a model and its data to labelled, diagnosed draws, with poor runs repaired."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, evenly, log_sum_exp, softmax
from stanmix.backend.output import DIVERGING, STATISTICS
from stanmix.backend.sampler import Tuning
from stanmix.data.compression import binned, reduced
from stanmix.data.points import Points
from stanmix.inference import ladder, likelihood, relabelling
from stanmix.inference.basins import Basin, basins, visits
from stanmix.inference.chains import Run, Start, thinned_statistics
from stanmix.inference.convergence import COLUMNS, convergence_table
from stanmix.inference.ladder import Findings, Step
from stanmix.inference.modes import LEAST_MASS, Mode, find_modes, masses
from stanmix.inference.nodes import Nodes
from stanmix.inference.polar import Polar
from stanmix.inference.repair import restarts
from stanmix.inference.runner import Runner, SamplerOptions
from stanmix.inference.stan_draws import digits_needed
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.model.split import Split

# Three long steps cross a small normal posterior as well as seven short ones do.
_BRISK_ADAPT_DELTA = 0.63
_BRISK_PARAMETERS = 6
# The errors of so many levels add up, which keeps steps far below the length that would diverge.
_MANY_LEVELS = 80
# Up to so many, seven such steps give nearly as many effective draws in the tails as fifteen.
_SEVEN_STEP_LEVELS = 1000
# Beyond, one of so many R-hats would pass its limit by chance unless most steps were accepted.
_WIDE_ADAPT_DELTA = 0.78
# Swaps make each step dear, and seven long ones mix as well as the usual seven to fifteen.
_SWAP_ADAPT_DELTA = 0.7
# A separate mode with less mass gives so few draws that its first run will do.
_MINOR_MASS = 0.02
# After a rerun, chains that share less of their time than this cross too seldom to be pooled.
_LEAST_OVERLAP = 0.3


@dataclass(frozen=True)
class Posterior:
    params: Params  # chain after chain
    statistics: Floats  # (chains, draws, 7); "diverging" counts the iterations thinned away too
    convergence: pd.DataFrame
    reruns: int = 0
    mode_masses: tuple[float, ...] = (1.0,)
    nodes: int = 0
    compression_error: float = 0.0
    split: Split | None = None

    @property
    def divergences(self) -> int:
        return int(self.statistics[..., DIVERGING].sum())


@dataclass(frozen=True)
class _Review:
    findings: Findings
    posterior: Posterior
    aligned: Params  # the draws, labelled as the best mode is
    basins: list[Basin]


def independent(model: Model, params: Params, chains: int) -> Posterior:
    """Draws that were made without a Markov chain, so that each one counts in full."""
    names = list(model.free_columns(params))
    table = pd.DataFrame([[len(params), len(params), 1]] * len(names), names, COLUMNS, float)
    return Posterior(params, np.zeros((chains, len(params) // chains, len(STATISTICS))), table)


def sample_posterior(
    model: Model, table: Points, options: SamplerOptions, rng: np.random.Generator
) -> Posterior:
    fine = reduced(table)
    modes = find_modes(model, table, fine, cores=options.cores * options.compress)
    fine = modes[0].stand_in or fine
    if not modes[0].frame.centre.size and not modes[0].frame.level_centre.size:
        params = modes[0].params[np.zeros(options.chains * options.draws, np.intp)]
        params = _with_grid(model, params, fine if options.compress else table, rng)
        return independent(model, params, options.chains)
    modes = [mode for mode, mass in zip(modes, masses(modes), strict=True) if mass > LEAST_MASS]
    probes = [mode.scatter(16, 1.5, rng) for mode in modes]
    nodes = Nodes(model, table, fine, options.compress, options.cores, rng)
    nodes.start_at(modes, probes)
    return _explore(Runner(model, nodes, options, max(map(digits_needed, probes)), rng), modes)


def _explore(runner: Runner, modes: list[Mode], foreign: Sequence[Mode] = ()) -> Posterior:
    """Sample with chains started in every mode, and repair the run if need be.

    The `foreign` modes are sampled apart from these.
    """
    began, run = Step.FIRST, _first_run(runner, modes)
    for _ in range(2 if foreign else 0):
        # Once in a while a chain crosses over, and then stays.
        if visits(runner, [*modes, *foreign], run.params)[:, len(modes) :].sum(axis=1).max() < 0.02:
            break
        run = _first_run(runner, modes)
    finished: list[tuple[Findings, Posterior]] = []
    reruns = 0
    while True:
        review = _review(runner, modes, began, run)
        step = ladder.next_step(review.findings)
        if step is Step.SPLIT:
            return _weigh_apart(runner, modes, review.basins, run)
        if step is Step.EXTEND:
            # The shorter run is no fallback, since that would hide what the longer one finds.
            run = runner.extend(run)
        elif step is Step.POLAR and review.findings.polar:
            began, run = step, runner.extend(run.of_first(runner.options.chains))
        else:
            finished.append((review.findings, review.posterior))
            finished = [min(finished, key=lambda one: one[0].flaws)]
            if step is Step.STOP:
                return replace(finished[0][1], reruns=reruns)
            began, run = step, _rerun(runner, modes[0], review, step)
        reruns += 1


def _first_run(runner: Runner, modes: list[Mode]) -> Run:
    homes = list(islice(cycle(modes), max(runner.options.chains, len(modes))))
    tuning = ladder.tuning(Step.FIRST)
    if frame := Polar.if_needed(modes[0], modes[0].typical, runner.nodes.table.total):
        at = Params.join([mode.scatter(1, 1, runner.rng) for mode in homes])
        scouted = runner.scout(*_in_polar(frame, at, tuning))
        return runner.run(scouted.ends, scouted.tuning)
    starts = [Start(mode.frame, *mode.frame.standard_normal(runner.rng)) for mode in homes]
    if _is_simple(runner, modes):
        tuning = replace(tuning, adapt_delta=_BRISK_ADAPT_DELTA)
    elif _has_many_weights(runner.model):
        few = starts[0].z_levels.size <= _SEVEN_STEP_LEVELS
        adapt_delta, depth = (_BRISK_ADAPT_DELTA, 3) if few else (_WIDE_ADAPT_DELTA, 4)
        tuning = replace(tuning, adapt_delta=adapt_delta, max_depth=depth)
    elif len(modes) == 1 and _has_swaps_by_person(runner.model):
        tuning = replace(tuning, adapt_delta=_SWAP_ADAPT_DELTA, max_depth=3)
    return runner.run(starts, tuning)


def _rerun(runner: Runner, mode: Mode, last: _Review, step: Step) -> Run:
    params, options = last.aligned, runner.options
    runner.nodes.choose(params[evenly(len(params), 64)])
    ends = [(chain + 1) * options.draws - 1 for chain in range(options.chains)]
    # How long other coordinates needed says nothing of these.
    tuning = ladder.tuning(
        step, 1 if last.findings.polar and step is Step.LONG else last.findings.thin
    )
    if step is Step.POLAR or (step is Step.SMALL_STEPS and last.findings.polar):
        care = 1 if step is Step.POLAR else 2
        frame = Polar(mode, params.thinned(200), runner.nodes.table.total, care)
        return runner.run(*_in_polar(frame, params[ends], tuning))
    return runner.run(restarts(mode, params, ends, last.findings.roaming), tuning)


def _in_polar(frame: Polar, at: Params, tuning: Tuning) -> tuple[list[Start], Tuning]:
    starts = [Start(frame, z, z[:0]) for z in frame.z(at)]
    return starts, replace(tuning, step_size=frame.step_size, max_depth=frame.depth)


def _review(runner: Runner, modes: list[Mode], began: Step, run: Run) -> _Review:
    params, switched = relabelling.aligned(runner.model, run.params, modes[0].params)
    roaming = len(modes) > 1 or switched > 0.01
    posterior = _diagnosed(runner, params, run.statistics, roaming)
    shares, lopsided = visits(runner, modes, params), False
    if began is Step.FIRST:
        # A mode that the chains left and never came back to is hidden, whatever R-hat says.
        hidden = (shares.mean(axis=0) < masses(modes) / 3 - 0.005).any()
        lopsided = bool(hidden) or run.chains > runner.options.chains
        shares[np.arange(run.chains), np.arange(run.chains) % len(modes)] += 1e-9
    found = basins(shares, 0 if began is Step.FIRST else _LEAST_OVERLAP)
    table = posterior.convergence.to_numpy()
    findings = Findings(
        began,
        run.tuning.thin,
        run.chains,
        run.draws,
        quantities=len(table),
        r_hat=float(table[:, 2].max()),
        ess=float(table[:, :2].min()),
        divergences=posterior.divergences,
        roaming=roaming,
        lopsided=lopsided,
        apart=len(found) > 1,
        spare=Polar.if_needed(modes[0], params.thinned(200), runner.nodes.table.total) is not None,
        polar=isinstance(run.ends[0].frame, Polar),
    )
    return _Review(findings, posterior, params, found)


def _has_many_weights(model: Model) -> bool:
    levels = model.regression.largest_factor[0]
    return levels >= _MANY_LEVELS and not (model.smooth or model.regression.moves_components)


def _has_swaps_by_person(model: Model) -> bool:
    """With no more than an effect on the spread and on each weight."""
    return model.swap and model.k == 1 and 0 < model.regression.largest_factor[1] <= 3


def _is_simple(runner: Runner, modes: list[Mode]) -> bool:
    """Whether the posterior is small, and close to its Laplace approximation out to 3 sd."""
    gaussian = modes[0].optimum.gaussian
    size = len(gaussian.centre)
    if len(modes) > 1 or runner.model.regression.random or size > _BRISK_PARAMETERS:
        return False
    z = 3 * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    surface = replace(modes[0].surface, points=runner.nodes.points)
    heights = surface.height(*gaussian.at(z, np.zeros((len(z), 0, 0))))
    return bool(np.abs(heights[0] - heights[1:] - 4.5).max() < 1.5)


def _diagnosed(runner: Runner, params: Params, statistics: Floats, roaming: bool) -> Posterior:
    model, nodes, fine = runner.model, runner.nodes, runner.nodes.fine
    params = relabelling.numbered(model, params)
    columns = model.free_columns(params)
    if roaming or model.smooth:
        # Relabelling can make stuck chains look alike, and a curve has no names for its parts.
        x = binned(fine.pooled(), 5).x[:20]
        values = fine.design.at(model.family, params, evenly(fine.design.cells, 8))
        each = np.zeros((len(params), len(x)))
        for cell in range(min(fine.design.cells, 8)):
            at = Points.at(x, model.space)
            joint = likelihood.joint_of(model.family, values.take(at.cell + cell), at)
            each = np.logaddexp(each, log_sum_exp(joint, 1)) if cell else log_sum_exp(joint, 1)
        y = model.space.canonical(model.space.from_internal(x))
        columns |= {f"the density at {at:.6g}": d for at, d in zip(y, each.T, strict=True)}
    table = convergence_table(columns, len(statistics))
    return Posterior(
        params,
        statistics,
        table,
        nodes=len(nodes.points),
        compression_error=nodes.error,
    )


def _with_grid(model: Model, params: Params, points: Points, rng: np.random.Generator) -> Params:
    """Draw the spread from its grid, where the mean is fixed and so Stan is not run."""
    if not model.grid:
        return params
    chances = softmax(likelihood.over_grid(model, params[:1], points)[0], axis=0)
    return replace(params, spread=rng.choice(np.array(model.grid)[:, :1], len(params), p=chances))


def _weigh_apart(runner: Runner, modes: list[Mode], found: list[Basin], pilot: Run) -> Posterior:
    """Sample each basin by itself, and mix the draws by Laplace's masses.

    Pooling the chains would weigh the basins by where the chains happened to start.
    """
    model, chains, draws = runner.model, runner.options.chains, runner.options.draws
    mass = np.array([masses(modes)[members].sum() for _, members in found])
    # Each chain takes its share from every basin, so that any one chain is a fair sample.
    positions = (np.arange(draws)[None] + (np.arange(chains)[:, None] + 0.5) / chains) / draws
    basin_of_draw: Ints = np.minimum(np.searchsorted(np.cumsum(mass), positions), len(mass) - 1)
    basin_of_draw = runner.rng.permuted(basin_of_draw, axis=1).ravel()
    batches, statistics, diagnosed, shares = [], [], [], []
    for number, (own_chains, members) in enumerate(found):
        own_statistics = pilot.statistics[own_chains]
        if mass[number] < _MINOR_MASS and not own_statistics[..., DIVERGING].any():
            params = pilot.params[(own_chains[:, None] * draws + np.arange(draws)).ravel()]
            shares.append(mass[number])
        else:
            foreign = [mode for j, mode in enumerate(modes) if j not in members]
            own = _explore(runner, [modes[j] for j in members], foreign)
            params, own_statistics = own.params, own.statistics
            shares += [mass[number] * share for share in own.mode_masses]
            diagnosed += [own] if mass[number] >= _MINOR_MASS else []
        chosen = evenly(len(params), int((basin_of_draw == number).sum()))
        batches.append(relabelling.uncrossed(model, params, modes[0].params)[chosen])
        statistics.append(thinned_statistics(own_statistics.reshape(len(params), -1), chosen))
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
