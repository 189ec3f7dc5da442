"""The repairs as Stan carries them out. test_ladder.py covers the choice between them."""

from collections import namedtuple
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from pytest import approx
from scipy import stats
from support import SIGMAS, assert_same_posterior, default_quantiles, mcse, sd_error

import stanmix as sm
from stanmix.backend import sampler
from stanmix.backend.output import DIVERGING, STATISTICS, STEP_SIZE
from stanmix.inference import ladder, nodes, posterior, runner
from stanmix.inference.ladder import Step

Y = default_quantiles(70, 30)
THREE = np.append(Y, 8 + default_quantiles(40, 0))
Call = namedtuple("Call", "program chains tuning options output")
few_draws = pytest.mark.filterwarnings("ignore::stanmix.ConvergenceWarning")


@pytest.fixture
def runs(monkeypatch):
    """Each call of Stan, with its output."""
    calls, sample = [], sampler.sample

    def spy(program, chains, tuning, **options):
        output = sample(program, chains, tuning, **options)
        calls.append(Call(program, chains, tuning, options, output))
        return output

    monkeypatch.setattr(sampler, "sample", spy)
    return calls


def take_steps(monkeypatch, *steps):
    steps = iter([*steps, Step.STOP])
    monkeypatch.setattr(ladder, "next_step", lambda _: next(steps))


def conjugate(**options):
    return sm.estimate(
        Y, "normal", fixed={"sd": 2}, priors={"mu": stats.norm(0, 1)}, seed=1, **options
    )


def assert_conjugate(fit):
    precision, summary = 1 + len(Y) / 4, fit.summary()
    mean, sd = Y.sum() / 4 / precision, precision**-0.5
    assert summary["mean"]["mu"] == approx(mean, abs=SIGMAS * mcse(summary)["mu"])
    assert summary["sd"]["mu"] == approx(sd, abs=SIGMAS * sd_error(summary)["mu"])


def in_groups(**options):
    return sm.estimate(THREE, "normal", k=3, groups=np.arange(140) % 12, seed=1, **options)


def test_an_easy_fit_is_one_short_run(runs):
    assert conjugate().diagnostics.reruns == 0
    assert [(run.tuning.warmup, run.tuning.thin) for run in runs] == [(100, 1)]


@pytest.mark.parametrize("step", [Step.CAREFUL, Step.LONG, Step.SMALL_STEPS, Step.EXTEND])
def test_each_repair_gives_the_exact_posterior(step, runs, monkeypatch):
    take_steps(monkeypatch, step)
    # The repair is kept even if the first run was as good.
    monkeypatch.setattr(ladder.Findings, "flaws", property(lambda run: -run.thin))
    fit = conjugate()
    assert fit.diagnostics.reruns == 1
    assert (fit.posterior.statistics[:, -1] == runs[1].output.statistics[:, -1]).all()
    assert fit.draws.shape == (4000, 1)
    assert_conjugate(fit)


