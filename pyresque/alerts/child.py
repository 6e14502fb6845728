"""The watcher as a child of a worker, a pool or a scheduler, so that no notifier holds them up."""

import contextlib
import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from pyresque.errors import ConfigurationError
from pyresque.process import logs
from pyresque.process.signals import Signals
from pyresque.settings import Settings
from pyresque.timing import Delays

log = logging.getLogger("pyresque")

_READY = "ready"
_STABLE_AFTER = 120
# The child itself waits before a restart, so that its parent needs no timer.
_PROGRAM = "import time; time.sleep({}); from pyresque.alerts.child import main; main({}, {})"


@contextlib.contextmanager
def alerting(settings: Settings, signals: Signals) -> Iterator[None]:
    """It is a new program, so the app and Apprise never meet in one process."""
    if not settings.notify or settings.burst:
        yield
        return
    with contextlib.closing(_Child()) as child:
        with signals.interrupting():
            child.wait_until_ready()
        signals.on_child_exit = child.restart_if_ended
        yield


class _Child:
    def __init__(self) -> None:
        self._environment, self._folder = os.environ.copy(), Path.cwd()  # the app may change them
        self._delays = Delays(1, 60)
        self._start(0, is_first=True)

    def wait_until_ready(self) -> None:
        assert self._process.stderr
        with self._process.stderr as said:
            last_line = said.read().strip().rpartition("\n")[2]
        if last_line != _READY:
            raise ConfigurationError(last_line or "The process for NOTIFY could not start.")

    def restart_if_ended(self) -> None:
        if self._process.poll() is not None:
            if time.monotonic() - self._started > _STABLE_AFTER:
                self._delays.reset()
            with contextlib.suppress(OSError):  # the end of any other child brings another try
                self._start(self._delays.next(), is_first=False)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _start(self, delay: float, is_first: bool) -> None:
        self._started = time.monotonic()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM.format(delay, os.getpid(), is_first)],
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE if is_first else None,
            text=True,
            start_new_session=True,
        )


def main(parent: int, is_first: bool) -> None:
    from pyresque.alerts.watcher import Watcher  # which the parent does without

    settings = Settings.read(only=("notify", "log_format", "log_dir"))
    try:
        logs.configure(settings)
        watcher = Watcher(settings.notify)
    except ConfigurationError as error:
        sys.exit(str(error))
    if is_first:
        print(_READY, file=sys.stderr, flush=True)
        os.dup2(1, 2)  # this closes the pipe that the parent reads
    else:
        log.warning("The process that sends alerts had ended, and has started again")
    watcher.run(Signals(), lambda: os.getppid() == parent)
