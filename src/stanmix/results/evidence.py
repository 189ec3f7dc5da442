"""What the fitted rows say for or against a fit's answers: its prevalence, and its levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from stanmix.data.compression import for_counting
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.inference.controls import FEWEST_CONTROLS
from stanmix.inference.pilot import Pilot, without_shifts
from stanmix.inference.posterior import Posterior
from stanmix.model.ensemble import Ensemble
from stanmix.model.population import Population
from stanmix.model.position_text import reading_text
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN, Curve, Levels
from stanmix.model.valleys import Profile, Valley, deep_valley
from stanmix.parsing.tables import Table
from stanmix.results import asking, group_check, infection, populations
from stanmix.results.shape_check import Misfit, misfit

type RestsOn = Literal["valley", "controls", "shape", "nothing"]

_DRAWS = 200
# Classes that truly have the model's shape may overlap in any way, so only a model that also
# misses the histogram at this level is held to the valley.
MISFIT, _GOOD_FIT = 0.005, 0.02
# A second valley rivals the main one once it has this share of its excess.
_RIVAL = 0.4


@dataclass(frozen=True)
class Evidence:
    """Of a posterior, about its fitted rows."""

    model: Model
    observations: Observations
    posterior: Posterior

    @cached_property
    def population(self) -> Population:
        parts = self.model, self.observations, self.posterior.params, asking.Asked()
        return populations.population_of(*parts, (), self.posterior.split)

    @cached_property
    def few(self) -> Population:
        return self.population.thinned(_DRAWS)

    @cached_property
    def ensemble(self) -> Ensemble:
        return self.few.ensemble()

    @cached_property
    def sample(self) -> Points:
        """Pooled, and without the controls."""
        sample = self.observations.table.sample
        return for_counting(sample).pooled() if len(sample) else sample

    @cached_property
    def misfit(self) -> Misfit:
        return (
            misfit(self.ensemble.thinned(_DRAWS // 4), self.sample)
            if len(self.sample)
            else Misfit(1, 0)
        )

    def against_levels(self, by: tuple[str, ...], aspect: group_check.Aspect, asked: Table) -> str:
        """Why the counts of these columns' levels, and of those asked about, contradict the model;
        if they do. On the line, only whole curves are checked.
        """
        curves = aspect == "shape" and self.model.regression.moves_shape
        if not (self.model.space.circular or curves) or not len(self.sample):
            return ""
        cells = self.observations.rows.cells.columns
        asked = asked.only(x for x in asked.columns if group_check.has_levels(cells[x]))
        if not (by := tuple(dict.fromkeys([*asked.columns, *by]))):
            return ""
        parts = self.model, self.observations, self.few.params, asking.Asked()
        fitted = populations.population_of(*parts, by)
        return group_check.contradiction(fitted, self.observations, aspect, asked)

    @property
    def overshrunk(self) -> list[str]:
        """The sds of those factors of `shape` that have a level whose counts contradict its curve.

        Many levels that are alike make the sd small, and so pull an odd one onto their curve.
        """
        return [
            term.title
            for term in self.model.regression.terms
            if isinstance(term, Curve) and isinstance(term.along, Levels) and not term.along.slope
            if self.against_levels(tuple(term.covariates), "shape", Table())
        ]

    @property
    def has_classes(self) -> bool:
        """Whether the top component may be taken for the positives of one set of readings."""
        model = self.model
        own_slopes = any(
            model.regression.terms[effect.term].place == MEAN and effect.name != "shift"
            for effect in model.regression.effects
        )
        return not (model.space.circular or own_slopes) and model.k > 1 and len(self.sample) > 0

    @cached_property
    def valley(self) -> Valley | None:
        """The sample's main valley, if it is clear."""
        model, points = self.model, self.sample
        if model.smooth:
            return model.smooth.valleys[0] if model.smooth.evidence == "valley" else None
        if model.regression.moves(MEAN):
            central = self.posterior.params.central(circular=False)
            points = without_shifts(self.observations.table.sample, central).pooled()
        elif deep := self._own_deep_valley():
            return deep
        return next((one for one in Pilot.of(model, points).valleys if one.clear), None)

    def _own_deep_valley(self) -> Valley | None:
        """That of two components which fit the data, and lie too far apart for any doubt."""
        if self.model.k != 2 or self.misfit.p_value < _GOOD_FIT or self.sample.side.any():
            return None
        low, high = self.sample.quantiles([0.002, 0.998])
        x = np.linspace(low, high, 100)
        heights, spacing = self.ensemble.densities(x)[:, 0], np.gradient(x)
        best = Profile(x, spacing, heights.mean(axis=0, keepdims=True))
        return deep_valley(best, Profile(x, spacing, heights), self.sample.total)

    @property
    def rests_on(self) -> RestsOn:
        model = self.model
        if model.smooth:
            return model.smooth.evidence
        if self.has_classes and self.valley and not self._off_the_valley(self.valley):
            return "valley"
        return "controls" if model.controlled else "shape"

    def _off_the_valley(self, valley: Valley, first: int = -1) -> bool:
        """Whether the components from this one up have a share unlike that above the valley."""
        share = np.median(self.ensemble.component_weights[:, 0, first:].sum(axis=1))
        chance = np.sqrt(valley.share_above * (1 - valley.share_above) / self.sample.total)
        return bool(abs(share - valley.share_above) > 2 * np.hypot(valley.overlap, chance) + 0.005)

    @cached_property
    def contradiction(self) -> str:
        """Why the top component can't be the positives, with the call that works; if so."""
        model = self.model
        if model.smooth or not self.has_classes:
            return ""
        if model.k == 2 and self.misfit.p_value > MISFIT:
            return ""
        if not (valley := self.valley) or not self._off_the_valley(valley):
            return ""
        first = int(np.searchsorted(self.ensemble.middles()[0], valley.x))
        if not 0 < first < model.k - 1 and self.misfit.p_value > MISFIT:
            return ""
        several = 0 < first < model.k - 1 and not self._off_the_valley(valley, first)
        top = np.median(self.ensemble.component_weights[:, 0, -1])
        family = "lognormal" if model.family.log else "normal"
        call = f'estimate_prevalence(y, "{family}", ...), which assumes no shape'
        remedy = f"Use {call}; or, if you do mean that component, pass positive={model.k - 1}."
        if several:
            remedy = f"Pass positive={list(range(first, model.k))}, or use {call}."
        return (
            f"The top component is not the positives: its share is {top:.2g}, but "
            f"{valley.share_above:.2g} of the rows lie above the valley at {self._at(valley)}. "
            + remedy
        )

    @property
    def rival(self) -> str:
        """A caution, where a second valley parts the readings nearly as well as the main one."""
        if not (self.model.smooth and self.valley):
            return ""
        main, *others = self.model.smooth.valleys
        if not others or others[0].excess < _RIVAL * main.excess:
            return ""
        at, share = self._at(others[0]), others[0].share_above
        way = "higher" if share > main.share_above else "lower"
        return (
            f"The readings have a second valley, at {at}. If the negatives end there, and not at "
            f"{self._at(main)}, the prevalence is {way}: about {share:.2g}, or mass({at}, None). "
            "Controls of both classes would decide."
        )

    @property
    def hidden_classes(self) -> list[int]:
        """Those of any shape that have a quarter of their mass where no shape can be seen."""
        if not self.model.smooth or self.model.space.circular:
            return []
        ends = np.array(self.model.smooth.kernels.visible)[:, None]
        seen = (
            self.posterior.params.shapes.mean(axis=0) @ self.model.smooth.kernels.masses(*ends)[0]
        )
        return np.flatnonzero(seen < 0.75).tolist()

    def refuse_waning(self) -> None:
        if why := infection.waning(self.population, self.observations, infection.REFUSAL):
            raise ValueError(why)

    def _at(self, valley: Valley) -> str:
        return reading_text(self.model.space, valley.x)

    @property
    def statement(self) -> str:
        """A sentence on what the prevalence rests on."""
        model, table = self.model, self.observations.table
        if self.rests_on == "valley" and self.valley:
            return f"It rests on the valley in the readings at {self._at(self.valley)}."
        if self.rests_on == "controls":
            shape = "" if model.smooth else f", and on the classes being {model.family.name}"
            return (
                f"It rests on the controls ({table.count[table.known >= 0].sum():,.0f} rows) "
                f"reading as the sample's own members of their class do{shape}."
            )
        if self.rests_on == "shape":
            return f"It rests on the assumption that each class is {model.family.name}."
        return "Nothing in the data identifies it."

    @property
    def doubt(self) -> str:
        """A caution, where neither a valley nor controls tell the classes apart."""
        model = self.model
        if not self.has_classes:
            return ""
        if model.smooth and self.rests_on == "nothing":
            if clear := [one for one in model.smooth.valleys if one.clear]:
                return (
                    f"Many of the controls lie on the wrong side of the valley at "
                    f"{self._at(clear[0])}, and they can't replace it, so the prevalence is "
                    "unknown. Check their labels, or leave them out to rest on the valley."
                )
            if self.observations.table.total - self.sample.total >= FEWEST_CONTROLS:
                return (
                    "The readings have no valley that is clear, and the controls are unlike any "
                    "class of the sample, as blanks and strong positives are. So the prevalence is "
                    "unknown. Add `known` controls from people like those surveyed."
                )
            return (
                "The readings have no valley that is clear, so the rows may be all negative, all "
                "positive or anything between. Only the interval of the prevalence means anything, "
                "and memberships and cut-offs mean little. Add ten or more `known` controls; or, "
                "if each class is known to have one shape, use `estimate` with k=2."
            )
        if model.smooth or model.controlled or self.valley:
            return ""
        return (
            "The readings have no valley that is clear, so a prevalence rests only on each class "
            f"being {model.family.name}. Negatives with a longer upper tail would inflate it, and "
            "there may be no positives at all. Add `known` controls, or see what "
            "estimate_prevalence allows."
        )
