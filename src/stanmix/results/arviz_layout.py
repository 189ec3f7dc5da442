"""Parameters as xarray variables with labelled dimensions, and back as a fit's columns."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stanmix.arrays import AnyArray, Floats
from stanmix.model.naming import Quantity, Slot, columns_of
from stanmix.model.spaces import Circle
from stanmix.model.specification import Model, mastiff_name
from stanmix.parsing.labels import Label, as_label, label_text
from stanmix.results.arviz_labels import coordinate, unused_name

if TYPE_CHECKING:
    import xarray

BY_DRAW = ("chain", "draw")
# ArviZ stacks its results along dimensions with these names, and fails if the data have one:
# `psense_summary` on "component", and `plot_prior_posterior` on "group".
_TAKEN = (
    *BY_DRAW,
    *("sample", "component", "group", "model", "summary", "alpha", "column", "row", "quantile"),
    *("plot", "plot_axis", "label", "row_index", "col_index", "ci_bound"),
    *(f"{x}_dim" for x in ("kde", "ecdf", "hist", "edges", "qd", "ess", "mcse", "pit", "obs")),
    *(f"{x}_dim" for x in ("band", "ref", "ref_line", "rope")),
)
_NOTE = "stanmix_columns"


@dataclass(frozen=True)
class _Variable:
    """A column's name is its parameter, and then any label between the `brackets`."""

    slot: Slot
    values: Floats  # (B, any components, any labels)
    angles: list[Quantity]  # those that are values of y
    dimension: str = ""
    labels: tuple[Label, ...] = ()
    brackets: tuple[str, str] = ("", "")
    components: tuple[Label, ...] = ()


