"""`Fits`: many fits and their failures, as one table or one file."""

import os
import textwrap
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from stanmix.parsing import arguments
from stanmix.parsing.labels import Label, label_index, label_text, label_titles
from stanmix.results import storage
from stanmix.results.fit import Fit
from stanmix.results.page import Alert, Block, Table, as_html, as_text
from stanmix.results.summaries import summarise

_PREVALENCE = "prevalence"
_NUMBERS = ["mean", "sd", "median", "lower", "upper", "ess_bulk", "ess_tail", "r_hat"]
_NOTES = ["error", "problems", "cautions"]
_MOST_LINES = 15


class Fits(dict[Label, Fit]):
    """What `estimate_many` returns: a dict of the fits that succeeded, by their keys.

    Printed, it gives a line for each fit. In a notebook it is a table, with any warnings below.

    Attributes:
        failures: The exception of each fit that failed, by its key.
        names: What each part of a key is called. If there are several, the keys are tuples.

    Example:
        >>> sim = sm.simulate("normal", 200, mu=5, sd=1, seed=1)
        >>> plates = {"a": sim.data["y"], "b": sim.data["y"] + 1}
        >>> fits = sm.estimate_many(plates, "normal", seed=1)
        >>> list(fits), fits.failures
        (['a', 'b'], {})
    """

    def __init__(
        self,
        outcomes: Mapping[Label, Fit | BaseException] | None = None,
        names: Sequence[Label] = ("fit",),
    ) -> None:
        super().__init__()
        self.failures: dict[Label, BaseException] = {}
        self.names, self._order = tuple(names), tuple(outcomes or ())
        for key, outcome in (outcomes or {}).items():
            if isinstance(outcome, BaseException):
                self.failures[key] = outcome
            else:
                self[key] = outcome

    def _outcomes(self) -> dict[Label, Fit | BaseException]:
        """Fits and failures in their first order, and then any that have been added."""
        now: dict[Label, Fit | BaseException] = {**self.failures, **self}
        return {key: now[key] for key in self._order if key in now} | now

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Every fit's parameters in one table, with the prevalence of any mixture on the line.

        Args:
            prob: The probability that each interval holds.

        Returns:
            A DataFrame indexed by (key, parameter), with the columns of `Fit.summary`, and three
            of text. `error` says why a row has no numbers: a fit that failed has such a row for
            each parameter that the others share. `problems` and `cautions` are those of the
            fit's `diagnostics`.

        Example:
            >>> sim = sm.simulate("normal", 200, mu=5, sd=1, seed=1)
            >>> plates = {"a": sim.data["y"], "b": sim.data["y"] + 1}
            >>> fits = sm.estimate_many(plates, "normal", seed=1)
            >>> fits.summary()["mean"].round().xs("mu", level="parameter").to_dict()
            {'a': 5.0, 'b': 6.0}
        """
        prob = arguments.probability(prob, "prob")
        tables = {key: _table(fit, prob) for key, fit in self.items()}
        names = [table.index for table in tables.values()]
        shared = [x for x in names[0] if all(x in own for own in names)] if names else []
        ordered = {
            key: _refusal(shared or [""], outcome)
            if isinstance(outcome, BaseException)
            else tables[key]
            for key, outcome in self._outcomes().items()
        }
        table = pd.concat(ordered.values()) if ordered else _refusal([], ValueError())
        keys = [self._parts(key) for key, own in ordered.items() for _ in range(len(own))]
        levels = [[key[place] for key in keys] for place in range(len(self.names))]
        return table.set_axis(_index([*levels, list(table.index)], [*self.names, "parameter"]))

    def _parts(self, key: Label) -> tuple[Label, ...]:
        if len(self.names) == 1:
            return (key,)
        if not isinstance(key, tuple) or len(key) != len(self.names):
            raise ValueError(f"The key {key!r} must be a tuple of {self.names}. Rename it.")
        return key

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `load` opens whole and in which each fit is a group.

        It holds what `Fit.save` would of each fit, and each failure's type and message.

        Args:
            path: Where to write. A file that is already there is replaced.

        Example:
            >>> sim = sm.simulate("normal", 200, mu=5, sd=1, seed=1)
            >>> plates = {"a": sim.data["y"], "b": sim.data["y"] + 1}
            >>> fits = sm.estimate_many(plates, "normal", seed=1)
            >>> fits.save("fits.nc")
            >>> list(sm.load("fits.nc"))
            ['a', 'b']
        """
        outcomes = {key: _for_saving(key, one) for key, one in self._outcomes().items()}
        storage.write_many(path, storage.Many(outcomes, self.names))

    def _page(self, in_full: bool) -> list[Block]:
        """A line for each of the first fits or, `in_full`, a table and then all their notes."""
        outcomes = self._outcomes()
        shown = dict(islice(outcomes.items(), _MOST_LINES))
        titles, by = label_titles(list(shown)), ", ".join(map(label_text, self.names))
        failed = f", and {len(self.failures):,} that failed" * bool(self.failures)
        blocks: list[Block] = [f"{len(self):,} fit{'s' * (len(self) != 1)} by {by}{failed}"]
        named = list(zip(titles, shown.values(), strict=True))
        if in_full:
            table = pd.DataFrame([_brief(one) for _, one in named], pd.Index(titles, name=by))
            blocks.append(Table(table.fillna("")))
            blocks += [Alert(f"{title}. {note}") for title, one in named for note in _notes(one)]
        else:
            width = max(map(len, titles), default=0)
            blocks += [f"  {title:{width}}  {_in_a_line(one)}" for title, one in named]
        if more := len(outcomes) - len(shown):
            blocks.append(f"  ... and {more:,} more")
        return [*blocks, "summary() has the parameters, and every message in full."]

    def __repr__(self) -> str:
        return as_text(self._page(in_full=False))

    def _repr_html_(self) -> str:
        return as_html(self._page(in_full=True))


