"""The reader of format version 1, which docs/saved-fits.md describes.

Every key is spelt out and none is taken from a class's fields, so when a class changes, this is
the one place that turns old files into it.
"""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from stanmix.arrays import Floats
from stanmix.backend.output import STATISTICS
from stanmix.data.observations import Observations
from stanmix.data.rounding import Rounding
from stanmix.data.rows import Rows
from stanmix.inference.posterior import Posterior
from stanmix.model.families import family_named
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior
from stanmix.model.spaces import Circle, Line, Space
from stanmix.model.specification import Model
from stanmix.parsing.alignment import RowIndex
from stanmix.results import saved_labels

_STATISTICS = ("lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy")
_MEASURES = ["ess_bulk", "ess_tail", "r_hat"]

Header = Mapping[str, Any]


def read(arrays: Mapping[str, Floats]) -> tuple[Model, Observations, Posterior, bool]:
    """From the variables of the file's `stanmix` group. The last says whether it is a prior."""
    header = json.loads(arrays["header"].tobytes())
    model = _model(header["model"], header.get("labels"))
    observations = _observations(header, arrays, model)
    return model, observations, _posterior(header, arrays), header["is_prior"]


def _model(saved: Header, labels: Header | None) -> Model:
    return Model(
        family=family_named(saved["family"]),
        space=_space(saved["space"]),
        uniform=saved["uniform"],
        equal_spread=saved["equal_spread"],
        groups=tuple(map(saved_labels.decode, (labels or saved)["groups"])),
        means=tuple(map(_prior, saved["means"])),
        spreads=tuple(map(_prior, saved["spreads"])),
        lowest=tuple(saved["lowest"]),
        alpha=tuple(saved["alpha"]),
        sd_groups=_prior(saved["sd_groups"]),
        floor=saved["floor"],
        controlled=tuple(saved["controlled"]),
        grid=tuple((spread, chance) for spread, chance in saved["grid"]),
        conditional=saved["conditional"],
        mastiff_names=saved["mastiff_names"],
    )


def _space(saved: Header) -> Space:
    if "period" in saved:
        return Circle(period=saved["period"], name=saved["name"])
    return Line(log=saved["log"], centre=saved["centre"], scale=saved["scale"])


def _prior(saved: Header) -> Prior:
    return Prior(
        kind=saved["kind"],
        lower=saved["lower"],
        upper=saved["upper"],
        shapes=tuple(saved["shapes"]),
        loc=saved["loc"],
        scale=saved["scale"],
    )


def _observations(header: Header, arrays: Mapping[str, Floats], model: Model) -> Observations:
    rows = Rows(
        y=arrays["y"],
        side=arrays["side"],
        source=arrays["source"],
        counts=arrays.get("counts"),
        index=_index(header["index"], header.get("labels")),
        groups=model.groups,
        missing=header["missing"],
    )
    rounding = None
    if saved := header["rounding"]:
        rounding = Rounding(
            step=saved["step"], down=saved["down"], ratio=saved["ratio"], inferred=saved["inferred"]
        )
    lower, upper = header["limits"]
    return Observations(rows=rows, space=model.space, rounding=rounding, limits=(lower, upper))


def _index(saved: Header, labels: Header | None) -> RowIndex:
    names = list(map(saved_labels.decode, labels["index_names"] if labels else saved["names"]))
    if "range" in saved:
        index = pd.RangeIndex(*saved["range"], name=names[0])
    else:
        typed = labels["index_levels"] if labels else [None] * len(names)
        levels = [
            saved_labels.decode_level(exact)
            if exact
            else saved_labels.level_from_text(level["dtype"], level["values"])
            for level, exact in zip(saved["levels"], typed, strict=True)
        ]
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
        index = index.set_names(names)
    if labels:
        return RowIndex(index, labels["index_given"])
    # A list of values and a Series with the default index were saved alike.
    return RowIndex(index, None if index.equals(pd.RangeIndex(len(index))) else True)


def _posterior(header: Header, arrays: Mapping[str, Floats]) -> Posterior:
    run = header["run"]
    return Posterior(
        params=Params(
            mu=arrays["mu"],
            spread=arrays["spread"],
            p=arrays["p"],
            weights=arrays["weights"],
            sd_groups=arrays["sd_groups"],
        ),
        statistics=arrays["statistics"][..., [_STATISTICS.index(name) for name in STATISTICS]],
        convergence=pd.DataFrame(arrays["convergence"], header["diagnosed"], _MEASURES),
        reruns=run["reruns"],
        mode_masses=tuple(run["mode_masses"]),
        nodes=run["nodes"],
        compression_error=run["compression_error"],
    )
