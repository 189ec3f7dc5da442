"""Each parameter on its natural scale, in rows of covariates."""

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.model import naming
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.model.terms import factor_of
from stanmix.parsing import arguments
from stanmix.parsing.tables import Column, Table


def parameters_by_row(
    model: Model, params: Params, given: Table, labels: pd.Index
) -> tuple[Floats, pd.MultiIndex]:
    """(B, columns), and the (parameter, row) of each column."""
    regression, params = model.regression.with_levels_of(given, params)
    table = given
    for term in regression.terms:
        absent = [name for name in term.covariates if name not in given]
        if absent and not ((factor := factor_of(term)) and set(factor.factors) & set(absent)):
            raise ValueError(
                f"The parameters depend on `{absent[0]}`, which is left out. Give its value, as in "
                f"fit.at({absent[0]}=...).parameters(); or ask for an answer such as `prevalence`, "
                "which averages over it."
            )
        # A random term with a missing covariate has no effect.
        missing = Column(np.full(len(given), np.nan))
        table = Table(dict.fromkeys(absent, missing), len(given)).beside(table)
    count = len(params) * len(given) * model.size * (len(model.family.names) + 1)
    arguments.check_cells(count, "Those parameters", "Ask about fewer rows.")
    own, log_weights = regression.design(table).at(model.family, params)
    mu, spread, p, *shapes = (
        np.broadcast_to(x, (*params.mu.shape, len(given)))
        for x in (*own[:2], np.exp(log_weights), *own[2 : len(model.family.names)])
    )
    by_shape = np.stack(shapes, axis=2) if shapes else np.zeros((*params.mu.shape, 0, len(given)))
    quantities = list(
        naming.typical_quantities(
            model.family,
            model.space,
            Params.plain(mu, spread, p, by_shape),
            model.extras,
            model.equal_spread,
        )
    )
    names = [one.name for one in quantities]
    columns = pd.MultiIndex.from_product(
        [names, labels.to_flat_index()], names=["parameter", "row"]
    )
    return np.hstack([one.values for one in quantities]), columns
