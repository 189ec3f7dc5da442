"""The registry of families."""

from typing import Any

from stanmix.arrays import Floats
from stanmix.model.families.base import Family
from stanmix.model.families.normal import Normal
from stanmix.model.families.skew_normal import SkewNormal
from stanmix.model.families.student_t import StudentT
from stanmix.model.families.von_mises import VonMises
from stanmix.model.families.wrapped_cauchy import WrappedCauchy
from stanmix.model.spaces import Line, Space, circle_of
from stanmix.parsing.readings import Kind

__all__ = ["FAMILIES", "Family", "family_named", "space_of"]

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Normal("normal"),
        Normal("lognormal", log=True),
        SkewNormal("skew_normal"),
        SkewNormal("log_skew_normal", log=True),
        StudentT("student_t"),
        StudentT("log_student_t", log=True),
        VonMises("von_mises"),
        WrappedCauchy("wrapped_cauchy"),
    )
}


def family_named(name: Any) -> Family:
    key = "_".join(str(name).lower().replace("-", " ").split())
    if not isinstance(name, str) or key not in FAMILIES:
        raise ValueError(
            f"`family` must be one of {', '.join(map(repr, FAMILIES))}; got {str(name)[:40]!r}."
        )
    return FAMILIES[key]


def space_of(family: Family, units: Any, values: Floats, kind: Kind, name: str) -> Space:
    """The space that a family's values live in, checked against the values."""
    if family.circular:
        return circle_of(units, values, kind, name)
    if units is not None:
        raise ValueError(
            f'`units` is for circular families, and "{family.name}" lies on the line; '
            f'got {units!r}. Leave it out, or use "von_mises" or "wrapped_cauchy".'
        )
    line = Line(family.log)
    line.accepts(kind, name)
    return line
