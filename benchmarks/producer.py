"""A contestant's own client in a process of its own, which enqueues what it is told to."""

import json

from benchmarks.processes import Program


class Producer(Program):
    def order(self, job: str, first: int, count: int, **extra: str) -> None:
        """Ask for the jobs numbered from `first`, without waiting."""
        try:
            print(json.dumps([job, first, count, extra]), file=self.process.stdin, flush=True)
        except BrokenPipeError:
            raise self.failure("The producer exited.") from None

    def receipt(self) -> tuple[float, float]:
        """When the last order began and ended, on the monotonic clock that all processes share."""
        assert self.process.stdout
        line = self.process.stdout.readline()
        try:
            began, ended = map(float, line.split())
        except ValueError:
            raise self.failure(f"The producer answered {line!r}.") from None
        return began, ended
