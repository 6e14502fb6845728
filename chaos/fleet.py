"""The processes of a run: one Redis, and hosts that each reach it through their own proxy."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import psutil

from chaos.plan import QUEUES
from chaos.proxy import Proxy
from pyresque.settings import Settings

LEASE = 3
HOSTS = (
    ("worker", {"COUNT": "2"}),
    ("worker", {"CONCURRENCY": "8"}),
    ("worker", {"COUNT": "2", "CONCURRENCY": "50", "MAX_JOBS": "5000"}),
    ("scheduler", {}),
    ("scheduler", {}),
)
_ROOT = Path(__file__).parent.parent


class Host:
    def __init__(self, role: str, env: dict[str, str], port: int, log: Path) -> None:
        self.role, self.log = role, log
        self.proxy = Proxy(port)
        self._is_pool = "COUNT" in env
        self._env = {
            name: value
            for name, value in os.environ.items()
            if name.lower() not in Settings.__dataclass_fields__
        }
        self._env |= {"QUEUE": ",".join(QUEUES), "LEASE": str(LEASE), "INTERVAL": "1"}
        self._env |= {"REDIS_BACKEND": self.proxy.address, "PYTHONPATH": str(_ROOT), **env}
        self._orphans: list[psutil.Process] = []
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as output:
            self.main = psutil.Popen(
                [sys.executable, "-m", f"pyresque.cli.{self.role}"],
                cwd=self.log.parent,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def workers(self) -> list[psutil.Process]:
        return children([self.main]) if self._is_pool else [self.main]

    def runners(self) -> list[psutil.Process]:
        return children(self.workers())

    def everyone(self) -> list[psutil.Process]:
        self._orphans = list(filter(is_alive, self._orphans))
        return list({self.main, *self.workers(), *self.runners(), *self._orphans})

    def kill_main(self) -> None:
        """A pool's workers outlive it for a while, and must not outlive the run."""
        send([self.main], signal.SIGSTOP)
        self._orphans += children([self.main])
        send([self.main], signal.SIGKILL)

    def close(self) -> None:
        self.kill_main()
        send(self.everyone(), signal.SIGKILL)
        self.main.wait()
        self.proxy.close()


def children(parents: Iterable[psutil.Process]) -> list[psutil.Process]:
    found = []
    for parent in parents:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += parent.children()
    return found


def send(processes: Iterable[psutil.Process], number: int) -> None:
    """psutil makes sure that the pid has not gone to another process."""
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
