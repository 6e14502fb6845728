"""The proof that jobs ran: each appends its number and the time to one file, in one write.

That costs every contestant the same and Redis nothing. Rates come from these times, so a
worker's start-up is never part of one.
"""

from array import array
from collections.abc import Sequence
from pathlib import Path

from benchmarks.processes import BenchmarkError

ENTRY_BYTES = 16
WARM_UP = 0.2  # the share of a run left out of its rate, for JIT compilers and connection pools


def check_each_once(numbers: Sequence[float], count: int) -> None:
    distinct = set(numbers)
    missing = len(set(range(count)) - distinct)
    repeated = len(numbers) - len(distinct)
    if missing or repeated:
        raise BenchmarkError(f"Of {count} jobs, {missing} are missing and {repeated} repeated.")


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.clear()

    def clear(self) -> None:
        # A new file, out of reach of a child that outlived the last measurement by a moment.
        self.path.unlink(missing_ok=True)
        self.path.touch()

    def count(self) -> int:
        return self.path.stat().st_size // ENTRY_BYTES

    def by_number(self) -> dict[int, float]:
        """When each job ran, for a run in which not all do."""
        entries = array("d", self.path.read_bytes())
        found = dict(zip(map(int, entries[::2]), entries[1::2], strict=True))
        if repeated := len(entries) // 2 - len(found):
            raise BenchmarkError(f"{repeated} jobs were repeated.")
        return found

    def times(self, count: int) -> list[float]:
        """When each of the first `count` jobs ran, earliest first. Raises unless each ran once."""
        entries = array("d", self.path.read_bytes())
        check_each_once(entries[::2], count)
        return sorted(entries[1::2])[:count]

    def rate(self, count: int) -> float:
        times = self.times(count)[int(count * WARM_UP) :]
        return (len(times) - 1) / (times[-1] - times[0])
