"""`estimate_many`: a fit for each column of `y` and each label of `by`."""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stanmix.arrays import Ints, Mask
from stanmix.data.angles import read_circle
from stanmix.data.covariates import Data
from stanmix.data.lattices import sector_lattice
from stanmix.data.non_targets import non_target_table
from stanmix.data.rows import missing_notice, read_counts, read_limits, refuse_empty
from stanmix.data.ties import Ties
from stanmix.estimation import estimate
from stanmix.inference.runner import SamplerOptions
from stanmix.jobs import defaults_of, fit_one, read_arguments, run_all
from stanmix.model.request import Request
from stanmix.parsing import arguments
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.by_column import is_by_column, options_by_column
from stanmix.parsing.column_sets import Columns, looks_like_identifier, read_columns
from stanmix.parsing.columns import as_series
from stanmix.parsing.labels import Label, label_text, listed
from stanmix.parsing.overrides import Accepted
from stanmix.parsing.readings import read
from stanmix.parsing.subsets import Subsets, read_subsets
from stanmix.parsing.tables import has_index, named_or_given
from stanmix.results.diagnostics import ConvergenceWarning
from stanmix.results.fit import Fit
from stanmix.results.fits import Fits

MAX_FITS = arguments.MAX_GROUPS
_ROW_ARGUMENTS = ("groups", "counts", "known")

# A column's label, or nothing if `y` is one column. A fit's key starts with it.
type _Prefix = tuple[Label, ...]


class _Settings(NamedTuple):
    """The arguments of one column's fits."""

    request: Request
    sampler: SamplerOptions
    options: dict[str, Any]  # for `pose`
    per_row: dict[str, Any]  # those of them that are split with the rows
    accepted: Accepted


class _Plan(NamedTuple):
    """A column of `y` that can be read."""

    y: pd.Series
    present: Mask
    settings: _Settings

    def job(self, rows: Ints | slice, seed: list[int]) -> tuple[Any, ...]:
        request, sampler, options, per_row, _ = self.settings
        # A column's name stays one, so that the fit knows what its groups are called.
        own = {
            name: x.iloc[rows] for name, x in per_row.items() if not isinstance(options[name], str)
        }
        return self.y.iloc[rows], request, options | own, sampler, seed


