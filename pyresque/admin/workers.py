"""PHP and Python workers alike."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from signal import SIGCONT, SIGQUIT, SIGUSR2
from typing import Literal

import psutil
from msgspec import Struct, structs

from pyresque.admin.jobs import JobInfo
from pyresque.admin.stored import Reader, StoredJob
from pyresque.jobs.record_dates import moment
from pyresque.process import identity, php_processes
from pyresque.process.php_processes import Unreachable
from pyresque.store import places, routing, server, sessions
from pyresque.store.base import Store
from pyresque.store.sessions import SessionInfo, WorkerKeys
from pyresque.timing import Delays
from pyresque.wire.queue_names import matches
from pyresque.wire.records import WorkerId, Working
from pyresque.worker import recovery

Command = Literal["stop", "pause", "resume"]

_SIGNALS = {"stop": SIGQUIT, "pause": SIGUSR2, "resume": SIGCONT}
_JOBS_SHOWN = 20
_TIME_TO_RENEW, _TIME_TO_ANSWER = 1.5, 3


class WorkerInfo(Struct, frozen=True):
    id: str
    host: str
    pid: int | None
    queues: tuple[str, ...]
    language: Literal["python", "php"]
    state: str
    """idle, working, paused or dead; for Python also starting, stopping, stuck or silent."""
    started: float | None
    processed: int
    failed: int
    running: int
    jobs: list[JobInfo] = []
    """The oldest of those that are running."""
    working_since: float | None = None
    is_alive: bool = True
    """False if it is dead or silent. Nothing shows the death of a PHP worker of another host."""
    is_local: bool = False
    state_since: float | None = None
    """Of a Python worker, for which idle and working are one state."""
    error: str | None = None
    """Why its last runner could not start."""
    runs_php: bool = False
    """Whether it performs PHP's classes, as pyresque does if it is given the PHP app."""

    @property
    def is_python(self) -> bool:
        return self.language == "python"

    @property
    def takes_jobs(self) -> bool:
        return self.state in ("idle", "working")

    @property
    def condition(self) -> str:
        """Its state in words that follow "is". A start that keeps failing is not worth a wait."""
        return "unable to start" if self.state == "starting" and self.error else self.state

    @property
    def may_be_dead(self) -> bool:
        return not (self.is_python or self.is_local)


class _Registered(Struct, frozen=True):
    info: WorkerInfo
    keys: WorkerKeys
    sessions: list[SessionInfo]


