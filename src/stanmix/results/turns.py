"""Angles laid out on a straight line, so that the cut in the circle doesn't split them."""

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.spaces import TURN, Circle

_BINS, _CONCENTRATION = 72, 10
# The usual cut stays while the density there is within this share of the peak from the lowest.
_TOLERANCE = 0.1


def on_turn_of(values: Floats, centre: float, circle: Circle) -> Floats:
    """Moved by whole turns, to lie within half a turn of `centre`."""
    turns: Floats = np.floor((values - centre) / circle.period + 0.5 + 1e-12)
    return values - circle.period * turns


def centre_of_turn(y: Floats, counts: Floats, circle: Circle) -> float:
    """The middle of a turn that is cut where these values are sparse, and that moves the fewest."""
    shares = (circle.canonical(y) - circle.start) / circle.period
    totals = np.bincount((shares * _BINS).astype(np.intp) % _BINS, counts, _BINS)
    edges = np.arange(_BINS) / _BINS
    kernel = np.exp(_CONCENTRATION * np.cos(TURN * (edges[:, None] - edges - 0.5 / _BINS)))
    density: Floats = kernel @ totals
    cut = int(density.argmin()) * bool(density[0] > density.min() + _TOLERANCE * density.max())
    turn = cut / _BINS - bool(totals[:cut].sum() > totals[cut:].sum())
    return circle.start + circle.period * (turn + 0.5)
