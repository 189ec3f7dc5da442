"""The data block of a Stan program: the model with its rows, and the optional tuning."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stanmix.arrays import Floats, Ints
from stanmix.data.compression import reduced
from stanmix.data.points import Points
from stanmix.inference.coordinates import distinct_spreads
from stanmix.inference.modes import find_modes
from stanmix.inference.pooling import usable_sd_priors
from stanmix.model.design import Design
from stanmix.model.families.base import StanRows
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior
from stanmix.model.spaces import TURN, is_whole_turn
from stanmix.model.specification import Model
from stanmix.model.terms import CURVE, MEAN, WEIGHTS
from stanmix.parsing.tables import Column, Table

# In the order of positive_prior_lpdf's kinds.
_KINDS = ("uniform", "norm", "lognorm", "gamma", "invgamma", "loguniform", "beta")
# Stan's normal needs a finite scale. Within any bounds, this one is flat.
_FLAT = 1e150


def standalone_data(model: Model, table: Points, is_prior: bool, tuned: bool) -> dict[str, Any]:
    """For a run outside stanmix: the exact rows, and the tuning to the best mode."""
    space = model.space
    units = (0, 1) if space.circular else (space.centre, space.scale)
    if is_prior:
        model = (
            replace(model, means=tuple(map(_on_one_turn, model.means))) if space.circular else model
        )
        return model_data(model, replace(table, count=np.zeros(len(table))), *units)
    if not tuned:
        return model_data(model, table, *units)
    mode = find_modes(model, table, reduced(table))[0]
    data = model_data(model, in_stan_order(model, table, mode.params), *units)
    # The tuning is of unconstrained values, which are the same in any units, but for the means.
    data |= mode.frame.stan_data()
    if np.size(cross := data.get("level_on_raw", ())):
        cross[:, : model.size] /= units[1]
        data["level_pull"] = data["level_pull"] + units[0] * cross[:, : model.size].sum(axis=1)
    return data


def in_stan_order(model: Model, points: Points, typical: Params) -> Points:
    """Shifted kernels are fastest if rows that follow each other need the same few of them."""
    if not (model.smooth and model.regression.moves(MEAN)):
        return points
    shifts = points.design.effects(typical, points.cell)[MEAN][:, 0].mean(axis=0)
    return points[np.lexsort((points.x - shifts, points.side))]


def _on_one_turn(prior: Prior) -> Prior:
    """Unbounded and without rows, an angle would drift for ever."""
    if not is_whole_turn(prior.upper - prior.lower):
        return prior
    return replace(prior, lower=prior.loc - TURN / 2, upper=prior.loc + TURN / 2 - 1e-8)


def model_data(model: Model, points: Points, centre: float = 0, scale: float = 1) -> dict[str, Any]:
    """On the line, `centre` and `scale` take the internal values back to the user's units."""
    family = model.family
    low, high = (centre + scale * end for end in points.intervals)
    regression, row_of_cell = _regression_data(model, points, scale)
    places = {
        f"{name}_row": row_of_cell[place][points.cell] + 1 for place, name in _stan_names(model)
    }
    controls = points.known.astype(np.intp) + max(regression["p_rows"], 1) + 1
    places["p_row"] = np.where(points.known < 0, places["p_row"], controls)
    if model.smooth:
        shapes, row_of_cell[CURVE] = _shape_data(model, points)
        places["shape_row"] = row_of_cell[CURVE][points.cell] + 1
        own = _kernel_data(model, centre, scale) | shapes
    else:
        own = _component_data(model, centre, scale) | (
            _swap_data(points) if family.circular else {}
        )
    rows = StanRows(centre + scale * points.x, points.count, places, points.inexact, low, high)
    return {
        "K": model.size,
        **family.stan_data(rows, model.spreads),
        **own,
        "p_lower": model.lowest,
        "p_concentration": model.alpha,
        **regression,
        "tuned": 0,
    }