class Workers:
    def __init__(self, store: Store, reader: Reader | None = None) -> None:
        self._store = store
        self._reader = reader or Reader(store)

    def all(self, *, with_jobs: bool = True) -> list[WorkerInfo]:
        return [
            _with_jobs(worker, self._reader) if with_jobs and worker.info.running else worker.info
            for worker in self._registered().values()
        ]

    def serving(self, queues: Iterable[str]) -> dict[str, list[WorkerInfo]]:
        """For each queue, the workers that name it or match it, unless they are known dead."""
        workers = [worker for worker in self.all(with_jobs=False) if worker.is_alive]
        handing_over = routing.handing_over(self._store)
        targets = {target for _, target in routing.past_moves(self._store).routes}

        def serves(worker: WorkerInfo, queue: str) -> bool:
            if worker.is_python:
                return any(matches(pattern, queue) for pattern in worker.queues)
            is_for_python = worker.id in handing_over and queue in targets
            return queue in worker.queues or ("*" in worker.queues and not is_for_python)

        return {queue: [one for one in workers if serves(one, queue)] for queue in queues}

    def tell(self, worker: str, command: Command) -> None:
        """Returns once the worker has the command. A PHP worker gets it as a signal."""
        if problems := self.tell_each([worker], command):
            raise Unreachable(problems[worker])

    def tell_each(self, workers: Iterable[str], command: Command) -> dict[str, str]:
        """Returns for each worker that did not get the command a sentence that says why."""
        registered, problems, sent = self._registered(), {}, {}
        for worker in dict.fromkeys(workers):
            try:
                if session := self._send(registered.get(worker), worker, command):
                    sent[worker] = session
            except Unreachable as problem:
                problems[worker] = str(problem)

        # A worker reads its commands as it renews its lease, so a new lease is the receipt.
        deadline, delays = time.monotonic() + _TIME_TO_ANSWER, Delays(0.02, 0.1)
        while sent and time.monotonic() < deadline:
            time.sleep(delays.next())
            leases = sessions.leases(self._store)
            sent = {w: (name, old) for w, (name, old) in sent.items() if leases.get(name) == old}
        return problems | {
            worker: f"{worker} has not answered, and may be dead. If not, it will {command} later."
            for worker in sent
        }

    def prune(self) -> list[str]:
        """Unregister this host's dead workers, and any whose lease has run out."""
        pruned = recovery.prune(self._store)
        return pruned + self._expire_overdue(sessions.all_sessions(self._store))

    def forget(self, worker: str) -> bool:
        """Prune one worker, unless it is known to be alive."""
        if (found := self._registered().get(worker)) is None:
            return False
        if found.keys.session and found.info.state == "dead":
            return worker in recovery.expire_workers(self._store, found.sessions, is_dead=True)
        if found.keys.session:
            return worker in self._expire_overdue(found.sessions)
        is_local = found.info.is_local
        if is_local and found.info.state != "dead" and not php_processes.is_another_program(worker):
            return False
        return recovery.prune_php_worker(self._store, worker, is_local=is_local)

    def _registered(self) -> dict[str, _Registered]:
        ids, now = sessions.worker_ids(self._store), server.now(self._store)
        everyone, by_worker = sessions.all_sessions(self._store), defaultdict(list)
        held = sessions.count_held_by_each(self._store, [session.name for session in everyone])
        for session in everyone:
            by_worker[session.parent or session.name].append(session)
        found = {}
        for worker, keys in zip(ids, sessions.worker_keys(self._store, ids), strict=True):
            its_sessions = by_worker[keys.session or ""]
            own = next((one for one in its_sessions if one.parent is None), None)
            state = _state_of(own, now) if own else php_processes.state(worker) or "ready"
            # A worker's runners share `worker:WID`, so one that goes idle deletes another's job.
            running = sum(held[one.name] for one in its_sessions) if own else bool(keys.working)
            parsed = WorkerId.parse(worker)
            info = WorkerInfo(
                id=worker,
                host=parsed.host if parsed else worker,
                pid=parsed.pid if parsed else None,
                queues=queues_of(worker),
                language="python" if keys.session else "php",
                state=state if state != "ready" else "working" if running else "idle",
                started=moment(keys.started),
                processed=keys.processed,
                failed=keys.failed,
                running=int(running),
                is_alive=state not in ("dead", "silent"),
                is_local=php_processes.is_local(worker),
                state_since=_in_state_since(own, state) if own else None,
                error=own.error if own else None,
                runs_php=own.runs_php if own else not keys.session,
            )
            found[worker] = _Registered(info, keys, its_sessions)
        return found

    def _send(
        self, worker: _Registered | None, name: str, command: Command
    ) -> tuple[str, float] | None:
        """For a Python worker, returns its session and when its present lease ends."""
        if worker is None:
            raise Unreachable(f"There is no worker {name}.")
        if not worker.info.is_alive:
            raise Unreachable(f"{name} is {worker.info.state}. Prune it.")
        if worker.info.state == "stopping" and command != "stop":
            raise Unreachable(f"{name} is stopping.")
        if session := worker.keys.session:
            if (lease := sessions.send_command(self._store, session, command)) is None:
                raise Unreachable(f"{name} has just ended.")
            return session, lease
        try:
            php_processes.reach(name).send_signal(_SIGNALS[command])
        except psutil.Error:
            raise Unreachable(f"{name} is gone, or belongs to another user.") from None
        return None

    def _expire_overdue(self, candidates: Sequence[SessionInfo]) -> list[str]:
        now = server.now(self._store)
        if overdue := {session.name for session in candidates if session.expires <= now}:
            time.sleep(_TIME_TO_RENEW)  # Redis may only just have come back
        # A new runner's lease ends a moment after its worker's.
        ended = [one for one in candidates if one.name in overdue or one.parent in overdue]
        return recovery.expire_workers(self._store, ended, is_dead=False)


def _with_jobs(worker: _Registered, reader: Reader) -> WorkerInfo:
    """A job that no heartbeat has seen yet has only just begun."""
    store, since = reader.store, moment(Working.parse(worker.keys.working).run_at)
    if not worker.sessions:
        jobs = reader.jobs(places.held_by_php(worker.info.id, worker.keys.working))
    else:
        now, starts = server.now(store), dict[StoredJob, float]()
        for session in worker.sessions:
            seen, _ = sessions.starts(store, session.name)
            page = places.held_by_session(store, session, _JOBS_SHOWN)
            starts |= {job: seen.get(page.claims[job.at], now) for job in reader.jobs(page)}
        jobs = sorted(starts, key=starts.__getitem__)[:_JOBS_SHOWN]
        since = min(starts[jobs[0]], since or now) if jobs else None
    return structs.replace(worker.info, jobs=[job.info for job in jobs], working_since=since)


def queues_of(worker: str) -> tuple[str, ...]:
    """The names and patterns in a worker's id."""
    parsed = WorkerId.parse(worker)
    return parsed.queues if parsed else ()


def has_exited(session: SessionInfo) -> bool:
    """Only a process that sees the same pids as the worker can know."""
    parsed = WorkerId.parse(session.worker)
    is_here = session.place == identity.place()
    return is_here and parsed is not None and not identity.is_running(parsed.pid)


def _state_of(session: SessionInfo, now: float) -> str:
    return "dead" if has_exited(session) else session.state if session.expires > now else "silent"


def _in_state_since(session: SessionInfo, state: str) -> float | None:
    """Nothing records when a worker died."""
    if state == "silent":
        return session.expires
    return session.since if state == session.state else None
