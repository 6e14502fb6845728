"""PHP and Python workers alike."""

import contextlib
import socket
import time
from signal import SIGCONT, SIGQUIT, SIGUSR1, SIGUSR2
from typing import Any, Literal

import msgspec
import psutil
from msgspec import Raw, Struct

from pyresque.admin.jobs import JobInfo, describe, moment
from pyresque.errors import PyresqueError
from pyresque.store import census, chores, lives
from pyresque.store.gateway import Store
from pyresque.upkeep import recovery
from pyresque.wire.records import WorkerId, to_text

Order = Literal["stop", "pause", "resume"]

_SIGNALS = {"stop": SIGQUIT, "pause": SIGUSR2, "resume": SIGCONT}
_JOBS_SHOWN = 20
_TIME_TO_RENEW = 1.5


class Unreachable(PyresqueError):
    """A worker cannot be given orders from here."""


class WorkerInfo(Struct, frozen=True):
    id: str
    host: str
    pid: int | None
    queues: tuple[str, ...]
    language: Literal["python", "php"]
    state: str
    """idle or working; for Python also starting, paused, stopping or silent."""
    started: float | None
    processed: int
    failed: int
    running: int
    jobs: list[JobInfo]
    """The oldest of those that are running."""
    working_since: float | None


class _Shown(Struct):
    payload: Raw = Raw(b"")
    queue: Any = ""
    run_at: Any = None


class Workers:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> list[WorkerInfo]:
        ids = lives.worker_ids(self._store)
        now = census.totals(self._store).now
        states = {
            life.token: life.state if life.expires > now else "silent"
            for life in lives.all_lives(self._store)
        }
        return [
            self._describe(worker, keys, states.get(keys.token or "", "ready"))
            for worker, keys in zip(ids, census.worker_keys(self._store, ids), strict=True)
        ]

    def tell(self, worker: str, order: Order) -> None:
        """A Python worker on any host obeys within a second. A PHP one gets a signal."""
        [keys] = census.worker_keys(self._store, [worker])
        if not (keys.token and census.order(self._store, keys.token, order)):
            self._signal(worker, _SIGNALS[order])

    def cancel(self, job_id: str) -> int:
        """End each running job with this id. Returns how many there were."""
        count, ids = 0, lives.worker_ids(self._store)
        for life in lives.all_lives(self._store):
            for number, _, raw in census.held(self._store, life.token, 1 << 20)[1]:
                if describe(raw, "").id == job_id:
                    count += census.order(self._store, life.token, f"cancel {number}")
        for worker, keys in zip(ids, census.worker_keys(self._store, ids), strict=True):
            if not keys.token and describe(bytes(_read(keys.shown).payload), "").id == job_id:
                self._signal(worker, SIGUSR1)
                count += 1
        return count

    def prune(self) -> list[str]:
        """Clear away this host's dead workers, and any whose lease has run out."""
        pruned = recovery.prune(self._store)
        if silent := chores.survey(self._store).silent:
            time.sleep(_TIME_TO_RENEW)  # Redis may only just have come back
            for life in lives.all_lives(self._store):
                if life.token in silent and recovery.give_up(
                    self._store, life.token, is_known_dead=False
                ):
                    pruned.append(life.worker)
        return pruned

    def forget(self, worker: str) -> bool:
        """Prune one worker. Nothing shows whether a PHP worker of another host is dead."""
        parsed = WorkerId.parse(worker)
        [keys] = census.worker_keys(self._store, [worker])
        if keys.token or (parsed and parsed.host == socket.gethostname()):
            return worker in self.prune()
        return recovery.prune_php_worker(self._store, worker, is_local=False)

    def _describe(self, worker: str, keys: census.WorkerKeys, state: str) -> WorkerInfo:
        shown = _read(keys.shown)
        jobs = [describe(bytes(shown.payload), str(shown.queue))] if keys.shown else []
        running = len(jobs)
        if keys.token and keys.shown:
            running, held = census.held(self._store, keys.token, _JOBS_SHOWN)
            jobs = [describe(raw, to_text(queue)) for _, queue, raw in held]
        parsed = WorkerId.parse(worker)
        return WorkerInfo(
            id=worker,
            host=parsed.host if parsed else worker,
            pid=parsed.pid if parsed else None,
            queues=parsed.queues if parsed else (),
            language="python" if keys.token else "php",
            state=state if state != "ready" else "working" if running else "idle",
            started=moment(keys.started),
            processed=keys.processed,
            failed=keys.failed,
            running=running,
            jobs=jobs,
            working_since=moment(shown.run_at),
        )

    def _signal(self, worker: str, number: int) -> None:
        parsed = WorkerId.parse(worker)
        if parsed is None or worker not in lives.worker_ids(self._store):
            raise Unreachable(f"There is no worker {worker}.")
        if parsed.host != socket.gethostname():
            raise Unreachable(f"{worker} is a PHP worker: run this on {parsed.host}.")
        with contextlib.suppress(psutil.Error, OverflowError):
            process = psutil.Process(parsed.pid)
            if "resque" in " ".join(process.cmdline()):  # its pid may be another's by now
                return process.send_signal(number)
        raise Unreachable(f"{worker} is gone, or belongs to another user.")


def _read(shown: bytes) -> _Shown:
    try:
        return msgspec.json.decode(shown, type=_Shown)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return _Shown()
