"""Starting, weighing and ending a contestant's processes."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

APPS = Path(__file__).parent / "apps"
PATIENCE = 20.0


class BenchmarkError(Exception):
    """A measurement that must not be reported as a figure."""


class Program:
    """A command and all that it starts."""

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], log: Path, *, piped: bool = False
    ) -> None:
        self.log = log
        # A QUEUE or a VERBOSE in the caller's shell must not reach a contestant.
        inherited = {
            name: os.environ[name]
            for name in ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH")
            if name in os.environ
        }
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command,
                cwd=APPS,
                env={**inherited, "PYTHONPATH": str(APPS), **env},
                stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                stdout=subprocess.PIPE if piped else output,
                stderr=output,
                text=True,
                process_group=0,
            )

    def tree(self) -> list[psutil.Process]:
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def megabytes(self) -> float:
        """PSS, which counts the pages that a parent shares with its child once."""
        total = 0
        for process in self.tree():
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return total / 1e6

    def cpu_seconds(self) -> float:
        # psutil counts in ticks of 10 ms, too coarse for an idle process.
        nanoseconds = 0
        for process in self.tree():
            for thread in Path(f"/proc/{process.pid}/task").glob("*/schedstat"):
                with suppress(OSError):
                    nanoseconds += int(thread.read_text().split()[0])
        return nanoseconds / 1e9

    def failure(self, problem: str) -> BenchmarkError:
        return BenchmarkError(f"{problem}\n{self.log.read_text(errors='replace')[-1500:]}".strip())

    def wait_for(self, progress: Callable[[], int], goal: int) -> int:
        """Return `progress()` once it reaches `goal`; raise if it stalls or the program exits."""
        best, deadline = 0, time.monotonic() + PATIENCE
        while (reached := progress()) < goal:
            if reached > best:
                best, deadline = reached, time.monotonic() + PATIENCE
            if self.process.poll() is not None:
                raise self.failure(f"Exited at {reached} of {goal}.")
            if time.monotonic() > deadline:
                raise self.failure(f"Stalled at {reached} of {goal}.")
            time.sleep(0.005)
        return reached

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Killed, as a polite stop takes some peers seconds. Parents first, or they would respawn.
        for process in self.tree() if self.process.poll() is None else ():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
