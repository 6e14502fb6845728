"""Runs pyresque and its peers side by side, on a Redis of its own.

php-resque is found through PHP_RESQUE_AUTOLOAD: one or more autoloaders, separated by colons.
"""

import argparse
import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.arena import Arena, open_arena
from benchmarks.chart import chart
from benchmarks.contestant import Contestant
from benchmarks.lineup import lineup
from benchmarks.report import report
from benchmarks.results import DISTURBED, Results
from benchmarks.rounds import run
from benchmarks.workloads import WORKLOADS


def parse(contestants: Sequence[Contestant]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    for flag, every in (("--workloads", WORKLOADS), ("--contestants", contestants)):
        names = [each.name for each in every]
        parser.add_argument(
            flag[1:3],
            flag,
            nargs="+",
            choices=names,
            default=names,
            metavar="NAME",
            help=f"any of: {', '.join(names)} (default: all)",
        )
    parser.add_argument("--repeats", type=int, help="default: 3, or 1 with --quick")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it works")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(__file__).parent / "out",
        metavar="DIR",
        help="where results.md and chart.svg go (default: benchmarks/out)",
    )
    options = parser.parse_args()
    if options.repeats is None:
        options.repeats = 1 if options.quick else 3
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if sys.platform != "linux":
        parser.error("the benchmarks need Linux, for PSS and for one clock across languages")
    return options


def preface(arena: Arena, results: Results, repeats: int) -> str:
    redis = arena.redis.info("server")["redis_version"]
    warning = " **A quick run: these figures mean nothing.**" if arena.quick else ""
    if disturbed := sum(results.disturbed(*pair) for pair in results.samples):
        total = sum(map(len, results.samples.values()))
        warning += f" The host took over {DISTURBED}% of the CPU in {disturbed} of {total} samples."
    return (
        f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}, "
        f"Redis {redis} on loopback. Median (and range) of {repeats}.{warning}"
    )


def main() -> int:
    everyone = lineup()
    options = parse(everyone)
    workloads = [each for each in WORKLOADS if each.name in options.workloads]
    contestants = [each for each in everyone if each.name in options.contestants]
    options.out.mkdir(parents=True, exist_ok=True)
    with open_arena(options.quick) as arena:
        results = run(arena, workloads, contestants, options.repeats)
        text = report(preface(arena, results, options.repeats), results, workloads, contestants)
    print(text)
    (options.out / "results.md").write_text(text, encoding="utf-8")
    (options.out / "chart.svg").write_text(chart(results, contestants), encoding="utf-8")
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
