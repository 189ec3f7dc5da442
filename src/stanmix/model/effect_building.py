"""From formulas, `groups` and the user's priors to a `Regression`."""

from dataclasses import replace
from typing import Any

import numpy as np

from stanmix.arrays import Floats
from stanmix.model import prior_input, term_building
from stanmix.model.naming import coefficient_name, sd_name, unit_of
from stanmix.model.priors import Prior
from stanmix.model.regression import GROUP, Effect, Regression, weight_contrasts
from stanmix.model.request import Request
from stanmix.model.spaces import Line, Space
from stanmix.model.targets import Target, targets_of
from stanmix.model.term_building import Sample
from stanmix.model.terms import (
    CURVE,
    MEAN,
    SPREAD,
    WEIGHTS,
    Curve,
    FixedTerms,
    Levels,
    Spline,
    Term,
    factor_of,
)
from stanmix.model.variables import Product, Variable, coded, product_size, product_title
from stanmix.parsing import arguments
from stanmix.parsing.formulas import Formula, Infection, nearest
from stanmix.parsing.labels import Label

# Coefficients outside the largest factor are whitened together, at a cost of their square.
MAX_DENSE = 1500
_MAX_SD = 20.0
_MAX_SD_PRIOR = 100.0
# Of the log of each band's force of infection, about their mean.
_BAND_SD = 2.5


def build_regression(
    request: Request, space: Space, everyone: Sample, sample: Sample, groups: tuple[Label, ...]
) -> tuple[Regression, dict[str, Any]]:
    """The regression, and the typical values that formulas with no intercept hold fixed.

    Args:
        everyone: The rows that inform the components, which unlike `sample` include controls.
    """
    builder = _Builder(request, space)
    if groups:
        builder.add_groups(groups)
    for formula, place, targets in targets_of(request):
        builder.add(formula, place, targets, sample if place == WEIGHTS else everyone)
    return builder.finished(), builder.held


def refuse_many_dense(count: int) -> None:
    if count > MAX_DENSE:
        raise ValueError(
            f"The formulas have {count:,} coefficients outside their largest random factor, "
            f"over the limit of {MAX_DENSE:,}. Merge levels, or drop a term."
        )


def group_effect(term: int, size: int, sd: Prior) -> Effect:
    return Effect(term, "p", weight_contrasts(size), {}, sd, of_groups=True)


