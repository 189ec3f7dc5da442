"""Many fits at once, on any executor."""

import hashlib
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from stanmix.backend.sampler import available_cores, stop_on
from stanmix.data.angles import read_circle
from stanmix.data.covariates import Data
from stanmix.data.lattices import sector_lattice
from stanmix.data.rows import missing_notice, read_counts, refuse_empty
from stanmix.data.ties import Ties
from stanmix.estimation import fit_problem
from stanmix.inference.problem import pose
from stanmix.inference.runner import SamplerOptions
from stanmix.model.prior_input import portable
from stanmix.model.request import Request
from stanmix.parsing import arguments
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.columns import as_series
from stanmix.parsing.labels import Label, label_text, read_labels
from stanmix.parsing.overrides import Accepted
from stanmix.parsing.readings import read
from stanmix.parsing.tables import has_index, named_or_given
from stanmix.results.diagnostics import ConvergenceWarning
from stanmix.results.fit import Fit

Result = TypeVar("Result")
_ROW_ARGUMENTS = ("groups", "counts", "known")
_DATA_ARGUMENTS = (
    *_ROW_ARGUMENTS,
    "units",
    "limits",
    "resolution",
    "rounding",
    "accept",
    "data",
    "keep",
)


class Fits(dict[Label, Fit]):
    """Fits by label. `failures` maps the label of each fit that failed to its exception."""

    def __init__(self) -> None:
        super().__init__()
        self.failures: dict[Label, BaseException] = {}


def read_arguments(
    family: str,
    *,
    k: int = 1,
    formula: Any = None,
    priors: Any = None,
    fixed: Any = None,
    equal_spread: bool = False,
    uniform: bool = False,
    chains: int = 4,
    draws: int = 1000,
    compress: bool = True,
    **data: Any,
) -> tuple[Request, SamplerOptions, dict[str, Any]]:
    """The arguments of `estimate`, checked once for all the fits, each of which gets one core."""
    if unknown := set(data) - set(_DATA_ARGUMENTS):
        raise ValueError(f"{min(unknown)!r} is not an argument of `estimate`. Check its spelling.")
    request = Request.read(family, k, uniform, equal_spread, priors, fixed, formula)
    request = replace(request, priors=portable(request.priors))
    return request, SamplerOptions.read(chains, draws, 1, False, compress), data


def run_all(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    executor: Executor | None,
    cores: int | None,
    progress: bool | None,
) -> list[Result | BaseException]:
    """Each job's result or exception, in the jobs' order."""
    from tqdm import tqdm

    with ExitStack() as stack:
        if executor is None:
            workers = available_cores() if cores is None else cores
            workers, stop = arguments.whole_number(workers, "cores", 1, 10_000), threading.Event()
            # Threads suffice, since Stan runs in its own processes.
            executor = ThreadPoolExecutor(workers, initializer=stop_on, initargs=(stop,))
            # Libraries that swap warning filters from threads may restore the wrong ones.
            stack.enter_context(warnings.catch_warnings())
            stack.enter_context(executor)
            stack.callback(stop.set)
        elif not isinstance(executor, Executor):
            raise ValueError(
                "`executor` must be a concurrent.futures.Executor; for Dask, pass "
                f"client.get_executor(). Got a {type(executor).__name__}."
            )
        futures = [executor.submit(function, *job) for job in jobs]
        for future in futures:
            stack.callback(future.cancel)
        delay = 5 if progress is None else 0
        for _ in tqdm(
            as_completed(futures), "Fitting", len(jobs), disable=progress is False, delay=delay
        ):
            pass
        return [future.exception() or future.result() for future in futures]


def estimate_many(
    y: Any,
    family: str,
    *,
    by: Any,
    executor: Executor | None = None,
    cores: int | None = None,
    seed: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Fits:
    """Fit the same model to the rows of each label in `by`.

    A fit that fails is left out, warned of, and kept in the result's `failures`. Each label's
    draws depend only on the seed, the label and its rows.

    Args:
        executor: Where the fits run. By default, one at a time on each of this machine's `cores`.
        **options: The other arguments of `estimate`.
    """
    request, sampler, data = read_arguments(family, **options)
    table = Data.read(data.get("data"), None, None)
    y, by = named_or_given(table.table, y, "y"), named_or_given(table.table, by, "by")
    column = as_series(y, "y")
    readings, index = read(column, "y"), RowIndex.of(y, column)
    present, accepted = ~np.isnan(readings.values), Accepted.read(data.get("accept"))
    refuse_empty(present)
    per_row = {
        name: index.beside(named_or_given(table.table, data[name], name), name)
        for name in _ROW_ARGUMENTS
        if data.get(name) is not None
    }
    if (frame := table.lined_up(index, has_index(data.get("data"))).table) is not None:
        per_row["data"] = frame
    if request.family.circular:
        # One label's values alone could pass for radians, or for coarser compass points.
        counts = read_counts(per_row["counts"], readings.values) if "counts" in per_row else None
        units = data.get("units")
        data["units"], _ = read_circle(column, readings, counts, units, accepted.also("heap"))
        data["checked"] = ("codes", "range")
        if readings.kind == "compass" and data.get("resolution") is None:
            data["resolution"] = sector_lattice(Ties.of(readings.values, counts, present)).step
    codes, labels = read_labels(index.beside(by, "by"), "by", present, accepted)
    entropy = int(arguments.generator(seed).integers(2**63))
    positions = pd.Series(codes).groupby(codes).indices
    jobs = []
    for code, label in enumerate(labels):
        rows = positions[code]
        own = data | {
            name: values.iloc[rows]
            for name, values in per_row.items()
            if not isinstance(data[name], str)
        }
        label_key = int.from_bytes(hashlib.sha256(label_text(label).encode()).digest()[:8])
        jobs.append((column.iloc[rows], request, own, sampler, [entropy, label_key]))

    fits = Fits()
    for label, outcome in zip(
        labels, run_all(fit_one, jobs, executor, cores, progress), strict=True
    ):
        if isinstance(outcome, BaseException):
            fits.failures[label] = outcome
        else:
            fits[label] = outcome
    if not fits:
        raise next(iter(fits.failures.values()))
    for message, category in _notices(fits, int(np.count_nonzero(~present))):
        warnings.warn(message, category, stacklevel=2)
    return fits


def fit_one(
    y: Any, request: Request, data: Mapping[str, Any], options: SamplerOptions, seed: Any
) -> Fit:
    return fit_problem(pose(y, request, **data), options, seed)


def _notices(fits: Fits, missing: int) -> Iterator[tuple[str, type[Warning]]]:
    incomplete = sum(fit.observations.rows.incomplete for fit in fits.values())
    if missing or incomplete:
        yield missing_notice(missing, incomplete), UserWarning
    if moved := [
        f"{label!r}: {n}" for label, f in fits.items() if (n := f.observations.rows.notice)
    ]:
        yield (
            " ".join(moved[:3]) + f" So too in {len(moved) - 3} more." * (len(moved) > 3),
            UserWarning,
        )
    if fits.failures:
        causes = "; ".join(
            f"{label!r}: {error}" for label, error in list(fits.failures.items())[:3]
        )
        yield f"{len(fits.failures)} of the fits failed; see `.failures`. {causes}", UserWarning
    if troubled := [label for label, fit in fits.items() if fit.problems]:
        yield f"Sampling had problems for {troubled}. See their `.diagnostics`.", ConvergenceWarning
