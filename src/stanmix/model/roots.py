"""Roots of many functions at once, with few evaluations of each."""

from collections.abc import Callable

import numpy as np

from stanmix.arrays import Floats, Ints

# The values of some members' functions, each at its own point.
type Functions = Callable[[Ints, Floats], Floats]

_CLOSE = 1e-10
_MOST_STEPS = 200
# Secants close a fair bracket well within this many steps. After it, every other step bisects.
_PATIENCE = 8


def widened(functions: Functions, ends: Floats, values: Floats) -> tuple[Floats, Floats]:
    """(2, B) ends and the values there, moved outwards until increasing functions cross 0."""
    ends, values = ends.copy(), values.copy()
    for side, outwards in enumerate((-1, 1)):
        for _ in range(_MOST_STEPS):
            if not len(short := np.flatnonzero(outwards * values[side] < 0)):
                break
            further = ends[side, short] + 4 * outwards * (ends[1, short] - ends[0, short])
            ends[1 - side, short], values[1 - side, short] = ends[side, short], values[side, short]
            ends[side, short], values[side, short] = further, functions(short, further)
    return ends, values


def roots(functions: Functions, ends: Floats, values: Floats, close: float = _CLOSE) -> Floats:
    """By Anderson and Björck's method, from (2, B) ends and the finite values there.

    NaN where a function doesn't rise through 0 between its ends.
    """
    found = np.full(ends.shape[1], np.nan)
    members = np.flatnonzero((values[0] <= 0) & (values[1] >= 0))
    (old, new), (at_old, at_new) = ends[:, members], values[:, members]
    for step in range(_MOST_STEPS):
        found[members] = new
        unsettled = (np.abs(at_new) > close) & (np.abs(new - old) > 4 * np.spacing(np.abs(new)))
        if not unsettled.any():
            break
        members, old, new, at_old, at_new = (
            array[unsettled] for array in (members, old, new, at_old, at_new)
        )
        share = 0.5 if step > _PATIENCE and step % 2 else at_new / (at_new - at_old)
        x = new + share * (old - new)
        at_x = functions(members, x)
        crossed, gain = at_x * at_new < 0, 1 - at_x / at_new
        old = np.where(crossed, new, old)
        at_old = np.where(crossed, at_new, at_old * np.where(gain > 0, gain, 0.5))
        new, at_new = x, at_x
    return found


def roots_within(functions: Functions, guess: Floats, reach: float, close: float) -> Floats:
    """Of increasing functions, from -reach to reach; or the nearer end, where there is none."""
    members, guess = np.arange(len(guess)), np.clip(guess, -reach, reach)
    at_guess = functions(members, guess)
    end = np.where(at_guess > 0, -reach, reach)
    ends, values = np.array([end, guess]), np.array([functions(members, end), at_guess])
    ends, values = (np.where(at_guess > 0, x, x[::-1]) for x in (ends, values))
    found = roots(functions, ends, values, close)
    return np.where(np.isnan(found), end, found)
