"""The processes of a phase: hosts that each reach Redis through their own proxy."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path

import psutil

from chaos import php
from chaos.plan import BULK, HIGH, LEAST_WORKERS, LOW, MOST_WORKERS, TENANTS
from chaos.proxy import Proxy
from chaos.servers import Servers
from pyresque.settings import Settings
from tests.support.processes import is_alive

LEASE = 3
HOSTS = (
    ("worker", {"COUNT": "2"}),
    ("worker", {"CONCURRENCY": "8"}),
    ("worker", {"COUNT": "2", "CONCURRENCY": "50", "MAX_JOBS": "5000"}),
    ("worker", {"QUEUE": BULK}),
    ("worker", {"QUEUE": BULK}),
    ("scheduler", {}),
    ("scheduler", {}),
)
GROWING_HOST = "worker", {"QUEUE": TENANTS, "COUNT": f"{LEAST_WORKERS}-{MOST_WORKERS}"}
"""No deploy restarts it, or it would seldom live long enough to shrink."""
OLD_COMMIT = "7fc2401"
"""Release 0.2.0."""
_ROOT = Path(__file__).parent.parent


class Host:
    def __init__(self, role: str, env: dict[str, str], servers: Servers, log: Path) -> None:
        self.role, self.log = role, log
        self.proxy = Proxy(servers.master.port)
        self.is_bulk = env.get("QUEUE") == BULK
        self.is_spared = False
        """Set while it is the only host with a class, which would fail without it."""
        self.keeps_main = False
        """Set while its pool is given the time to shrink."""
        self.stopped_at = 0.0
        """When its main process was last told to stop, or killed."""
        self.release = 0
        self.old_code: Path | None = None
        """Set if it is to run 0.2.0."""
        self._is_pool = "COUNT" in env
        self._env = {
            name: value
            for name, value in os.environ.items()
            if name.lower() not in Settings.__dataclass_fields__
        }
        self._env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each restart compiles everything
        # Sentinel tells its clients the master's own address, so no proxy can stand between.
        backend = servers.backend if servers.sentinel else self.proxy.address
        self._env |= {"QUEUE": f"{HIGH},{LOW}", "LEASE": str(LEASE), "INTERVAL": "1"}
        self._env |= {"REDIS_BACKEND": backend, "PYTHONPATH": str(_ROOT), **env}
        self._orphans: list[psutil.Process] = []
        self._lock = threading.RLock()

    def start(self) -> None:
        with self._lock, self.log.open("ab") as output:
            env = self._env | {"CHAOS_RELEASE": str(self.release)}
            if self.old_code:
                env |= {"PYTHONPATH": f"{self.old_code}:{_ROOT}", "CHAOS_OLD": "1"}
            elif self.role == "worker":
                env |= php.settings(env["APP_INCLUDE"])
            self.main = psutil.Popen(
                [sys.executable, "-m", f"pyresque.cli.{self.role}"],
                cwd=self.log.parent,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def stop(self, number: int) -> list[psutil.Process]:
        """Returns the processes that are to end."""
        with self._lock:
            leaving, self.stopped_at = self.everyone(), time.time()
            send([self.main], number)
        return leaving

    def workers(self) -> list[psutil.Process]:
        return _forks_of([self.main]) if self._is_pool else [self.main]

    def runners(self) -> list[psutil.Process]:
        return _forks_of(self.workers())

    def php_processes(self) -> list[psutil.Process]:
        """Those that have loaded the app for a runner, their slots, and their jobs."""
        return list(filter(_is_php, children(self.runners(), recursive=True)))

    def everyone(self) -> list[psutil.Process]:
        """Parents come before their children."""
        with self._lock:
            self._orphans = alive(self._orphans)
            tops = [self.main, *self._orphans]
            return [*tops, *children(tops, recursive=True)]

    def kill_main(self) -> None:
        """A pool's workers outlive it for a while, and must not outlive the run."""
        with self._lock:
            self.stopped_at = time.time()
            send([self.main], signal.SIGSTOP)
            self._orphans += children([self.main])
            send([self.main], signal.SIGKILL)

    def kill(self) -> None:
        everyone = self.everyone()
        self.kill_main()
        send([*everyone, *self.everyone()], signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self.main.wait()
        self.proxy.close()


def unpack_old_code(folder: Path) -> Path | None:
    """None if this checkout lacks the commit, as a shallow clone does."""
    command = ["git", "archive", OLD_COMMIT, "pyresque"]
    try:
        archive = subprocess.run(command, cwd=_ROOT, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None
    folder.mkdir()
    subprocess.run(["tar", "x"], cwd=folder, input=archive, check=True)
    return folder


def children(parents: Iterable[psutil.Process], recursive: bool = False) -> list[psutil.Process]:
    found = []
    for parent in parents:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += parent.children(recursive)
    return found


def _forks_of(parents: Iterable[psutil.Process]) -> list[psutil.Process]:
    """A worker starts PHP too: to try the app, and to tell it of a job that it has recovered."""
    return [child for child in children(parents) if not _is_php(child)]


def _is_php(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.name().startswith("php")
    return False


def send(processes: Iterable[psutil.Process], number: int) -> None:
    """psutil makes sure that the pid has not gone to another process."""
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def alive(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    return [process for process in processes if process.is_running() and is_alive(process.pid)]
