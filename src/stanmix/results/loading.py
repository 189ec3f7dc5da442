"""`load`: what `save` wrote, as a `Fit` or as `Fits`."""

import os

from stanmix.results import storage
from stanmix.results.fit import Fit
from stanmix.results.fits import Fits


def load(path: str | os.PathLike[str]) -> Fit | Fits:
    """Read what `Fit.save` or `Fits.save` wrote. It needs no CmdStan."""
    saved = storage.read(path)
    if not isinstance(saved, storage.Many):
        return Fit(*saved)
    outcomes = {
        key: outcome if isinstance(outcome, storage.SavedFailure) else Fit(*outcome)
        for key, outcome in saved.outcomes.items()
    }
    return Fits(outcomes, saved.names)
