"""Fits that are hard to sample: too many components, very many levels, or few draws."""

import json
import os
import subprocess
from collections.abc import Iterator
from functools import cache, partial

import stanmix as sm
from benchmarks import ours, spare
from benchmarks.cases import Case
from benchmarks.harness import ROOT, Benchmark, Settings, python, timed
from benchmarks.levels import Levels
from benchmarks.table import Row, number, under, verdict, versus

RELEASE, RELEASE_COMMIT = "stanmix 0.1.0", "92839a2"


@cache
def release_environment() -> dict[str, str]:
    """One in which the first release is imported. It is built from this clone's history."""
    archive, site = ROOT / "build/release.tar.gz", ROOT / "build/release"
    if not site.exists():
        archive.parent.mkdir(exist_ok=True)
        export = ["git", "archive", "--prefix=release/", "--output", archive, RELEASE_COMMIT]
        subprocess.run(export, cwd=ROOT, check=True)
        python("-m", "pip", "install", "--quiet", "--no-deps", "--target", str(site), str(archive))
    return os.environ | {"PYTHONPATH": str(site)}


@cache
def spare_fits(place: int, seeds: range, released: bool = False) -> list[tuple[float, bool]]:
    environment = release_environment() if released else None
    return json.loads(python("-m", spare.__name__, *map(str, [place, *seeds]), env=environment))


def too_many(place: int, settings: Settings, name: str) -> list[Row]:
    """Each seed has data of its own. The release takes so long that it gets only two."""
    seeds = settings.seeds[:2]

    def mean_seconds(fits: list[tuple[float, bool]]) -> float:
        return sum(seconds for seconds, _ in fits[: len(seeds)]) / len(seeds)

    theirs = mean_seconds(spare_fits(place, seeds, True)) if settings.with_peers else None
    return [versus(name, "s", mean_seconds(spare_fits(place, settings.seeds)), RELEASE, theirs, 4)]


def converged(settings: Settings, name: str) -> list[Row]:
    ok = [ok for j in range(len(spare.CASES)) for _, ok in spare_fits(j, settings.seeds)]
    return [
        Row(name, f"{sum(ok)} of {len(ok)}", target="≥ 90%", met=verdict(sum(ok) >= 0.9 * len(ok)))
    ]


def many_levels(case: Levels, name: str) -> list[Row]:
    def seconds(levels: int) -> float:
        own = Levels(levels, case.crossed)
        options = {"k": 2, "data": own.data(), "seed": 1, "progress": False}
        fit, taken = timed(partial(sm.estimate, "y", "normal", **options, **own.options))
        if not fit.diagnostics.ok:
            raise RuntimeError(f"The fit of {own} did not converge.")
        return taken

    _, tenth, whole = map(seconds, (10, case.levels // 10, case.levels))
    growth = Row(
        f"{name}: against a tenth of the levels",
        f"{number(whole / tenth)} times as long",
        target="≤ 15",
        met=verdict(whole <= 15 * tenth),
    )
    return [under(name, "s", whole, 60), growth]


def few_draws(case: Case, name: str) -> list[Row]:
    """Repairs are rare events, so this takes the mean of many seeds."""
    fit = partial(ours.estimate, case, case.data())
    fit()
    few, usual = (
        sum(timed(partial(fit, seed, draws=draws))[1] for seed in range(20)) / 20
        for draws in (250, 1000)
    )
    return [versus(name, "s", few, "1,000 draws", usual, 1)]


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    for place, case in enumerate(spare.CASES):
        yield Benchmark(str(case), partial(too_many, place, settings))
    yield Benchmark("too many components: converged", partial(converged, settings))
    for levels in (Levels(5000), Levels(300, crossed=True)):
        yield Benchmark(str(levels), partial(many_levels, levels))
    for easy in (Case("normal", 2, 500, groups=5), Case("von_mises", 2, 200)):
        yield Benchmark(f"250 draws, {easy}", partial(few_draws, easy))
