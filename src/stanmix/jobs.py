"""What `estimate_many` and `calibrate` share: a fit as a job, and jobs run on any executor."""

import inspect
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from stanmix.backend.sampler import stop_on
from stanmix.estimation import estimate, estimate_prevalence, fit_problem
from stanmix.inference.problem import pose
from stanmix.inference.runner import SamplerOptions
from stanmix.model.prior_input import portable
from stanmix.model.request import Request
from stanmix.parsing import arguments
from stanmix.results.fit import Fit
from stanmix.threads import available_cores, one_blas_thread

# The calls that a job can mirror, each with the reader of its model. A reader's parameters are
# named as the call's are. The call's other arguments are the sampler's, or go to `pose`.
MODEL_READERS: dict[Callable[..., Fit], Callable[..., Request]] = {
    estimate: Request.read,
    estimate_prevalence: Request.read_classes,
}
_NOT_OPTIONS = ("y", "family", "cores", "seed", "progress")


def defaults_of(using: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a call, with their defaults. Refuses any other call, or option."""
    if not any(using is call for call in MODEL_READERS):
        calls = " or ".join(f"stanmix.{call.__name__}" for call in MODEL_READERS)
        raise ValueError(
            f"`using` must be the function {calls}; got {using!r}. Pass the function itself, and "
            "its arguments beside it."
        )
    parameters = inspect.signature(using).parameters
    defaults = {name: one.default for name, one in parameters.items() if name not in _NOT_OPTIONS}
    if unknown := set(options) - set(defaults):
        raise ValueError(
            f"{min(unknown)!r} is not an argument of `{using.__name__}`. Check its spelling, or "
            f"leave it out. The options are: {', '.join(defaults)}."
        )
    return defaults


def read_arguments(
    family: str, using: Callable[..., Fit] = estimate, /, **options: Any
) -> tuple[Request, SamplerOptions, dict[str, Any]]:
    """The model, the sampler's options with one core, and the arguments left for `pose`."""
    values: dict[str, Any] = defaults_of(using, options) | options | {"family": family}
    reader = MODEL_READERS[using]
    request = reader(**{name: values.pop(name) for name in inspect.signature(reader).parameters})
    chains, draws, compress = map(values.pop, ("chains", "draws", "compress"))
    return (
        replace(request, priors=portable(request.priors)),
        SamplerOptions.read(chains, draws, 1, False, compress),
        {name: value for name, value in values.items() if name in options},
    )


def fit_one(
    y: Any, request: Request, data: Mapping[str, Any], options: SamplerOptions, seed: Any
) -> Fit:
    return fit_problem(pose(y, request, **data), options, seed)


@one_blas_thread()
def run_all[Result](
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
        futures, finished = [], threading.Semaphore(0)
        for job in jobs:
            futures.append(future := executor.submit(function, *job))
            stack.callback(future.cancel)
            future.add_done_callback(lambda _: finished.release())
        delay = 5 if progress is None else 0
        for _ in tqdm(futures, "Fitting", disable=progress is False, delay=delay):
            # A wait with no timeout sleeps through a Ctrl-C that lands on another thread.
            while not finished.acquire(timeout=0.1):
                pass
        return [future.exception() or future.result() for future in futures]
