"""The two-component models as a per-observation Stan program, run through CmdStanPy."""

import logging
from pathlib import Path

import numpy as np
from cmdstanpy import CmdStanModel
from cmdstanpy.utils import get_logger

from benchmarks.cases import Case
from benchmarks.ess import CORES
from benchmarks.harness import timed
from benchmarks.peers.runs import PARAMETERS, Length, Run, Sampler
from stanmix.backend.programs import compile_program

PROGRAM = Path(__file__).with_name("plain.stan")


def samplers(case: Case) -> list[Sampler]:
    get_logger().setLevel(logging.ERROR)
    program = CmdStanModel(exe_file=compile_program(PROGRAM))
    (y, group), truth = case.data(), case.truth()
    data = {
        "is_normal": case.family == "normal",
        "is_von_mises": case.family == "von_mises",
        "n": case.n,
        "y": y,
        "groups": case.groups,
        "group": [] if group is None else group + 1,
    }
    start = {"spread": truth.spread, "p": truth.p[1]}
    if case.circular:
        start |= {"circle_mu": truth.mu}
    else:
        logits = np.log(truth.p_group[:, 1] / truth.p_group[:, 0])
        start |= {"line_mu": truth.mu, "sd_groups": [logits.std()], "logit_p_group": logits}

    def sample(length: Length, seed: int) -> Run:
        fit, seconds = timed(
            lambda: program.sample(
                data,
                inits=start,
                chains=length.chains,
                iter_warmup=length.warmup,
                iter_sampling=length.draws,
                parallel_chains=CORES,
                seed=seed,
                show_progress=False,
            )
        )
        values = fit.draws().swapaxes(0, 1)
        variables = np.array([name.partition("[")[0] for name in fit.column_names])
        draws = {name: values[..., variables == name] for name in PARAMETERS if name in variables}
        draws["p"] = np.concatenate([1 - draws["p"], draws["p"]], axis=-1)
        return Run(draws, seconds)

    return [sample]
