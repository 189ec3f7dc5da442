"""The few weighted points that Stan sees in place of the rows, and their check against those."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, evenly
from stanmix.data.compression import compress, reduced
from stanmix.data.cubature import Probe, matched, recombined, recombined_by_kind
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.inference.modes import LOOSE, MOST_MATCHED, Mode, drift, is_firm
from stanmix.model.parameters import Params
from stanmix.model.specification import Model

MAX_COMPRESSION_ERROR = 0.05
_PROBE_TOLERANCE = 0.02
_ATTEMPTS = 4  # the last one uses the exact data
_CHECK_CELLS = 40_000
# More nodes than this are recombined, with the first of these numbers of probes that will do.
_MANY_NODES, _PROBES = 150, (400, 1600)
# So many rows that differ only in their non-targets are recombined by themselves.
_ROWS_OF_A_KIND, _PROBES_OF_A_KIND = 30, 100
# So are so many nodes of one cell, where there are too many parameters to recombine all at once.
_NODES_OF_A_CELL = 14
# Matching is cheap where the ways are known, so it starts sooner, and on the finest points if few.
_MANY_MATCHED, _FEW_POINTS = 90, 6000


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


class Nodes:
    """They improve as the runs show where the posterior lies.

    Args:
        table: The exact rows.
        fine: Far more points than the nodes, but few enough to evaluate often.
    """

    def __init__(
        self,
        model: Model,
        table: Points,
        fine: Points,
        compress: bool,
        cores: int,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.table, self.fine, self.rng = model, table, fine, rng
        self.compress, self.cores = compress, cores
        self.points, self.error = table, 0.0
        self.probes: list[Params] = []
        # Draws from near the posterior, if its rows may be recombined.
        self.scatter: Callable[[int], Params] | None = None
        # How many of those the rows must match, if that is known.
        self.probes_needed = 0
        self.tolerance, self.failures = _PROBE_TOLERANCE, 0

    def start_at(self, modes: list[Mode], probes: list[Params]) -> None:
        """The first choice, from a few draws about each mode."""
        model, scatter = self.model, partial(modes[0].scatter, rng=self.rng)
        if (model.smooth and not model.regression.moves_shape) or (model.swap and model.k == 1):
            # One of several components could narrow, and stick to a heavy node. These can't.
            # Each person's rare swaps have far longer tails than Laplace's approximation gives.
            sds = 2.0 if model.swap and model.regression.random else 1.2
            self.scatter = partial(scatter, sds=sds)
        elif len(modes) == 1 and not model.smooth and is_firm(model, modes[0].typical):
            self.scatter, self.probes_needed = partial(scatter, sds=1.3), modes[0].probes_needed
        self.choose(Params.join(probes))

    def tighten(self, scouted: Params) -> None:
        """After a run so short that rare draws have errors far beyond any that it shows."""
        self.tolerance = _PROBE_TOLERANCE / 4
        self.choose(scouted)

    def choose(self, typical: Params, suspect: Params | None = None) -> None:
        """Choose nodes that are exact at these draws, and at all earlier ones."""
        self.probes += [typical, *_strays(self.model, typical, self.fine, self.rng)]
        self.probes += [suspect] if suspect else []
        self.points = self.table
        if self.compress and self.failures < _ATTEMPTS - 1:
            probe = self._probe(*self.probes)
            tolerance = self.tolerance / 2**self.failures
            self.points = compress(self.fine, probe, tolerance)
            if self.scatter and len(self.points) > (
                _MANY_MATCHED if self.probes_needed else _MANY_NODES
            ):
                self.points = self._recombined(self.scatter, tolerance / 2**self.failures)

    def _probe(self, *draws: Params) -> Probe:
        return partial(likelihood.pointwise, self.model.family, Params.join(draws))

    def _recombined(self, scatter: Callable[[int], Params], tolerance: float) -> Points:
        if self.probes_needed:
            count = self.probes_needed * 2**self.failures
            worthwhile = 0.6 * len(self.points)
            # Where few rows are in doubt, as between two distinct classes, half as many will do.
            if _MANY_NODES < count < min(MOST_MATCHED, 2 * worthwhile) and not self.failures:
                fewer = self._matched(scatter, count // 2)
                total = partial(likelihood.total, self.model.family, self.probes[0])
                if (total(fewer) - total(self._source)).std() < tolerance:
                    return fewer
            if count < min(MOST_MATCHED, worthwhile):
                return self._matched(scatter, count)
            if len(self.points) < _NODES_OF_A_CELL * len(self.points.starts):
                return self.points
            return self._by_kind(scatter, self.points.cell, tolerance)
        swap = self.points.design.swap
        kind = swap.kind[self.points.cell] if swap and swap.kind is not None else None
        if kind is not None and len(kind) > _ROWS_OF_A_KIND * (kind.max() + 1):
            return self._by_kind(scatter, kind, tolerance)
        for count in _PROBES[: 1 + (len(self.points) > 2 * _PROBES[0])]:
            probe = self._probe(scatter(count), *self.probes)
            if (fewer := recombined(self.points, probe, tolerance)) is not self.points:
                break
        return fewer

    @property
    def _source(self) -> Points:
        return self.fine if len(self.fine) <= _FEW_POINTS else self.points

    def _matched(self, scatter: Callable[[int], Params], count: int) -> Points:
        # A failed check leaves draws to match. The first probes are only more scatter.
        probe = self._probe(scatter(count), *self.probes[1:])
        return matched(self._source, probe, self.cores).compacted()

    def _by_kind(self, scatter: Callable[[int], Params], kind: Ints, tolerance: float) -> Points:
        probe = self._probe(scatter(_PROBES_OF_A_KIND), *self.probes)
        return recombined_by_kind(self.points, kind, probe, tolerance)

    def check(self, params: Params) -> bool:
        """Whether the nodes are exact enough at these draws. If not, better ones are chosen."""
        if self.points is self.table:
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
        self.choose(spread[by_error[: count // 2][:32]], spread[by_error[-count // 2 :][-16:]])
        return False

    def _errors(self, draws: Params, reference: Points) -> Floats:
        total = partial(likelihood.total, self.model.family, draws)
        pieces = [reference[rows] for rows in chunks(len(reference), 2)]
        if len(pieces) == 1:
            return total(self.points) - total(reference)
        with ThreadPoolExecutor(self.cores) as pool:
            errors: Floats = total(self.points) - sum(pool.map(total, pieces))
        return errors
