"""ROC curves of two classes, and the areas under them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stanmix.arrays import Floats, Mask
from stanmix.model.classes import Classes, probit, shared_grid
from stanmix.parsing import arguments

SPECIFICITIES = np.array([*np.arange(100) / 100, 0.995, 0.999, 1])


def read_specificities(specificity: Any) -> Floats:
    if specificity is None:
        return SPECIFICITIES
    values = np.array(arguments.number_list(specificity, "specificity"))
    if not len(values) or values.min() < 0 or values.max() > 1:
        raise ValueError(
            f"`specificity` must be numbers from 0 to 1, such as [0.95, 0.99]; got {specificity!r}."
        )
    return values


@dataclass(frozen=True)
class _Curves:
    """(B, N) points in order of specificity, from 0 to 1.

    Across tied readings a curve is straight. Elsewhere it is straight in normal scores, which is
    exact for two normals and close for any smooth shapes.
    """

    sensitivity: Floats
    specificity: Floats
    tied: Mask  # (B, N - 1)

    @classmethod
    def at(cls, classes: Classes, x: Floats) -> _Curves:
        """From increasing values, (N,) or (B, N)."""
        readout = classes.readout
        below, above = readout.around(x)
        ends = [np.full_like(x[..., :1], end) for end in readout.ends if np.isfinite(end)]
        x = np.concatenate([below, *[above] * bool((below < above).any()), *ends], axis=-1)
        x = np.unique(x) if x.ndim == 1 else np.sort(x, axis=1)
        order = slice(None, None, 1 if classes.rising else -1)
        sensitivity, specificity = (values[:, order] for values in classes.accuracy(x))
        x = np.pad(np.atleast_2d(x), [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
        tied = readout.tied(x[:, :-1], x[:, 1:])[:, order]
        return cls(
            np.pad(sensitivity, [(0, 0), (1, 1)], constant_values=(1, 0)),
            np.pad(specificity, [(0, 0), (1, 1)], constant_values=(0, 1)),
            np.broadcast_to(tied, (len(classes), tied.shape[1])),
        )

    @property
    def doubt(self) -> Floats:
        """(B,) the largest box between neighbouring points through which the path is unknown."""
        boxes = -np.diff(self.sensitivity) * np.diff(self.specificity)
        return np.asarray((boxes * ~self.tied).max(axis=1))

    def sensitivities(self, wanted: Floats) -> Floats:
        from scipy.special import ndtr

        start = np.array([np.searchsorted(own[1:-1], wanted) for own in self.specificity])
        member = np.arange(len(start))[:, None]

        def between(x: Floats, y: Floats, at: Floats) -> Floats:
            x0, x1, y0, y1 = (own[member, start + j] for own in (x, y) for j in (0, 1))
            value: Floats = y0 + (y1 - y0) * np.clip((at - x0) / np.maximum(x1 - x0, 1e-300), 0, 1)
            return value

        plain = self.specificity, self.sensitivity, wanted
        found = np.where(
            self.tied[member, start], between(*plain), ndtr(between(*map(probit, plain)))
        )
        return np.select([wanted == 0, wanted == 1], [1, 0], found)

    def areas(self) -> Floats:
        from scipy.special import ndtr

        x, y = self.specificity, self.sensitivity
        dx, dy = np.diff(x), np.diff(y)
        mid_x, mid_y = (ndtr((z[:, 1:] + z[:, :-1]) / 2) for z in (probit(x), probit(y)))
        # A parabola's bulge is 4/3 of the triangle inside it.
        bulge = 2 / 3 * (dx * (mid_y - y[:, :-1]) - dy * (mid_x - x[:, :-1]))
        areas: Floats = (dx * (y[:, :-1] + dy / 2) + bulge * ~self.tied).sum(axis=1)
        return np.clip(areas, 0, 1)


def _from_curves(classes: Classes, answer: Callable[[_Curves], Floats]) -> Floats:
    # Fine for a single mixture, and well within Monte Carlo error for draws.
    pieces = sum(side.pieces for side in classes.sides)
    points = 4096 if len(classes) == 1 else 128 if pieces <= 8 else 32
    curves = _Curves.at(classes, shared_grid(classes.sides, points))
    found = answer(curves)
    # Members that are unlike the rest, as a prior's are, need thresholds of their own.
    if len(unlike := np.flatnonzero(curves.doubt > max(8 / points, 0.05) ** 2)):
        some = classes[unlike]
        found[unlike] = answer(_Curves.at(some, some.ensemble.grid(points // 2)))
    return found


def roc(classes: Classes, specificities: Floats) -> Floats:
    """(B, N) sensitivities."""
    return _from_curves(classes, lambda curves: curves.sensitivities(specificities))


def auc(classes: Classes) -> Floats:
    """(B,) chances that a positive reads beyond a negative, with a tie counting half."""
    return _from_curves(classes, _Curves.areas)
