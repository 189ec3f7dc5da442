"""A fit as ArviZ's groups. docs/arviz.md describes them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from stanmix.arrays import AnyArray, Floats, Ints
from stanmix.backend.output import STATISTICS
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.inference.posterior import Posterior
from stanmix.model.naming import Quantity
from stanmix.model.parameters import Params
from stanmix.model.spaces import Circle
from stanmix.model.specification import Model
from stanmix.parsing import arguments
from stanmix.parsing.labels import Label
from stanmix.results.arviz_answers import answers_of
from stanmix.results.arviz_labels import coordinate, row_coordinate, storable, unused_name
from stanmix.results.arviz_layout import BY_DRAW, parameter_dataset
from stanmix.results.evidence import Evidence
from stanmix.results.log_prior import log_priors, why_no_log_prior
from stanmix.results.replicates import replicates
from stanmix.results.turns import centre_of_turn, on_turn_of

if TYPE_CHECKING:
    import xarray

_ROW, _NON_TARGET = "row", "non_target"


@dataclass(frozen=True)
class ArvizGroups:
    evidence: Evidence
    quantities: list[Quantity]
    is_prior: bool
    # Whether a row with a count comes that many times, as it must beside values for each row.
    repeated: bool = False

    @property
    def model(self) -> Model:
        return self.evidence.model

    @property
    def observations(self) -> Observations:
        return self.evidence.observations

    @property
    def posterior(self) -> Posterior:
        return self.evidence.posterior

    def for_file(self) -> xarray.DataTree:
        """The rows are plain, since a file keeps their labels and covariates in its own group."""
        import xarray

        y = self.observations.rows.y[self._rows]
        groups = self._sampled() | {"observed_data": xarray.Dataset({"y": (_ROW, y)})}
        return _tree(groups, self._answers[1])

    def tree(
        self, log_likelihood: bool, predictive: bool, prior: bool, rng: np.random.Generator
    ) -> xarray.DataTree:
        model, params = self.model, self.posterior.params
        if (log_likelihood or predictive) and not self.repeated:
            self._check_size(log_likelihood)
            return replace(self, repeated=True).tree(log_likelihood, predictive, prior, rng)
        groups = self._sampled() | self._data()
        if not (why := why_no_log_prior(model)):
            groups["log_prior"] = self._parameters(log_priors(model, params, self.quantities))
        if log_likelihood:
            each = likelihood.pointwise(model.family, params, self._points)
            each += self._points.log_units()
            groups["log_likelihood"] = self._by_draw_and_row(each)
        if prior:
            before = model.sample_prior(len(params), rng)
            groups["prior"] = self._parameters(self._beside_posterior(before))
        if predictive:
            groups["posterior_predictive"] = self._predicted(params, rng)
        if predictive and prior:
            groups["prior_predictive"] = self._predicted(before, rng)
        return _tree(groups, self._answers[1] | ({"no_log_prior": why} if why else {}))

    def _check_size(self, log_likelihood: bool) -> None:
        rows, draws = int(self.observations.table.total), len(self.posterior.params)
        argument, instead = ("predictive", "plot_predictive")
        if log_likelihood:
            argument, instead = ("log_likelihood", "compare")
        arguments.check_cells(
            rows * draws,
            f"`{argument}=True`, for {rows:,} rows and {draws:,} draws,",
            f"Use `{instead}`, which needs no such array.",
        )

    @cached_property
    def _draws(self) -> xarray.Coordinates:
        import xarray

        sizes = self.posterior.statistics.shape
        return xarray.Coordinates({x: np.arange(n) for x, n in zip(BY_DRAW, sizes, strict=False)})

    def _parameters(self, quantities: list[Quantity]) -> xarray.Dataset:
        return parameter_dataset(self.model, quantities, self._draws)

    @cached_property
    def _answers(self) -> tuple[list[Quantity], dict[str, str]]:
        return answers_of(self.evidence, self.is_prior)

    def _sampled(self) -> dict[str, xarray.Dataset]:
        import xarray

        kinds = {"diverging": bool, "tree_depth": int, "n_steps": int}
        statistics: dict[str, Any] = {
            name: (BY_DRAW, self.posterior.statistics[..., j].astype(kinds.get(name, float)))
            for j, name in enumerate(STATISTICS)
        }
        return {
            "posterior": self._parameters(self._answers[0] + self.quantities),
            "sample_stats": xarray.Dataset(statistics, self._draws),
        }

    def _beside_posterior(self, prior: Params) -> list[Quantity]:
        """The prior's quantities, with each angle on the turn that its posterior is on."""
        answers, space = {one.name: one for one in self._answers[0]}, self.model.space
        pairs = list(zip(self.model.free_quantities(prior), self.quantities, strict=True))
        if answers:
            before = replace(self.posterior, params=prior, split=None)
            found, _ = answers_of(replace(self.evidence, posterior=before), is_prior=True)
            pairs[:0] = [(one, answers[one.name]) for one in found if one.name in answers]
        return [
            one._replace(values=mean + on_turn_of(one.values - mean, 0, space))
            if one.kind == "position" and isinstance(space, Circle)
            else one
            for one, after in pairs
            for mean in [after.values.mean(axis=0)]
        ]

    @cached_property
    def _rows(self) -> Ints:
        """The place of each of the groups' rows in the user's input."""
        rows = self.observations.rows
        places = np.flatnonzero(rows.usable)
        if rows.counts is None or not self.repeated:
            return places
        return np.repeat(places, rows.counts[places].astype(np.intp))

    @cached_property
    def _points(self) -> Points:
        return self.observations.points(self.observations.rows, self._rows)

    @cached_property
    def _labels(self) -> xarray.Coordinates:
        import xarray

        index = self.observations.rows.index.labels[self._rows]
        return xarray.Coordinates({_ROW: row_coordinate(index)})

    @cached_property
    def _centre(self) -> float:
        table, space = self.observations.table, self.model.space
        assert isinstance(space, Circle)
        return centre_of_turn(space.from_internal(table.x), table.count, space)

    def _unbroken(self, y: Floats) -> Floats:
        space = self.model.space
        return on_turn_of(y, self._centre, space) if isinstance(space, Circle) else y

    def _data(self) -> dict[str, xarray.Dataset]:
        import xarray

        rows, places = self.observations.rows, self._rows
        constant: dict[str, Any] = {}
        if rows.counts is not None and not self.repeated:
            constant["count"] = _ROW, rows.counts[places].astype(np.int64)
        if rows.side.any():
            constant["censored"] = _ROW, rows.side[places]
        if rows.known.max() >= 0:
            constant["known"] = _ROW, _decoded(rows.known[places], self.model.components)
        if rows.non_targets is not None:
            angles = self._unbroken(self.model.space.from_internal(rows.non_targets))
            constant["non_targets"] = (_ROW, _NON_TARGET), angles[rows.cell[places]]
        for name, column in rows.cells.columns.items():
            values = column.values[rows.cell[places]]
            values = values if column.labels is None else _decoded(values, column.labels)
            constant[unused_name(name, [_ROW, _NON_TARGET, *constant])] = _ROW, values
        observed = {"y": (_ROW, self._unbroken(rows.y[places]))}
        return {
            "observed_data": xarray.Dataset(observed, self._labels),
            "constant_data": xarray.Dataset(constant, self._labels),
        }

    def _by_draw_and_row(self, values: Floats) -> xarray.Dataset:
        import xarray

        y = (*BY_DRAW, _ROW), values.reshape(*self.posterior.statistics.shape[:2], -1)
        return xarray.Dataset({"y": y}, self._draws.assign(self._labels))

    def _predicted(self, params: Params, rng: np.random.Generator) -> xarray.Dataset:
        y = replicates(self.model.family, params, self.observations, self._points, rng)
        return self._by_draw_and_row(self._unbroken(y))


def _decoded(codes: Ints, labels: Any) -> AnyArray:
    """Each code's label. That of -1 is NaN among numbers, and empty among text."""
    own: AnyArray = coordinate(list[Label](labels))
    if codes.min() < 0:
        own = np.append(own, "" if own.dtype == object else np.nan)
    return own[codes]


def _tree(groups: dict[str, xarray.Dataset], missing: dict[str, str]) -> xarray.DataTree:
    import xarray

    # `from_dict` would copy and align each group a second time.
    tree = xarray.DataTree()
    tree.children = {
        name: xarray.DataTree(group.assign_attrs(inference_library="stanmix"))
        for name, group in groups.items()
        if group.data_vars or name == "posterior"
    }
    tree.attrs.update({name: storable(why) for name, why in missing.items()})
    return tree
