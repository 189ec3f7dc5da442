"""Which true component each estimated one stands for, and on which turn of the circle."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.model.ensemble import Ensemble
from stanmix.model.families import FAMILIES
from stanmix.model.parameters import Params, suffixed
from stanmix.model.positions import read_position
from stanmix.model.spaces import Circle
from stanmix.parsing import arguments


def cheapest_pairs(costs: Floats) -> dict[int, int]:
    """Rows paired one to one with columns, at the least total cost."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(costs)
    return dict(zip(rows.tolist(), columns.tolist(), strict=True))


def nearest_components(ensemble: Ensemble, mu: Floats, width: Floats) -> dict[int, int]:
    """For components with these internal means and widths (NaN if unknown), the ensemble's.

    The widths tell apart a narrow and a broad component that share a mean.
    """
    own_mu, own_width = (values[: ensemble.k] for values in ensemble.middles())
    apart = ensemble.space.difference(mu[:, None], own_mu)
    wider = np.nan_to_num(width[:, None] - own_width)
    return cheapest_pairs(np.square(apart) + np.square(wider))


def ensemble_of(draws: pd.DataFrame, angles: Mapping[str, Circle]) -> Ensemble | None:
    """Enough of a circular mixture to match components by, if the draws hold several means."""
    means = list(takewhile(angles.__contains__, suffixed("mu", arguments.MAX_COMPONENTS)))
    if len(means) < 2 or not set(means) <= set(draws):
        return None
    circle, k = angles[means[0]], len(means)
    mu = circle.to_internal(draws[means].to_numpy(float))
    # Spreads that are all alike favour no match.
    family, spread = FAMILIES["von_mises"], np.ones_like(mu)
    for own in FAMILIES.values():
        if own.circular and set(names := suffixed(own.spread_name, k)) <= set(draws):
            family, spread = own, draws[names].to_numpy(float)
    return Ensemble.typical(family, circle, Params.plain(mu, spread, np.full_like(mu, 1 / k)), ())


def renumbered_truth(truth: Mapping[str, Any], ensemble: Ensemble) -> dict[str, Any]:
    """A circular mixture's true values, under the names of the nearest estimated components."""
    family, space = ensemble.family, ensemble.space
    spread = family.spread_name
    ends = [name.removeprefix("mu") for name in truth if re.fullmatch(r"mu(_\d+)?", name)]
    if not ends or not ensemble.k:
        return dict(truth)
    means = {f"mu{end}": read_position(space, truth[f"mu{end}"], f"mu{end}") for end in ends}
    widths = np.full(len(ends), np.nan)
    for j, end in enumerate(ends):
        if (name := spread + end) in truth:
            family.check_spread(arguments.finite_number(truth[name], name), name)
            widths[j] = family.width(np.array([truth[name]], float))[0]
    pairs = nearest_components(ensemble, space.to_internal(np.array([*means.values()])), widths)
    own = suffixed("", ensemble.k)
    moves = {ends[true]: own[estimated] for true, estimated in pairs.items()}
    # Components with no true mean fill the places that are left.
    unplaced = [end for end in own if end not in ends]
    moves |= zip(unplaced, (end for end in own if end not in set(moves.values())), strict=False)

    renamed, moved = {}, {}
    for name, value in {**truth, **means}.items():
        parts = re.fullmatch(rf"(mu|{spread}|p)(_\d+)?(_for_.*|\[.*)?", name, re.DOTALL)
        # Logits are against a reference, which renumbering would change.
        parts = None if name.startswith("p") and "_for_" not in name and "[" in name else parts
        stem, end, group = parts.groups("") if parts else ("", "", "")
        if not parts or (not end and (stem != "mu" or group)) or (stem == "p" and ensemble.k == 1):
            renamed[name] = value
        if parts and end in moves and (end or stem != "p"):
            moved[stem + moves[end] + group] = value
    return renamed | moved
