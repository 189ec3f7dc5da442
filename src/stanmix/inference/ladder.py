"""Which repair a run gets next: a pure function of its diagnostics."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

from stanmix.backend.sampler import Tuning
from stanmix.inference.convergence import FEWEST_DRAWS, MAX_R_HAT, MIN_ESS

# The bound on a run's length, in iterations for each draw that it keeps.
MAX_THIN = 80
# A cheap run that still falls short at this length needs a better metric, not more time.
_MAX_CHEAP_THIN = 4
# In polar coordinates, chains that are apart may meet until the first of these lengths. A run that
# falls short at the second has more wrong with it than a spare component.
_POLAR_MEETING, _MAX_POLAR_THIN = 8, 32


class Step(Enum):
    """The first five begin a run. They are taken in this order, each at most once, but for a
    polar run, which has small steps of its own before it gives way to a long one.
    """

    FIRST = auto()
    POLAR = (
        auto()
    )  # the coordinates of a mixture with components to spare; it extends a run in them
    CAREFUL = auto()  # a metric learnt from the last run
    LONG = auto()  # that, and ten times the length
    SMALL_STEPS = auto()  # that, and steps too short to diverge
    EXTEND = auto()  # continue the chains to twice their length
    SPLIT = auto()  # sample each set of modes by itself
    STOP = auto()


# Trees are kept shallow, since a flat direction round the circle never makes a U-turn.
_TUNINGS = {
    Step.FIRST: Tuning(warmup=100, thin=1, adapt_delta=0.85, max_depth=5),
    Step.CAREFUL: Tuning(warmup=200, thin=2, adapt_delta=0.93, max_depth=5),
    Step.LONG: Tuning(warmup=300, thin=10, adapt_delta=0.9, max_depth=6),
    Step.SMALL_STEPS: Tuning(warmup=300, thin=4, adapt_delta=0.98, max_depth=6),
}
# Its coordinates set the step and the depth.
_TUNINGS[Step.POLAR] = replace(_TUNINGS[Step.FIRST], thin=2)


@dataclass(frozen=True)
class Findings:
    """What is known of the latest run."""

    began: Step
    thin: int
    chains: int
    draws: int  # kept from each chain
    quantities: int  # how many R-hats there are
    r_hat: float  # the largest; NaN if there are too few draws to tell
    ess: float  # the smallest, bulk or tail
    divergences: int = 0
    roaming: bool = False  # the chains have modes or labels to move between
    lopsided: bool = False  # time spent in each mode reflects the starts, whatever R-hat says
    apart: bool = False  # the chains fall into sets that keep to different modes
    spare: bool = False  # a component is loosely held, in a model that polar coordinates suit
    polar: bool = False  # the run was in those coordinates

    @property
    def can_reach_target(self) -> bool:
        """Whether this many independent draws would usually pass, as no thinning beats those."""
        from scipy.special import chdtr

        # The variance between independent half-chains is chi-square. Each quantity has two R-hats.
        freedom = 2 * self.chains - 1
        passes = chdtr(freedom, freedom * (1 + (MAX_R_HAT**2 - 1) * (self.draws // 2)))
        enough = self.chains * self.draws >= 2 * MIN_ESS
        return bool(enough and passes ** (2 * self.quantities) > 0.5 and not math.isnan(self.ess))

    @property
    def mixed(self) -> bool:
        """Whether the chains mix as well as can be asked of this many draws."""
        if self.lopsided:
            return False
        if self.can_reach_target:
            return self.r_hat <= MAX_R_HAT and self.ess >= MIN_ESS
        return self.ess >= min(MIN_ESS, self.chains * self.draws / 4)

    @property
    def flaws(self) -> tuple[bool, bool, bool, float]:
        """A key that sorts the best run first."""
        return self.lopsided, not self.mixed, self.mixed and self.divergences > 0, -self.ess


def next_step(run: Findings) -> Step:
    """The cheapest repair that is likely to mend the run, if it needs and has one."""
    # Chains that are apart may yet meet in a long run, unless they share no mode at all.
    is_long = run.thin >= _POLAR_MEETING if run.polar else run.began is not Step.CAREFUL
    if run.apart and (run.began is Step.FIRST or (is_long and not run.mixed)):
        return Step.SPLIT
    if (run.mixed and not run.divergences) or (run.draws < FEWEST_DRAWS and not run.lopsided):
        return Step.STOP
    if run.polar:
        return _after_a_polar_run(run)
    if run.spare and run.began is Step.FIRST:
        return Step.POLAR
    if run.began in (Step.FIRST, Step.CAREFUL):
        return _after_a_cheap_run(run)
    if run.divergences:
        return Step.SMALL_STEPS if run.began is Step.LONG else Step.STOP
    return Step.EXTEND if _worth_extending(run, MAX_THIN) else Step.STOP


def tuning(step: Step, thin: int = 1) -> Tuning:
    """For the run that `step` begins, after one that kept one iteration in `thin`."""
    # Shorter steps mix no faster, so they need the length that was needed before.
    return replace(_TUNINGS[step], thin=max(_TUNINGS[step].thin, thin))


def _after_a_polar_run(run: Findings) -> Step:
    if run.lopsided and 2 * run.thin <= _MAX_POLAR_THIN:
        return Step.POLAR
    if run.divergences > run.chains * run.draws * run.thin / 100:
        return Step.LONG
    if run.divergences and run.began is not Step.SMALL_STEPS:
        return Step.SMALL_STEPS
    if run.mixed:
        return Step.STOP
    # The first few lengths say little of how often a sharp mode is met.
    in_sight = run.thin < 4 or run.ess * _MAX_POLAR_THIN / run.thin >= MIN_ESS / 2
    return Step.EXTEND if in_sight and 2 * run.thin <= _MAX_POLAR_THIN else Step.LONG


def _after_a_cheap_run(run: Findings) -> Step:
    first = run.began is Step.FIRST
    if run.mixed:
        return Step.CAREFUL if first else Step.SMALL_STEPS
    if run.roaming or run.lopsided:
        return Step.LONG
    if not run.divergences and _worth_extending(run, _MAX_CHEAP_THIN) and run.ess >= MIN_ESS / 2:
        return Step.EXTEND
    nearly = run.thin == 1 and run.ess > run.chains * run.draws / 200
    return Step.CAREFUL if nearly else Step.LONG


def _worth_extending(run: Findings, most_thin: int) -> bool:
    # The ESS grows as the length does. A low one is a rough estimate, so it gets some slack.
    in_sight = run.ess * most_thin / run.thin >= MIN_ESS / 2
    return run.can_reach_target and in_sight and 2 * run.thin <= most_thin
