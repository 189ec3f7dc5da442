"""Heaps of rows on one value: a detection limit, or a placeholder such as 0 for a calm."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, tally
from stanmix.data.codes import like_a_code
from stanmix.data.lattices import lattice_step
from stanmix.data.ties import Ties
from stanmix.model.position_text import clock_text
from stanmix.model.spaces import Circle, Line
from stanmix.parsing.columns import name_rows
from stanmix.parsing.overrides import Accepted

_FEWEST_ROWS = 5
_LEAST_SHARE = 0.02
_CHANCE = 1e-6
# Fewer values are sectors so wide that any one may hold a real mode.
_FEWEST_VALUES = 7


def refuse_pile_up(ties: Ties, censored: Mapping[int, float], accepted: Accepted) -> None:
    """Refuse a heap at an end of the line. `censored` counts the rows beyond each end."""
    total = ties.total + sum(censored.values())
    for side in (-1, 1) if len(ties) > 1 and "heap" not in accepted else ():
        inward = ties[::-side]
        # A stray or two beyond a limit must not hide the pile at it.
        at = int(inward.counts[:3].argmax()) if len(ties) > 8 else 0
        counts, beyond = inward.counts[at:], inward.counts[:at].sum() + censored[side]
        # The opposite end may be a pile too.
        others = counts[1:-1] if len(counts) > 2 else counts[1:]
        is_pile = counts[0] >= max(_FEWEST_ROWS, _LEAST_SHARE * total, 3 * others.max())
        if not is_pile or beyond > min(counts[0] / 20, 2) or _is_chance(inward[at:]):
            continue
        value = f"{inward.values[at]:.12g}"
        end, limits = (
            ("minimum", f"({value}, None)") if side < 0 else ("maximum", f"(None, {value})")
        )
        advice = f"Pass limits={limits} to treat them as censored."
        if like_a_code(inward.values[at]):
            advice += f" If {value} is a code for a missing value, set those to missing instead."
        raise ValueError(
            f"Many values of `y` pile up at the {end}: {counts[0]:,.0f} of {total:,.0f} rows "
            f"equal {value}, as at a detection limit. "
            + accepted.remedy(advice, "heap", "they are true readings")
        )


def _is_chance(inward: Ties) -> bool:
    """Whether rounding could have put that many rows on the first value."""
    step = lattice_step(np.sort(inward.values), Line())
    adjacent = abs(inward.values[1] - inward.values[0]) < 1.5 * step
    return adjacent and not _too_many(inward.counts[0], inward.counts[1])


def refuse_heap(
    column: pd.Series, values: Floats, ties: Ties, circle: Circle, accepted: Accepted
) -> None:
    """Refuse a heap on a circle. `values` and `ties` are as given, with 0 and 360 apart."""
    if "heap" in accepted or ties.counts.max() < max(_FEWEST_ROWS, _LEAST_SHARE * ties.total):
        return
    if _zero_is_not_north(ties, circle):
        heap, chosen = 0.0, values == 0
    else:
        wrapped = Ties(*tally(circle.canonical(ties.values), ties.counts))
        if (place := _lone_spike(wrapped, circle)) is None:
            return
        heap = wrapped.values[place]
        chosen = circle.canonical(values) == heap
    hours = circle.name == "hours"
    usual = "a time that was not recorded" if hours else "a calm, or a direction not recorded"
    advice = f"That is more than a peak explains, as when it stands for {usual}. "
    raise ValueError(
        f"Many values of `y` pile up at exactly {clock_text(heap) if hours else f'{heap:g}'}, in "
        f"{name_rows(column, chosen)}. "
        + accepted.remedy(advice + "Set those to missing.", "heap", "they are true readings")
    )


def _too_many(count: float, beside: float) -> bool:
    """Whether a count is clearly over twice that beside it, which is at least 1."""
    from scipy.special import pdtrc

    # Values that occur once each say that ties are rare, not that each is expected once.
    return bool(pdtrc(count - 1, 2 * beside - 1.5) < _CHANCE)


def _zero_is_not_north(ties: Ties, circle: Circle) -> bool:
    """Weather records write north as 360 and keep 0 for calms."""
    values, counts = ties.values, ties.counts
    if len(ties) < _FEWEST_VALUES or values[0] != 0 or values[-1] != circle.period:
        return False
    # Rounding alone would share north evenly between 0 and 360.
    beside = max(counts[-1], counts[1])
    return bool(counts[0] >= _LEAST_SHARE * ties.total and _too_many(counts[0], beside))


def _lone_spike(ties: Ties, circle: Circle) -> int | None:
    """The place of a value that towers over its neighbours with no shoulders to carry it."""
    counts = ties.counts
    if len(ties) < _FEWEST_VALUES:
        return None
    before, after = np.roll(counts, 1), np.roll(counts, -1)
    nearest = np.maximum(before, after)
    # Calms may hide on the flank of a peak, where one neighbour is high and the other low.
    flank = np.maximum(np.sqrt(before * after), nearest / 2)
    nearest = np.where(ties.values == 0, flank, nearest)
    spikes = np.flatnonzero(counts > 2 * nearest)
    tall = spikes[counts[spikes] >= max(_FEWEST_ROWS, _LEAST_SHARE * ties.total)]
    if np.diff(ties.values).min() > circle.period / 20:
        # A sector that wide can hold a whole component, so only the usual placeholder is suspect.
        tall = tall[ties.values[tall] == 0]
    for place in tall[np.argsort(-counts[tall], kind="stable")]:
        rings = _rings(counts, place)
        beside = max(nearest[place], rings[: max(len(ties) // 8, 1)].mean() / 2)
        # Observers who favour round numbers make many spikes, and those are real enough.
        alike = np.count_nonzero(counts[spikes] >= counts[place] / 4)
        if alike > 2 or not _too_many(counts[place], beside):
            continue
        # A narrow peak spills into the next values. At 0, the usual placeholder, it must show it.
        shoulders, noise = rings[0] - rings[1], np.sqrt(rings[0] + rings[1])
        spills = shoulders > min(0.05 * (counts[place] - beside), rings[1])
        if not spills or shoulders < noise * (3 if ties.values[place] == 0 else 1):
            return int(place)
    return None


def _rings(counts: Floats, place: Ints) -> Floats:
    """The counts of the two values at 1, 2, 3 and 4 places from this one, summed."""
    steps = np.arange(1, 5)
    sums: Floats = counts.take(place - steps, mode="wrap") + counts.take(place + steps, mode="wrap")
    return sums
