"""A `Regression` as plain values, and back, as format version 2 has it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stanmix.model.regression import Effect, Regression
from stanmix.model.terms import Catalytic, Curve, FixedTerms, Levels, Spline, Term
from stanmix.model.variables import Variable
from stanmix.results.saved_labels import decode, encode
from stanmix.results.saved_parts import plain_prior, prior

type Saved = Mapping[str, Any]


def write(regression: Regression) -> dict[str, Any]:
    return {
        "formulas": regression.formulas,
        "swap": regression.swap,
        "terms": list(map(_placed_term, regression.terms)),
        "effects": [
            {
                "term": effect.term,
                "name": effect.name,
                "loading": effect.loading,
                "reports": effect.reports,
                "sd": plain_prior(effect.sd) if effect.sd else None,
                "priors": list(map(plain_prior, effect.priors)),
                "basis": effect.basis,
                "given": {name: plain_prior(one) for name, one in effect.given.items()},
                "of_groups": effect.of_groups,
            }
            for effect in regression.effects
        ],
    }


def read(saved: Saved) -> Regression:
    effects = (
        Effect(
            term=one["term"],
            name=one["name"],
            loading=np.array(one["loading"]),
            reports={name: np.array(contrast) for name, contrast in one["reports"].items()},
            sd=prior(one["sd"]) if one["sd"] else None,
            priors=tuple(map(prior, one["priors"])),
            basis=None if one["basis"] is None else np.array(one["basis"]),
            given={name: prior(own) for name, own in one["given"].items()},
            of_groups=one["of_groups"],
        )
        for one in saved["effects"]
    )
    terms = tuple(map(_term, saved["terms"]))
    return Regression(terms, tuple(effects), tuple(saved["formulas"]), saved.get("swap", 0))


def _placed_term(term: Term) -> dict[str, Any]:
    return {"place": term.place} | _plain_term(term)


def _plain_term(term: Term) -> dict[str, Any]:
    if isinstance(term, FixedTerms):
        return {
            "kind": "fixed",
            "products": [list(map(_plain_variable, product)) for product in term.products],
            "means": term.means,
            "names": term.names,
            "report": term.report,
            "absolute": term.absolute,
        }
    if isinstance(term, Spline):
        return {
            "kind": "spline",
            "column": term.column,
            "knots": term.knots,
            "heights": term.heights,
            "by": _plain_variable(term.by) if term.by else None,
        }
    if isinstance(term, Curve):
        along = _placed_term(term.along) if term.along else None
        return {"kind": "curve", "title": term.title, "basis": term.basis, "along": along}
    if isinstance(term, Catalytic):
        return {
            "kind": "catalytic",
            "column": term.column,
            "edges": term.edges,
            "basis": term.basis,
            "typical_age": term.typical_age,
            "shown": term.shown,
        }
    return {
        "kind": "levels",
        "factors": term.factors,
        "levels": list(map(encode, term.levels)),
        "slope": list(map(_plain_variable, term.slope)),
        "slope_column": term.slope_column,
    }


def _term(saved: Saved) -> Term:
    if saved["kind"] == "fixed":
        return FixedTerms(
            place=saved["place"],
            products=tuple(tuple(map(_variable, product)) for product in saved["products"]),
            means=np.array(saved["means"]),
            names=tuple(saved["names"]),
            report=np.array(saved["report"]),
            absolute=tuple(saved["absolute"]),
        )
    if saved["kind"] == "spline":
        return Spline(
            place=saved["place"],
            column=saved["column"],
            knots=np.array(saved["knots"]),
            heights=np.array(saved["heights"]),
            by=_variable(saved["by"]) if saved["by"] else None,
        )
    if saved["kind"] == "curve":
        along: Any = _term(saved["along"]) if saved.get("along") else None
        return Curve(saved["place"], saved["title"], np.array(saved["basis"]), along)
    if saved["kind"] == "catalytic":
        return Catalytic(
            place=saved["place"],
            column=saved["column"],
            edges=np.array(saved["edges"]),
            basis=np.array(saved["basis"]),
            typical_age=saved["typical_age"],
            shown=saved["shown"],
        )
    return Levels(
        place=saved["place"],
        factors=tuple(saved["factors"]),
        levels=tuple(map(decode, saved["levels"])),
        slope=tuple(map(_variable, saved["slope"])),
        slope_column=saved["slope_column"],
    )


def _plain_variable(variable: Variable) -> dict[str, Any]:
    return {
        "column": variable.column,
        "coding": variable.coding,
        "levels": list(map(encode, variable.levels)),
        "centre": variable.centre,
        "scale": variable.scale,
    }


def _variable(saved: Saved) -> Variable:
    levels = tuple(map(decode, saved["levels"]))
    return Variable(saved["column"], saved["coding"], levels, saved["centre"], saved["scale"])
