"""Model comparison by PSIS-LOO."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints
from stanmix.data.lattices import find_lattice
from stanmix.data.rounding import Rounding
from stanmix.results.fit import Fit
from stanmix.results.leave_one_out import FEWEST_DRAWS, leave_one_out


def compare(fits: Mapping[Any, Fit]) -> pd.DataFrame:
    """Rank fits of the same data by how well each predicts a row that it has not seen.

    The score is the expected log predictive density, estimated by Pareto-smoothed importance
    sampling (PSIS-LOO). A difference of less than about twice its standard error decides nothing.

    Args:
        fits: A dict from names to fits. They must share y, its units, counts, limits and controls.

    Returns:
        A row per fit, best first. `rank` counts from 0. `elpd` is the score, per unit of y, and
        `se` its standard error. `p` is the effective number of parameters. `elpd_diff` is how far
        the fit is below the best, and `dse` the standard error of that. `warning` is true where
        some row is too influential for the score to be reliable.

    Example:
        >>> y = sm.simulate("normal", 200, mu=[0, 5], sd=1, p=0.5, seed=1).data["y"]
        >>> fits = {k: sm.estimate(y, "normal", k=k, seed=1) for k in (1, 2)}
        >>> sm.compare(fits).index.tolist()
        [2, 1]
    """
    if (
        not isinstance(fits, Mapping)
        or not fits
        or not all(isinstance(f, Fit) for f in fits.values())
    ):
        raise ValueError('`compare` takes a dict of named fits, such as {"one": a, "two": b}.')
    first_name, first = next(iter(fits.items()))
    # Strays were moved onto the others' step only in the fits that use the rounding.
    snap = {fit.observations.rounding is None for fit in fits.values()} == {True, False}
    data = {name: _data(fit, snap) for name, fit in fits.items()}
    reference = data[first_name]
    for name, fit in fits.items():
        if fit.is_prior or len(fit.posterior.params) < FEWEST_DRAWS:
            raise ValueError(f"{name!r} must be a posterior with {FEWEST_DRAWS} draws or more.")
        same_period = fit.model.space.circular == first.model.space.circular and (
            not fit.model.space.circular or fit.model.space.scale == first.model.space.scale
        )
        lacking = bool(fit.observations.rows.incomplete + first.observations.rows.incomplete)
        if not same_period or not all(
            map(np.array_equal, data[name][1:], reference[1:], strict=True)
        ):
            raise ValueError(
                f"{name!r} and {first_name!r} were fitted to different data, so they can't be "
                "compared. Give both the same y, units, counts, limits and known"
                + ", and drop the rows that lack a covariate of either." * lacking
                + "." * (not lacking)
            )
        if reference[2].any() and _lattice(fit) != _lattice(first):
            raise ValueError(
                f"{name!r} and {first_name!r} treat rounding differently, which moves the edge of "
                "their censored rows. Give both the same `resolution`, such as 0."
            )

    counts = reference[-1]
    pointwise, rows = {}, {}
    for name, fit in fits.items():
        elpd, fitted, unreliable = leave_one_out(fit, data[name][0]).T
        pointwise[name] = elpd.copy()
        rows[name] = {
            "elpd": elpd @ counts,
            "se": _standard_error(elpd, counts),
            "p": max((fitted - elpd) @ counts, 0.0),
            "warning": bool(unreliable.any()),
        }
    order = sorted(rows, key=lambda name: -rows[name]["elpd"])
    table = pd.DataFrame([rows[name] for name in order], index=order)
    gaps = [pointwise[order[0]] - pointwise[name] for name in order]
    table.insert(0, "rank", range(len(table)))
    table.insert(4, "elpd_diff", [gap @ counts for gap in gaps])
    table.insert(5, "dse", [_standard_error(gap, counts) for gap in gaps])
    return table


def _data(fit: Fit, snap: bool) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    """An order of the usable rows that doesn't depend on the input's, then the rows in it."""
    rows = fit.observations.rows
    usable = rows.usable
    y, side, counts = rows.y[usable], rows.side[usable], rows.weights[usable]
    exact = snap and not fit.observations.rounding
    if exact and (lattice := find_lattice(rows.ties, fit.model.space)):
        y = np.where(side == 0, fit.model.space.canonical(lattice.snapped(y, False)), y)
    control = -1 - rows.known[usable]
    plain = rows.counts is None and not side.any() and not control.any()
    order = np.argsort(y, kind="stable") if plain else np.lexsort((counts, control, side, y))
    return order, y[order], side[order], control[order], counts[order]


def _lattice(fit: Fit) -> Rounding | None:
    rounding = fit.observations.rounding
    return replace(rounding, inferred=False) if rounding else None


def _standard_error(values: Floats, counts: Floats) -> float:
    return float(np.sqrt(np.square(values - np.average(values, weights=counts)) @ counts))
