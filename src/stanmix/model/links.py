"""The scales on which parameters are linear in their covariates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Floats, safe_log

# Beyond any effect that data can support, and short of overflow.
_FURTHEST = 100.0


@dataclass(frozen=True)
class Link:
    name: str
    origin: float  # the value whose link is 0
    of: Callable[[Floats], Floats]
    # A typical value, and effects on the link's scale, to the values that they give.
    moved: Callable[[Floats, Floats], Floats]


def _times_exp(typical: Floats, effects: Floats) -> Floats:
    values: Floats = typical * np.exp(np.clip(effects, -_FURTHEST, _FURTHEST))
    return values


def _logit(share: Floats) -> Floats:
    return safe_log(share / (1 - share))


def _odds_times_exp(typical: Floats, effects: Floats) -> Floats:
    odds = np.minimum(_times_exp(typical / (1 - typical), effects), 1e12)
    shares: Floats = odds / (1 + odds)
    return shares


def signed(limit: float) -> Link:
    """atanh(x / limit), for a parameter that lies between -limit and limit."""

    def of(values: Floats) -> Floats:
        return np.arctanh(values / limit)

    def moved(typical: Floats, effects: Floats) -> Floats:
        # Further out, tanh would round to 1 and have no inverse.
        values: Floats = limit * np.tanh(np.clip(of(typical) + effects, -15, 15))
        return values

    return Link("atanh", 0.0, of, moved)


IDENTITY = Link("identity", 0.0, np.asarray, np.add)
LOG = Link("log", 1.0, safe_log, _times_exp)
LOGIT = Link("logit", 0.5, _logit, _odds_times_exp)
