"""What a fit shows of itself, when printed or in a notebook."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stanmix.data.observations import Observations
from stanmix.model.naming import Quantity
from stanmix.model.parameters import suffixed
from stanmix.model.spaces import Circle, Line
from stanmix.model.specification import Model
from stanmix.model.terms import CURVE, MEAN, WEIGHTS, Spline
from stanmix.model.titles import component_titles
from stanmix.parsing.labels import listed
from stanmix.results.asking import Asked
from stanmix.results.circle_report import shape_lines
from stanmix.results.diagnostics import Diagnostics
from stanmix.results.evidence import Evidence
from stanmix.results.page import WIDTH, Alert, Answer, Block, Table
from stanmix.results.prior_report import prior_lines
from stanmix.results.swap_report import share_lines, unknowable
from stanmix.results.table_report import table_of

_MOST_CELLS = 25_000_000


def report(
    evidence: Evidence,
    summary: pd.DataFrame,
    quantities: list[Quantity],
    diagnostics: Diagnostics,
    is_prior: bool,
) -> list[Block]:
    model, observations = evidence.model, evidence.observations
    blocks: list[Block] = [_headline(model, observations, is_prior), *_data_notes(observations)]
    blocks += _model_notes(model, observations)
    blocks += ["", "Priors", *map(_indented, prior_lines(model)), ""]
    if len(summary):
        hidden = [] if is_prior else unknowable(evidence)
        shown = [one for one in quantities if one.name not in hidden]
        table, more = table_of(summary, shown, model.space)
        blocks += [Table(table), *[f"... and {more:,} more rows in summary()."] * bool(more)]
        blocks += [*_left_out(hidden), ""]
    if not is_prior:
        blocks += _answers(evidence, summary)
    blocks += _sampling(diagnostics, *evidence.posterior.statistics.shape[:2])
    verdict = str(diagnostics).splitlines()
    return [
        *blocks,
        *(map(Alert, verdict) if diagnostics.problems + diagnostics.cautions else verdict),
    ]


def asked_about(asked: Asked) -> list[Block]:
    """What comes before the report of a fit that `at` gave."""
    rows, weighted = asked.rows, " by their weights" * (asked.weights is not None)
    about = f"the fitted rows{weighted}." if rows is None else f"these rows{weighted}:"
    listing = [] if rows is None else [Table(rows, 10)]
    return [f"Answers are about {about}", *listing, "", "They come from this posterior:"]


def _left_out(names: list[str]) -> list[str]:
    note = (
        f"Not shown: {listed(names)}. Rows without non-targets can't have swaps, so only the prior "
        "speaks for their level, or for a difference from it."
    )
    remedy = " A formula that starts `p ~ 0 +` gives each level's own value." * (len(names) > 1)
    return textwrap.wrap(note + remedy, WIDTH) if names else []


def _answers(evidence: Evidence, summary: pd.DataFrame) -> list[Answer]:
    means = _class_means(evidence.model, evidence.observations, summary, evidence.hidden_classes)
    sections = [[textwrap.fill(text, WIDTH) for text in (_prevalence(evidence), means) if text]]
    for lines in (shape_lines(evidence), share_lines(evidence)):
        sections.append([*lines[:1], *map(_indented, lines[1:])])
    return [Answer("\n".join(lines)) for lines in sections if lines]


def _sampling(diagnostics: Diagnostics, chains: int, draws: int) -> list[str]:
    sampling = f"{chains} chains of {draws:,} draws"
    if diagnostics.nodes:
        sampling += (
            f", {diagnostics.divergences} divergent. Sampled on {diagnostics.nodes:,} weighted "
            f"points (log-likelihood error {diagnostics.compression_error:.2g})"
        )
    lines = [sampling + "."]
    if len(diagnostics.mode_masses) > 1:
        masses = ", ".join(f"{mass:.1%}" for mass in diagnostics.mode_masses)
        lines.append(f"Separate modes hold {masses} of the mass; R-hat and ESS are within modes.")
    return lines


def _model_notes(model: Model, observations: Observations) -> list[str]:
    lines = []
    if model.regression.formulas:
        lines += ["Formulas", *(f"  {text}" for text in model.regression.formulas)]
        lines += textwrap.wrap(scales_note(model), WIDTH)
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
    return lines


def _prevalence(evidence: Evidence) -> str:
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


def _indented(line: str) -> str:
    return textwrap.fill(
        line, WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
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
    note = "Names without brackets are those of the typical row, with each term at its average"
    if curve := next((x for x in model.regression.terms if isinstance(x, Spline)), None):
        note += f" (the curve's average height, not its height at the average {curve.column})"
    return f"{note}; at() asks about others." + f" Terms {'; those '.join(used)}." * bool(used)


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
