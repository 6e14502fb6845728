"""Watching, freezing and ending the processes that a test has started."""

import contextlib
import os
import signal
import subprocess

import psutil

from tests.support.waiting import PATIENCE, eventually


class Command(subprocess.Popen):
    def __init__(self, argv, cwd, env, log):
        self.log = log
        with log.open("wb") as output:
            super().__init__(
                argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def said(self, text):
        """Wait for `text` in the output."""
        eventually(lambda: text in self.output or self.poll() is not None)
        assert text in self.output

    def finish(self):
        return self.wait(PATIENCE)

    def children(self):
        return [child.pid for child in psutil.Process(self.pid).children() if is_alive(child.pid)]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def title(pid):
    with contextlib.suppress(psutil.Error):
        return " ".join(psutil.Process(pid).cmdline()).strip()
    return ""


@contextlib.contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in reversed(pids):
            os.kill(pid, signal.SIGCONT)


def stop(*commands):
    """Ask each to stop, and wait until all have."""
    for command in commands:
        command.send_signal(signal.SIGQUIT)
    assert [command.finish() for command in commands] == [0] * len(commands)
