"""`Diagnostics`: whether a fit's sampling, and its answers, can be trusted."""

from dataclasses import dataclass


class ConvergenceWarning(UserWarning):
    """Sampling still had a problem after it was repaired."""


@dataclass(frozen=True)
class Diagnostics:
    """`problems` are about sampling and `cautions` about interpretation; each gives a remedy."""

    problems: list[str]
    cautions: list[str]
    divergences: int  # over all the iterations that the draws were thinned from
    reruns: int  # repairs that the sampling needed
    mode_masses: tuple[float, ...]  # of modes between which the chains could not move
    nodes: int  # weighted points that stood in for the data
    compression_error: float  # sd over draws of their log-likelihood minus the exact one

    @property
    def ok(self) -> bool:
        """Whether the sampling can be trusted."""
        return not self.problems

    def __str__(self) -> str:
        lines = [f"Problem: {problem}" for problem in self.problems]
        lines += [f"Caution: {caution}" for caution in self.cautions]
        return "\n".join(lines) or "No problems or cautions."
