"""Write three_components.json: python tests/data/three_components.py

These are posteriors of three components, computed without stanmix. The model is written from
docs/models.md and sampled by random-walk Metropolis. The chains are independent once their
proposal is fixed, so the scatter between them gives each figure's Monte Carlo error.
"""

import json
from pathlib import Path

import numpy as np
from scipy import special, stats

CHAINS, STEPS, THIN = 48, 30_000, 10
ROWS = np.array([[20, 12, 5], [8, 18, 11], [4, 9, 25], [14, 3, 21]])  # by group and component
LINE, CIRCLE = np.array([0, 3, 6.5]), np.array([0.4, 2.4, 4.4])
# Each case's means, spreads and whether it has groups. test_components.py gives the same priors.
CASES = {
    "normal": ("normal", LINE, [0.6, 0.8, 1.1], False),
    "normal in groups": ("normal", LINE, [0.6, 0.8, 1.1], True),
    "von_mises": ("von_mises", CIRCLE, [14, 7, 9], False),
    "wrapped_cauchy in groups": ("wrapped_cauchy", CIRCLE, [0.85, 0.75, 0.8], True),
}


def make_data(family, means, spreads, rng):
    group, component = np.divmod(np.repeat(np.arange(ROWS.size), ROWS.ravel()), 3)
    spread = np.array(spreads)[component]
    noise = {
        "normal": lambda: rng.normal(0, spread),
        "von_mises": lambda: rng.vonmises(0, spread),
        "wrapped_cauchy": lambda: -np.log(spread) * rng.standard_cauchy(len(spread)),
    }[family]()
    y = means[component] + noise
    return (y if family == "normal" else y % (2 * np.pi)).round(6), group


def log_posterior(x, family, y, group):
    """For a row of x from each chain: its log density, and its parameters by name."""
    mu, raw, log_odds = x[:, :3], x[:, 3:6], np.pad(x[:, 6:8], [(0, 0), (1, 0)])
    offset = y - mu[..., None]
    # A lognormal prior is a normal one for the log. Elsewhere a Jacobian adds 1 to each power.
    if family == "normal":
        name, spread = "sd", np.exp(raw)
        pdf = np.exp(-np.square(offset / spread[..., None]) / 2) / spread[..., None]
        prior = -np.square((mu - 3) / 5) / 2 - np.square((raw - np.log(0.8)) / 0.5) / 2
        prior[(np.diff(mu) < 0).any(axis=1)] = -np.inf
    elif family == "von_mises":
        name, spread = "kappa", np.exp(raw)
        pdf = np.exp(spread[..., None] * (np.cos(offset) - 1)) / special.i0e(spread)[..., None]
        prior = -np.square((raw - np.log(10)) / 0.6) / 2
    else:
        name, spread = "rho", special.expit(raw)
        rho = spread[..., None]
        pdf = (1 - rho**2) / (1 + rho**2 - 2 * rho * np.cos(offset))
        prior = 12 * np.log(spread) + 3 * np.log1p(-spread)
    p = special.softmax(log_odds, axis=1)
    alpha = np.array([2, 3, 4] if family == "normal" else [3, 3, 3])
    total = prior.sum(axis=1) + np.log(p) @ alpha
    named = {
        f"{prefix}_{j}": values[:, j]
        for prefix, values in {"mu": mu, name: spread, "p": p}.items()
        for j in range(3)
    }
    weights = p[..., None]
    if group is not None:
        named["sd_groups"], effects = np.exp(x[:, 8]), x[:, 9:].reshape(len(x), 3, -1)
        total -= np.square((x[:, 8] - np.log(0.8)) / 0.5) / 2 + np.square(x[:, 9:]).sum(axis=1) / 2
        effects = effects * named["sd_groups"][:, None, None] / np.sqrt(2)
        own = special.softmax(np.log(weights) + effects, axis=1)
        named |= {f"p_{j}_for_{g}": own[:, j, g] for j, g in np.ndindex(own.shape[1:])}
        weights = own[..., group]
    return total + np.log((weights * pdf).sum(axis=1)).sum(axis=1), named


def walk(x, proposal, steps, model, rng):
    height, kept = log_posterior(x, *model)[0], []
    for step in range(steps):
        moved = x + rng.normal(size=x.shape) @ proposal.T
        new = log_posterior(moved, *model)[0]
        accepted = np.log(rng.uniform(size=len(x))) < new - height
        x, height = np.where(accepted[:, None], moved, x), np.where(accepted, new, height)
        if step % THIN == 0:
            kept.append(x)
    return np.array(kept)


def reference(family, means, spreads, grouped, rng):
    y, group = make_data(family, means, spreads, rng)
    model = family, y, group if grouped else None
    raw = special.logit(spreads) if family == "wrapped_cauchy" else np.log(spreads)
    start = np.concatenate([means, raw, np.zeros(2 + grouped * (1 + ROWS.size))])
    size = len(start)
    path, proposal = np.tile(start, (1, CHAINS, 1)), 0.05 * np.eye(size)
    for steps in (500, 1000, 2000):
        path = walk(path[-1], proposal, steps, model, rng)
        proposal = np.linalg.cholesky(np.cov(path.reshape(-1, size).T)) * 2.2 / np.sqrt(size)
    path = walk(path[-1], proposal, STEPS, model, rng)
    # No chain has swapped labels, so a component's mean can be read off as it stands.
    assert np.abs(path[..., :3].mean(axis=0) - means).max() < 0.5
    by_step = [log_posterior(x, *model)[1] for x in path]
    figures = {}
    for name in by_step[0]:
        draws = np.array([named[name] for named in by_step])
        squares = np.square(draws - draws.mean()).mean(axis=0)
        found = {
            "mean": draws.mean(),
            "mean_error": stats.sem(draws.mean(axis=0)),
            "sd": draws.std(),
            "sd_error": stats.sem(squares) / (2 * draws.std()),
        }
        figures[name] = {key: round(value, 6) for key, value in found.items()}
    groups = group.tolist() if grouped else None
    return {"family": family, "y": y.tolist(), "groups": groups, "posterior": figures}


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    lines = [f'"{name}": {json.dumps(reference(*case, rng))}' for name, case in CASES.items()]
    Path(__file__).with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
