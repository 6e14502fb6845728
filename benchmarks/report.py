"""A run as Markdown."""

from collections.abc import Iterable, Sequence
from statistics import median

from benchmarks.contestant import Contestant
from benchmarks.results import Metric, Results, rounded
from benchmarks.targets import targets
from benchmarks.workloads import Workload


def report(
    preface: str, results: Results, workloads: Sequence[Workload], contestants: Sequence[Contestant]
) -> str:
    rows = [target.cells for target in targets(results)]
    sections = [preface, "## Targets", _table(["target", "goal", "measured", "verdict"], rows)]
    for workload in workloads:
        if entrants := [each for each in contestants if each.name in workload.contestants]:
            header = ["contestant", *(metric.value for metric in workload.metrics)]
            ranked = _ranked(results, workload, entrants)
            rows = [_row(results, workload, each) for each in ranked]
            sections += [f"## {workload.title}", _table(header, rows)]
    return "\n\n".join(sections) + "\n"


def _ranked(results: Results, workload: Workload, entrants: list[Contestant]) -> list[Contestant]:
    metric = workload.metrics[0]

    def rank(contestant: Contestant) -> tuple[bool, float]:
        value = results.median(workload.name, contestant.name, metric)
        return value is None, (value or 0) * (-1 if metric is Metric.RATE else 1)

    return sorted(entrants, key=rank)


def _row(results: Results, workload: Workload, contestant: Contestant) -> list[str]:
    pair = workload.name, contestant.name
    blanks = [""] * (len(workload.metrics) - 1)
    if contestant.missing:
        return [contestant.label, f"skipped: {contestant.missing}", *blanks]
    if pair in results.failures:
        return [contestant.label, f"**failed**: {results.failures[pair].splitlines()[0]}", *blanks]
    return [contestant.label, *(_spread(results.values(*pair, each)) for each in workload.metrics)]


def _spread(values: list[float]) -> str:
    low, high = rounded(min(values)), rounded(max(values))
    return low if low == high else f"{rounded(median(values))} ({low} to {high})"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))