@few_draws
@pytest.mark.parametrize("draws", [40, 41])
def test_chains_go_on_from_their_ends_and_keep_their_draws(draws, runs, monkeypatch):
    take_steps(monkeypatch)
    before = in_groups(draws=draws, compress=False).draws.to_numpy().reshape(4, draws, -1)
    take_steps(monkeypatch, Step.EXTEND)
    after = in_groups(draws=draws, compress=False).draws.to_numpy().reshape(4, draws, -1)
    _, first, second = runs
    kept = before[:, ::-2][:, ::-1]
    assert (after[:, : kept.shape[1]] == kept).all()
    assert (second.tuning.thin, second.options["draws"]) == (2, draws // 2)
    assert second.options["seed"] != first.options["seed"]
    for number, chain in enumerate(second.chains):
        for name in ("z", "z_levels"):
            assert (chain.inits[name] == first.output.last[name][number]).all()
    old, new = (run.output.statistics[..., STEP_SIZE] for run in (first, second))
    assert (new == old[:, -1:]).all()


def test_slow_chains_run_until_they_meet_the_target(runs, monkeypatch):
    # One short step at a time is a random walk, which no metric speeds up.
    tuning = ladder.tuning
    monkeypatch.setattr(ladder, "tuning", lambda *step: replace(tuning(*step), max_depth=1))
    sample = sampler.sample
    monkeypatch.setattr(
        sampler,
        "sample",
        lambda program, chains, *others, **options: sample(
            program, [replace(chain, step_size=0.16) for chain in chains], *others, **options
        ),
    )
    fit = conjugate()
    assert runs[-1].tuning.thin >= 20
    assert fit.diagnostics.ok
    assert_conjugate(fit)
    held, row = fit.draws["mu"].to_numpy().reshape(4, 1000), fit.summary().loc["mu"]
    assert row["ess_bulk"] == approx(array_stats.ess(held, method="bulk"))
    assert row["r_hat"] == approx(array_stats.rhat(held))


@pytest.mark.parametrize(("draws", "longest"), [(200, 80), (25, 1)])
def test_a_target_never_met_ends_at_the_bound_or_at_once(draws, longest, runs, monkeypatch):
    table = posterior.convergence_table
    figures = {"r_hat": 1.02, "ess_bulk": 2.5 * draws, "ess_tail": 2.5 * draws}
    monkeypatch.setattr(posterior, "convergence_table", lambda *a: table(*a).assign(**figures))
    with pytest.warns(sm.ConvergenceWarning, match="R-hat 1.020"):
        fit = conjugate(draws=draws)
    assert runs[-1].tuning.thin == longest
    assert len(fit.draws) == 4 * draws


def test_thinning_keeps_every_divergence(runs):
    conjugate()
    first = runs[0]
    # For a standard normal, steps above 2 are unstable.
    chains = [replace(chain, step_size=8.0) for chain in first.chains]
    whole, thinned = (
        sampler.sample(
            first.program,
            chains,
            replace(first.tuning, thin=thin),
            **first.options | {"draws": 200 // thin},
        )
        for thin in (1, 5)
    )
    by_block = whole.statistics[..., DIVERGING].reshape(4, 40, 5)
    assert by_block[..., :-1].any() and not by_block.all()
    assert (thinned.statistics[..., DIVERGING] == by_block.sum(axis=2)).all()
    assert (thinned.draws["mu"] == whole.draws["mu"][:, 4::5]).all()


def diverge(monkeypatch, call, draw):
    """Mark one draw of each chain as divergent, in one call of Stan."""
    sample, calls = sampler.sample, []

    def marked(*arguments, **options):
        calls.append(sample(*arguments, **options))
        calls[-1].statistics[..., DIVERGING] = 0
        calls[-1].statistics[:, draw, DIVERGING] = len(calls) == call
        return calls[-1]

    monkeypatch.setattr(sampler, "sample", marked)


@pytest.mark.parametrize("call", [1, 2, 3])
def test_a_divergence_outlives_the_draw_that_had_it(call, monkeypatch, tmp_path):
    diverge(monkeypatch, call, 0)
    take_steps(monkeypatch, Step.EXTEND, Step.EXTEND)
    with pytest.warns(sm.ConvergenceWarning, match="4 of the iterations diverged"):
        conjugate().save(tmp_path / "fit.nc")
    assert sm.load(tmp_path / "fit.nc").diagnostics.divergences == 4


def test_mixing_separate_modes_keeps_their_divergences(monkeypatch):
    cluster = 0.1 * default_quantiles(60, 0)
    y, fixed = np.concatenate([cluster - 1, cluster, cluster + 1]), {"sd": 0.2, "p": 0.5}
    diverge(monkeypatch, 2, slice(None))
    take_steps(monkeypatch, Step.SPLIT, Step.STOP)
    with pytest.warns(sm.ConvergenceWarning, match="4000 of the iterations diverged"):
        fit = sm.estimate(y, "normal", k=2, fixed=fixed, compress=False, seed=1)
    assert fit.diagnostics.mode_masses == approx((0.5, 0.5), abs=0.01)


def test_draws_from_rejected_nodes_are_not_kept(runs, monkeypatch):
    verdicts, check = iter([True, False, True]), nodes.Nodes.check
    monkeypatch.setattr(nodes.Nodes, "check", lambda *a: check(*a) and next(verdicts))
    take_steps(monkeypatch, Step.EXTEND)
    fit = conjugate()
    assert [chain.step_size for chain in runs[2].chains] == [None] * 4
    assert runs[2].tuning.thin == 2
    assert (fit.posterior.statistics == runs[2].output.statistics).all()


@few_draws
def test_a_run_in_pieces_is_right_and_the_same_on_any_cores(runs, monkeypatch):
    whole = in_groups(draws=500)
    runs.clear()
    monkeypatch.setattr(runner, "_PIECE_CELLS", 10_000)
    fits = []
    for cores in (1, 3):
        take_steps(monkeypatch, Step.EXTEND, Step.EXTEND)
        fits.append(in_groups(draws=500, cores=cores))
    columns = len(STATISTICS) + sum(values[0].size for values in runs[0].output.last.values())
    written = [
        columns * run.options["draws"] * run.tuning.thin for run in runs if run.tuning.thin > 1
    ]
    assert len(written) > 4 and max(written) <= 10_000
    pd.testing.assert_frame_equal(fits[0].draws, fits[1].draws, check_exact=True)
    assert_same_posterior(whole, fits[0])
