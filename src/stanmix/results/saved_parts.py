"""The parts of a saved fit's header that format versions 1 and 2 share.

Every key is spelt out, so that classes can change without changing what a file means.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import AnyArray
from stanmix.backend.output import STATISTICS
from stanmix.data.covariates import Data
from stanmix.data.observations import Observations, design_of
from stanmix.data.rounding import Rounding
from stanmix.data.rows import Rows
from stanmix.inference.posterior import Posterior
from stanmix.model.families import Family, family_named
from stanmix.model.families.kernels import Kernels
from stanmix.model.families.round_kernels import RoundKernels
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior
from stanmix.model.regression import Regression
from stanmix.model.smooth import Smooth
from stanmix.model.spaces import Circle, Line, Space
from stanmix.model.specification import Model
from stanmix.model.split import Split
from stanmix.model.valleys import Valley
from stanmix.results import saved_index

_STATISTICS = ("lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy")
_MEASURES = ["ess_bulk", "ess_tail", "r_hat"]

type Header = Mapping[str, Any]


def header_of(
    model: Model, observations: Observations, posterior: Posterior, is_prior: bool
) -> dict[str, Any]:
    space, rounding = model.space, observations.rounding
    return {
        "model": {
            "family": model.family.name,
            "space": _keys(space, "period name" if space.circular else "log centre scale"),
            "means": list(map(plain_prior, model.means)),
            "spreads": list(map(plain_prior, model.spreads)),
            "shapes": [list(map(plain_prior, priors)) for priors in model.shapes],
            **_keys(model, "uniform equal_spread lowest alpha floor controlled grid"),
            **_keys(model, "conditional mastiff_names opposite swap"),
            "smooth": _plain_smooth(model.smooth) if model.smooth else None,
        },
        "rounding": _keys(rounding, "step down ratio inferred") if rounding else None,
        "limits": observations.limits,
        "missing": observations.rows.missing,
        **saved_index.write(observations.rows.index),
        "is_prior": is_prior,
        "diagnosed": list(posterior.convergence.index),
        "run": _keys(posterior, "reruns mode_masses nodes compression_error"),
    }


def _keys(source: Any, names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names.split()}


def _plain_smooth(smooth: Smooth) -> dict[str, Any]:
    measures = "x steepness probability clear share_above excess overlap low high"
    return {
        **_keys(smooth.kernels, "centres widths visible"),
        **_keys(smooth, "share evidence"),
        "valleys": [_keys(valley, measures) for valley in smooth.valleys],
    }


def _smooth(saved: Header, family: Family) -> Smooth:
    centres, widths, (low, high) = (np.array(saved[x]) for x in ("centres", "widths", "visible"))
    kind = RoundKernels if family.circular else Kernels
    kernels = kind(family.name, family.log, centres=centres, widths=widths, visible=(low, high))
    valleys = tuple(
        Valley(
            x=own["x"],
            steepness=own["steepness"],
            probability=own["probability"],
            clear=own["clear"],
            share_above=own["share_above"],
            excess=own["excess"],
            overlap=own["overlap"],
            low=own["low"],
            high=own["high"],
        )
        for own in saved["valleys"]
    )
    return Smooth(kernels, np.array(saved["share"]), valleys, saved["evidence"])


def plain_prior(one: Prior) -> dict[str, Any]:
    return _keys(one, "kind lower upper shapes loc scale")


def model(saved: Header, regression: Regression) -> Model:
    family = family_named(saved["family"])
    smooth = _smooth(saved["smooth"], family) if saved.get("smooth") else None
    return Model(
        family=smooth.kernels if smooth else family,
        smooth=smooth,
        space=_space(saved["space"]),
        uniform=saved["uniform"],
        equal_spread=saved["equal_spread"],
        regression=regression,
        means=tuple(map(prior, saved["means"])),
        spreads=tuple(map(prior, saved["spreads"])),
        lowest=tuple(saved["lowest"]),
        alpha=tuple(saved["alpha"]),
        shapes=tuple(tuple(map(prior, own)) for own in saved.get("shapes", ())),
        floor=saved["floor"],
        controlled=tuple(saved["controlled"]),
        grid=tuple((spread, chance) for spread, chance in saved["grid"]),
        conditional=saved["conditional"],
        mastiff_names=saved["mastiff_names"],
        opposite=saved.get("opposite", False),
        swap=saved.get("swap", False),
    )


def _space(saved: Header) -> Space:
    if "period" in saved:
        return Circle(period=saved["period"], name=saved["name"])
    return Line(log=saved["log"], centre=saved["centre"], scale=saved["scale"])


def prior(saved: Header) -> Prior:
    return Prior(
        kind=saved["kind"],
        lower=saved["lower"],
        upper=saved["upper"],
        shapes=tuple(saved["shapes"]),
        loc=saved["loc"],
        scale=saved["scale"],
    )


def observations(header: Header, rows: Rows, fitted: Model, data: Data) -> Observations:
    rounding = None
    if saved := header["rounding"]:
        rounding = Rounding(
            step=saved["step"], down=saved["down"], ratio=saved["ratio"], inferred=saved["inferred"]
        )
    lower, upper = header["limits"]
    design = design_of(fitted.regression, rows)
    return Observations(rows, fitted.space, rounding, (lower, upper), design, data)


def posterior(header: Header, arrays: Mapping[str, AnyArray], params: Params) -> Posterior:
    run, split = header["run"], None
    if "split_p" in arrays:
        split = Split(arrays["split_p"], arrays["split_shapes"], arrays["split_prevalence"])
    return Posterior(
        params=params,
        statistics=arrays["statistics"][..., [_STATISTICS.index(name) for name in STATISTICS]],
        convergence=pd.DataFrame(arrays.get("convergence"), header["diagnosed"], _MEASURES, float),
        reruns=run["reruns"],
        mode_masses=tuple(run["mode_masses"]),
        nodes=run["nodes"],
        compression_error=run["compression_error"],
        split=split,
    )
