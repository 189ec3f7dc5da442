"""One run of Stan on nodes, repeated until the nodes prove exact enough."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from stanmix.arrays import Floats, chunks, evenly
from stanmix.backend import sampler
from stanmix.backend.programs import executable
from stanmix.data.compression import binned, compress
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.inference.modes import Frame
from stanmix.inference.stan_data import stan_data
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.parsing import arguments

MAX_COMPRESSION_ERROR = 0.05
_PROBE_TOLERANCE = 0.02
_ATTEMPTS = 4  # the last one uses the exact data
_CHECK_CELLS = 40_000
# A component is loosely held when its mean varies by this share of its width.
_LOOSE = 0.3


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
    ) -> "SamplerOptions":
        return cls(
            arguments.whole_number(chains, "chains", 1, arguments.MAX_CHAINS),
            arguments.whole_number(draws, "draws", 1, arguments.MAX_DRAWS),
            sampler.available_cores()
            if cores is None
            else arguments.whole_number(cores, "cores", 1, 10_000),
            None if progress is None else arguments.flag(progress, "progress"),
            arguments.flag(compress, "compress"),
        )


@dataclass(frozen=True)
class Start:
    """Where one chain begins."""

    frame: Frame
    z: Floats  # (1, S)
    z_effects: Floats  # (1, G, J)
    typical: Params


def reduced(table: Points, detail: int = 1) -> Points:
    """A large table binned finely enough to stand in for it while nodes are chosen."""
    # A two-point bin's error falls as the fourth power of its width.
    bins = int(min(20 * table.total**0.25, 512))
    return binned(table, detail * max(24, bins // len(table.starts)))


def _strays(model: Model, draws: Params, points: Points, rng: np.random.Generator) -> list[Params]:
    """Probes in which a loosely held component has narrowed and moved elsewhere in the data.

    A heavy node looks like a pile of ties to a narrow component, which would stick to it. Nodes
    must therefore be fine wherever such a component can go, not only where it has been.
    """
    width = model.family.width(draws.spread)
    drift = model.space.difference(draws.mu, draws.mu[:1]).std(axis=0) / np.median(width, axis=0)
    if model.size < 2 or drift.max() < _LOOSE:
        return []
    loose, strays = drift.argmax(), draws[rng.integers(len(draws), size=32)]
    if model.spreads[loose].free and not model.equal_spread:
        narrow = max(width[:, loose].min() / 2, model.floor)
        strays.weights[:, :, loose] *= narrow / model.family.width(strays.spread[:, [loose]])
        strays.spread[:, loose] = model.family.spread_of_width(np.array(narrow))
    strays.mu[:, loose] = rng.choice(points.x, 32, p=points.count / points.total)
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
        self.failures = 0

    def fit_nodes(self, typical: Params, suspect: Params | None = None) -> None:
        """Choose nodes that are exact at these draws, and at all earlier ones."""
        self.probes += [typical, *_strays(self.model, typical, self.fine, self.rng)]
        self.probes += [suspect] if suspect else []
        self.nodes = self.table
        if self.options.compress and self.failures < _ATTEMPTS - 1:
            probe = partial(likelihood.pointwise, self.model.family, Params.join(self.probes))
            self.nodes = compress(self.fine, probe, _PROBE_TOLERANCE / 2**self.failures)

    def run(self, starts: Sequence[Start], tuning: sampler.Tuning) -> tuple[Params, Floats]:
        """The draws, chain after chain, and their (chains, draws, 7) sampler statistics."""
        while True:
            params, statistics = self._sample(starts, tuning)
            if self.nodes is self.table:
                self.error = 0.0
                return params, statistics
            count = int(np.clip(_CHECK_CELLS // len(self.fine), 32, 400))
            spread = params[evenly(len(params), count)]
            errors = self._errors(spread, self.fine)
            self.error = float(errors.std())
            if self.fine is not self.table:
                # The bins are far finer than the nodes, so a few draws will do to check them too.
                few = spread[evenly(len(spread), 8)]
                self.error = max(self.error, float(self._errors(few, self.table).std()))
            if self.error < MAX_COMPRESSION_ERROR:
                return params, statistics
            self.failures += 1
            self.fine = reduced(self.table, 4**self.failures)
            by_error = np.argsort(np.abs(errors - np.median(errors)))
            self.fit_nodes(
                spread[by_error[: count // 2][:32]], spread[by_error[-count // 2 :][-16:]]
            )

    def _errors(self, draws: Params, reference: Points) -> Floats:
        total = partial(likelihood.total, self.model.family, draws)
        pieces = [reference[rows] for rows in chunks(len(reference), 2)]
        if len(pieces) == 1:
            return total(self.nodes) - total(reference)
        with ThreadPoolExecutor(self.options.cores) as pool:
            errors: Floats = total(self.nodes) - sum(pool.map(total, pieces))
        return errors

    def _sample(self, starts: Sequence[Start], tuning: sampler.Tuning) -> tuple[Params, Floats]:
        frames = {id(start.frame): start for start in starts}
        data = {key: stan_data(s.frame, self.nodes, s.typical) for key, s in frames.items()}
        chains = [
            sampler.Chain(data[id(s.frame)], {"z": s.z[0], "z_effects": s.z_effects[0]})
            for s in starts
        ]
        output = sampler.sample(
            executable(self.model.family.program),
            chains,
            tuning,
            draws=self.options.draws,
            seed=int(self.rng.integers(2**31)),
            cores=self.options.cores,
            progress=self.options.progress,
        )
        statistics, values = np.split(output, [len(sampler.STATISTICS)], axis=2)
        batches = []
        for start, chain in zip(starts, values, strict=True):
            z, effects = np.split(chain, [start.z.size], axis=1)
            # Stan writes a matrix column by column.
            effects = effects.reshape(len(z), *start.z_effects.shape[:0:-1]).transpose(0, 2, 1)
            batches.append(start.frame.params(z, effects))
        return Params.join(batches), statistics.copy()