def _message(error: BaseException) -> str:
    return str(error) or storage.SavedFailure.of(error).type_name


def _refusal(parameters: list[str], error: BaseException) -> pd.DataFrame:
    notes = dict.fromkeys(_NOTES, "") | {"error": _message(error)}
    return pd.DataFrame(np.nan, parameters, _NUMBERS).assign(**notes)


def _prevalence(fit: Fit, prob: float) -> pd.DataFrame | None:
    """Its row of the summary, if the model has one."""
    if fit.model.space.circular or fit.model.k < 2:
        return None
    try:
        draws = fit.prevalence()
    except ValueError as error:
        return _refusal([_PREVALENCE], error)
    row = summarise(draws, prob).set_axis([_PREVALENCE]).assign(error="")
    return row if fit.model.is_identified else row.assign(mean=np.nan, median=np.nan)


def _table(fit: Fit, prob: float) -> pd.DataFrame:
    table = pd.concat([_prevalence(fit, prob), fit.summary(prob).assign(error="")])
    problems, cautions = fit.diagnostics.problems, fit.diagnostics.cautions
    return table.assign(problems=" ".join(problems), cautions=" ".join(cautions))


def _index(levels: list[list[Label]], names: list[Label]) -> pd.MultiIndex:
    """With each level in order of appearance, which `unstack` then keeps."""
    distinct: list[Label] = []
    for name in names:
        while name in distinct:
            name = f"{name}_"
        distinct.append(name)
    codes, labels = zip(*(label_index(level).factorize() for level in levels), strict=True)
    return pd.MultiIndex(labels, codes, names=distinct)


def _brief(outcome: Fit | BaseException) -> dict[str, str]:
    """Its n, and any prevalence."""
    if isinstance(outcome, BaseException):
        return {"n": "failed"}
    cells = {"n": f"{outcome.observations.table.total:,.0f}"}
    if (table := _prevalence(outcome, 0.95)) is not None:
        row = table.iloc[0]
        estimate = f"{row['median']:.3f} (95%: {row['lower']:.3f} to {row['upper']:.3f})"
        estimate = estimate if outcome.model.is_identified else "unknown"
        cells[_PREVALENCE] = "refused" if row["error"] else estimate
    return cells


def _notes(outcome: Fit | BaseException) -> list[str]:
    if isinstance(outcome, BaseException):
        return [f"Failed: {_message(outcome)}"]
    diagnostics = outcome.diagnostics
    return str(diagnostics).splitlines() if diagnostics.problems + diagnostics.cautions else []


def _in_a_line(outcome: Fit | BaseException) -> str:
    if isinstance(outcome, BaseException):
        return textwrap.shorten(f"failed: {_message(outcome)}", 80, placeholder=" ...")
    cells, diagnostics = _brief(outcome), outcome.diagnostics
    parts = [f"n = {cells.pop('n')}", *map(" ".join, cells.items())]
    for kind, notes in (("problem", diagnostics.problems), ("caution", diagnostics.cautions)):
        parts += [f"{len(notes)} {kind}{'s' * (len(notes) > 1)}"] * bool(notes)
    return ", ".join(parts)


def _for_saving(key: Label, outcome: Fit | BaseException) -> storage.Parts | storage.SavedFailure:
    if isinstance(outcome, BaseException):
        return storage.SavedFailure.of(outcome)
    if outcome.is_view:
        raise ValueError(
            f"{key!r} is the result of `at`, which a file can't hold. Save the fit itself, and "
            "call `at` again after `load`."
        )
    return outcome.model, outcome.observations, outcome.posterior, outcome.is_prior