def _grouped[K, T](pairs: Iterable[tuple[K, T]]) -> Iterable[list[T]]:
    groups: dict[K, list[T]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups.values()


def _along_terms(quantities: list[Quantity], mastiff: bool) -> Iterator[_Variable]:
    """A variable for each component's parameter, with its terms or levels side by side."""
    for members in _grouped((one.slot._replace(term=""), one) for one in quantities):
        first, slot = members[0], members[0].slot
        if mastiff and (name := mastiff_name(slot.parameter)) != slot.parameter:
            slot = slot._replace(stem=name, component=None)
        angles = [one for one in members if one.kind == "position"]
        if slot.term:
            terms = tuple(one.slot.term for one in members)
            values = np.column_stack([one.values for one in members])
            yield _Variable(slot, values, angles, f"{slot.parameter}_term", terms, ("[", "]"))
        else:
            before, after = first.pattern if first.dimension else ("", "")
            brackets = before.removeprefix(slot.parameter), after
            yield _Variable(slot, first.values, angles, first.dimension, first.labels, brackets)


def _along_components(variables: Iterable[_Variable]) -> Iterator[_Variable]:
    """Those of several numbered components become one, unless their terms differ.

    A named one, such as "uniform", stays apart: a file can't hold it beside numbers as a label.
    """

    def key(slot: Slot) -> Slot:
        return Slot(
            slot.stem, slot.component if isinstance(slot.component, str) else None, slot.role
        )

    for members in _grouped((key(one.slot), one) for one in variables):
        first = members[0]
        if len(members) == 1 or any(one.labels != first.labels for one in members):
            yield from members
            continue
        yield replace(
            first,
            slot=first.slot._replace(component=None),
            values=np.stack([one.values for one in members], axis=1),
            angles=[angle for one in members for angle in one.angles],
            dimension=f"{first.slot.stem}_term" if first.slot.term else first.dimension,
            components=tuple(one.slot.component for one in members),
        )


def parameter_dataset(
    model: Model, quantities: list[Quantity], draws: xarray.Coordinates
) -> xarray.Dataset:
    """Each variable notes how its columns are named, and which are angles, for `columns_in`."""
    import xarray

    named: dict[str, _Variable] = {}
    for one in _along_components(_along_terms(quantities, model.mastiff_names)):
        named[unused_name(one.slot.parameter + one.slot.role, named)] = one
    dimensions: dict[tuple[str, tuple[Label, ...]], str] = {}

    def dimension(wanted: str, labels: tuple[Label, ...]) -> str:
        name = unused_name(wanted, [*_TAKEN, *named, *dimensions.values()])
        return dimensions.setdefault((wanted, labels), name)

    # A dimension can have only one set of labels, so other sets are named after a variable.
    sets: dict[tuple[Label, ...], str] = {tuple(range(model.k)): "component"}
    shape, space, variables = [draws.sizes[x] for x in BY_DRAW], model.space, {}
    for name, one in named.items():
        parts = [one.slot.parameter]
        if one.components:
            wanted = sets.setdefault(one.components, f"{name}_component")
            parts = [f"{one.slot.stem}_", dimension(wanted, one.components), ""]
        if one.labels:
            before, after = one.brackets
            parts[-1:] = parts[-1] + before, dimension(one.dimension, one.labels), after
        note: dict[str, Any] = {"variable": name, "parts": parts}
        if isinstance(space, Circle) and one.angles:
            sums = {column: _checksum(x) for column, x in columns_of(one.angles).items()}
            note |= {"checksums": sums, "period": space.period, "units": space.name}
        values = one.values.reshape(*shape, *one.values.shape[1:])
        variables[name] = (*BY_DRAW, *parts[1::2]), values, {_NOTE: json.dumps(note)}
    labelled = {name: coordinate(labels) for (_, labels), name in dimensions.items()}
    return xarray.Dataset(variables, draws.assign(labelled))


def _checksum(draws: Floats) -> int:
    """The same in any order, since `arviz.extract` may shuffle them."""
    return zlib.crc32(np.sort(draws).astype("<f8").tobytes())


def _variables_of(data: Any) -> dict[Any, xarray.DataArray]:
    """Of ArviZ data, one of its groups, or a single variable."""
    if hasattr(data := getattr(data, "posterior", data), "data_vars"):
        return dict(data.data_vars)
    return {"value" if data.name is None else data.name: data}


def _note(name: Any, variable: xarray.DataArray) -> dict[str, Any]:
    """Arithmetic passes a note on, so it holds only while the name and coordinates are its own."""
    note: dict[str, Any] = json.loads(variable.attrs.get(_NOTE, "{}"))
    own = note.get("variable") == name and all(x in variable.coords for x in note["parts"][1::2])
    return note if own else {}


def is_arviz(source: Any) -> bool:
    """By its attributes, since xarray is slow to import."""
    return hasattr(getattr(source, "posterior", source), "xindexes")


def columns_in(data: Any) -> pd.DataFrame:
    """Draws by chain and draw, or stacked as `arviz.extract` gives them, with a column each.

    Those of `parameter_dataset` get their names in `Fit.draws`, and any others `name[labels]`.
    """
    columns: dict[Any, AnyArray] = {}
    index = None
    for name, variable in _variables_of(data).items():
        across = [x for x in (*BY_DRAW, "sample") if x in variable.dims]
        if not across:
            continue
        variable = variable.transpose(*across, ...)
        if index is None:
            levels = [variable.get_index(x) for x in across]
            index = pd.MultiIndex.from_product(levels) if len(levels) > 1 else levels[0]
        values = variable.to_numpy().reshape(len(index), -1) if len(index) else ()
        names = _column_names(name, variable, variable.dims[len(across) :])
        columns |= zip(names, np.transpose(values), strict=False)
    if index is None:
        raise ValueError(
            "ArviZ data must have draws along chain and draw, or along sample; got none. Pass the "
            "result of `to_arviz`, one of its groups, or the result of `arviz.extract`."
        )
    return pd.DataFrame(columns, index)


def _column_names(name: Any, variable: xarray.DataArray, inner: Sequence[Any]) -> Iterator[Any]:
    parts: list[str] = _note(name, variable).get("parts", [])
    own = bool(parts) and set(inner) <= set(parts[1::2])
    # A dimension that `sel` took one label from is still among the coordinates.
    dimensions = [*inner, *(x for x in parts[1::2] if x not in inner)] if own else inner
    texts = [
        [label_text(as_label(x)) for x in np.atleast_1d(variable[one].to_numpy())]
        for one in dimensions
    ]
    for labels in product(*texts):
        if own:
            by_dimension = dict(zip(dimensions, labels, strict=True))
            yield "".join(by_dimension[x] if j % 2 else x for j, x in enumerate(parts))
        else:
            yield f"{name}[{','.join(labels)}]" if labels else name


def angles_in(data: Any, intact: bool) -> dict[str, Circle]:
    """The columns that `parameter_dataset` noted as angles, with their circle.

    Arithmetic keeps the name and the note, so only the `intact` ones are surely still angles.
    """
    angles: dict[str, Circle] = {}
    for name, variable in _variables_of(data).items():
        note = _note(name, variable)
        if (sums := note.get("checksums")) and {*BY_DRAW, "sample"} & set(variable.dims):
            circle = Circle(note["period"], name=note["units"])
            angles |= {
                column: circle
                for column, draws in columns_in(variable).items()
                if column in sums and (_checksum(draws.to_numpy()) == sums[column]) == intact
            }
    return angles