def _swap_data(points: Points) -> dict[str, Any]:
    if not (swap := points.design.swap):
        return {"swap": 0}
    having = np.isfinite(angles := swap.angles[points.cell])
    return {
        "swap": swap.place + 1,
        "non_target_count": having.sum(axis=1),
        "non_target": angles[having],
    }


def _kernel_data(model: Model, centre: float, scale: float) -> dict[str, Any]:
    assert model.smooth is not None
    kernels = model.smooth.kernels
    harmonics = model.regression.curve[0].basis
    return {
        "circular": int(model.space.circular),
        "E": len(kernels.centres),
        "centre": centre + scale * kernels.centres,
        "width": scale * kernels.widths,
        "share": model.smooth.share.T,
        "H": harmonics.shape[1],
        "harmonics": harmonics,
    }


def _shape_data(model: Model, points: Points) -> tuple[dict[str, Any], Ints]:
    """How each cell's curve differs from the typical row's, and which of those each cell has."""
    from scipy.sparse import coo_array

    regression, design = model.regression, points.design
    if not design.bends:
        return {"shape_rows": 0, "D": 0, **_sparse("C", [])}, np.zeros(design.cells, np.intp)
    waves = max((bend.basis for bend in design.bends), key=np.size)
    first = {regression.starts[x.term]: piece.start for x, piece in regression.flat_pieces()}
    entries = []
    for start, basis, columns, (values, level) in design.bends:
        cell, column = np.nonzero(values)
        for wave in range(basis.shape[1]):
            own = first[start] + wave * columns + (column if level is None else level[cell])
            entries.append((values[cell, column], wave * design.cells + cell, own))
    value, row, column = map(np.concatenate, zip(*entries, strict=True))
    matrix = coo_array(
        (value, (row, column)), (waves.shape[1] * design.cells, sum(regression.sizes))
    )
    data = {"shape_rows": design.cells, "D": waves.shape[1], "waves": waves}
    return data | _sparse("C", [matrix]), np.arange(design.cells)


def _component_data(model: Model, centre: float, scale: float) -> dict[str, Any]:
    family = model.family
    means = [prior.rescaled(centre / scale, scale) for prior in model.sampled_means]
    spreads = [prior.rescaled(0, scale) for prior in distinct_spreads(model)]
    grid, chances = np.reshape(model.grid, (-1, 2)).T
    data = {
        "mu_lower": [prior.lower for prior in means],
        "mu_upper": [prior.upper for prior in means],
        "mu_location": [prior.loc for prior in means],
        "L": len(spreads),
        **_positive(family.stan_spread_name, spreads),
    }
    for shape, priors in zip(family.shapes, model.shapes, strict=True):
        data |= _positive(shape.name, priors)
    if family.sums_grid:
        data |= {"V": len(grid), "grid": grid, "grid_prior": chances}
    if model.space.circular:
        return data | {
            "mu_concentration": [prior.precision for prior in means],
            "opposite": int(model.opposite),
            f"{family.stan_spread_name}_place": model.spread_places + 1,
        }
    return data | {"mu_scale": _scales(means), "conditional": int(model.conditional)}


def _stan_names(model: Model) -> list[tuple[int, str]]:
    return [*enumerate(model.family.stan_names), (WEIGHTS, "p")]


def _scales(priors: Sequence[Prior]) -> list[float]:
    return [prior.scale if prior.precision else _FLAT for prior in priors]


