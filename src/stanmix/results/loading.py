"""`load`: what `save` wrote, as a `Fit` or as `Fits`."""

import os

from stanmix.results import storage
from stanmix.results.fit import Fit
from stanmix.results.fits import Fits


def load(path: str | os.PathLike[str]) -> Fit | Fits:
    """Open a file that `Fit.save` or `Fits.save` wrote, with this or any earlier release.

    It needs no Stan. A truncated, damaged, foreign or newer file raises `ValueError`.

    Args:
        path: The file.

    Returns:
        The `Fit` or `Fits` that was saved.

    Example:
        >>> y = sm.simulate("normal", 400, mu=5, sd=1, seed=1).data["y"]
        >>> fit = sm.estimate(y, "normal", seed=1)
        >>> fit.save("fit.nc")
        >>> sm.load("fit.nc").draws.equals(fit.draws)
        True
    """
    saved = storage.read(path)
    if not isinstance(saved, storage.Many):
        return Fit(*saved)
    outcomes = {
        key: outcome if isinstance(outcome, storage.SavedFailure) else Fit(*outcome)
        for key, outcome in saved.outcomes.items()
    }
    return Fits(outcomes, saved.names)
