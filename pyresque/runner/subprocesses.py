"""The subprocesses of one job that runs beside others."""

import contextlib
import os
import signal
import subprocess
from typing import Any

import psutil

from pyresque.process.identity import is_alive, members_of_group


class Subprocesses:
    def __init__(self) -> None:
        self._processes: set[psutil.Process] = set()
        self._first_started: float | None = None

    def add(self, pid: int) -> None:
        if len(self._processes) % 100 == 99:
            self._processes -= {one for one in list(self._processes) if not is_alive(one)}
        with contextlib.suppress(psutil.Error):
            self._processes.add(process := psutil.Process(pid))
            self._first_started = self._first_started or process.create_time()

    def send(self, number: signal.Signals) -> bool:
        """To them and their descendants. Returns whether there were any."""
        # Descendants are remembered, as they can no longer be found once their parent is gone.
        for process in list(self._processes):
            with contextlib.suppress(psutil.Error):
                self._processes.update(process.children(recursive=True))
        alive = list(filter(is_alive, list(self._processes)))
        for process in alive:
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)
        return bool(alive)

    def kill(self) -> bool:
        """Returns whether all have ended, and have left nothing in the background."""
        return not (self.send(signal.SIGKILL) or self._may_have_left_orphans())

    def _may_have_left_orphans(self) -> bool:
        """Nothing says whose an orphan is, so it is left to end with the runner."""
        if self._first_started is None:
            return False
        family = {psutil.Process(), *psutil.Process().children(recursive=True)}
        for process in set(members_of_group(os.getpgrp())) - family:
            with contextlib.suppress(psutil.Error):
                if process.create_time() >= self._first_started:
                    return True
        return False


def system(command: Any) -> int:
    """In place of `os.system`, which does not say which process it has started."""
    # Without `cwd`, the shell would get `os.environ`, which lacks what `os.putenv` has set.
    argv = ["/bin/sh", "-c", command]
    code = subprocess.call(argv, cwd=".", close_fds=False, restore_signals=False)
    return -code if code < 0 else code << 8  # a wait status
