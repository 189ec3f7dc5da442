"""What a plot of a model shows: its groups as panels, and the data in each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints
from stanmix.data.covariates import Data
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.data.rows import NO_LIMITS, read_rows, refuse_empty, warn_of_rows
from stanmix.model.ensemble import Ensemble
from stanmix.model.mixture import Mixture
from stanmix.model.population import Population
from stanmix.model.positions import read_angle
from stanmix.model.regression import GROUP
from stanmix.model.spaces import TURN, Circle, Space
from stanmix.parsing import arguments
from stanmix.parsing.columns import as_series
from stanmix.parsing.labels import Label, find_labels, label_titles, one_or_many, read_labels
from stanmix.parsing.overrides import NEW_ROWS
from stanmix.plots.binning import with_lattice
from stanmix.plots.style import Facets
from stanmix.results import asking, populations
from stanmix.results.fit import Fit

_USUAL_PANELS = 12
MOST_PANELS = 24
SCENE_DRAWS = 1000
# A histogram of fewer rows that match `at` would only dwarf the curve.
_FEWEST_MATCHED = 10
_NAMED_TIMES = {"midnight": "00:00", "noon": "12:00", "midday": "12:00"}


@dataclass(frozen=True)
class Scene:
    ensemble: Ensemble  # its groups are the panels
    sample: Points  # the data without controls; a point's cell is its panel
    window: tuple[float, float]  # the internal values worth showing
    name: str  # "Posterior", "Prior" or "Mixture"
    caption: str
    by: tuple[str, ...]  # the columns whose levels are the groups
    y_name: str

    @property
    def count(self) -> int:
        return len(self.ensemble.shares)

    @property
    def small(self) -> bool:
        return self.count > 1

    @property
    def sizes(self) -> Floats:
        return np.bincount(self.sample.cell, self.sample.count, self.count)

    @property
    def _facets(self) -> Facets:
        return Facets(group_titles(self.by, self.ensemble.groups))

    def placed(self, table: pd.DataFrame) -> pd.DataFrame:
        return self._facets.placed(table)

    def facets(self, square: bool = False, taller: float = 1) -> list[Any]:
        return self._facets.layout(square, taller)

    def panel(self, number: int) -> Scene:
        """One panel as a scene without groups."""
        own = self.sample[self.sample.cell == number]
        ensemble = self.ensemble.only(np.array([number])).pooled()
        return replace(self, ensemble=ensemble, sample=replace(own, cell=0 * own.cell), by=())

    def in_window(self, x: Floats) -> Floats:
        """Angles on the turn that is shown."""
        start = self.window[0]
        return start + (x - start) % TURN if self.ensemble.space.circular else x


def require_fit(fit: Any) -> Fit:
    if not isinstance(fit, Fit):
        raise ValueError(
            f"`fit` must be a Fit; got a {type(fit).__name__}. Pass what `estimate` returns."
        )
    return fit


def require_mixture(model: Any, by: Any) -> Mixture:
    """Of a `model` that is not a Fit."""
    if not isinstance(model, Mixture):
        raise ValueError(
            f"`model` must be a Fit or a Mixture; got a {type(model).__name__}. "
            "For a simulation or a maximum-likelihood result, pass its `.mixture`."
        )
    if by is not None:
        raise ValueError("`by` is for a Fit. A Mixture has only its own groups.")
    return model


def fitted_rows(fit: Any) -> Fit:
    """The fit with only its own rows that match what `at` asked about, and no question."""
    own = require_fit(fit)
    if own.asked.rows is None and not own.asked.is_survey:
        return own
    seen = populations.matching(own.observations, own.asked)
    if not seen.rows.usable.any():
        raise ValueError(
            "This plot shows the fitted rows, and none has the values given to `at`. "
            "Pass the fit itself."
        )
    return replace(own, observations=seen, asked=asking.Asked())


def scene_of(
    model: Any,
    data: Any,
    groups: Any,
    by_group: bool,
    by: Any = None,
    by_class: bool = False,
    centre: Any = None,
) -> Scene:
    if not arguments.flag(by_group, "by_group") and groups is not None and by is None:
        raise ValueError(f"`groups` is {groups!r}, but by_group=False pools them. Drop one.")
    if isinstance(model, Fit):
        if data is not None:
            raise ValueError("`data` is for a Mixture, and a Fit brings its own. Leave it out.")
        names = model.default_by(by, by_group)
        population = model.population(names).thinned(SCENE_DRAWS)
        population = population.by_class() if by_class else population
        labels, shares = population.groups, population.cells([]).group_shares
        places = shown_groups(labels, shares, groups)
        ensemble, table = population.ensemble(places), _fit_data(model, population)
        extent, name = model.observations.table.x, "Prior" if model.is_prior else "Posterior"
        y_name = model.observations.data.y_name
        centre = 0 if centre is None and _is_of_errors(model) else centre
    else:
        ensemble, table = _mixture_and_data(require_mixture(model, by), data, by_group)
        labels, shares, names = ensemble.groups, ensemble.shares, (GROUP,)
        places = shown_groups(labels, shares, groups)
        ensemble, extent, name = ensemble.only(places), table.x, "Mixture"
        y_name = Data().naming(data).y_name
    caption = groups_note(len(places), len(labels)) * (groups is None)
    # The extra place is that of a point in no group.
    panel_of = np.full(len(shares) + 1, -1)
    panel_of[places] = np.arange(len(places))
    sample = replace(table.sample, cell=panel_of[table.sample.cell])
    beyond_data = isinstance(model, Mixture) or bool(
        model.asked.covariates.columns and model.model.regression.moves_components
    )
    window = _window(ensemble, extent, beyond_data)
    if centre is not None:
        middle = _read_centre(ensemble.space, centre)
        window = middle - TURN / 2, middle + TURN / 2
    return Scene(ensemble, sample[sample.cell >= 0], window, name, caption, names, y_name)


def _is_of_errors(fit: Fit) -> bool:
    """Whether its one peak is fixed at 0, which the usual axis would cut in two."""
    model = fit.model
    at_zero = model.k == 1 and model.means[0].lower == model.means[0].upper == 0
    return model.space.circular and at_zero and not model.smooth


def _fit_data(fit: Fit, population: Population) -> Points:
    """The fitted rows that the population stands for, each with its group as its cell."""
    asked, by = fit.asked, population.by
    given = population.given.table
    observations = populations.matching(fit.observations, asked)
    # A histogram would not have the proportions of a weighted population, or of several pooled.
    alike = asked.weights is None and len(given.distinct()[0]) == len(given.only(by).distinct()[0])
    own = all(name in asked.covariates or name not in given for name in by)
    fewest = _FEWEST_MATCHED * len(given) if asked.covariates.columns else 1
    if not (alike and own and observations.rows.weights.sum() >= fewest):
        return Points.at(np.zeros(0), observations.space)
    columns = populations.fitted_columns(observations, by)
    group = columns.places_among(population.groups)
    if columns.per_row:
        rows = replace(observations.rows, cell=group + 1)
        table = with_lattice(replace(observations, rows=rows)).table
        return replace(table, cell=table.cell - 1)
    table = with_lattice(observations).table
    return replace(table, cell=group[table.cell])


def _mixture_and_data(model: Mixture, data: Any, by_group: bool) -> tuple[Ensemble, Points]:
    ensemble, space, groups = model.ensemble, model.ensemble.space, None
    if data is None:
        return ensemble if by_group else ensemble.pooled(), Points.at(np.zeros(0), space)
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
        components=[],
        accepted=NEW_ROWS,
    )
    refuse_empty(rows.usable)
    warn_of_rows(rows, stacklevel=5)
    if groups is not None:
        codes, labels = read_labels(groups, "groups", rows.usable, NEW_ROWS)
        rows = replace(rows, cell=find_labels(labels, ensemble.groups, "data")[codes])
        sizes = np.bincount(rows.cell, rows.weights, len(ensemble.shares))
        ensemble = replace(ensemble, shares=sizes / sizes.sum())
    table = with_lattice(Observations(rows, space, None, NO_LIMITS)).table
    return (
        (ensemble, table)
        if by_group and groups is not None
        else (ensemble.pooled(), table.pooled())
    )


def shown_groups(every: tuple[Label, ...], shares: Floats, groups: Any) -> Ints:
    if groups is None:
        return np.sort(np.argsort(-shares, kind="stable")[:_USUAL_PANELS])
    labels = as_series(one_or_many(groups, every), "groups")
    places: Ints = pd.unique(find_labels(labels, every, "groups"))
    if not 1 <= len(places) <= MOST_PANELS:
        raise ValueError(
            f"`groups` must name 1 to {MOST_PANELS} groups; got {len(places):,}. "
            "Spread them over several plots, or pool them with by_group=False."
        )
    return places


def groups_note(shown: int, every: int) -> str:
    return f"The {shown} largest of {every:,} groups" * (shown < every)


def group_titles(by: tuple[str, ...], groups: tuple[Label, ...]) -> list[str]:
    """Each level after the names of its columns, unless those are only `group`."""
    prefix = f"{', '.join(by)}: " * (by not in ((), (GROUP,)))
    return [prefix + name for name in label_titles(groups)]


def _read_centre(space: Space, centre: Any) -> float:
    if not isinstance(space, Circle):
        raise ValueError(
            f"`centre` is for a circle, and this model lies on the line; got {centre!r}. "
            "Leave it out, and add plotnine's coord_cartesian(xlim=...) to choose a range."
        )
    if isinstance(centre, str):
        centre = _NAMED_TIMES.get(centre.strip().lower(), centre)
    try:
        angle = read_angle(space, centre, "centre")
    except ValueError:
        examples = {"hours": '"midnight", "noon" or "06:00"', "compass": '"N" or 90'}
        raise ValueError(
            f"`centre` must be one position on a circle of {space.period:.4g} ({space.name}); got "
            f"{centre!r}. Give it in those units, such as {examples.get(space.name, '0')}."
        ) from None
    return angle / space.scale


def _window(ensemble: Ensemble, x: Floats, whole_model: bool) -> tuple[float, float]:
    if isinstance(space := ensemble.space, Circle):
        return space.start / space.scale, space.start / space.scale + TURN
    if whole_model:
        central = ensemble.central()
        mu, reach = central.mu.ravel(), 3.5 * central.width.ravel()
        x = np.concatenate([x, mu - reach, mu + reach])
    margin = np.ptp(x) / 20
    return x.min() - margin, x.max() + margin
