"""What a plot of a model shows: its groups as panels, and the data in each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.data.rows import NO_LIMITS, read_rows, refuse_empty, warn_of_rows
from stanmix.model.ensemble import Ensemble
from stanmix.model.mixture import Mixture
from stanmix.model.spaces import TURN, Circle
from stanmix.parsing import arguments
from stanmix.parsing.columns import as_series
from stanmix.parsing.labels import find_labels, label_titles, one_or_many
from stanmix.parsing.overrides import NEW_ROWS
from stanmix.plots.binning import with_lattice
from stanmix.plots.style import in_order, panels
from stanmix.results.fit import Fit

_USUAL_PANELS = 12
_MOST_PANELS = 24


@dataclass(frozen=True)
class Scene:
    ensemble: Ensemble  # its groups are the panels
    sample: Points  # the data without controls; a point's source is its panel
    window: tuple[float, float]  # the internal values worth showing
    name: str  # "Posterior", "Prior" or "Mixture"
    caption: str

    @property
    def count(self) -> int:
        return len(self.ensemble.shares)

    @property
    def small(self) -> bool:
        return self.count > 1

    @property
    def sizes(self) -> Floats:
        return np.bincount(self.sample.source, self.sample.count, self.count)

    def placed(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with its `panel` numbers spelled out as a `group` column."""
        names = label_titles(self.ensemble.groups)
        return table.assign(group=in_order(table["panel"], names)) if names else table

    def facets(self, square: bool = False) -> list[Any]:
        return panels("group" if self.ensemble.groups else "", self.count, square=square)


def require_fit(fit: Any) -> Fit:
    if not isinstance(fit, Fit):
        raise ValueError(
            f"`fit` must be a Fit; got a {type(fit).__name__}. Pass what `estimate` returns."
        )
    return fit


def scene_of(model: Any, data: Any, groups: Any, by_group: bool) -> Scene:
    ensemble, observations = _model_and_data(model, data)
    if not arguments.flag(by_group, "by_group"):
        if groups is not None:
            raise ValueError(f"`groups` is {groups!r}, but by_group=False pools them. Drop one.")
        ensemble = ensemble.pooled()
    places = _shown_groups(ensemble, groups)
    caption = ""
    if groups is None and len(places) < len(ensemble.groups):
        caption = f"The {len(places)} largest of {len(ensemble.groups):,} groups"

    nothing = np.zeros(0, np.intp)
    table = Points(np.zeros(0), np.zeros(0), nothing, nothing, ensemble.space, None)
    if observations is not None:
        table = with_lattice(observations).table
    panel_of = np.full(len(ensemble.shares), -1)
    panel_of[places] = np.arange(len(places))
    sample = table[table.source >= 0]
    sample = replace(sample, source=panel_of[sample.source * bool(ensemble.groups)])
    name = "Mixture" if isinstance(model, Mixture) else "Prior" if model.is_prior else "Posterior"
    window = _window(ensemble, table, isinstance(model, Mixture))
    return Scene(only_groups(ensemble, places), sample[sample.source >= 0], window, name, caption)


def only_groups(ensemble: Ensemble, places: Ints) -> Ensemble:
    """The ensemble with some groups; without groups, with a copy for each place."""
    params = replace(ensemble.params, weights=ensemble.params.weights[:, places])
    groups = tuple(ensemble.groups[place] for place in places) if ensemble.groups else ()
    shares = np.full(len(places), 1 / len(places))
    return replace(ensemble, params=params, groups=groups, shares=shares)


def _model_and_data(model: Any, data: Any) -> tuple[Ensemble, Observations | None]:
    if isinstance(model, Fit):
        if data is not None:
            raise ValueError("`data` is for a Mixture, and a Fit brings its own. Leave it out.")
        return model.ensemble, model.observations
    if not isinstance(model, Mixture):
        raise ValueError(
            f"`model` must be a Fit or a Mixture; got a {type(model).__name__}. "
            "For a simulation or a maximum-likelihood result, pass its `.mixture`."
        )
    ensemble, space, groups = model.ensemble, model.ensemble.space, None
    if data is None:
        return ensemble, None
    if isinstance(data, pd.DataFrame):
        if "y" not in data:
            raise ValueError(
                f"A table of `data` needs a column y; got {list(data)}. Pass the one column."
            )
        data, groups = data["y"], data.get("group") if ensemble.groups else None
    units = space if space.circular else None
    rows, *_ = read_rows(
        data,
        ensemble.family,
        units=units,
        limits=NO_LIMITS,
        groups=groups,
        components=[],
        accepted=NEW_ROWS,
    )
    refuse_empty(rows.usable)
    warn_of_rows(rows, stacklevel=5)
    if groups is None:
        ensemble = ensemble.pooled()
    else:
        source = find_labels(rows.groups, ensemble.groups, "data")[rows.source]
        rows = replace(rows, source=source, groups=ensemble.groups)
    observations = Observations(rows, space, None, NO_LIMITS)
    return replace(ensemble, shares=observations.shares), observations


def _shown_groups(ensemble: Ensemble, groups: Any) -> Ints:
    if groups is None:
        return np.sort(np.argsort(-ensemble.shares, kind="stable")[:_USUAL_PANELS])
    labels = as_series(one_or_many(groups, ensemble.groups), "groups")
    places: Ints = pd.unique(find_labels(labels, ensemble.groups, "groups"))
    if not 1 <= len(places) <= _MOST_PANELS:
        raise ValueError(
            f"`groups` must name 1 to {_MOST_PANELS} groups; got {len(places):,}. "
            "Spread them over several plots, or pool them with by_group=False."
        )
    return places


def _window(ensemble: Ensemble, table: Points, whole_model: bool) -> tuple[float, float]:
    if isinstance(space := ensemble.space, Circle):
        return space.start / space.scale, space.start / space.scale + TURN
    x = table.x
    if whole_model:
        mu, reach = ensemble.params.mu[0], 3.5 * ensemble.family.width(ensemble.params.spread[0])
        x = np.concatenate([x, mu - reach, mu + reach])
    margin = np.ptp(x) / 20
    return x.min() - margin, x.max() + margin
