"""From formulas, `groups` and the user's priors to a `Regression`."""

from dataclasses import replace
from typing import Any

import numpy as np

from stanmix.arrays import Floats
from stanmix.model import term_building
from stanmix.model.effect_priors import EffectPriors
from stanmix.model.naming import coefficient_name
from stanmix.model.priors import Prior
from stanmix.model.regression import GROUP, Effect, Regression, weight_contrasts
from stanmix.model.request import Request
from stanmix.model.spaces import Space
from stanmix.model.targets import Target, targets_of
from stanmix.model.term_building import Sample
from stanmix.model.terms import (
    CURVE,
    MEAN,
    WEIGHTS,
    Catalytic,
    Curve,
    FixedTerms,
    Levels,
    Spline,
    Term,
    factor_of,
)
from stanmix.model.variables import Product, Variable, coded, product_size, product_title
from stanmix.parsing.formulas import Formula, Infection
from stanmix.parsing.labels import Label

# Coefficients outside the largest factor are whitened together, at a cost of their square.
MAX_DENSE = 1500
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
        self.priors = EffectPriors(request, space)
        self.moved: dict[frozenset[Variable], list[Floats]] = {}  # the means, by each product

    def add_groups(self, groups: tuple[Label, ...]) -> None:
        if self.request.size < 2 and self.request.smooth:
            sd = self.priors.sd(["sd_groups", _curve_name(GROUP)], CURVE)
            self._add_curve(Levels(CURVE, (GROUP,), groups), "sd_groups", sd, of_groups=True)
            return
        if self.request.size < 2:
            raise ValueError(
                'Groups change only the weights, and a single component has none. Use k="smooth", '
                'or 2 or more; a formula such as "mu ~ (1 | site)"; or fit each group apart with '
                "estimate_many(y, family, by=groups)."
            )
        self.terms.append(Levels(WEIGHTS, (GROUP,), groups))
        sd = self.priors.sd(["sd_groups"], WEIGHTS)
        self.effects.append(group_effect(0, self.request.size, sd))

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
        # `groups` has added this term already.
        grouped = place in (WEIGHTS, CURVE) and any(effect.of_groups for effect in self.effects)
        for term in {term.title: term for term in terms}.values():
            if not (grouped and term.title == GROUP):
                self._add_random(term, targets, _slope_size(term, sample))

    def _add_random(
        self, term: Spline | Levels | Catalytic, targets: list[Target], size: float = 1
    ) -> None:
        titles = [term.title, *([term.whole_title] if isinstance(term, Levels) else [])]
        if term.place == CURVE and not isinstance(term, Catalytic):
            names = list(map(_curve_name, titles))
            # In `year + (1 | year)`, the levels need a name of their own.
            if any(isinstance(one, Curve) and one.title == names[0] for one in self.terms):
                names.insert(0, _curve_name(f"1|{term.title}"))
            self._add_curve(term, names[0], self.priors.sd(names, CURVE, size))
            return
        self.terms.append(term)
        for target in targets:
            self._append(target, **self.priors.of_random(target, term.place, titles, size))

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
            name = _curve_name(product_title(product))
            self._add_curve(term, name, self.priors.sd([name], CURVE))

    def _add_curve(
        self, along: FixedTerms | Spline | Levels, name: str, sd: Prior, of_groups: bool = False
    ) -> None:
        """Its harmonics come later, with the kernels."""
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
        term = term_building.catalytic(infection, sample)
        if infection.smooth:
            self._add_random(term, [target])
        else:
            self.terms.append(term)
            # A constant force follows from the typical row's weight alone.
            prior = Prior.normal(_BAND_SD) if term.basis.any() else Prior.fixed_at(0)
            self._append(target, priors=(prior,) * term.size)

    def _append(self, target: Target, **priors: Any) -> None:
        term = len(self.terms) - 1
        self.effects.append(Effect(term, target.name, target.loading, target.reports, **priors))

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
        own_level = self.priors.first_absolute(targets, term, titles) if term else ""
        centred = term is not None and not own_level
        if term is None or own_level:
            self._hold(formula, place, targets, own_level)
            term = term_building.literal_terms(place, formula.products, sample)
        scales = self.priors.default_scales(term, sample, centred)
        self.terms.append(term)
        for target in targets:
            self._append(target, **self.priors.of_fixed(target, term, titles, scales))

    def _hold(
        self, formula: Formula, place: int, targets: list[Target], own_level: str = ""
    ) -> None:
        """Fix the typical value where its link is 0, as a formula with no intercept says.

        Args:
            own_level: The coefficient whose prior took the intercept's place, if any.
        """
        if formula.left == "shift":
            return
        request = self.request
        why, remedy = f"The formula {formula.text!r} has no intercept", "Drop `0 +`"
        if own_level:
            why = f"`{own_level}` sets a level's own value, so {formula.text!r} has no intercept"
            remedy = "Give it an intercept and main effects, and set a difference between levels"
        if place == MEAN and request.k > 1:
            raise ValueError(
                f"{why}, but two or more components need one: they are told apart by their means "
                f"in the typical row. {remedy}."
            )
        if place == WEIGHTS and sum(len(one.loading) for one in targets) < request.size - 1:
            raise ValueError(
                f"{why}, which would fix the typical value of every weight, and it describes only "
                f"some. {remedy}; or describe them all, with `p` on the left."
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
        self.priors.refuse_unused()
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


def _curve_name(title: str) -> str:
    return coefficient_name("sd_shape", title)


def _slope_size(term: Spline | Levels, sample: Sample) -> float:
    """The root mean square of a random slope's non-zero values; 1 for any other term."""
    if not (isinstance(term, Levels) and term.slope):
        return 1.0
    own = sample.complete(term.covariates)
    values = coded((term.slope,), own.table)[:, term.slope_column]
    return float(np.sqrt(own.mean(values**2) / (own.mean(values != 0) or 1))) or 1.0
