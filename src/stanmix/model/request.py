"""`Request`: the user's model arguments, checked as far as they can be without the data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from stanmix.model.families import Family, family_named
from stanmix.model.parameters import component_names, extra_components
from stanmix.parsing import arguments
from stanmix.parsing.formulas import Formula, read_formulas


class Setting(NamedTuple):
    """An entry of `priors` or `fixed`."""

    name: str
    value: Any
    fixed: bool


@dataclass(frozen=True)
class Request:
    family: Family
    k: int
    uniform: bool
    equal_spread: bool
    priors: dict[str, Any]
    fixed: dict[str, Any]
    conditional: bool = False
    mastiff_names: bool = False
    formulas: tuple[Formula, ...] = ()
    held: dict[str, Any] = field(default_factory=dict)  # fixed by formulas with no intercept
    smooth: bool = False  # whether each of the k components may have any shape
    opposite: bool = False
    swap: bool = False

    @classmethod
    def read(
        cls,
        family: str,
        k: int | str,
        uniform: bool,
        equal_spread: bool,
        priors: Any,
        fixed: Any,
        formula: Any = None,
        opposite: bool = False,
    ) -> Request:
        kind = family_named(family)
        if arguments.flag(opposite, "opposite") and not (kind.circular and str(k) == "2"):
            raise ValueError(
                f"`opposite` puts two components half a turn apart, so it needs a circular family "
                f"and k=2; got {family!r} and k={k!r}."
            )
        kind.check_uniform(arguments.flag(uniform, "uniform"))
        if isinstance(k, str) and k.strip().lower() == "smooth":
            if arguments.flag(equal_spread, "equal_spread"):
                raise ValueError('k="smooth" has no components to share a spread. Leave it out.')
            if uniform:
                raise ValueError('k="smooth" follows any flat background. Leave `uniform` out.')
            return cls._read_smooth(family, 1, priors, fixed, formula)
        if isinstance(k, str):
            raise ValueError(f'`k` must be a whole number, such as 2, or "smooth"; got {k!r}.')
        k = arguments.whole_number(k, "k", 0 if uniform else 1, arguments.MAX_COMPONENTS)
        equal_spread = arguments.flag(equal_spread, "equal_spread")
        settings = read_settings(priors, "priors"), read_settings(fixed, "fixed")
        request = cls(kind, k, bool(uniform), equal_spread, *settings, opposite=bool(opposite))
        return replace(request, formulas=read_formulas(formula))

    @classmethod
    def read_classes(cls, family: str, priors: Any, fixed: Any, formula: Any) -> Request:
        """Of `estimate_prevalence`."""
        return cls._read_smooth(family, 2, priors, fixed, formula)

    @classmethod
    def _read_smooth(cls, family: str, k: int, priors: Any, fixed: Any, formula: Any) -> Request:
        request = replace(cls.read(family, k, False, False, priors, fixed, formula), smooth=True)
        what = "estimate_prevalence" if k == 2 else 'k="smooth"'
        if request.family.circular and k == 2:
            raise ValueError(
                f"{what} is for values on the line; got the family {family!r}. On a circle, use "
                "`estimate`."
            )
        if request.family.shapes:
            raise ValueError(
                f'{what} takes the family "normal" or "lognormal", which says only whether to '
                f"work on the log scale; got {family!r}."
            )
        for name in (*request.priors, *request.fixed):
            if not is_coefficient(name):
                raise ValueError(
                    f"{what} assumes no shape, so {name!r} can't be set; only the coefficients "
                    "of formulas can. Leave it out, or use `estimate` with a number for `k`."
                )
        allowed = ["p", "shift"] if k == 2 else ["shape", "shift"][: 2 - request.family.circular]
        for one in request.formulas:
            left = "p" if one.left == "p_1" else one.left
            if left not in allowed or (left == "p" and not one.intercept):
                raise ValueError(
                    f"With {what}, a formula describes {' or '.join(allowed)}"
                    f"{', and has no `0 +`' * (k == 2)}; got {one.text!r}. For any other, use "
                    "`estimate` with a number for `k`."
                )
        return request

    def with_swaps(self) -> Request:
        if not self.family.circular or self.smooth or not self.k:
            raise ValueError(
                "`non_targets` needs a circular family and a `k` of 1 or more, since swaps share "
                "the spread of component 0."
            )
        return replace(self, swap=True)

    @property
    def extras(self) -> tuple[str, ...]:
        return extra_components(self.swap, self.uniform)

    @property
    def components(self) -> list[int | str]:
        return component_names(self.k, self.extras)

    @property
    def size(self) -> int:
        return len(self.components)

    def setting(self, names: Iterable[str]) -> Setting | None:
        """That of the first of these names that the user set."""
        for name in names:
            if name in self.fixed:
                return Setting(name, self.fixed[name], True)
            if name in self.priors:
                return Setting(name, self.priors[name], False)
        return None

    def without_covariates(self) -> Request:
        priors, fixed = (
            {name: value for name, value in given.items() if not is_coefficient(name)}
            for given in (self.priors, self.fixed)
        )
        return replace(self, priors=priors, fixed=fixed, formulas=(), held={})


def names_a_term(name: Any) -> bool:
    """Whether a name in `priors` or `fixed` is like `p_1[age]` or `sd_mu[site]`."""
    return "[" in str(name)


def is_coefficient(name: Any) -> bool:
    """Whether a name in `priors` or `fixed` belongs to a formula or to the groups."""
    return names_a_term(name) or name == "sd_groups"


def read_settings(given: Any, name: str) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping | pd.Series):
        raise ValueError(f"`{name}` must be a dict keyed by parameter name; got {given!r}.")
    return {} if given is None else dict(given)
