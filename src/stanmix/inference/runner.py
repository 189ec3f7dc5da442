"""One run of Stan on nodes, repeated until the nodes prove exact enough."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stanmix.backend import sampler
from stanmix.backend.output import STATISTICS, STEP_SIZE
from stanmix.backend.programs import executable
from stanmix.inference.chains import Run, Start
from stanmix.inference.nodes import Nodes
from stanmix.inference.stan_data import in_stan_order, model_data
from stanmix.inference.stan_draws import params_from, variables_of
from stanmix.model.specification import Model
from stanmix.parsing import arguments
from stanmix.threads import available_cores

_SCOUTING_DRAWS = 64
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


@dataclass(frozen=True)
class Runner:
    model: Model
    nodes: Nodes
    options: SamplerOptions
    digits: int  # that Stan writes
    rng: np.random.Generator

    def run(self, starts: Sequence[Start], tuning: sampler.Tuning) -> Run:
        while True:
            run = self._sample(starts, tuning, self.options.draws)
            if self.nodes.check(run.params):
                return run

    def scout(self, starts: Sequence[Start], tuning: sampler.Tuning) -> Run:
        """A run too short to keep, which shows the nodes where the posterior lies."""
        run = self._sample(starts, tuning, _SCOUTING_DRAWS)
        self.nodes.tighten(run.params.thinned(128))
        return run

    def extend(self, run: Run) -> Run:
        """The latest run, continued to twice its length and thinned to as many draws."""
        half = run.halved()
        longer = Run.join([half, self._sample(run.ends, half.tuning, run.draws - half.draws)])
        if self.nodes.check(longer.params):
            return longer
        # The draws so far came from nodes that have now been rejected.
        return self.run([replace(end, step_size=None) for end in longer.ends], longer.tuning)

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
        points = in_stan_order(self.model, self.nodes.points, self.nodes.probes[0])
        shared = model_data(self.model, points)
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
