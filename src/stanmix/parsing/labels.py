"""Group labels."""

import unicodedata
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Ints, Mask
from stanmix.parsing.arguments import MAX_GROUPS
from stanmix.parsing.columns import refuse_rows

Label = str | int | float | bool


def as_label(value: Any) -> Label:
    """A label as a plain Python value, so that it prints and saves the same everywhere."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return int(float(value)) if float(value).is_integer() else float(value)
    return str(value).strip()


def read_labels(column: pd.Series, name: str, needed: Mask) -> tuple[Ints, tuple[Label, ...]]:
    """Each row's code, and the labels of the `needed` rows in category or sorted order.

    A row that isn't needed gets -1 unless its label is among them.
    """
    try:
        codes, distinct = pd.factorize(column, sort=True)
    except TypeError:
        raise ValueError(f"`{name}` must hold labels of one kind: text or numbers.") from None
    used = np.bincount(codes[needed] + 1, minlength=len(distinct) + 1)[1:] > 0
    if used.sum() > MAX_GROUPS:
        raise ValueError(
            f"`{name}` has {used.sum():,} distinct labels, over the limit of {MAX_GROUPS:,}. "
            "Bin a continuous variable first, with pandas.cut."
        )
    labels = {int(code): as_label(distinct[code]) for code in np.flatnonzero(used)}
    blank = [-1] + [code for code, label in labels.items() if label == ""]
    if (missing := needed & np.isin(codes, blank)).any():
        remedy = 'Drop those rows, or give them a label such as "unknown".'
        refuse_rows(column, missing, name, "is missing", remedy)
    _refuse_lookalikes(column, name, codes, labels)
    renumbered = np.append(np.where(used, np.cumsum(used) - 1, -1), -1).astype(np.int16)
    return renumbered[codes], tuple(labels.values())


def _skeleton(label: Label) -> str:
    """What is left without case, spaces, invisible characters, encoding or a final full stop."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    return "".join(c for c in text if c.isprintable() and not c.isspace()).rstrip(".")


def _refuse_lookalikes(column: pd.Series, name: str, codes: Ints, labels: dict[int, Label]) -> None:
    seen: dict[str, int] = {}
    for code, label in labels.items():
        twin = seen.setdefault(_skeleton(label), code)
        if twin != code:
            rare, usual = sorted((codes == code, codes == twin), key=np.count_nonzero)
            spelling = str(column[usual].iloc[0])
            problem = f"differs from {spelling!r} only by case, spaces or how it is typed"
            remedy = f"Spell each label one way: try {name}.astype(str).str.strip().str.lower()."
            refuse_rows(column, rare, name, problem, remedy)


def find_labels(values: Any, labels: tuple[Label, ...], name: str) -> Ints:
    """The positions of `values` among a model's group labels."""
    places = {str(label): place for place, label in enumerate(labels)}
    for value in values:
        if str(as_label(value)) not in places:
            known = ", ".join(list(places)[:12]) + (", ..." if len(places) > 12 else "")
            raise ValueError(
                f"`{name}` names the group {value!r}, which the model lacks. "
                + (f"Its groups are {known}." if labels else "It has no groups.")
            )
    return np.array([places[str(as_label(value))] for value in values], dtype=np.intp)
