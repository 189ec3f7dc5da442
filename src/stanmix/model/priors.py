"""The prior of one scalar parameter: a SciPy-like distribution cut to finite bounds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stanmix.arrays import Floats


@dataclass(frozen=True)
class Prior:
    """`kind`, `shapes`, `loc` and `scale` are as in scipy.stats. Equal bounds fix the value."""

    kind: str
    lower: float
    upper: float
    shapes: tuple[float, ...] = ()
    loc: float = 0.0
    scale: float = 1.0

    @classmethod
    def fixed_at(cls, value: float) -> Prior:
        return cls("uniform", value, value)

    @classmethod
    def normal(cls, scale: float) -> Prior:
        """Of a coefficient, which needs no bounds."""
        return cls("norm", -np.inf, np.inf, scale=float(scale))

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.upper))

    @property
    def even(self) -> bool:
        """Whether -x has the same prior."""
        return self.lower == -self.upper and not self.loc

    @property
    def free(self) -> bool:
        return self.lower < self.upper

    def within(self, lower: float, upper: float) -> Prior:
        return replace(self, lower=max(self.lower, lower), upper=min(self.upper, upper))

    def rescaled(self, shift: float, factor: float) -> Prior:
        """The prior of (x + shift) * factor."""
        lower, upper, loc = ((x + shift) * factor for x in (self.lower, self.upper, self.loc))
        return replace(self, lower=lower, upper=upper, loc=loc, scale=self.scale * factor)

    @property
    def precision(self) -> float:
        """Of a mean's prior: normal on the line, von Mises on the circle, and 0 if uniform."""
        return {"norm": self.scale**-2, "vonmises": sum(self.shapes)}.get(self.kind, 0.0)

    @property
    def origin(self) -> float:
        """A value below all that it allows: 0, or -1 for a signed parameter."""
        return -1.0 if self.lower < 0 or (self.kind == "beta" and self.loc < 0) else 0.0

    @property
    def coefficients(self) -> list[float]:
        """Of log h, (log h)^2, x, x^2, 1 / h and log(1 - x) in the log prior; h is x - origin."""
        match self.kind, self.shapes:
            case "norm", _:
                return [0, 0, self.loc * self.precision, -self.precision / 2, 0, 0]
            case "lognorm", (sigma,):
                return [np.log(self.scale) / sigma**2 - 1, -0.5 / sigma**2, 0, 0, 0, 0]
            case "gamma", (shape,):
                return [shape - 1, 0, -1 / self.scale, 0, 0, 0]
            case "invgamma", (shape,):
                return [-shape - 1, 0, 0, 0, -self.scale, 0]
            case "loguniform", _:
                return [-1, 0, 0, 0, 0, 0]
            case "beta", (a, b):
                return [a - 1, 0, 0, 0, 0, b - 1]
        return [0] * 6

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        if self.kind == "uniform":
            return rng.uniform(self.lower, self.upper, size)
        if self.kind == "vonmises":
            return rng.vonmises(self.loc, self.precision, size)
        if self.lower == -np.inf:
            return rng.normal(self.loc, self.scale, size)
        _, back, low, high = self._cut()
        values: Floats = np.clip(back(rng.uniform(low, high, size)), self.lower, self.upper)
        return values

    def logpdf(self, x: Floats) -> Floats:
        """Of values that lie within the bounds, on any turn. A von Mises takes radians."""
        from scipy import stats

        if self.kind == "uniform":
            return np.full(x.shape, -np.log(self.upper - self.lower))
        if self.kind == "vonmises":
            return np.asarray(stats.vonmises.logpdf(x, self.precision, self.loc))
        frozen, _, low, high = self._cut()
        # On a bound itself, a density may be 0 or infinite.
        ends = np.nextafter([self.lower, self.upper], [self.upper, self.lower])
        return np.asarray(frozen.logpdf(np.clip(x, *ends)) - np.log(high - low))

    def _cut(self) -> tuple[Any, Any, float, float]:
        """SciPy's distribution, its function from probabilities to values, and the bounds' ones."""
        from scipy import stats

        frozen = getattr(stats, self.kind)(*self.shapes, loc=self.loc, scale=self.scale)
        # Work in the nearer tail, where probabilities keep their precision.
        upper_tail = frozen.cdf(self.lower) > 0.5
        forward, back = (frozen.sf, frozen.isf) if upper_tail else (frozen.cdf, frozen.ppf)
        low, high = sorted(forward([self.lower, self.upper]))
        return frozen, back, low, high

    def __str__(self) -> str:
        if self.lower == -np.inf:
            return f"normal({self.loc:.4g}, {self.scale:.3g})"
        digits = 4
        if self.free and self.kind in ("norm", "uniform"):
            # Enough digits to tell the bounds apart, even near 1e9.
            size = max(abs(self.lower), abs(self.upper)) / (self.upper - self.lower)
            digits += max(0, int(np.log10(size)) + 1)
        bounds = f"({self.lower:.{digits}g}, {self.upper:.{digits}g})"
        shapes = ", ".join(f"{shape:.4g}" for shape in self.shapes)
        if not self.free:
            return f"fixed at {self.lower:.12g}"
        return {
            "norm": f"normal({self.loc:.{digits}g}, {self.scale:.4g}) on {bounds}",
            "lognorm": f"lognormal(median {self.scale:.4g}, log sd {shapes}) on {bounds}",
            "beta": f"beta({shapes}) on {bounds}",
            "vonmises": f"von Mises({self.loc:.4g}, kappa {shapes})",
            "uniform": f"uniform{bounds}",
            "loguniform": f"log-uniform{bounds}",
        }.get(self.kind, f"{self.kind}({shapes}, scale {self.scale:.4g}) on {bounds}")


def bounds_of(priors: Iterable[Prior]) -> Floats:
    """(2, P) the lower bounds, and the upper."""
    return np.reshape([(prior.lower, prior.upper) for prior in priors], (-1, 2)).T
