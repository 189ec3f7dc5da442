"""The posterior predictive check."""

from typing import Any

import numpy as np
from plotnine import ggplot

from stanmix.arrays import Floats, Ints
from stanmix.model.ensemble import Ensemble
from stanmix.model.regression import GROUP
from stanmix.parsing import arguments
from stanmix.plots.canvas import Flat, density_title
from stanmix.plots.histogram import BAR_COLOURS, censoring_key, histogram
from stanmix.plots.scene import SCENE_DRAWS, fitted_rows, scene_of
from stanmix.plots.style import BLUE, VERMILION, assemble, keyed, legend_rows, p9
from stanmix.results.fit import Fit
from stanmix.results.summaries import interval_levels


def plot_predictive(
    fit: Fit,
    *,
    prob: float = 0.95,
    bins: int | None = None,
    groups: Any = None,
    by_group: bool = True,
    by: Any = None,
    centre: Any = None,
    seed: Any = 0,
) -> ggplot:
    """Check a fit by plotting the data's histogram against those that the model would give.

    Each bin has the median and interval of replicates: data sets simulated from the posterior,
    with the data's group sizes, rounding and censoring. About one bin in twenty falls outside its
    95% interval by chance, so look for runs of them. Controls are left out, and a circle is laid
    out along a straight axis.

    Args:
        fit: A `Fit`. With `fit.at`, only the fitted rows that have those values are used.
        prob: The probability of the intervals.
        bins: About how many bins.
        groups: The labels of up to 24 groups to show; by default the 12 largest.
        by_group: `False` pools the groups in one panel.
        by: A column of a fit's data, or a list of them, whose levels are the groups.
        centre: On a circle, the time or direction in the middle of the axis.
        seed: Of the replicates.

    Returns:
        A plotnine `ggplot`, with a panel for each group.

    Example:
        >>> sim = sm.simulate("lognormal", 300, mu=[0, 3], sd=0.6, seed=1)
        >>> fit = sm.estimate(sim.data["y"], "lognormal", k=2, seed=1)
        >>> plot = sm.plot_predictive(fit, bins=20)
    """
    scene = scene_of(fit := fitted_rows(fit), None, groups, by_group, by, centre=centre)
    (lower, upper), rng = interval_levels(prob), arguments.generator(seed)
    if not len(scene.sample):
        raise ValueError(
            "Every row of `fit` is a control, so there is nothing to check. "
            "Leave `known` missing for the rows of the sample."
        )
    bars, space = histogram(scene, bins), scene.ensemble.space
    low, high = (bars.loc[bars["panel"] == 0, end].to_numpy() for end in ("low", "high"))

    # Each bin's count is all that the plot needs, so replicates are never drawn row by row.
    alike = not (fit.model.regression.moves_components or fit.model.swap)
    if not scene.by and fit.model.groups and alike:
        grouped = fit.population((GROUP,)).thinned(SCENE_DRAWS).ensemble()
        replicates = _pooled_counts(grouped, scene.sizes.sum(), low, high, rng)
    else:
        sizes = np.rint(scene.sizes).astype(np.int64)[:, None]
        replicates = rng.binomial(sizes, scene.ensemble.mass(low, high))
    counts = np.quantile(replicates, [lower, 0.5, upper], axis=0, method="inverted_cdf")
    least, median, most = counts.reshape(3, -1)

    inside, outside = f"Replicates: median, {100 * prob:g}% interval", "Data outside"
    one = bars["density_of_one"]
    bars = bars.assign(
        x=space.from_internal((bars["start"] + bars["end"]).to_numpy() / 2),
        lower=least * one,
        median=median * one,
        upper=most * one,
        verdict=np.where(bars["count"].between(least, most), inside, outside),
    )
    canvas = Flat(space, bars[["density", "upper"]].max(axis=None), scene.y_name)
    colours = {inside: BLUE, outside: VERMILION}
    shown = [verdict for verdict in colours if (bars["verdict"] == verdict).any()]
    intervals = p9.aes("x", "lower", xend="x", yend="upper", color="verdict")
    medians = p9.aes("x", "median", color="verdict")
    key, note = censoring_key(scene)
    return assemble(
        [note, scene.caption],
        canvas.axes(density_title(space, scene.y_name), scene.small),
        canvas.bars(bars),
        p9.geom_segment(intervals, bars, size=0.5, show_legend=False),
        p9.geom_point(medians, bars, size=1.5 if scene.small else 1.8, stroke=0),
        keyed(p9.scale_fill_manual, BAR_COLOURS, shown=key),
        keyed(p9.scale_color_manual, colours, shown=shown),
        p9.guides(color=legend_rows(shown, size=3)),
        scene.facets(),
    )


def _pooled_counts(
    groups: Ensemble, rows: float, low: Floats, high: Floats, rng: np.random.Generator
) -> Ints:
    """(B, 1, N): first each group's members of each component, then how many fall in a bin."""
    weights = groups.weights.reshape(*groups.weights.shape[:2], -1)
    sizes = np.rint(groups.shares * rows).astype(np.int64)
    members = rng.multinomial(sizes, weights / weights.sum(2, keepdims=True)).sum(1, keepdims=True)
    masses = np.clip(groups.piece_mass(low, high), 0, 1)
    masses = masses.reshape(*masses.shape[:2], -1, len(low))
    return np.asarray(rng.binomial(members[..., None], masses).sum(axis=2))
