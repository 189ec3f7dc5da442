"""`MaximumLikelihood`: the best point estimate of a mixture."""

import textwrap
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.data.compression import reduced
from stanmix.data.readouts import readout_of
from stanmix.inference import likelihood, relabelling
from stanmix.inference.modes import find_modes
from stanmix.inference.posterior import independent
from stanmix.inference.problem import Problem
from stanmix.model.mixture import Mixture, first_values
from stanmix.model.regression import GROUP
from stanmix.model.spaces import wrap
from stanmix.results.asking import Asked
from stanmix.results.cautions import beyond_limits, no_direction
from stanmix.results.fit import Fit
from stanmix.results.populations import population_of
from stanmix.results.report import scales_note


@dataclass(frozen=True, eq=False)
class MaximumLikelihood:
    """What `maximum_likelihood` returns: one best value for each parameter, with no intervals.

    Attributes:
        params: A Series of the parameters, named as in a fit's draws. With groups, `p_0`, `p_1`
            and so on are the overall shares.
        log_likelihood: The log-likelihood at those values, of densities per unit of y.
        mixture: The fitted `Mixture`, averaged over the covariates of any formula. It gives
            densities, the prevalence, cut-offs and the other answers.
        cautions: A list of messages, if angles have no preferred direction or a component lies
            beyond a detection limit.

    Example:
        >>> y = sm.simulate("normal", 2000, mu=[0, 6], sd=1, p=0.3, seed=1).data["y"]
        >>> best = sm.maximum_likelihood(y, "normal", k=2)
        >>> round(best.mixture.prevalence(), 1)
        0.3
    """

    params: pd.Series
    log_likelihood: float
    mixture: Mixture
    cautions: list[str]
    _one_draw: Fit

    def at(self, table: Any = None, weights: Any = None, **values: Any) -> Mixture:
        """Give the fitted mixture for other values of the covariates.

        Args:
            table: Rows of covariates. Any that it lacks are averaged over the fitted rows.
            weights: How many each row of `table` stands for, or that column's name.
            **values: A value, or a list, for each of some covariates. All their combinations
                are taken.

        Returns:
            A `Mixture`, averaged over those rows. For a single row with every covariate, its
            `params` are that row's own.

        Example:
            >>> rows = pd.DataFrame({"y": [1, 2, 4, 5, 11, 12, 14, 15], "sex": list("ffffmmmm")})
            >>> best = sm.maximum_likelihood("y", "normal", data=rows, formula="mu ~ sex")
            >>> print(best.at(sex="m").params["mu"].round())
            13.0
        """
        view = self._one_draw.at(table, weights, **values)
        if view.asked.is_survey:
            # Its one draw would be a single random resample of the rows.
            raise ValueError(
                "`weights` without a `table` are survey weights, which maximum likelihood doesn't "
                "take. Fit with `estimate`, or pass the population's rows as `table`."
            )
        covariates = view.model.regression.covariates()
        whole = len(view.asked.covariates) == 1 and all(
            x in view.asked.covariates for x in covariates
        )
        params = view.parameters().iloc[0].droplevel("row") if whole else self.params
        named, readout = params.rename(None).rename_axis(None), readout_of(view.observations)
        return Mixture.of(view.population().ensemble(), named, ranked=True, readout=readout)

    def membership(self, y: Any = None, groups: Any = None, *, data: Any = None) -> pd.DataFrame:
        """Give each row's probability of coming from each component.

        Args:
            y: New values; by default, the fitted rows.
            groups: The new values' groups. If left out, the groups are averaged over.
            data: The new values' covariates. Any that it lacks are averaged over.

        Returns:
            A DataFrame with a row for each value and a column for each component. Each row
            sums to 1.

        Example:
            >>> y = sm.simulate("normal", 300, mu=[0, 6], sd=1, seed=1).data["y"]
            >>> best = sm.maximum_likelihood(y, "normal", k=2)
            >>> best.membership([0, 6])[1].round(2).tolist()
            [0.0, 1.0]
        """
        return self._one_draw.membership(y, groups, data=data)

    def __repr__(self) -> str:
        lines = [f"Maximum log-likelihood {self.log_likelihood:.10g}"]
        lines += [self.params.to_string()] if len(self.params) else []
        model = self._one_draw.model
        lines += textwrap.wrap(scales_note(model), 100) if model.regression.formulas else []
        return "\n".join(lines + [f"Caution: {caution}" for caution in self.cautions])


def maximise(problem: Problem) -> MaximumLikelihood:
    model, table = problem.model, problem.observations.table
    regression = model.regression
    if model.groups and not (model.weights_free and all(p.free for p in regression.sd_priors)):
        raise ValueError(
            "Maximum likelihood gives each group a free weight, so `p` and `sd_groups` can't be "
            "fixed. Leave out `groups`, or use `estimate`."
        )
    if len(regression.random) > bool(model.groups):
        raise ValueError(
            "Maximum likelihood takes no splines or random terms, whose sds it can't estimate. "
            "Write a random factor as C(g), or use `estimate`."
        )
    modes = find_modes(model, table, reduced(table), with_priors=False)
    proper = [mode for mode in modes if not model.collapsed(mode.params)[0]]
    if not proper:
        raise ValueError(
            "At every maximum of the likelihood a component collapses onto one value. "
            "Look for a lone outlier, or use "
            "a smaller `k`, `equal_spread=True`, or `estimate`, whose priors prevent it."
        )
    params = proper[0].params
    if model.space.circular:
        # Within the optimiser's accuracy of midnight is 0, not 23.99999999.
        params = replace(params, mu=np.where(np.abs(wrap(params.mu)) < 1e-7, 0, params.mu))
    params = relabelling.numbered(model, params)
    ensemble = population_of(model, problem.observations, params, Asked(), ()).ensemble()
    # A Mixture names each component's spread, even if they are equal.
    named, each = (
        first_values([one for one in own.quantities(params) if one.name != "sd_groups"])
        for own in (model, replace(model, equal_spread=False))
    )
    if model.groups:
        overall = ensemble.component_weights[0, 0]
        names = [f"p_{label}" for label in model.components]
        named[names] = each[names] = overall
        ensemble = population_of(model, problem.observations, params, Asked(), (GROUP,)).ensemble()
    cautions = no_direction(model, table), *beyond_limits(model, ensemble, table).values()
    return MaximumLikelihood(
        named,
        float(likelihood.total(model.family, params, table)[0] + table.log_units() @ table.count),
        Mixture.of(ensemble, each, ranked=True, readout=readout_of(problem.observations)),
        list(filter(None, cautions)),
        Fit(model, problem.observations, independent(model, params, 1)),
    )
