"""Run the benchmarks: a Markdown table on stdout, progress on stderr."""

import argparse
import sys
import time
import traceback

from benchmarks import machine, table
from benchmarks.harness import Benchmark, Settings, progress
from benchmarks.sections import (
    answers,
    circle,
    hard,
    likelihood,
    prevalence,
    regression,
    sampling,
    scale,
    startup,
    studies,
    width,
)

SECTIONS = {
    "sampling": sampling.benchmarks,
    "regression": regression.benchmarks,
    "studies": studies.benchmarks,
    "hard": hard.benchmarks,
    "scale": scale.benchmarks,
    "startup": startup.benchmarks,
    "likelihood": likelihood.benchmarks,
    "prevalence": prevalence.benchmarks,
    "circle": circle.benchmarks,
    "width": width.benchmarks,
    "answers": answers.benchmarks,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument(
        "-k",
        "--case",
        action="append",
        default=[],
        metavar="TEXT",
        help="only cases whose name contains TEXT; repeat to narrow further",
    )
    parser.add_argument("--seeds", type=int, default=3, help="runs per median (default: 3)")
    parser.add_argument("--no-peers", action="store_true", help="time stanmix alone")
    parser.add_argument("--list", action="store_true", help="name the cases and run nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown section {min(unknown)!r}; choose from {', '.join(SECTIONS)}")
    if arguments.seeds < 1:
        parser.error(f"--seeds must be at least 1, not {arguments.seeds}")
    return arguments


def run(benchmark: Benchmark) -> list[table.Row]:
    start = time.perf_counter()
    try:
        rows = benchmark.run(benchmark.name)
    except Exception:  # One broken case must not cost the rest of a long run.
        traceback.print_exc()
        rows = [table.Row(benchmark.name, table.FAILED)]
    for row in rows:
        progress(f"  {row.markdown()}")
    progress(f"  took {time.perf_counter() - start:.1f} s")
    return rows


def main() -> int:
    """Return 1 if a case broke. A missed target is a result, not an error."""
    arguments = parse_arguments()
    settings = Settings(range(1, arguments.seeds + 1), with_peers=not arguments.no_peers)
    chosen = [
        benchmark
        for section in arguments.sections or SECTIONS
        for benchmark in SECTIONS[section](settings)
        if all(text.lower() in benchmark.name.lower() for text in arguments.case)
    ]
    if not chosen:
        sys.exit(f"No case matches {arguments.case}; --list names them.")
    if arguments.list:
        print(*(benchmark.name for benchmark in chosen), sep="\n")
        return 0

    machine.limit_cores()
    rows = []
    for number, benchmark in enumerate(chosen, start=1):
        progress(f"[{number}/{len(chosen)}] {benchmark.name}")
        rows += run(benchmark)
    print(table.markdown(rows), table.LEGEND, machine.describe(), sep="\n\n")
    return int(any(row.ours == table.FAILED for row in rows))


if __name__ == "__main__":
    sys.exit(main())
