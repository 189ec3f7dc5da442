"""What the data say about the random terms, taken as normal, and so about their sds.

From this comes the change of variables in stan/include/coordinates.stan. Its stages are the sds;
then `a`, which holds the free values in a whitened basis and the smaller random terms in the
basis that makes their information diagonal; and last the largest factor's levels.
"""

from functools import cached_property
from typing import Any

import numpy as np

from stanmix.arrays import Floats, Ints, log_sum_exp, softmax
from stanmix.inference.coordinates import Bounded, Coordinates
from stanmix.inference.linear import Arrow, downward, inverse_root
from stanmix.model.priors import Prior

# An sd that is fixed at 0 is this to Stan and to the search, which both divide by it.
_LEAST_SD = 1e-9
# Taking each of so many coefficients given the others would be slow in Stan.
_MANY_IN_LEVEL = 4
_GRID = np.linspace(-1, 1, 33)


def usable_sd_priors(priors: list[Prior]) -> list[Prior]:
    return [p if p.upper else Prior.fixed_at(_LEAST_SD) for p in priors]


def term_numbers(coordinates: Coordinates) -> tuple[Ints, Ints]:
    """The random term of each dense random coefficient, and of each of a level's J."""
    regression = coordinates.model.regression
    groups, each = regression.largest_factor
    terms = np.repeat(np.arange(len(regression.random)), regression.random_sizes)
    first = len(terms) - groups * each
    return terms[:first], terms[first :: groups or 1]


def precisions(coordinates: Coordinates, sds: Floats) -> tuple[Floats, Floats]:
    """The random terms' prior precision of each dense value (S,), and of a level's (1, J)."""
    dense, own = term_numbers(coordinates)
    return np.append(np.zeros(len(coordinates.free)), sds[dense] ** -2.0), sds[own][None] ** -2.0


