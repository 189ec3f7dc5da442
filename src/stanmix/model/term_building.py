"""From a formula and the fitted covariates to terms, with their levels, centres and knots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from stanmix.arrays import Floats, Mask
from stanmix.model.terms import WEIGHTS, Catalytic, FixedTerms, Levels, Spline, through_knots
from stanmix.model.variables import (
    Product,
    Variable,
    coded,
    helmert,
    product_names,
    product_size,
    product_title,
)
from stanmix.parsing import arguments, formulas
from stanmix.parsing.labels import Label
from stanmix.parsing.tables import Column, Table

MAX_FIXED = 500
_KNOTS = 12
_FEWEST_KNOTS = 4
_SMOOTH_BANDS, _MOST_BANDS = 40, 50


@dataclass(frozen=True)
class Sample:
    """Distinct rows of covariates, and how many observations each has."""

    table: Table
    counts: Floats

    def complete(self, names: list[str]) -> Sample:
        """The observed rows that have all these covariates."""
        present = self.counts > 0
        for name in names:
            present &= ~self.table.columns[name].missing
        return Sample(self.table[np.flatnonzero(present)], self.counts[present])

    def mean(self, values: Floats | Mask) -> Floats:
        mean: Floats = self.counts @ values / self.counts.sum()
        return mean

    def levels(self, names: Sequence[str]) -> tuple[Label, ...]:
        """Those that are observed, of one factor or of several together."""
        return tuple(self.complete(list(names)).table.only(names).distinct()[0].row_labels())

    def variable(self, use: formulas.Use) -> Variable:
        """A number centred and scaled, or a factor with a column for every level."""
        name, own = use.column, self.complete([use.column])
        if use.form == "factor" or own.table.columns[name].labels is not None:
            levels = self.levels([name])
            variable = Variable(name, "every", levels)
            if len(levels) > 1:
                return variable
        else:
            variable = Variable(name, "log" if use.form == "log" else "number")
            x = variable.numbers(own.table)
            if len(x) and np.ptp(x) > 1e-13 * np.abs(x).max():
                centre = float(own.mean(x))
                scale = float(np.sqrt(own.mean(np.square(x - centre))))
                return replace(variable, centre=centre, scale=scale)
        raise ValueError(
            f"`{name}` is constant in the usable rows, so its effect can't be estimated. "
            "Take it out of the formula."
        )

    def products(self, products: tuple[formulas.Product, ...]) -> list[Product]:
        """With f and C(f) as one, where f is a factor."""
        variables = {use: self.variable(use) for product in products for use in product}
        found = (tuple(dict.fromkeys(variables[use] for use in product)) for product in products)
        return list({frozenset(product): product for product in found}.values())


def _in_own_units(variable: Variable) -> Variable:
    return replace(variable, centre=0.0, scale=1.0)


def spelt_out(products: list[Product], intercept: bool) -> tuple[list[Product], bool]:
    """The usual treatment coding, and whether it needs an intercept beside it."""
    present = {frozenset(product) for product in products}
    literal, spanned = [], False
    for product in products:
        own = []
        for variable in product:
            margin = frozenset(product) - {variable}
            reduced = margin in present if margin else intercept or spanned
            treatment = bool(variable.levels) and reduced
            own.append(replace(variable, coding="treatment") if treatment else variable)
        spanned |= all(variable.coding == "every" for variable in own)
        literal.append(tuple(map(_in_own_units, own)))
    return literal, intercept and not spanned


def _margins(product: Product, factors: bool) -> list[Product]:
    """What is left of it without any of its factors, or else without any of its numbers."""
    some = [variable for variable in product if bool(variable.levels) == factors]
    dropped = (out for size in range(len(some) + 1) for out in combinations(some, size))
    return [tuple(variable for variable in product if variable not in out) for out in dropped]


def _symmetric(products: list[Product], intercept: bool) -> tuple[list[Product], bool]:
    """Products that span the same space but favour no level and no origin, and whether that
    space holds a constant.
    """
    closed = {frozenset(one): one for product in products for one in _margins(product, True)}
    closed |= {frozenset(): ()} if intercept else {}
    symmetric = []
    for product in sorted(filter(None, closed.values()), key=len):
        # Centring a number would add the product's margins to the model.
        centred = all(frozenset(margin) in closed for margin in _margins(product, False))
        symmetric.append(
            tuple(
                replace(one, coding="contrasts")
                if one.levels
                else one
                if centred
                else replace(one, centre=0.0, scale=float(np.hypot(one.centre, one.scale)))
                for one in product
            )
        )
    return symmetric, frozenset() in closed


def _determining_rows(products: list[Product]) -> Table:
    """Made-up rows that determine every coefficient, even of levels that never meet in the data."""
    variables = list(dict.fromkeys(variable for product in products for variable in product))
    grids = []
    for product in products:
        sizes = [(len(one.levels) or 2) if one in product else 1 for one in variables]
        grids.append(np.indices(sizes).reshape(len(variables), -1))
    steps = np.hstack(grids)
    # A column may be used both as x and as log(x), so each variable gets one of its own.
    columns = {
        _own_column(one): Column(step, one.levels)
        if one.levels
        else Column(one.centre + one.scale * step)
        for one, step in zip(variables, steps, strict=True)
    }
    return Table(columns, steps.shape[1])


def _own_column(variable: Variable) -> str:
    return f"{bool(variable.levels)} {variable.title}"


def _on_determining_rows(products: list[Product], rows: Table) -> Floats:
    def renamed(one: Variable) -> Variable:
        return replace(one, column=_own_column(one), coding=one.coding if one.levels else "number")

    return coded(tuple(tuple(map(renamed, product)) for product in products), rows)


def _check_size(products: list[Product], rows: int) -> None:
    # Each number in a product doubles the rows that determine it.
    size = sum(max(product_size(product), 2 ** len(product) // 4) for product in products)
    if size > MAX_FIXED:
        largest = product_title(max(products, key=product_size))
        raise ValueError(
            f"The formula has {size:,} fixed coefficients, over the limit of {MAX_FIXED}. Most "
            f"belong to `{largest}`: make that a random term, as in (1 | g), or merge its levels."
        )
    arguments.check_cells(size * rows, "The covariates", "Round them, or use fewer terms.")


def refuse_collinear(products: list[Product], sample: Sample) -> None:
    """Of main effects only: the prior fills in for levels that never meet."""
    mains = [product for product in products if len(product) == 1]
    if len(mains) < 2:
        return
    values = coded(tuple(mains), sample.table)
    values -= values.mean(axis=0)
    square = values.T @ values / len(values)
    owner = np.repeat(np.arange(len(mains)), list(map(product_size, mains)))
    for last in range(1, len(mains)):
        own = owner <= last
        eigenvalues, vectors = np.linalg.eigh(square[own][:, own])
        if eigenvalues[0] < 1e-12 * eigenvalues[-1]:
            tied = np.unique(owner[own][np.abs(vectors[:, 0]) > 1e-4])
            titles = [f"`{product_title(mains[j])}`" for j in tied]
            raise ValueError(
                f"{titles[-1]} repeats what is in {' and '.join(titles[:-1])}, so their effects "
                "can't be told apart. Take one out of the formula; or, if one factor is nested in "
                "another, make the finer one random, as in (1 | g)."
            )


def fixed_terms(
    place: int, written: tuple[formulas.Product, ...], intercept: bool, sample: Sample
) -> FixedTerms | None:
    """None if they hold no constant, so that there is no typical row to centre them on."""
    products = sample.products(written)
    literal, beside = spelt_out(products, intercept)
    _check_size(literal, len(sample.table))
    symmetric, has_constant = _symmetric(products, intercept)
    if not has_constant:
        return None
    sample = sample.complete([one.column for product in products for one in product])
    refuse_collinear(symmetric, sample)
    means = sample.mean(coded(tuple(symmetric), sample.table))
    rows = _determining_rows(products)
    own = np.column_stack([_on_determining_rows(symmetric, rows) - means, np.ones(len(rows))])
    theirs = _on_determining_rows([*literal, *[()] * beside], rows)
    sizes = np.abs(theirs).max(axis=0)
    names = tuple(name for product in literal for name in product_names(product))
    if len(names) + beside != own.shape[1]:
        raise ValueError(
            f"The terms {', '.join(map(product_title, products))} overlap. Add their main "
            "effects, as in a*b."
        )
    report = (np.linalg.lstsq(theirs / sizes, own, rcond=0)[0] / sizes[:, None])[: len(names)]
    absolute = tuple(bool(share > 0.5) for share in report[:, -1])
    return FixedTerms(place, tuple(symmetric), means, names, report[:, :-1], absolute)


def literal_terms(place: int, written: tuple[formulas.Product, ...], sample: Sample) -> FixedTerms:
    """Terms with no intercept, whose coefficients are the reported ones but for their scale."""
    products = sample.products(written)
    literal = spelt_out(products, False)[0]
    refuse_collinear(
        _symmetric(products, True)[0],
        sample.complete([one.column for product in products for one in product]),
    )
    scaled = tuple(
        tuple(
            replace(one, scale=float(np.hypot(seen.centre, seen.scale)))
            for one, seen in zip(own, product, strict=True)
        )
        for own, product in zip(literal, products, strict=True)
    )
    names = tuple(name for product in literal for name in product_names(product))
    scales = [np.prod([one.scale for one in product]) for product in scaled]
    report = np.diag(1 / np.repeat(scales, list(map(product_size, scaled))))
    return FixedTerms(place, scaled, np.zeros(len(names)), names, report, (False,) * len(names))


def spline(place: int, smooth: formulas.Smooth, sample: Sample) -> Spline:
    """Independent standard normal coefficients give a curve whose prior is the usual penalty on
    the second derivative, with no straight part and a mean square of 1 over the rows.
    """
    by = None if smooth.by is None else sample.variable(formulas.Use(smooth.by, "factor"))
    sample = sample.complete([smooth.column])
    x = sample.table.columns[smooth.column].values
    if len(distinct := np.unique(x)) < _FEWEST_KNOTS:
        raise ValueError(
            f"s({smooth.column}) needs {_FEWEST_KNOTS} or more distinct values, and there are "
            f"{len(distinct)}. Write C({smooth.column}) to give each its own effect."
        )
    knots = np.quantile(distinct, np.linspace(0, 1, min(_KNOTS, len(distinct))))
    identity, gaps = np.eye(len(knots)), np.diff(knots) / np.ptp(knots)
    # A second derivative is linear between knots, so Simpson's rule is exact for its square.
    bends = through_knots(knots, identity, knots, 2)
    parts = (bends[1:], bends[:-1], bends[1:] + bends[:-1])
    penalty = sum(part.T @ (gaps[:, None] * part) for part in parts) / 6
    roughness, shapes = np.linalg.eigh(penalty)
    heights = shapes[:, 2:] / np.sqrt(roughness[2:])
    values, centre = through_knots(knots, heights, x), sample.mean(x)
    slopes = sample.mean((x - centre)[:, None] * values) / sample.mean(np.square(x - centre))
    heights = heights - sample.mean(values) - np.outer(knots - centre, slopes)
    heights /= np.sqrt(sample.mean(np.square(through_knots(knots, heights, x))).sum())
    return Spline(place, smooth.column, knots, heights, by)


def catalytic(infection: formulas.Infection, sample: Sample) -> Catalytic:
    name, sample = infection.column, sample.complete([infection.column])
    ages = sample.table.columns[name].values
    oldest, typical = float(ages.max()), float(sample.mean(np.maximum(ages, 0)))
    if typical <= 0:
        raise ValueError(f"catalytic({name}) needs times at risk, and none of `{name}` is above 0.")
    if infection.smooth:
        # The force changes fastest in the young, whose bands are therefore narrower.
        edges = oldest * np.linspace(0, 1, _SMOOTH_BANDS + 1) ** 1.5
        # A random walk would fall without end where no one is infected, and so diverge.
        waves, along = np.arange(1, _KNOTS), (np.arange(_SMOOTH_BANDS) + 0.5) / _SMOOTH_BANDS
        basis = np.cos(np.pi * np.outer(along, waves)) / (1 + np.square(waves / 3))
        places = np.searchsorted(edges, oldest * np.array([0.1, 0.4, 0.7])) - 1
        shown = {f"force[{name}={edges[j : j + 2].mean():.3g}]": int(j) for j in places}
        basis /= np.sqrt(np.square(basis).sum(axis=1).mean())
        return Catalytic(WEIGHTS, name, edges, basis, typical, shown)
    edges = np.array([0, *(x for x in infection.breaks if x), np.inf])
    if edges[-2] >= oldest or len(edges) > _MOST_BANDS + 1:
        raise ValueError(
            f"catalytic({name}) takes up to {_MOST_BANDS - 1} `breaks`, all below the highest "
            f"`{name}`, which is {oldest:g}; got {len(edges) - 2}, up to {edges[-2]:g}."
        )
    if len(edges) == 2:
        return Catalytic(WEIGHTS, name, edges, np.zeros((1, 1)), typical, {"force": 0})
    titles = [f"{low:g}-{high:g}".replace("-inf", "+") for low, high in pairwise(edges)]
    shown = {f"force[{name}={title}]": j for j, title in enumerate(titles)}
    return Catalytic(WEIGHTS, name, edges, helmert(len(titles)).T, typical, shown)


def random_terms(place: int, random: formulas.Random, sample: Sample) -> list[Levels]:
    """One for the intercept, and one for each column of the slopes."""
    levels = sample.levels(random.factors)
    if len(levels) < 2:
        raise ValueError(
            f"`{':'.join(random.factors)}` is constant in the usable rows, so its levels can't be "
            "compared. Take it out of the formula."
        )
    slopes, intercept = spelt_out(sample.products(random.slopes), random.intercept)
    _check_size(slopes, len(sample.table))
    return [
        Levels(place, random.factors, levels, slope, column)
        for slope in [()] * intercept + slopes
        for column in range(product_size(slope))
    ]