def estimate_many(
    y: Any,
    family: str,
    *,
    by: Any = None,
    using: Callable[..., Fit] = estimate,
    executor: Executor | None = None,
    cores: int | None = None,
    seed: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Fits:
    """Fit the same model separately to each column of `y`, and to each label in `by`.

    Use it for many antigens, species or sites that should share nothing. A fit that fails is
    left out with a warning, and its exception is kept in the result's `failures`. If all fail,
    the first exception is raised.

    Args:
        y: One column, a table of them or, with `data`, a list of their names.
        family: As for `estimate`. It is the same for every fit.
        by: The labels that split the rows, in any of the forms of `y`. It is needed if `y` is one
            column. Only the combinations that occur are fitted.
        using: The function that makes each fit: `estimate` or `estimate_prevalence`.
        executor: A `concurrent.futures.Executor` to run the fits, such as a cluster's. Each fit
            uses one core.
        cores: Without an `executor`, how many fits run at once; by default, one on each core.
        seed: Each fit's draws depend only on this, its key and its rows.
        progress: Whether to show a progress bar; by default, only after 5 s.
        **options: The other arguments of `using`. If `y` is a table or a list of names, any may
            be a dict by column, such as `limits={"igg": (0.1, None)}`.

    Returns:
        A `Fits`, which is a dict of each key to its `Fit`. A key is the column and then the
        labels, as in `("mumps", "coast")`, or is just the one if there is only one.

    Example:
        >>> y = sm.simulate("von_mises", 200, mu=6, kappa=4, units="hours", seed=1).data["y"]
        >>> species = ["lark", "wren"] * 100
        >>> fits = sm.estimate_many(y, "von_mises", by=species, units="hours", seed=1)
        >>> list(fits)
        ['lark', 'wren']
    """
    defaults_of(using, options)
    data = Data.read(options.get("data"), None, None)
    several = read_columns(y, data.table, "y")
    if several is None and by is None:
        raise ValueError(
            "`y` is one column and there is no `by`, so there is only one fit. Pass `by`, or a "
            f"table as `y`, or the names of several columns with `data`; or call {using.__name__}."
        )
    if several is None:
        y = named_or_given(data.table, y, "y")
        column = as_series(y, "y")
        index = RowIndex.of(y, column)
    else:
        index = RowIndex(next(iter(several.each.values())).index, several.indexed)
    frame = data.lined_up(index, has_index(options.get("data"))).table
    settle = partial(_settings, family, using, index, frame)
    plans: Mapping[_Prefix, _Plan | ValueError] = (
        {(): _plan(column, "y", settle(options))}
        if several is None
        else _panel_plans(several, frame, options, settle)
    )
    ready = {prefix: plan for prefix, plan in plans.items() if isinstance(plan, _Plan)}
    if not ready:
        raise next(error for error in plans.values() if isinstance(error, ValueError))
    needed = np.any([plan.present for plan in ready.values()], axis=0)
    accepted = Accepted().also(
        *(x for plan in ready.values() for x in plan.settings.accepted.names)
    )
    split = read_subsets(by, frame, index, needed, accepted)
    _check_count(len(plans) * len(split.rows))
    names = split.names
    if several is not None:
        names = (several.title or "column" + "_" * ("column" in names), *names)
        if not several.named:
            _warn_of_identifiers(ready)

    entropy = int(arguments.generator(seed).integers(2**63))
    jobs = {
        (key := _key(prefix, labels)): plan.job(rows, [entropy, _digest(key)])
        for prefix, plan in ready.items()
        for labels, rows in split.rows.items()
    }
    results = run_all(fit_one, list(jobs.values()), executor, cores, progress)
    done = dict(zip(jobs, results, strict=True))
    outcomes = {
        (key := _key(prefix, labels)): done[key] if isinstance(plan, _Plan) else plan
        for prefix, plan in plans.items()
        for labels in split.rows
    }
    fits = Fits(outcomes, names)
    if not fits:
        raise next(error for error in results if isinstance(error, BaseException))
    for message, category in _notices(fits, ready, split):
        warnings.warn(message, category, stacklevel=2)
    return fits


def _key(prefix: _Prefix, labels: tuple[Label, ...]) -> Label:
    parts = (*prefix, *labels)
    return parts if len(parts) > 1 else parts[0]


def _digest(key: Label) -> int:
    return int.from_bytes(hashlib.sha256(label_text(key).encode()).digest()[:8])


def _check_count(count: int) -> None:
    if count > MAX_FITS:
        raise ValueError(
            f"`y` and `by` ask for {count:,} fits, over the limit of {MAX_FITS:,}. Use fewer "
            "columns or coarser labels, or split the work into several calls."
        )


def _settings(
    family: str,
    using: Callable[..., Fit],
    index: RowIndex,
    frame: pd.DataFrame | None,
    given: Mapping[str, Any],
) -> _Settings:
    """Checks what doesn't depend on the readings, so that a mistake there stops the whole call."""
    request, sampler, options = read_arguments(family, using, **given)
    read_limits(options.get("limits"), request.family)
    per_row = {
        name: index.beside(named_or_given(frame, options[name], name), name)
        for name in _ROW_ARGUMENTS
        if options.get(name) is not None
    }
    if options.get("non_targets") is not None:
        options["non_targets"] = non_target_table(options["non_targets"], frame, index)
        per_row["non_targets"] = options["non_targets"]
    if frame is not None:
        per_row["data"] = frame
    return _Settings(request, sampler, options, per_row, Accepted.read(options.get("accept")))


def _plan(y: pd.Series, name: str, settings: _Settings) -> _Plan:
    readings = read(y, name)
    present = ~np.isnan(readings.values)
    refuse_empty(present)
    if not settings.request.family.circular:
        return _Plan(y, present, settings)
    # One label's values alone could pass for radians, or for coarser compass points.
    options, given = settings.options | {"checked": ("codes", "range")}, settings.per_row
    counts = read_counts(given["counts"], readings.values) if "counts" in given else None
    accepted = settings.accepted.also("heap")
    options["units"], _ = read_circle(y, readings, counts, options.get("units"), accepted)
    if readings.kind == "compass" and options.get("resolution") is None:
        options["resolution"] = sector_lattice(Ties.of(readings.values, counts, present)).step
    return _Plan(y, present, settings._replace(options=options))


def _panel_plans(
    several: Columns,
    frame: pd.DataFrame | None,
    options: Mapping[str, Any],
    settle: Callable[[Mapping[str, Any]], _Settings],
) -> dict[_Prefix, _Plan | ValueError]:
    """Each column's plan, or why its readings can't be read."""
    labels = list(several.each)
    _check_count(len(labels))
    cells = sum(map(len, several.each.values()))
    arguments.check_cells(cells, "The columns of `y`", "Fit fewer at a time.")
    differ = any(is_by_column(*option) for option in options.items())
    headers = set(map(label_text, labels))
    plans: dict[_Prefix, _Plan | ValueError] = {}
    for label, own in zip(labels, options_by_column(options, labels, frame), strict=True):
        try:
            settings = _without(headers, settle(own))
        except ValueError as error:
            if differ:
                raise ValueError(f"For the column {label!r}: {error}") from None
            raise
        try:
            plans[label,] = _plan(several.each[label], label_text(label), settings)
        except ValueError as error:
            advice = f"If {label!r} is not a measurement, leave it out of `y`."
            plans[label,] = ValueError(f"{error} {advice}")
    return plans


def _without(headers: set[str], settings: _Settings) -> _Settings:
    """Each fit copies `data`, so the panel's own columns would take quadratic memory there."""
    if (frame := settings.per_row.get("data")) is None:
        return settings
    keep = settings.options.get("keep")
    named = [*map(settings.options.get, _ROW_ARGUMENTS)]
    named += [name for formula in settings.request.formulas for name, _ in formula.uses]
    named += map(str, keep if isinstance(keep, list | tuple) else [keep])
    unused = headers - {name.strip() for name in named if isinstance(name, str)}
    frame = frame.loc[:, [header.strip() not in unused for header in frame.columns]]
    return settings._replace(per_row=settings.per_row | {"data": frame})


def _warn_of_identifiers(plans: Mapping[_Prefix, _Plan]) -> None:
    for (label,), plan in plans.items():
        if looks_like_identifier(read(plan.y, "y").values):
            warnings.warn(
                f"The column {label!r} looks like an identifier, but was taken for readings. Leave "
                "it out of `y`, or pass the names of the columns to fit, with `data`.",
                stacklevel=3,
            )


def _first_few(notes: Mapping[Label, object]) -> str:
    shown = " ".join(f"{key!r}: {note}" for key, note in list(notes.items())[:3])
    return shown + f" So too in {len(notes) - 3:,} more." * (len(notes) > 3)


def _notices(
    fits: Fits, plans: Mapping[_Prefix, _Plan], split: Subsets
) -> Iterator[tuple[str, type[Warning]]]:
    left_out = {}
    for prefix, plan in plans.items():
        own = [fits[key] for labels in split.rows if (key := _key(prefix, labels)) in fits]
        missing = int(np.count_nonzero(~plan.present))
        incomplete = sum(fit.observations.rows.incomplete for fit in own)
        if missing or incomplete:
            left_out[prefix] = missing_notice(missing, incomplete)
    if left_out:
        yield left_out.get(()) or _first_few({x[0]: n for x, n in left_out.items()}), UserWarning
    if moved := {key: n for key, fit in fits.items() if (n := fit.observations.rows.notice)}:
        yield _first_few(moved), UserWarning
    if failures := fits.failures:
        causes = "; ".join(f"{key!r}: {error}" for key, error in list(failures.items())[:3])
        yield f"{len(failures)} of the fits failed; see `.failures`. {causes}", UserWarning
    if unknown := [key for key, fit in fits.items() if not fit.model.is_identified]:
        first = f"{unknown[0]!r}: {fits[unknown[0]].evidence.doubt}"
        yield f"The prevalence is unknown for {listed(unknown)}. {first}", UserWarning
    if troubled := [key for key, fit in fits.items() if fit.problems]:
        message = f"Sampling had problems for {listed(troubled)}. See their `.diagnostics`."
        yield message, ConvergenceWarning