class Pooling:
    """From the surface's expansion at a point, and the sds at which to take the other terms."""

    def __init__(
        self,
        coordinates: Coordinates,
        arrow: Arrow,
        dense: Floats,
        levels: Floats,
        sds: Floats,
        ridge: float,
    ) -> None:
        self.coordinates, self.sds, self.free = coordinates, sds, len(coordinates.free)
        self.made_from = arrow, dense, levels, sds, ridge
        self.dense_terms, self.level_terms = term_numbers(coordinates)
        self.sd_priors = usable_sd_priors(coordinates.model.regression.sd_priors)
        # (G, J, J). Coefficients that share an sd keep their prior when they are turned.
        self.axes: Floats | None = None
        if len(self.level_terms) >= _MANY_IN_LEVEL and not np.ptp(self.level_terms):
            self.axes = np.linalg.eigh(arrow.blocks)[1]
            arrow, levels = arrow.turned(self.axes), self._turned(levels)
        corner, pull = self._eliminate_levels(arrow, dense, levels)
        self._diagonalise(corner, pull, dense, ridge)
        self._let_levels_speak(dense)

    def _turned(self, levels: Floats) -> Floats:
        """(..., G, J) coefficients on their levels' axes."""
        return levels if self.axes is None else (levels[..., None, :] @ self.axes)[..., 0, :]

    def _eliminate_levels(
        self, arrow: Arrow, dense: Floats, levels: Floats
    ) -> tuple[Floats, Floats]:
        """Each level's coefficients given the dense values and those before them, the last first.

        Gives the dense values' curvature and slope once the levels are integrated out.
        """
        units = np.minimum(self.sds[self.level_terms] ** -2.0, 1e4)
        blocks = downward(arrow.blocks, units) - np.diag(units)
        # A level's likelihood is bounded, so a slope comes with curvature even where none shows.
        diagonal = np.einsum("gjj->gj", blocks)
        diagonal[:] = np.maximum(diagonal, np.square(arrow.own_slope) / 4 + 1e-12)
        pull = arrow.own_slope + np.einsum("gij,gj->gi", blocks, levels)
        edge, corner = arrow.edge.copy(), arrow.corner.copy()
        slope = arrow.slope + np.tensordot(levels, edge, 2)
        for j in reversed(range(levels.shape[1])):
            variance = 1 / (blocks[:, j, j] + self.sds[self.level_terms[j]] ** -2)
            passed = variance[:, None] * blocks[:, j, :j]
            blocks[:, :j, :j] -= passed[..., None] * blocks[:, None, j, :j]
            edge[:, :j] -= passed[..., None] * edge[:, None, j]
            pull[:, :j] -= passed * pull[:, j, None]
            corner -= edge[:, j].T @ (variance[:, None] * edge[:, j])
            slope -= edge[:, j].T @ (variance * pull[:, j])
        self.level_information = np.maximum(diagonal, 1e-12)  # (G, J)
        self.level_on_level = np.tril(blocks, -1)  # (G, J, J)
        self.level_on_dense, self.level_pull = edge, pull  # the pull is at `dense`
        return corner, slope

    def _diagonalise(self, corner: Floats, slope: Floats, dense: Floats, ridge: float) -> None:
        """Sets dense = origin + scale @ a, with what the data say of each random value of `a`."""
        free, precision = self.free, precisions(self.coordinates, self.sds)[0]
        # The prior is added last, so that no upward curvature can cancel it.
        square = downward(corner, precision + ridge * (precision == 0))
        self.mode = dense + np.linalg.solve(square, slope - precision * dense)
        own_root = inverse_root(square[:free, :free], 0)
        follow = -own_root @ (own_root.T @ square[:free, free:])
        marginal = square[free:, free:] + square[free:, :free] @ follow
        rotation, information = np.zeros_like(marginal), np.zeros(len(dense))
        for term in np.unique(self.dense_terms):
            own = np.flatnonzero(self.dense_terms == term)
            values, rotation[np.ix_(own, own)] = np.linalg.eigh(marginal[np.ix_(own, own)])
            information[free + own] = np.maximum(values - precision[free + own], 0)
        self.scale = np.block([[own_root, follow @ rotation], [np.zeros_like(follow.T), rotation]])
        self.origin = np.append(
            self.mode[:free] - follow @ self.mode[free:], 0 * information[free:]
        )
        self.information = information
        self.pull = (information + precision) * np.append(
            np.zeros(free), self.mode[free:] @ rotation
        )
        # The terms' correlations with each other are left to the whitening that comes first.
        spread = 1 / np.sqrt((information + precision)[free:])
        self.random_root = inverse_root(
            spread[:, None] * (rotation.T @ marginal @ rotation) * spread, 0
        )

    def _let_levels_speak(self, dense: Floats) -> None:
        """Sets how the information about the free values, and their pull, move with the sds."""
        free, information = self.free, self.level_information
        kept = self._kept(self.sds)
        pull = self.level_pull - self.level_on_dense @ (self.mode - dense)
        at_mode = np.zeros_like(pull)
        for j, term in enumerate(self.level_terms):
            pull[:, j] -= np.einsum("gi,gi->g", self.level_on_level[:, j], at_mode)
            at_mode[:, j] = pull[:, j] * kept[:, j] * self.sds[term] ** 2
        self.level_residual = pull
        count = information.size
        cross = (self.level_on_dense[..., :free] @ self.scale[:free, :free]).reshape(count, free)
        # In this basis each term's say stays diagonal as its sd changes. Unequal factors keep
        # the terms' directions apart.
        say = (kept / information * (1 + 0.37 * self.level_terms)).ravel()
        rotation = np.linalg.eigh(cross.T @ (say[:, None] * cross))[1]
        self.scale[:free, :free] = self.scale[:free, :free] @ rotation
        cross = (cross @ rotation).T
        self.said = np.zeros((2, len(dense), count))
        self.said[:, :free] = cross**2 / information.ravel(), cross * (pull / information).ravel()
        now = self.said @ kept.ravel()
        self.said *= np.minimum(1, 0.97 / np.maximum(now[0], 1e-300))[:, None]
        now = self.said @ kept.ravel()
        self.information[:free], self.pull[:free] = 1 - now[0, :free], -now[1, :free]

    def _kept(self, sds: Floats) -> Floats:
        """(..., G, J) the share of its prior variance that each level's rows leave."""
        variance = np.square(sds[..., None, self.level_terms])
        kept: Floats = 1 / (1 + variance * self.level_information)
        return kept

    def _given(self, sds: Floats) -> tuple[Floats, Floats]:
        """(B, S) the information about `a` and its pull, at sds (B, T)."""
        said = self.said @ self._kept(sds).reshape(len(sds), -1).T
        information, pull = self.information + said[0].T, self.pull + said[1].T
        information[:, self.free :] += sds[:, self.dense_terms] ** -2.0
        return information, pull

    def _log_evidence(self, term: int, sd: Floats) -> Floats:
        """The likelihood of some values of one term's sd, with all else integrated out."""
        if (own := self.dense_terms == term).any():
            information, pull = self.information[self.free :][own], self.pull[self.free :][own]
            return _integrated(sd, information, pull)
        own = self.level_terms == term
        information, pull = self.level_information[:, own], self.level_residual[:, own]
        change = 1 / (1 + np.outer(sd**2, information)) - self._kept(self.sds)[:, own].ravel()
        said = self.said[:, : self.free, np.tile(own, len(information))] @ change.T
        total = 1 + said[0]
        others: Floats = (np.square(said[1]) / total - np.log(total)).sum(axis=0) / 2
        return _integrated(sd, information.ravel(), pull.ravel()) + others

    @cached_property
    def _sd_posteriors(self) -> Floats:
        """(3, T): each unconstrained sd's centre and scale, and its log mass beside its density."""
        found = np.zeros((3, len(self.sds)))
        for term, prior in enumerate(self.sd_priors):
            if not prior.free:
                continue
            own, now = Bounded([prior]), self.sds[[term]]
            centre, reach = float(own.unconstrain(now)[0]), 9.0
            for _ in range(4):
                raw = centre + reach * _GRID
                sd, height = own.constrain(raw[:, None])
                height += self._log_evidence(term, sd[:, 0])
                chance, spacing = softmax(height, 0), raw[1] - raw[0]
                centre = float(chance @ raw)
                spread = float(np.sqrt(chance @ np.square(raw - centre)))
                if spread > spacing:
                    break
                reach = 5 * max(spread, spacing / 2)
            # The tail towards 0 is long, but the steep side sets the size of a step.
            peak = raw[height.argmax()]
            steep = np.sqrt(
                np.average(np.square(raw - peak) + spacing**2 / 12, weights=chance * (raw >= peak))
            )
            mass = log_sum_exp(height, 0) + np.log(spacing) - self._log_evidence(term, now)[0]
            found[:, term] = centre, np.clip(spread, spacing / 4, 2 * steep), mass
        return found

    @property
    def likely_sds(self) -> Floats:
        sds: Floats = Bounded(self.sd_priors).constrain(self._sd_posteriors[:1])[0][0]
        return sds

    @property
    def settled(self) -> bool:
        """Whether the sds that this was made with are close to their likely values."""
        bounded, (centre, scale, _) = Bounded(self.sd_priors), self._sd_posteriors
        return bool(
            (np.abs(bounded.unconstrain(self.sds) - centre) <= 0.3 * scale)[bounded.free].all()
        )

    @property
    def log_volume(self) -> float:
        """What the random terms' normalising constants and sds add to a mode's log mass."""
        sizes = self.coordinates.model.regression.random_sizes
        return float(self._sd_posteriors[2].sum() - np.log(self.sds) @ sizes)

    def outer(self) -> tuple[Floats, Floats]:
        """The centre and scale of what Stan standardises: the free sds, and then `a`."""
        free = Bounded(self.sd_priors).free
        centre, spread, _ = self._sd_posteriors[:, free]
        scale = np.diag(np.append(spread, np.ones(len(self.origin))))
        first = len(spread) + self.free
        scale[first:, first:] = self.random_root
        return np.append(centre, np.zeros(len(self.origin))), scale

    def _given_values(self, dense: Floats) -> Floats:
        """(B, raw): the values that Stan's levels are given, from dense ones (B, S)."""
        coordinates, size = self.coordinates, self.coordinates.model.size
        raw = to_raw(coordinates, dense.T).T
        params = coordinates.constrain(dense[:, : self.free])[0]
        raw[:, : 2 * size - 1] = np.hstack([params.mu, coordinates.logits(params.p)])
        return raw

    @cached_property
    def _levels_on_raw(self) -> tuple[Floats, Floats]:
        """The levels' pull where those values are 0, and (G, J, raw) its fall with each."""
        dense = self.made_from[1]
        steps = 1e-6 * np.eye(len(dense))[: self.free]
        at = self._given_values(np.vstack([dense, dense + steps, dense - steps]))
        jacobian = to_raw(self.coordinates, np.eye(len(dense)))
        jacobian[:, : self.free] = (at[1 : self.free + 1] - at[self.free + 1 :]).T / 2e-6
        own = np.append(
            self.coordinates.free,
            np.arange(len(jacobian))[len(jacobian) - len(dense) + self.free :],
        )
        back = np.zeros(jacobian.T.shape)
        back[:, own] = np.linalg.pinv(jacobian[own], 1e-12)
        cross = self.level_on_dense @ back
        return self.level_pull + cross @ at[0], cross

    def standardised(self, dense: Floats, levels: Floats, sds: Floats) -> tuple[Floats, Floats]:
        """The inverse of Stan's stages: what `outer` describes, and the levels' noise."""
        bounded, levels = Bounded(self.sd_priors), self._turned(levels)
        sds = np.clip(sds, np.maximum(bounded.low, 1e-300), bounded.high)
        information, pull = self._given(sds)
        a = np.linalg.solve(self.scale, (dense - self.origin).T).T
        outer = np.hstack(
            [
                bounded.unconstrain(sds)[:, bounded.free],
                (a - pull / information) * np.sqrt(information),
            ]
        )
        pull, cross = self._levels_on_raw
        pull = pull - np.tensordot(self._given_values(dense), cross, (1, 2))
        pull -= np.einsum("gji,bgi->bgj", self.level_on_level, levels)
        left = sds[:, None, self.level_terms] * np.sqrt(self._kept(sds))
        return outer, levels / left - left * pull

    def stan_data(self) -> dict[str, Any]:
        """Its part of stan/include/tuning_data.stan, where levels change fastest."""
        groups, each = self.level_information.shape
        count = self.free * bool(groups)
        pull, cross = self._levels_on_raw
        said = self.said[:, :count].reshape(2, count, groups, each).transpose(1, 0, 3, 2)
        term_of = np.append(np.full(self.free, -1), self.dense_terms)
        return {
            "origin": to_raw(self.coordinates, self.origin),
            "scale": to_raw(self.coordinates, self.scale),
            "G": [groups],
            "J": [each],
            "dense_information": self.information,
            "dense_pull": self.pull,
            "dense_term": (term_of[:, None] == np.arange(len(self.sds))).astype(int),
            "said_by_levels": said.reshape(2 * count, groups * each),
            "level_term": np.repeat(self.level_terms + 1, groups),
            "level_information": self.level_information.T.ravel(),
            "level_pull": pull.T.ravel(),
            "level_on_raw": cross.transpose(1, 0, 2).reshape(groups * each, cross.shape[2]),
            "spoken": [count],
            "turned": [int(self.axes is not None)],
        } | (
            {"level_on_level": self.level_on_level[:, 1:, :-1].transpose(1, 2, 0)}
            if self.axes is None
            else {"level_axes": self.axes.transpose(1, 0, 2).ravel()}
        )


def to_raw(coordinates: Coordinates, dense: Floats) -> Floats:
    """Rows for the dense values, as rows for Stan's `raw`, with zeros for what is fixed."""
    free, first_random = (
        len(coordinates.free),
        coordinates.first_fixed + len(coordinates.fixed_rows),
    )
    raw = np.zeros((first_random + len(dense) - free, *dense.shape[1:]))
    raw[coordinates.free], raw[first_random:] = dense[:free], dense[free:]
    return raw


def _integrated(sd: Floats, information: Floats, pull: Floats) -> Floats:
    """For each sd, the log of the data's say averaged over the coefficients' normal prior."""
    variance = np.square(sd)[:, None]
    kept = 1 / (1 + variance * information)
    total: Floats = (np.log(kept) + np.square(pull) * variance * kept).sum(axis=1) / 2
    return total
