"""Group labels, which stay as the user gave them."""

import datetime
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Ints, Mask
from stanmix.parsing.arguments import MAX_GROUPS
from stanmix.parsing.columns import refuse_rows
from stanmix.parsing.overrides import Accepted

type Label = Hashable

# A minus after a letter or digit is a hyphen, as in "site-1" and "5-9".
_NUMBER_OR_WORD = re.compile(r"((?:(?<![\w\s])-)?(?:\d+(?:\.\d+)?|\binf\b))|([^\W\d_]+)")
# Pairs of alleles, as in Aa, A/a and AaBb, whose case is what tells them apart.
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1)+")


def as_label(value: Any) -> Label:
    """An equal label without NumPy's types, so that it prints and saves the same everywhere."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return as_label(pd.Index([value])[0])
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return int(float(value)) if float(value).is_integer() else float(value)
    if isinstance(value, tuple):
        return tuple(map(as_label, value))
    return str(value) if isinstance(value, np.str_) or not isinstance(value, Hashable) else value


def label_text(label: Label) -> str:
    """A label as it appears in parameter names."""
    return str(label).strip()


def label_titles(labels: Sequence[Label]) -> list[str]:
    """Labels as they appear in plots: tuples without brackets, unless two would then look alike."""

    def title(label: Label) -> str:
        return ", ".join(map(title, label)) if isinstance(label, tuple) else label_text(label)

    titles = list(map(title, labels))
    return titles if len(set(titles)) == len(titles) else list(map(label_text, labels))


def one_or_many(values: Any, labels: tuple[Label, ...]) -> Any:
    """A tuple that is itself one of the labels, kept from passing for several."""
    return [values] if isinstance(values, tuple) and as_label(values) in labels else values


def label_index(labels: Iterable[Label], name: str | None = None) -> pd.Index:
    return pd.Index(list(labels), name=name, tupleize_cols=False)


def label_column(codes: Ints, labels: Iterable[Label]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, label_index(labels))


def read_labels(
    column: pd.Series, name: str, needed: Mask, accepted: Accepted
) -> tuple[Ints, tuple[Label, ...]]:
    """Each row's code, and the labels of the `needed` rows in category or natural order.

    A row that isn't needed gets -1 unless its label is among them.
    """
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    try:
        codes, distinct = pd.factorize(column, sort=categorical)
    except TypeError:
        raise ValueError(
            f"`{name}` must hold labels such as text, numbers, dates or tuples, not lists or "
            "records. Convert them to tuples or text."
        ) from None
    used = np.flatnonzero(np.bincount(codes[needed] + 1, minlength=len(distinct) + 1)[1:])
    if len(used) > MAX_GROUPS:
        raise ValueError(
            f"`{name}` has {len(used):,} distinct labels, over the limit of {MAX_GROUPS:,}. "
            "Bin a continuous variable first, with pandas.cut."
        )
    labels = dict(zip(used.tolist(), map(as_label, distinct[used]), strict=True))
    blank = [-1] + [code for code, label in labels.items() if is_blank(label)]
    if (missing := needed & np.isin(codes, blank)).any():
        remedy = 'Drop those rows, or give them a label such as "unknown".'
        refuse_rows(column, missing, name, "is missing", remedy)
    _refuse_lookalikes(column, name, codes, labels, accepted)
    order = list(labels) if categorical else sorted(labels, key=lambda c: _natural_key(labels[c]))
    renumbered = np.full(len(distinct) + 1, -1, np.int16)
    renumbered[order] = np.arange(len(order))
    return renumbered[codes], tuple(labels[code] for code in order)


def is_blank(label: Label) -> bool:
    if isinstance(label, tuple):
        return any(map(is_blank, label))
    return not label_text(label) or pd.isna(label) is True


def _natural_key(label: Label) -> tuple[Any, ...]:
    """Sorts the numbers in labels as numbers, so that "[5,10)" comes before "[40,50)"."""
    parts: list[tuple[int, Any]]
    if isinstance(label, tuple):
        parts = [(2, _natural_key(part)) for part in label]
    elif isinstance(label, int | float | Decimal):
        parts = [(0, label)]
    elif isinstance(label, pd.Interval):
        parts = [*_natural_key(label.left)[0], *_natural_key(label.right)[0]]
    elif isinstance(label, datetime.timedelta):
        parts = [(0, label.total_seconds())]
    else:
        found = _NUMBER_OR_WORD.findall(label_text(label))
        parts = [(0, float(number)) if number else (1, word) for number, word in found]
    return parts, str(label)


def _skeleton(label: Label) -> str:
    """What is left without spaces, invisible characters, encoding or a final full stop."""
    if isinstance(label, tuple):
        return str(list(map(_skeleton, label)))
    text = unicodedata.normalize("NFKC", str(label))
    bare = "".join(c for c in text if c.isprintable() and not c.isspace()).rstrip(".")
    return bare if _GENOTYPE.fullmatch(bare.casefold()) else bare.casefold()


def _refuse_lookalikes(
    column: pd.Series, name: str, codes: Ints, labels: dict[int, Label], accepted: Accepted
) -> None:
    seen: dict[str, int] = {}
    for code, label in labels.items():
        # Labels with the same text would give their parameters the same name.
        earlier = seen.setdefault(
            label_text(label) if "labels" in accepted else _skeleton(label), code
        )
        if earlier != code:
            rare, usual = sorted((codes == code, codes == earlier), key=np.count_nonzero)
            spelling = str(column[usual].iloc[0])
            problem = f"differs from {spelling!r} only by case, spaces or how it is typed"
            remedy = f"Spell each label one way: try {name}.astype(str).str.strip().str.lower()."
            if label_text(label) != label_text(labels[earlier]):
                remedy = accepted.remedy(remedy, "labels", "they are different groups")
            refuse_rows(column, rare, name, problem, remedy)


def places_of(values: Iterable[Any], labels: Sequence[Label]) -> Ints:
    """The position of each value among the labels, given as itself or as text; -1 if it is new."""
    places: dict[Label, int] = {label_text(label): place for place, label in enumerate(labels)}
    places |= {label: place for place, label in enumerate(labels)}
    found = [places.get(one, places.get(label_text(one), -1)) for one in map(as_label, values)]
    return np.array(found, np.intp)


def refuse_misspelt(new: Sequence[Label], seen: Sequence[Label], name: str) -> None:
    """A new level that only looks like a known one would silently get an effect of its own."""
    unseen = [label for label, j in zip(new, places_of(new, seen), strict=True) if j < 0]
    skeletons = {_skeleton(label): label for label in seen} if unseen else {}
    for label in unseen:
        if _skeleton(label) in skeletons:
            raise ValueError(
                f"`{name}` has the level {label!r}, which differs from the fit's "
                f"{skeletons[_skeleton(label)]!r} only by case or spaces. Spell it as the fit does."
            )


def listed(labels: Sequence[Label]) -> str:
    return ", ".join(map(label_text, labels[:12])) + ", ..." * (len(labels) > 12)


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that offers the likeliest of some names, or else lists them."""
    by_key = {str(other).casefold().strip(): other for other in names}
    if close := get_close_matches(name.casefold().strip(), by_key, 1):
        return f"Did you mean {by_key[close[0]]!r}?"
    return f"Choose from: {listed(list(by_key.values())) or 'none'}."


def find_labels(values: Any, labels: tuple[Label, ...], name: str) -> Ints:
    """The positions of `values` among a model's groups, all of which it must have."""
    values = list(values)
    if ((places := places_of(values, labels)) < 0).any():
        raise ValueError(
            f"`{name}` names the group {as_label(values[places.argmin()])!r}, which the model "
            "lacks. " + (f"Its groups are {listed(labels)}." if labels else "It has no groups.")
        )
    return places
