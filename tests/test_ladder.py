"""Each rung of the repairs, as a function of the diagnostics. None of this needs Stan."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from support import generator

from stanmix.inference.convergence import convergence_table, problems
from stanmix.inference.ladder import MAX_THIN, Findings, Step, next_step, tuning

FIRST, POLAR, CAREFUL, LONG, SMALL_STEPS, EXTEND, SPLIT, STOP = Step
STUCK = {"r_hat": 1.5, "ess": 6}


def findings(began, **changes):
    good = Findings(began, tuning(began).thin, 4, 1000, quantities=6, r_hat=1.002, ess=3000)
    return replace(good, **changes)


@pytest.mark.parametrize(
    ("began", "changes", "expected"),
    [
        *[(began, {}, STOP) for began in (FIRST, CAREFUL, LONG, SMALL_STEPS)],
        (FIRST, {"r_hat": 1.01, "ess": 400}, STOP),
        # Only R-hat or ESS is short.
        *[(began, {"r_hat": 1.011}, EXTEND) for began in (FIRST, CAREFUL, LONG, SMALL_STEPS)],
        *[(began, {"ess": 399}, EXTEND) for began in (FIRST, CAREFUL, LONG, SMALL_STEPS)],
        (LONG, {"r_hat": 1.011, "ess": 700, "roaming": True}, EXTEND),
        (LONG, {"r_hat": 1.1, "ess": 40}, EXTEND),
        (LONG, {"r_hat": 1.011, "thin": 40}, EXTEND),
        (LONG, {"r_hat": 1.011, "thin": 80}, STOP),
        (LONG, STUCK, STOP),
        (LONG, {"r_hat": 1.1, "ess": 40, "thin": 40}, STOP),
        # The metric is at fault.
        (FIRST, {"ess": 100}, CAREFUL),
        (FIRST, STUCK, LONG),
        (FIRST, {"ess": 399, "thin": 4}, LONG),
        (FIRST, {"ess": 399, "roaming": True}, LONG),
        (CAREFUL, {"ess": 100}, LONG),
        # Divergences, which a longer run can't mend.
        (FIRST, {"divergences": 1}, CAREFUL),
        (FIRST, {"divergences": 1, "ess": 399}, CAREFUL),
        (CAREFUL, {"divergences": 1}, SMALL_STEPS),
        (CAREFUL, {"divergences": 1, "ess": 399}, LONG),
        (LONG, {"divergences": 1}, SMALL_STEPS),
        (LONG, {"divergences": 1, "ess": 399}, SMALL_STEPS),
        (SMALL_STEPS, {"divergences": 1}, STOP),
        (SMALL_STEPS, {"divergences": 1, "ess": 399}, STOP),
        # Modes.
        (FIRST, {"lopsided": True}, LONG),
        (FIRST, {"apart": True}, SPLIT),
        (LONG, {"apart": True, **STUCK}, SPLIT),
        (LONG, {"apart": True}, STOP),
        (CAREFUL, {"apart": True, "roaming": True, **STUCK}, LONG),
        # A component to spare.
        (FIRST, {"spare": True}, STOP),
        (FIRST, {"spare": True, "ess": 399}, POLAR),
        (FIRST, {"spare": True, "divergences": 1}, POLAR),
        (FIRST, {"polar": True, "lopsided": True}, POLAR),
        (FIRST, {"polar": True, "apart": True}, SPLIT),
        *[(began, {"polar": True, "ess": 99}, EXTEND) for began in (FIRST, POLAR, SMALL_STEPS)],
        (POLAR, {"polar": True, "thin": 4, **STUCK}, LONG),
        (POLAR, {"polar": True, "apart": True, **STUCK}, EXTEND),
        (POLAR, {"polar": True, "apart": True, "thin": 8, **STUCK}, SPLIT),
        (POLAR, {"polar": True, "thin": 32, **STUCK}, LONG),
        (POLAR, {"polar": True, "divergences": 1}, SMALL_STEPS),
        (SMALL_STEPS, {"polar": True, "divergences": 1}, STOP),
        (SMALL_STEPS, {"polar": True, "divergences": 1, "thin": 32, **STUCK}, LONG),
        (FIRST, {"polar": True, "divergences": 500}, LONG),
        # Too few draws for the target.
        (FIRST, {"draws": 25, "r_hat": 1.06, "ess": 60}, STOP),
        (FIRST, {"draws": 100, **STUCK}, CAREFUL),
        (LONG, {"draws": 100, "r_hat": 1.05, "ess": 90}, STOP),
        (FIRST, {"draws": 7, "r_hat": np.nan, "ess": np.nan}, STOP),
        (LONG, {"draws": 5, "r_hat": np.nan, "ess": np.nan}, STOP),
        (LONG, {"chains": 64, "draws": 16, "r_hat": 1.02, "ess": 900}, STOP),
        (LONG, {"draws": 200, "r_hat": 1.02, "ess": 500}, EXTEND),
        (LONG, {"draws": 200, "r_hat": 1.02, "ess": 500, "quantities": 5000}, STOP),
    ],
    ids=str,
)
def test_the_next_step(began, changes, expected):
    assert next_step(findings(began, **changes)) is expected


def test_every_path_ends_within_the_documented_bound():
    cases = [
        dict(zip(("r_hat", "ess", "divergences", "roaming"), values, strict=True))
        for values in product((1, 1.02), (5, 100, 300, 3000), (0, 1), (False, True))
    ]

    def longest(began, thin):
        """The most iterations for each draw kept that can still follow."""
        assert thin <= MAX_THIN
        costs = [0]
        for step in {next_step(findings(began, thin=thin, **case)) for case in cases} - {STOP}:
            if step is EXTEND:
                costs.append(thin + longest(began, 2 * thin))
            else:
                assert step.value > began.value
                costs.append(tuning(step, thin).thin + longest(step, tuning(step, thin).thin))
        return max(costs)

    assert 1 + longest(FIRST, 1) == 168


@pytest.mark.parametrize(
    ("chains", "draws", "quantities", "reachable"),
    [(4, 1000, 20, True), (4, 250, 3, True), (4, 50, 6, False), (64, 16, 10, False)],
)
def test_the_target_is_in_reach_when_independent_draws_meet_it(
    chains, draws, quantities, reachable
):
    run = findings(LONG, chains=chains, draws=draws, quantities=quantities)
    samples = generator(1).normal(size=(20, quantities, chains * draws))
    passed = [not problems(convergence_table(dict(enumerate(x)), chains), 0) for x in samples]
    assert run.can_reach_target == (np.mean(passed) > 0.5) == reachable


def test_the_best_run_is_mixed_then_free_of_divergences_then_long():
    in_order = [
        findings(LONG),
        findings(LONG, ess=500),
        findings(LONG, divergences=1),
        findings(LONG, ess=300, divergences=1),
        findings(LONG, ess=200),
        findings(FIRST, lopsided=True),
    ]
    assert all(better.flaws < worse.flaws for better, worse in pairwise(in_order))
