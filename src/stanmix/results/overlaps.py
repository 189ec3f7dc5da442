"""The overlap of two densities."""

import numpy as np
import pandas as pd

from stanmix.model import answers
from stanmix.model.ensemble import Ensemble
from stanmix.model.mixture import Mixture
from stanmix.results.fit import Fit
from stanmix.results.summaries import draw_index


def ensemble_of(source: Fit | Mixture) -> Ensemble:
    """Of the whole population."""
    return source.population().ensemble() if isinstance(source, Fit) else source.ensemble.pooled()


def overlap(a: Fit | Mixture, b: Fit | Mixture) -> pd.Series | float:
    """The area under both of two densities, from 0 to 1: per draw, or a number for two Mixtures."""
    if not isinstance(a, Fit | Mixture) or not isinstance(b, Fit | Mixture):
        got = f"{type(a).__name__} and {type(b).__name__}"
        raise ValueError(f"`overlap` takes two fits or Mixtures; got {got}.")
    if isinstance(a, Mixture):
        return (
            overlap(b, a)
            if isinstance(b, Fit)
            else float(answers.overlap(a.ensemble, b.ensemble)[0])
        )
    first, second = ensemble_of(a), ensemble_of(b)
    # Fits that share a seed have correlated draws, so pair each with a distant one. Two views of
    # one posterior must keep their draws together.
    same = isinstance(b, Fit) and a.posterior is b.posterior
    partner = (np.arange(len(first)) + (0 if same else len(second) // 2 + 1)) % len(second)
    index = draw_index(*a.posterior.statistics.shape[:2])
    return pd.Series(answers.overlap(first, second[partner]), index, name="overlap")
