"""Which modes each chain visits, and which chains keep company."""

import numpy as np

from stanmix.arrays import Floats, Ints, chunks
from stanmix.inference.modes import Mode
from stanmix.inference.runner import Runner
from stanmix.inference.signatures import signature, sketch
from stanmix.model.parameters import Params

type Basin = tuple[Ints, Ints]  # its chains and its modes


def visits(runner: Runner, modes: list[Mode], params: Params) -> Floats:
    """(chains, modes): the share of each chain's draws that lie nearest to each mode."""
    if len(modes) == 1:
        return np.ones((len(params) // runner.options.draws, 1))
    points = sketch(runner.nodes.fine, runner.model.size)
    centres = signature(runner.model, Params.join([mode.params for mode in modes]), points)
    nearest = np.empty(len(params), np.intp)
    for rows in chunks(len(params), centres.size):
        signatures = signature(runner.model, params[rows], points)
        nearest[rows] = (np.square(centres).sum(axis=1) - 2 * signatures @ centres.T).argmin(axis=1)
    by_chain = nearest.reshape(-1, runner.options.draws, 1) == np.arange(len(modes))
    shares: Floats = by_chain.mean(axis=1)
    return shares


def basins(shares: Floats, least_overlap: float) -> list[Basin]:
    """Each set of chains that share time in the same modes, given their `visits`."""
    if shares.shape[1] == 1:
        return [(np.arange(len(shares)), np.zeros(1, np.intp))]
    from scipy.sparse.csgraph import connected_components

    overlap = np.minimum(shares[:, None], shares[None]).sum(axis=2)
    _, basin_of_chain = connected_components(overlap > least_overlap)
    basin_of_mode = basin_of_chain[shares.argmax(axis=0)]
    return [
        (np.flatnonzero(basin_of_chain == basin), np.flatnonzero(basin_of_mode == basin))
        for basin in np.unique(basin_of_mode)
    ]
