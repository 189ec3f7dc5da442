"""`Diagnostics`: whether a fit's sampling, and its answers, can be trusted."""

from dataclasses import dataclass


class ConvergenceWarning(UserWarning):
    """Warns that sampling still had a problem after it was repaired.

    The fit is returned, but its intervals may be wrong. `fit.diagnostics.problems` says what
    happened, and what to do.

    Example:
        To make it an error in part of a script:

        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=sm.ConvergenceWarning):
        ...     fit = sm.estimate(np.linspace(0, 1, 50), "normal", seed=1)
    """


@dataclass(frozen=True)
class Diagnostics:
    """Whether a fit can be trusted, from `fit.diagnostics`. Print it to read the messages.

    Attributes:
        problems: What is wrong with the sampling, as a list of messages, each with its remedy.
        cautions: Doubts about what the answers mean, however well they were sampled, such as a
            poor fit to the shape of the data. They are a list of the same kind.
        divergences: In how many of its iterations the sampler lost its path, counting those that
            were not kept as draws. A sound run has none.
        reruns: How many repairs the sampling needed.
        mode_masses: The posterior probability of each mode, or separate solution, that the chains
            could not move between.
        nodes: How many weighted points stood in for the rows during sampling.
        compression_error: The error that those points make in the log-likelihood, as an sd over
            the draws. It is always below 0.05.

    Example:
        >>> y = sm.simulate("normal", 200, mu=0, sd=1, seed=1).data["y"]
        >>> sm.estimate(y, "normal", seed=1).diagnostics.ok
        True
    """

    problems: list[str]
    cautions: list[str]
    divergences: int  # over all the iterations that the draws were thinned from
    reruns: int  # repairs that the sampling needed
    mode_masses: tuple[float, ...]  # of modes between which the chains could not move
    nodes: int  # weighted points that stood in for the data
    compression_error: float  # sd over draws of their log-likelihood minus the exact one

    @property
    def ok(self) -> bool:
        """Whether there are no `problems`. It says nothing about `cautions`."""
        return not self.problems

    def __str__(self) -> str:
        lines = [f"Problem: {problem}" for problem in self.problems]
        lines += [f"Caution: {caution}" for caution in self.cautions]
        return "\n".join(lines) or "No problems or cautions."
