"""The reader of format version 1, whose only covariate is the group."""

import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stanmix.arrays import AnyArray
from stanmix.data.covariates import Data
from stanmix.data.observations import Observations
from stanmix.data.rows import Rows
from stanmix.inference.posterior import Posterior
from stanmix.model.effect_building import group_effect
from stanmix.model.parameters import Params
from stanmix.model.regression import GROUP, Regression
from stanmix.model.specification import Model
from stanmix.model.terms import WEIGHTS, Levels
from stanmix.parsing.tables import Column, Table
from stanmix.results import saved_index, saved_labels, saved_parts


def read(arrays: Mapping[str, AnyArray]) -> tuple[Model, Observations, Posterior, bool]:
    """From the variables of the file's `stanmix` group. The last says whether it is a prior."""
    header = json.loads(arrays["header"].tobytes())
    saved, source = header["model"], arrays["source"]
    params = Params.plain(arrays["mu"], arrays["spread"], arrays["p"])
    rows = Rows(
        y=arrays["y"],
        side=arrays["side"],
        known=np.maximum(-1 - source, -1).astype(np.int8),
        cell=np.zeros(len(source), np.int8),
        counts=arrays.get("counts"),
        index=saved_index.read(header),
        missing=header["missing"],
    )
    regression = Regression()
    if groups := tuple(map(saved_labels.decode, (header.get("labels") or saved)["groups"])):
        effect = group_effect(0, params.mu.shape[1], saved_parts.prior(saved["sd_groups"]))
        regression = Regression((Levels(WEIGHTS, (GROUP,), groups),), (effect,))
        table = Table({GROUP: Column(np.maximum(source, -1), groups)}, len(source))
        cells, cell = table.distinct()
        rows = replace(rows, cell=cell, cells=cells)
        weights, p = (np.log(np.maximum(x, 1e-300)) for x in (arrays["weights"].mT, params.p))
        logits = weights - p[..., None]
        sds = np.repeat(arrays["sd_groups"][:, None, None], len(p.T), axis=1)
        params = replace(params, coefficients=logits - logits.mean(1, keepdims=True), sds=sds)
    model = saved_parts.model(saved, regression)
    observations = saved_parts.observations(header, rows, model, Data())
    return model, observations, saved_parts.posterior(header, arrays, params), header["is_prior"]