def _regression_data(
    model: Model, points: Points, scale: float
) -> tuple[dict[str, Any], dict[int, Ints]]:
    """What stan/include/regression_data.stan declares, and by place each cell's distinct row."""
    regression, size, design = model.regression, model.size, points.design
    used = np.flatnonzero(np.bincount(points.cell))
    fixed = regression.fixed_priors
    bounded = [j for j, prior in enumerate(fixed) if prior.bounded]
    row_of_cell, cell_of_row, matrices, counts = {}, {}, {}, {}
    names = _stan_names(model)
    for place, _ in names:
        cells, row_of_cell[place] = _distinct_rows(design, used, place)
        cell_of_row[place] = cells
        counts[place] = len(cells) * regression.moves(place)
        if counts[place]:
            directions = {place: np.eye(size) * (scale if place == MEAN else 1)}
            by_column = (cells * size + np.arange(size)[:, None]).ravel()
            matrices[place] = regression.matrix(design, directions)[by_column]
    data = {
        "F": len(fixed),
        "beta_location": [prior.loc for prior in fixed],
        "beta_scale": _scales(fixed),
        "B": len(bounded),
        "bounded": np.add(bounded, 1),
        "beta_lower": [fixed[j].lower for j in bounded],
        "beta_upper": [fixed[j].upper for j in bounded],
        "T": len(regression.random),
        "term_size": regression.random_sizes,
        **_positive("tau", usable_sd_priors(regression.sd_priors)),
        **{f"{name}_rows": counts[place] for place, name in names},
        **_sparse("W", [matrices.pop(WEIGHTS)] if WEIGHTS in matrices else []),
        **_sparse("X", list(matrices.values())),
    }
    return data | _catalytic_data(model, design, cell_of_row[WEIGHTS]), row_of_cell


def _catalytic_data(model: Model, design: Design, cells: Ints) -> dict[str, Any]:
    if not (force := design.force):
        return {"bands": 0}
    regression, term = model.regression, force.term
    ages = np.append(force.ages[cells], term.typical_age)
    by_band = np.zeros((len(term.basis), sum(regression.sizes)))
    for effect, piece in regression.flat_pieces():
        if regression.terms[effect.term] is term:
            by_band[:, piece] = term.basis
    return {"bands": len(term.basis), "exposure": term.exposure(ages), "band_design": by_band}


def _distinct_rows(design: Design, used: Ints, place: int) -> tuple[Ints, Ints]:
    """A used cell for each distinct row of one parameter's design, and which row each cell has."""
    columns: list[Floats | Ints] = [design.force.ages] if design.force and place == WEIGHTS else []
    for own, _, (values, level) in design.parts:
        if own == place:
            # One irrational mix of a term's columns tells its rows apart.
            mixed = (values * np.sqrt(np.arange(values.shape[1]) + np.pi)).sum(axis=1)
            columns += [mixed] if level is None else [level, mixed]
    table = Table({str(j): Column(x) for j, x in enumerate(columns)}, design.cells)
    row = np.zeros(design.cells, np.intp)
    row[used] = table[used].distinct()[1]
    return used[np.unique(row[used], return_index=True)[1]], row


def _sparse(name: str, matrices: list[Any]) -> dict[str, Any]:
    if not matrices:
        return {f"{name}_entries": 0, f"{name}_starts": 0}
    from scipy.sparse import vstack

    matrix = vstack(matrices, "csr")
    return {
        f"{name}_entries": matrix.nnz,
        f"{name}_starts": len(matrix.indptr),
        f"{name}_value": matrix.data,
        f"{name}_column": matrix.indices + 1,
        f"{name}_start": matrix.indptr + 1,
    }


def _positive(name: str, priors: Sequence[Prior]) -> dict[str, Any]:
    location, scale, shape = np.reshape([_arguments(prior) for prior in priors], (-1, 3)).T
    return {
        f"{name}_lower": [prior.lower for prior in priors],
        f"{name}_upper": [prior.upper for prior in priors],
        f"{name}_kind": [_KINDS.index(prior.kind) for prior in priors],
        f"{name}_location": location,
        f"{name}_scale": scale,
        f"{name}_shape": shape,
    }


def _arguments(prior: Prior) -> tuple[float, float, float]:
    """Stan's location, scale and shape, from SciPy's."""
    match prior.kind, prior.shapes:
        case "lognorm", (sigma,):
            return np.log(prior.scale), sigma, 0
        case "gamma" | "invgamma", (shape,):
            return 0, prior.scale, shape
        case "beta", (a, b):
            return a / (a + b), 0, a + b
        case "norm", _:
            return prior.loc, prior.scale, 0
    return 0, 0, 0
