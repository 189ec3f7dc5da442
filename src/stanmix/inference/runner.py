"""One run of Stan on nodes, repeated until the nodes prove exact enough."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, evenly
from stanmix.backend import sampler
from stanmix.backend.output import STATISTICS, STEP_SIZE
from stanmix.backend.programs import executable
from stanmix.data.compression import compress, reduced
from stanmix.data.cubature import Probe, matched, recombined, recombined_by_kind
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.inference.chains import Run, Start
from stanmix.inference.modes import LOOSE, MOST_MATCHED, drift
from stanmix.inference.stan_data import in_stan_order, model_data
from stanmix.inference.stan_draws import params_from, variables_of
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.parsing import arguments
from stanmix.threads import available_cores

MAX_COMPRESSION_ERROR = 0.05
_PROBE_TOLERANCE = 0.02
_ATTEMPTS = 4  # the last one uses the exact data
_CHECK_CELLS = 40_000
_SCOUTING_DRAWS = 64
# More nodes than this are recombined, with the first of these numbers of probes that will do.
_MANY_NODES, _PROBES = 150, (400, 1600)
# So many rows that differ only in their non-targets are recombined by themselves.
_ROWS_OF_A_KIND, _PROBES_OF_A_KIND = 30, 100
# So are so many nodes of one cell, where there are too many parameters to recombine all at once.
_NODES_OF_A_CELL = 14
# Matching is cheap where the ways are known, so it starts sooner, and on the finest points if few.
_MANY_MATCHED, _FEW_POINTS = 90, 6000
# Stan writes every iteration to disk, so a thinned run is made in pieces of about 60 MB a chain.
_PIECE_CELLS = 5_000_000


@dataclass(frozen=True)
class SamplerOptions:
    chains: int
    draws: int
    cores: int
    progress: bool | None
    compress: bool

    @classmethod
    def read(
        cls, chains: int, draws: int, cores: int | None, progress: bool | None, compress: bool
    ) -> SamplerOptions:
        return cls(
            arguments.whole_number(chains, "chains", 1, arguments.MAX_CHAINS),
            arguments.whole_number(draws, "draws", 1, arguments.MAX_DRAWS),
            available_cores()
            if cores is None
            else arguments.whole_number(cores, "cores", 1, 10_000),
            None if progress is None else arguments.flag(progress, "progress"),
            arguments.flag(compress, "compress"),
        )


def _strays(model: Model, draws: Params, points: Points, rng: np.random.Generator) -> list[Params]:
    """Probes in which a loosely held component has narrowed and moved elsewhere in the data.

    A heavy node looks like a pile of ties to a narrow component, which would stick to it. Nodes
    must therefore be fine wherever such a component can go, not only where it has been.
    """
    width = model.family.width(draws.spread)
    drifts = drift(model, draws)
    if model.size < 2 or model.smooth or drifts.max() < LOOSE:
        return []
    loose, strays = drifts.argmax(), draws[rng.integers(len(draws), size=32)]
    if model.spreads[loose].free and not model.equal_spread:
        narrow = max(width[:, loose].min() / 2, model.floor)
        strays.p[:, loose] *= narrow / model.family.width(strays.spread[:, loose])
        strays.spread[:, loose] = model.family.spread_of_width(np.array(narrow))
    chosen = rng.choice(len(points), 32, p=points.count / points.total)
    at = points.design.paired(model.family, strays, np.arange(32), points.cell[chosen])
    strays.mu[:, loose] += points.x[chosen] - at.arguments[0][:, loose, 0]
    return [strays]


class Runner:
    """Holds the nodes, which improve as the runs show where the posterior lies."""

    def __init__(
        self,
        model: Model,
        table: Points,
        fine: Points,
        options: SamplerOptions,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.table, self.fine, self.options, self.rng = model, table, fine, options, rng
        self.nodes, self.error = table, 0.0
        self.probes: list[Params] = []
        # Draws from near the posterior, if its rows may be recombined.
        self.scatter: Callable[[int], Params] | None = None
        # How many of those the rows must match, if that is known.
        self.probes_needed = 0
        self.tolerance, self.failures = _PROBE_TOLERANCE, 0
        self.digits = 17  # that Stan writes

    def fit_nodes(self, typical: Params, suspect: Params | None = None) -> None:
        """Choose nodes that are exact at these draws, and at all earlier ones."""
        self.probes += [typical, *_strays(self.model, typical, self.fine, self.rng)]
        self.probes += [suspect] if suspect else []
        self.nodes = self.table
        if self.options.compress and self.failures < _ATTEMPTS - 1:
            probe = self._probe(*self.probes)
            tolerance = self.tolerance / 2**self.failures
            self.nodes = compress(self.fine, probe, tolerance)
            if self.scatter and len(self.nodes) > (
                _MANY_MATCHED if self.probes_needed else _MANY_NODES
            ):
                self.nodes = self._recombined(self.scatter, tolerance / 2**self.failures)

    def _probe(self, *draws: Params) -> Probe:
        return partial(likelihood.pointwise, self.model.family, Params.join(draws))

    def _recombined(self, scatter: Callable[[int], Params], tolerance: float) -> Points:
        if self.probes_needed:
            count = self.probes_needed * 2**self.failures
            if count < min(MOST_MATCHED, 0.6 * len(self.nodes)):
                return self._matched(scatter, count, tolerance)
            if len(self.nodes) < _NODES_OF_A_CELL * len(self.nodes.starts):
                return self.nodes
            return self._by_kind(scatter, self.nodes.cell, tolerance)
        swap = self.nodes.design.swap
        kind = swap.kind[self.nodes.cell] if swap and swap.kind is not None else None
        if kind is not None and len(kind) > _ROWS_OF_A_KIND * (kind.max() + 1):
            return self._by_kind(scatter, kind, tolerance)
        for count in _PROBES[: 1 + (len(self.nodes) > 2 * _PROBES[0])]:
            probe = self._probe(scatter(count), *self.probes)
            if (fewer := recombined(self.nodes, probe, tolerance)) is not self.nodes:
                break
        return fewer

    def _matched(self, scatter: Callable[[int], Params], count: int, tolerance: float) -> Points:
        family = self.model.family
        source = self.fine if len(self.fine) <= _FEW_POINTS else self.nodes

        def matching(count: int) -> Points:
            # A failed check leaves draws to match. The first probes are only more scatter.
            probe = self._probe(scatter(count), *self.probes[1:])
            return matched(source, probe, self.options.cores).compacted()

        # Where few rows are in doubt, as between two distinct classes, half as many will do.
        if count > _MANY_NODES and not self.failures:
            fewer, total = matching(count // 2), partial(likelihood.total, family, self.probes[0])
            if (total(fewer) - total(source)).std() < tolerance:
                return fewer
        return matching(count)

    def _by_kind(self, scatter: Callable[[int], Params], kind: Ints, tolerance: float) -> Points:
        probe = self._probe(scatter(_PROBES_OF_A_KIND), *self.probes)
        return recombined_by_kind(self.nodes, kind, probe, tolerance)

    def run(self, starts: Sequence[Start], tuning: sampler.Tuning) -> Run:
        while True:
            run = self._sample(starts, tuning, self.options.draws)
            if self._check_nodes(run.params):
                return run

    def scout(self, starts: Sequence[Start], tuning: sampler.Tuning) -> Run:
        """A run too short to keep, which shows the nodes where the posterior lies."""
        run = self._sample(starts, tuning, _SCOUTING_DRAWS)
        # Rare draws have errors far beyond any that it shows.
        self.tolerance = _PROBE_TOLERANCE / 4
        self.fit_nodes(run.params.thinned(128))
        return run

    def extend(self, run: Run) -> Run:
        """The latest run, continued to twice its length and thinned to as many draws."""
        half = run.halved()
        longer = Run.join([half, self._sample(run.ends, half.tuning, run.draws - half.draws)])
        if self._check_nodes(longer.params):
            return longer
        # The draws so far came from nodes that have now been rejected.
        return self.run([replace(end, step_size=None) for end in longer.ends], longer.tuning)

    def _check_nodes(self, params: Params) -> bool:
        """Whether the nodes are exact enough at these draws. If not, better ones are chosen."""
        if self.nodes is self.table:
            self.error = 0.0
            return True
        count = int(np.clip(_CHECK_CELLS // len(self.fine), 32, 400))
        spread = params[evenly(len(params), count)]
        errors = self._errors(spread, self.fine)
        self.error = float(errors.std())
        if self.fine is not self.table:
            # The bins are far finer than the nodes, so a few draws will do to check them too.
            few = spread[evenly(len(spread), 8)]
            self.error = max(self.error, float(self._errors(few, self.table).std()))
        if self.error < MAX_COMPRESSION_ERROR:
            return True
        self.failures += 1
        self.fine = reduced(self.table, 4**self.failures)
        by_error = np.argsort(np.abs(errors - np.median(errors)))
        self.fit_nodes(spread[by_error[: count // 2][:32]], spread[by_error[-count // 2 :][-16:]])
        return False

    def _errors(self, draws: Params, reference: Points) -> Floats:
        total = partial(likelihood.total, self.model.family, draws)
        pieces = [reference[rows] for rows in chunks(len(reference), 2)]
        if len(pieces) == 1:
            return total(self.nodes) - total(reference)
        with ThreadPoolExecutor(self.options.cores) as pool:
            errors: Floats = total(self.nodes) - sum(pool.map(total, pieces))
        return errors

    def _sample(self, starts: Sequence[Start], tuning: sampler.Tuning, draws: int) -> Run:
        # Stan writes each parameter as sampled, and again by name.
        columns = (
            len(STATISTICS) + 2 * (starts[0].z.size + starts[0].z_levels.size) + 3 * self.model.size
        )
        size = draws if tuning.thin == 1 else max(_PIECE_CELLS // (columns * tuning.thin), 1)
        pieces = []
        for done in range(0, draws, size):
            pieces.append(self._piece(starts, tuning, min(size, draws - done)))
            starts = pieces[-1].ends
        return Run.join(pieces)

    def _piece(self, starts: Sequence[Start], tuning: sampler.Tuning, draws: int) -> Run:
        shared = model_data(self.model, in_stan_order(self.model, self.nodes, self.probes[0]))
        frames = {id(start.frame): start.frame for start in starts}
        data = {key: shared | frame.stan_data() for key, frame in frames.items()}
        chains = [
            sampler.Chain(data[id(s.frame)], {"z": s.z, "z_levels": s.z_levels}, s.step_size)
            for s in starts
        ]
        output = sampler.sample(
            executable(self.model.family.program),
            chains,
            tuning,
            variables=variables_of(self.model),
            digits=self.digits,
            draws=draws,
            seed=int(self.rng.integers(2**31)),
            cores=self.options.cores,
            progress=self.options.progress,
        )
        ends = [
            replace(
                start,
                z=output.last["z"][chain] if start.z.size else start.z,
                z_levels=output.last["z_levels"][chain] if start.z_levels.size else start.z_levels,
                step_size=float(output.statistics[chain, -1, STEP_SIZE]),
            )
            for chain, start in enumerate(starts)
        ]
        return Run(params_from(self.model, output.draws), output.statistics, ends, tuning)
