"""The order of the measurements."""

import sys
import time
from collections.abc import Sequence

import psutil

from benchmarks.arena import Arena
from benchmarks.contestant import Contestant
from benchmarks.processes import BenchmarkError
from benchmarks.results import Metric, Results, rounded
from benchmarks.workloads import Workload

RETAKES = 2  # extra rounds, of only the measurements that the host disturbed
RETAKE_UNTIL = 230  # seconds into the run, for each repeat asked for


def run(
    arena: Arena, workloads: Sequence[Workload], contestants: Sequence[Contestant], repeats: int
) -> Results:
    """Whole rounds, so that a slow minute on the machine costs each contestant one repeat."""
    results, began = Results(), time.monotonic()
    pairs = [
        (workload, contestant)
        for workload in workloads
        for contestant in contestants
        if contestant.name in workload.contestants and not contestant.missing
    ]
    for round_ in range(1, repeats + (0 if arena.quick else RETAKES) + 1):
        for workload, contestant in pairs:
            pair = workload.name, contestant.name
            wanted = 1 if workload.once else repeats
            time_left = time.monotonic() - began < RETAKE_UNTIL * repeats
            retake = round_ > repeats and time_left and results.disturbed(*pair)
            if (round_ <= wanted or retake) and pair not in results.failures:
                outcome = _measure(arena, results, workload, contestant, wanted)
                place = f"{time.monotonic() - began:4.0f} s  round {round_}"
                print(f"{place}  {pair[0]:13}{pair[1]:13}{outcome}", file=sys.stderr)
    return results


def _measure(
    arena: Arena, results: Results, workload: Workload, contestant: Contestant, keep: int
) -> str:
    pair = workload.name, contestant.name
    arena.reset(results.median(*pair))
    psutil.cpu_times_percent()  # starts the span that the next call reports
    try:
        figures = workload.measure(arena, contestant)
    except BenchmarkError as error:
        results.fail(*pair, str(error))
        return f"FAILED: {error}"
    stolen = psutil.cpu_times_percent().steal
    results.add(*pair, {**figures, Metric.STOLEN: stolen}, keep)
    headline = workload.metrics[0]
    return f"{rounded(figures[headline])} {headline.value} ({stolen:.0f}% stolen)"
