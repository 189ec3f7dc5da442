"""What a printed fit says of its priors."""

from stanmix.model.priors import Prior
from stanmix.model.spaces import TURN, Circle, Line
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN
from stanmix.parsing.labels import listed

_MOST_LINES = 60


def prior_lines(model: Model) -> list[str]:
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
    lines = lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], "..."]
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