class _Builder:
    def __init__(self, request: Request, space: Space) -> None:
        self.request, self.space = request, space
        self.terms: list[Term] = []
        self.effects: list[Effect] = []
        self.held: dict[str, Any] = {}
        self.settable: set[str] = set()
        self.moved: dict[frozenset[Variable], list[Floats]] = {}  # the means, by each product

    def add_groups(self, groups: tuple[Label, ...]) -> None:
        if self.request.size < 2 and self.request.smooth:
            sd = self._sd(["sd_groups", f"sd_shape[{GROUP}]"], CURVE)
            self._add_curve(Levels(CURVE, (GROUP,), groups), GROUP, sd, of_groups=True)
            return
        if self.request.size < 2:
            raise ValueError(
                'Groups change only the weights, and a single component has none. Use k="smooth", '
                'or 2 or more; a formula such as "mu ~ (1 | site)"; or fit each group apart with '
                "estimate_many(y, family, by=groups)."
            )
        self.terms.append(Levels(WEIGHTS, (GROUP,), groups))
        self.effects.append(group_effect(0, self.request.size, self._sd(["sd_groups"], WEIGHTS)))

    def add(self, formula: Formula, place: int, targets: list[Target], sample: Sample) -> None:
        if place == CURVE:
            self._add_fixed_curves(formula, sample)
        elif formula.products:
            self._add_fixed(formula, place, targets, sample)
        elif not formula.intercept:
            self._hold(formula, place, targets)
        if formula.infection:
            self._add_catalytic(formula, formula.infection, place, targets[0], sample)
        terms: list[Spline | Levels] = [
            term_building.spline(place, smooth, sample) for smooth in formula.smooths
        ]
        for random in formula.randoms:
            terms += term_building.random_terms(place, random, sample)
        for term in {term.title: term for term in terms}.values():
            if (
                place in (WEIGHTS, CURVE)
                and term.title == GROUP
                and self.effects[:1]
                and self.effects[0].of_groups
            ):
                continue
            size = 1.0
            if isinstance(term, Levels) and term.slope:
                own = sample.complete(term.covariates)
                values = coded((term.slope,), own.table)[:, term.slope_column]
                size = float(np.sqrt(own.mean(values**2) / (own.mean(values != 0) or 1))) or 1.0
            if place == CURVE:
                self._add_curve(term, term.title, self._shape_sd(term.title, size))
                continue
            self.terms.append(term)
            for target in targets:
                names = [sd_name(name, term) for name in (target.name, target.stem)]
                unit = unit_of(place, self.space)
                sd = self._sd(names, place, size)
                given = {names[0]: sd.rescaled(0, unit)} if self._setting(names) else {}
                self._append(target, sd=sd, given=given)

    def _add_fixed_curves(self, formula: Formula, sample: Sample) -> None:
        """A curve has too many coefficients for a fixed prior, so each product learns its sd."""
        if not formula.products:
            return
        whole = term_building.fixed_terms(CURVE, formula.products, formula.intercept, sample)
        if whole is None:
            raise ValueError(
                f"The formula {formula.text!r} has no intercept, but each row's curve is measured "
                "from the typical row's. Drop `0 +`."
            )
        ends = np.cumsum(list(map(product_size, whole.products)))
        for product, means in zip(whole.products, np.split(whole.means, ends), strict=False):
            term = FixedTerms(CURVE, (product,), means, (), np.zeros((0, len(means))), ())
            self._add_curve(term, product_title(product), self._shape_sd(product_title(product)))

    def _shape_sd(self, title: str, size: float = 1) -> Prior:
        return self._sd([coefficient_name("sd_shape", title)], CURVE, size)

    def _add_curve(
        self, along: FixedTerms | Spline | Levels, title: str, sd: Prior, of_groups: bool = False
    ) -> None:
        """Its harmonics come later, with the kernels."""
        name = "sd_groups" if of_groups else coefficient_name("sd_shape", title)
        # In `year + (1 | year)`, the levels need a name of their own.
        if any(getattr(term, "title", "") == name for term in self.terms):
            name = coefficient_name("sd_shape", f"1|{title}")
        self.terms.append(Curve(CURVE, name, np.ones((1, 1)), along))
        effect = Effect(len(self.terms) - 1, "shape", np.ones((1, 1)), {}, sd, of_groups=of_groups)
        self.effects.append(effect)

    def _add_catalytic(
        self, formula: Formula, infection: Infection, place: int, target: Target, sample: Sample
    ) -> None:
        if place != WEIGHTS or self.request.size != 2 or self.space.circular:
            raise ValueError(
                f"The formula {formula.text!r} has a force of infection, which describes `p` of "
                "two classes on the line. Use estimate_prevalence, or k=2."
            )
        if not formula.intercept:
            raise ValueError(f"The formula {formula.text!r} can't have both catalytic() and `0 +`.")
        self.terms.append(term := term_building.catalytic(infection, sample))
        if infection.smooth:
            names = [sd_name(name, term) for name in (target.name, target.stem)]
            sd = self._sd(names, WEIGHTS)
            self._append(target, sd=sd, given={names[0]: sd} if self._setting(names) else {})
        else:
            # A constant force follows from the typical row's weight alone.
            prior = Prior.normal(_BAND_SD) if term.basis.any() else Prior.fixed_at(0)
            self._append(target, priors=(prior,) * term.size)

    def _append(self, target: Target, **priors: Any) -> None:
        term = len(self.terms) - 1
        self.effects.append(Effect(term, target.name, target.loading, target.reports, **priors))

    def _setting(self, names: list[str]) -> tuple[str, Any, bool] | None:
        """The first of these names that the user set, its value, and whether it is fixed."""
        self.settable |= set(names)
        for name in names:
            if name in self.request.fixed:
                return name, self.request.fixed[name], True
            if name in self.request.priors:
                return name, self.request.priors[name], False
        return None

    def _sd(self, names: list[str], place: int, size: float = 1) -> Prior:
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

    def _given(
        self, target: Target, term: FixedTerms, titles: list[str]
    ) -> dict[tuple[str, int], Prior]:
        """The user's priors, by the parameter and the place of the reported coefficient.

        `titles` names the whole term of each.
        """
        given = {}
        for parameter in target.reports:
            for j, own in enumerate(term.names):
                names = [
                    coefficient_name(name, title)
                    for name in (parameter, target.stem)
                    for title in (own, titles[j])
                ]
                if setting := self._setting(names):
                    name, value, fixed = setting
                    given[parameter, j] = (
                        Prior.fixed_at(arguments.finite_number(value, name))
                        if fixed
                        else prior_input.coefficient_prior(value, name)
                    )
        return given

    def _add_fixed(
        self, formula: Formula, place: int, targets: list[Target], sample: Sample
    ) -> None:
        shifts = formula.left == "shift"
        term = term_building.fixed_terms(place, formula.products, formula.intercept, sample)
        if shifts and not formula.intercept:
            raise ValueError(
                f"The formula {formula.text!r} has no intercept, but a shift is measured from the "
                "typical row. Drop `0 +`, or describe `mu`."
            )
        if term and shifts:
            term = replace(term, absolute=(False,) * len(term.names))
        products = sample.products(formula.products)
        literal = term_building.spelt_out(products, formula.intercept)[0]
        titles = [product_title(one) for one in literal for _ in range(product_size(one))]
        self._refuse_twice_moved(place, products, targets)
        # A prior on a level's own value leaves the typical value no freedom.
        absolute = term and any(
            term.absolute[j] for target in targets for _, j in self._given(target, term, titles)
        )
        scales = np.ones(term.size if term else 1) * self._default_scale(place)
        if term is None or absolute:
            self._hold(formula, place, targets)
            term = term_building.literal_terms(place, formula.products, sample)
            scales = np.full(term.size, 2 * scales[0] + self._distance_to_origin(place))
        if place == MEAN and self.space.circular:
            scales = np.minimum(scales, _unwrapping_scales(term, sample))
        self.terms.append(term)
        for target in targets:
            self._append(target, **self._fixed_priors(target, term, titles, scales))

    def _default_scale(self, place: int) -> float:
        """Of the effect of a level, or of one sd of a number, on the internal link scale."""
        if place == MEAN and self.space.circular:
            return 1.5
        return 2.5 if place in (WEIGHTS, MEAN) else 1.0

    def _distance_to_origin(self, place: int) -> float:
        """About how far the data's own value lies from the link's 0."""
        if not isinstance(self.space, Line) or place not in (MEAN, SPREAD):
            return 0.0
        centre, scale = self.space.centre, self.space.scale
        return abs(centre / scale if place == MEAN else float(np.log(scale)))

    def _fixed_priors(
        self, target: Target, term: FixedTerms, titles: list[str], scales: Floats
    ) -> dict[str, Any]:
        scales = np.tile(scales, len(target.loading))
        if not (given := self._given(target, term, titles)):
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

    def _hold(self, formula: Formula, place: int, targets: list[Target]) -> None:
        """Fix the typical value where its link is 0, as a formula with no intercept says."""
        request, why = self.request, f"The formula {formula.text!r} has no intercept"
        if formula.left == "shift":
            return
        moved = sum(len(target.loading) for target in targets)
        if (place == MEAN and request.k > 1) or (place == WEIGHTS and moved < request.size - 1):
            raise ValueError(
                f"{why}, or priors on its levels' own values, which leaves the components no "
                "typical value to be told apart by. Drop `0 +`, and set priors on differences."
            )
        held: dict[str, Any]
        if place == WEIGHTS:
            held = {"p": [1 / request.size] * request.size}
        else:
            held = {target.name: request.family.links[place].origin for target in targets}
        stems = {target.stem for target in targets} | {target.name for target in targets}
        if clash := sorted(stems & {*request.priors, *request.fixed}):
            raise ValueError(f"{why}, so `{clash[0]}` can't be set. Drop one or the other.")
        self.held |= held

    def finished(self) -> Regression:
        for argument, given in (("priors", self.request.priors), ("fixed", self.request.fixed)):
            for name in given:
                if "[" in str(name) and name not in self.settable:
                    raise ValueError(
                        f"`{argument}` names {name!r}, which is no coefficient of this model. "
                        + nearest(name, sorted(self.settable))
                    )
        by_factor: dict[tuple[str, ...], int] = {}
        for effect in self.effects:
            if term := factor_of(self.terms[effect.term]):
                size = term.size * len(effect.loading)
                by_factor[term.factors] = by_factor.get(term.factors, 0) + size
        largest = max(by_factor, key=by_factor.__getitem__, default=None)

        def stage(effect: Effect) -> int:
            factor = factor_of(self.terms[effect.term])
            return bool(effect.sd) + (factor is not None and factor.factors == largest)

        effects = tuple(sorted(self.effects, key=stage))
        texts = tuple(formula.text for formula in self.request.formulas)
        regression = Regression(
            tuple(self.terms), effects, texts, self.request.k * self.request.swap
        )
        if regression.moves_shape and regression.moves(MEAN):
            raise ValueError(
                "A smooth fit can't have both a `shift` and a curve for each group, since a curve "
                "can move by itself. Put all the terms in the formula of `shape`."
            )
        refuse_many_dense(sum(regression.sizes) - max(by_factor.values(), default=0))
        return regression

    def _refuse_twice_moved(
        self, place: int, products: list[Product], targets: list[Target]
    ) -> None:
        for product in products if place == MEAN else ():
            loadings = self.moved.setdefault(frozenset(product), [])
            loadings += [target.loading for target in targets]
            if np.linalg.matrix_rank(np.vstack(loadings)) < len(loadings):
                raise ValueError(
                    f"`{product_title(product)}` is in the formulas of both shift and mu, so its "
                    "effects can't be told apart. Keep it in shift for one effect, or in mu for "
                    "one per component."
                )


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
