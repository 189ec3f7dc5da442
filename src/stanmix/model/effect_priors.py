"""The priors of coefficients and of random terms' sds: the user's, or else the defaults."""

from typing import Any

import numpy as np

from stanmix.arrays import Floats
from stanmix.model import prior_input
from stanmix.model.naming import coefficient_name, unit_of
from stanmix.model.priors import Prior
from stanmix.model.request import Request, Setting, names_a_term
from stanmix.model.spaces import Line, Space
from stanmix.model.targets import Target
from stanmix.model.term_building import Sample
from stanmix.model.terms import MEAN, SPREAD, WEIGHTS, FixedTerms
from stanmix.model.variables import product_size
from stanmix.parsing import arguments
from stanmix.parsing.labels import nearest

_MAX_SD = 20.0
_MAX_SD_PRIOR = 100.0


class EffectPriors:
    """It remembers the names that it has looked for, so that any other can be refused."""

    def __init__(self, request: Request, space: Space) -> None:
        self.request, self.space = request, space
        self.settable: set[str] = set()

    def refuse_unused(self) -> None:
        for argument, given in (("priors", self.request.priors), ("fixed", self.request.fixed)):
            for name in given:
                if names_a_term(name) and name not in self.settable:
                    raise ValueError(
                        f"`{argument}` names {name!r}, which is no coefficient of this model. "
                        + nearest(name, sorted(self.settable))
                    )

    def sd(self, names: list[str], place: int, size: float = 1) -> Prior:
        """`size` is that of a slope's covariate."""
        scale, unit = 2.0 if place == WEIGHTS else 1.0, unit_of(place, self.space)
        is_mean = place == MEAN
        if not (setting := self._setting(names)):
            return Prior("norm", 0, _MAX_SD / size, scale=scale / size)
        name, value, fixed = setting
        if not fixed:
            highest = _MAX_SD_PRIOR * unit * (1e4 if is_mean else 1) / size
            return prior_input.positive_prior(value, name, highest, False).rescaled(0, 1 / unit)
        # Only a link's exponential sets a limit.
        highest = np.inf if is_mean else _MAX_SD / size
        if not 0 <= arguments.finite_number(value, name) <= highest:
            raise ValueError(f"`{name}` must lie from 0 to {highest:g}; got {value:g}.")
        return Prior.fixed_at(value / unit)

    def of_random(
        self, target: Target, place: int, titles: list[str], size: float
    ) -> dict[str, Any]:
        """The fields of a random term's `Effect`. Its own title comes first."""
        parameters = (target.name, target.stem)
        names = [coefficient_name(f"sd_{one}", title) for one in parameters for title in titles]
        sd = self.sd(names, place, size)
        in_own_units = sd.rescaled(0, unit_of(place, self.space))
        return {"sd": sd, "given": {names[0]: in_own_units} if self._setting(names) else {}}

    def of_fixed(
        self, target: Target, term: FixedTerms, titles: list[str], scales: Floats
    ) -> dict[str, Any]:
        """The fields of a fixed term's `Effect`. `titles` names each coefficient's whole term."""
        scales = np.tile(scales, len(target.loading))
        given = {
            key: Prior.fixed_at(arguments.finite_number(value, name))
            if fixed
            else prior_input.coefficient_prior(value, name)
            for key, (name, value, fixed) in self._settings(target, term, titles).items()
        }
        if not given:
            return {"priors": tuple(map(Prior.normal, scales))}
        # The named coefficients become free values themselves. The rest keep their default
        # prior, given those.
        named = scales * np.array(
            [np.kron(target.loading @ target.reports[name], term.report[j]) for name, j in given]
        )
        sizes = np.linalg.norm(named, axis=1)
        left, singular, right = np.linalg.svd(named / sizes[:, None])
        inverse = right[: len(given)].T / singular @ left.T
        unit = unit_of(term.place, self.space)
        own = [
            p.rescaled(0, 1 / (unit * size)) for p, size in zip(given.values(), sizes, strict=True)
        ]
        return {
            "priors": (*own, *[Prior.normal(1)] * (len(scales) - len(given))),
            "basis": scales[:, None] * np.hstack([inverse, right[len(given) :].T]),
            "given": {coefficient_name(n, term.names[j]): p for (n, j), p in given.items()},
        }

    def first_absolute(self, targets: list[Target], term: FixedTerms, titles: list[str]) -> str:
        """The name, if any, by which the user set a level's own value and not a difference."""
        for target in targets:
            for (_, j), setting in self._settings(target, term, titles).items():
                if term.absolute[j]:
                    return setting.name
        return ""

    def default_scales(self, term: FixedTerms, sample: Sample, centred: bool) -> Floats:
        """Of the effect of each level, or of one sd of a number, on the internal link scale.

        Args:
            centred: Whether effects are measured from the typical row, and not from the link's 0.
        """
        turning = term.place == MEAN and self.space.circular
        scale = 1.5 if turning else 2.5 if term.place in (WEIGHTS, MEAN) else 1.0
        scale = scale if centred else 2 * scale + self._distance_to_origin(term.place)
        scales: Floats = np.full(term.size, scale)
        return np.minimum(scales, _unwrapping_scales(term, sample)) if turning else scales

    def _distance_to_origin(self, place: int) -> float:
        """About how far the data's own value lies from the link's 0."""
        if not isinstance(self.space, Line) or place not in (MEAN, SPREAD):
            return 0.0
        centre, scale = self.space.centre, self.space.scale
        return abs(centre / scale if place == MEAN else float(np.log(scale)))

    def _setting(self, names: list[str]) -> Setting | None:
        self.settable |= set(names)
        return self.request.setting(names)

    def _settings(
        self, target: Target, term: FixedTerms, titles: list[str]
    ) -> dict[tuple[str, int], Setting]:
        """By the parameter and the place of the reported coefficient."""
        found = {}
        for parameter in target.reports:
            for j, own in enumerate(term.names):
                names = [
                    coefficient_name(name, title)
                    for name in (parameter, target.stem)
                    for title in (own, titles[j])
                ]
                if setting := self._setting(names):
                    found[parameter, j] = setting
        return found


def _unwrapping_scales(term: FixedTerms, sample: Sample) -> Floats:
    """Prior sds under which half a turn between neighbouring values is over three sds out."""
    scales = []
    for product in term.products:
        gaps = [
            np.median(np.diff(np.unique(one.coded(sample.complete([one.column]).table))))
            for one in product
            if not one.levels
        ]
        scales += [1 / np.prod(gaps) if gaps else np.inf] * product_size(product)
    return np.array(scales)
