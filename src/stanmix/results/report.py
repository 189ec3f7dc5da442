"""The text of a printed fit."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.data.observations import Observations
from stanmix.model.naming import Quantity
from stanmix.model.parameters import suffixed
from stanmix.model.position_text import angle_texts, degree_sign
from stanmix.model.priors import Prior
from stanmix.model.spaces import TURN, Circle, Line
from stanmix.model.specification import Model
from stanmix.model.terms import CURVE, MEAN, WEIGHTS
from stanmix.model.titles import component_titles
from stanmix.parsing.labels import listed
from stanmix.results.diagnostics import Diagnostics
from stanmix.results.evidence import Evidence

_MOST_ROWS = 60
_MOST_CELLS = 25_000_000


def report(
    model: Model,
    observations: Observations,
    summary: pd.DataFrame,
    quantities: list[Quantity],
    diagnostics: Diagnostics,
    *,
    chains: int,
    draws: int,
    is_prior: bool,
    prevalence: str,
    hidden: Sequence[int],
    shape: list[str],
) -> str:
    lines = [_headline(model, observations, is_prior), *_data_notes(observations)]
    if model.regression.formulas:
        lines += ["Formulas", *(f"  {text}" for text in model.regression.formulas)]
        lines += textwrap.wrap(scales_note(model), 100)
    columns = observations.rows.cells.only(model.regression.covariates([CURVE])).columns
    if numbers := [name for name, column in columns.items() if column.labels is None]:
        lines.append(f"The curve changes steadily with {listed(numbers)}; C() would make levels.")
    if model.smooth and model.space.circular:
        whose = "typical " * model.regression.moves_shape
        lines.append(f"mu and rho are the {whose}curve's mean direction and resultant length.")
    if model.swap:
        lines.append("Plain weights are those of a row that has non-targets.")
    if model.groups and model.regression.moves_shape:
        lines.append(
            f"{len(model.groups)} groups, each with its own curve, shrunk towards the others'."
        )
    elif model.groups:
        only = "" if model.regression.moves_components else " only"
        lines.append(
            f"{len(model.groups)} groups, which change the weights{only}. "
            "A plain weight is the median group's;\nprevalence() gives the overall share."
        )
    lines += ["", "Priors", *(x for line in _priors(model) for x in _indented(line)), ""]
    lines += [_table(summary, quantities, model), ""] if len(summary) else []
    means = "" if is_prior else _class_means(model, observations, summary, hidden)
    answers = prevalence, means
    lines += [line for text in answers for line in textwrap.wrap(text, 100)] + [""] * any(answers)
    lines += [*shape[:1], *(x for line in shape[1:] for x in _indented(line)), ""] * bool(shape)
    sampling = f"{chains} chains of {draws:,} draws"
    if diagnostics.nodes:
        sampling += (
            f", {diagnostics.divergences} divergent. Sampled on {diagnostics.nodes:,} weighted "
            f"points (log-likelihood error {diagnostics.compression_error:.2g})"
        )
    lines.append(sampling + ".")
    if len(diagnostics.mode_masses) > 1:
        masses = ", ".join(f"{mass:.1%}" for mass in diagnostics.mode_masses)
        lines.append(f"Separate modes hold {masses} of the mass; R-hat and ESS are within modes.")
    for line in str(diagnostics).splitlines():
        lines += textwrap.wrap(line, 100, subsequent_indent="  ")
    return "\n".join(lines)


def prevalence_line(evidence: Evidence) -> str:
    """Of the fitted rows, where the top component can be taken for the positives."""
    if not evidence.has_classes or evidence.contradiction:
        return ""
    population = evidence.population
    draws = max(_MOST_CELLS // len(population.nodes([WEIGHTS]).table), 250)
    shares = population.thinned(draws).component_weights()[:, 0, -1]
    places = int(np.clip(1 - np.floor(np.log10(shares.std() + 1e-9)), 2, 6))
    middle, lower, upper = (f"{x:.{places}f}" for x in np.quantile(shares, [0.5, 0.025, 0.975]))
    which = (
        "" if population.model.smooth else f", as the share of component {population.model.k - 1}"
    )
    if evidence.rests_on == "nothing":
        return f"Prevalence: anywhere from {lower} to {upper} (95% interval). {evidence.statement}"
    return f"Prevalence{which}: {middle} (95% interval {lower} to {upper}). {evidence.statement}"


def _class_means(
    model: Model, observations: Observations, summary: pd.DataFrame, hidden: Sequence[int]
) -> str:
    """The means of a fit on the log scale, back in the units of the readings."""
    titles = component_titles(model.family, model.components)
    if hidden:
        which = " and ".join(f"{titles[j].lower()}s" for j in hidden) if model.k > 1 else "rows"
        return f"Many {which} lie beyond a detection limit, so their mu and sd mean little."
    if not (isinstance(model.space, Line) and model.space.log and model.is_identified):
        return ""
    parts = [
        f"{title.lower()} " * (model.k > 1) + "{} ({} to {})".format(*map(_three_digits, values))
        for title, name in zip(titles, suffixed("mu", model.k), strict=True)
        if name in summary.index
        for values in [np.exp(summary.loc[name, ["median", "lower", "upper"]].to_numpy(float))]
    ]
    return f"Geometric mean of {observations.data.y_name}: {', '.join(parts)}." if parts else ""


def _three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def _indented(line: str) -> list[str]:
    return textwrap.wrap(
        line, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
    )


def scales_note(model: Model) -> str:
    """What the names of a model with formulas mean."""
    space, family = model.space, model.family
    unit = "ln y" if isinstance(space, Line) and space.log else "y"
    against = "the uniform" if model.uniform else "component 0"
    scales = {
        WEIGHTS: f"of p are logits against {against}",
        MEAN: f"of a mean are in the units of {unit}",
    }
    if model.regression.catalytic:
        scales[WEIGHTS] = "of p are logs of ratios of the force of infection"
    for place, (name, link) in enumerate(zip(family.names, family.links, strict=True)):
        scales.setdefault(place, f"of {name} are on the {link.name} scale")
    if model.smooth and model.regression.moves_shape:
        return "Each sd_shape is the size of its term's changes to the log density."
    used = [text for place, text in scales.items() if model.regression.moves(place)]
    return (
        "Names without brackets are those of the typical row, at the covariates' averages; at() "
        "asks about others." + f" Terms {'; those '.join(used)}." * bool(used)
    )


def _headline(model: Model, observations: Observations, is_prior: bool) -> str:
    space = model.space
    parts = [f"{model.k} {model.family.name} component{'s' * (model.k > 1)}"] * bool(model.k)
    if model.smooth:
        parts = [
            "a smooth density" if model.k == 1 else "negatives (0) and positives (1) of any shape"
        ]
    parts += [f"a {name} component" for name in model.extras]
    units = ""
    if isinstance(space, Circle):
        units = f" (period {space.period:g})" if space.name == "custom" else f" ({space.name})"
    elif space.log:
        units = " (mu and sd are of ln y)"
    parts = [", ".join(parts[:-1]), parts[-1]] if len(parts) > 2 else parts
    what = "Prior" if is_prior else "Fit"
    return f"{what} of {' and '.join(parts)}{units}, n = {observations.table.total:,.0f}"


def _data_notes(observations: Observations) -> list[str]:
    table = observations.table
    counts = {
        "censored below a limit": table.count[table.side < 0].sum(),
        "censored above a limit": table.count[table.side > 0].sum(),
        "controls": table.count[table.known >= 0].sum(),
        "left out as missing": observations.rows.missing,
        "left out for a missing covariate": observations.rows.incomplete,
    }
    notes = ", ".join(f"{count:,.0f} {what}" for what, count in counts.items() if count)
    lines = [f"Rows: {notes}."] if notes else []
    return lines + ([f"Values are {observations.rounding}."] if observations.rounding else [])


def _priors(model: Model) -> list[str]:
    described = {name: str(prior) for name, prior in model.named_priors().items()}
    described.pop("amplitude", None)
    if term := model.regression.catalytic:
        for effect in model.regression.effects:
            if model.regression.terms[effect.term] is term and not effect.sd and term.basis.any():
                described["ln force"] = f"{effect.priors[0]} about the bands' mean"
    for name, prior in zip(described, model.means[: model.k], strict=False):
        if model.space.circular and prior == Prior("uniform", 0, TURN):
            described[name] = "uniform on the circle"
    if model.opposite:
        described["mu_1"] = "half a turn from mu_0"
    if model.conditional:
        described["mu_1"] += ", given that it is above mu_0"
    if model.grid:
        described[model.family.spread_name] = (
            f"on a grid of {len(model.grid)} values from {min(model.grid)[0]:g} to "
            f"{max(model.grid)[0]:g}, summed out"
        )
    if model.size > 1:
        name, text = _weight_prior(model)
        described[name] = text
    for name, (prior, relative) in model.coefficient_priors().items():
        described[name] = f"{prior}" + " about the typical value" * relative
    by_text: dict[str, list[str]] = {}
    for name, text in described.items():
        by_text.setdefault(text, []).append(name)
    lines = [f"{listed(names)}: {text}" for text, names in by_text.items()]
    lines = lines if len(lines) <= _MOST_ROWS else [*lines[:_MOST_ROWS], "..."]
    if model.smooth:
        kernels = len(model.smooth.kernels.centres)
        return [
            *lines,
            f"The log weights of {kernels} fixed kernels are a curve, as smooth as the data ask.",
        ]
    if isinstance(model.space, Line) and model.k > 1:
        where = " in the typical row" * model.regression.moves(MEAN)
        lines.append(f"The means are kept in increasing order{where}.")
    if model.size > 1 and any(prior.free for prior in model.spreads):
        unit = model.space.name if isinstance(model.space, Circle) else "custom"
        floor = f"{model.floor * model.space.scale:.3g}" + f" {unit}" * (unit != "custom")
        floor = floor.replace("compass", "degrees")
        lines.append(f"No component may be narrower than {floor}, so that ties make no spikes.")
    return lines


def _weight_prior(model: Model) -> tuple[str, str]:
    names = [f"p_{label}" for label in model.components]
    if not model.weights_free:
        return ", ".join(names), "fixed at " + ", ".join(f"{p:.4g}" for p in model.lowest)
    if model.size > 2:
        return ", ".join(names), f"Dirichlet({', '.join(f'{a:g}' for a in model.alpha)})"
    return "p" if model.mastiff_names else names[model.k - 1], str(model.top_weight_prior)


def _table(summary: pd.DataFrame, quantities: list[Quantity], model: Model) -> str:
    rows, space = {}, model.space
    shown = summary.loc[[name for q in quantities if q.kind != "detail" for name in q.names]]
    positions = [one.name for one in quantities if one.kind == "position"]
    for name, *values, bulk, tail, r_hat in shown.head(_MOST_ROWS).itertuples():
        # Two digits of the sd, and the same decimal places across the row.
        places = 1 - int(np.floor(np.log10(values[1]))) if values[1] > 0 else 3
        cells = [f"{x:.{max(places, 0)}f}" if places < 7 else _small(x, places) for x in values]
        if isinstance(space, Circle) and name in positions:
            cells = _angle_cells(space, np.array(values), cells, max(places, 0))
        rows[name] = [*cells, f"{bulk:.0f}", f"{tail:.0f}", f"{r_hat:.3f}"]
    text: str = pd.DataFrame.from_dict(rows, orient="index", columns=summary.columns).to_string()
    levels = sum(len(q.labels) for q in quantities if q.kind == "detail" and "[" in q.name)
    hidden = len(shown) - len(rows) + levels
    return text + (f"\n... and {hidden:,} more rows in summary()." if hidden else "")


def _angle_cells(circle: Circle, values: Floats, plain: list[str], places: int) -> list[str]:
    """A row of the summary as clock times or bearings, if its units are those."""
    sd, sign = values[1], degree_sign(circle)
    if circle.name == "hours":
        spread = f"{60 * sd:.2g} min" if sd < 1.5 else f"{sd:.2g} h"
    elif sign:
        spread = plain[1] + sign
    else:
        return plain
    mean, *others = angle_texts(circle, np.delete(values, 1), places)
    return [mean, spread, *others]


def _small(value: float, places: int) -> str:
    digits = places + int(np.floor(np.log10(abs(value)))) + 1 if value else 1
    return f"{value:.{max(digits, 2)}g}"
