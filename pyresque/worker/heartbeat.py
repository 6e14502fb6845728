"""Keeping a worker's session and those of its runners alive in Redis."""

import itertools
import logging
import os
import secrets
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from pyresque.errors import DirtyExit
from pyresque.jobs.policies import Policies
from pyresque.jobs.registry import registry
from pyresque.lifecycle import Claim
from pyresque.process import identity
from pyresque.runner.shared import Orders, RunnerConfig, RunnerState, in_shared_memory
from pyresque.settings import Settings
from pyresque.store import sessions, upgrade
from pyresque.store.base import Store
from pyresque.store.claims import UnknownSession
from pyresque.store.constants import LeaseState
from pyresque.wire import records
from pyresque.wire.payload import class_key
from pyresque.worker import recovery

log = logging.getLogger("pyresque")


@dataclass(eq=False)
class Session:
    name: str = field(default_factory=lambda: secrets.token_hex(8))
    commands: list[str] = field(default_factory=list)
    """Those that have come and are not yet carried out."""
    commands_seen: int = 0
    is_expired: bool = False


class Heartbeat:
    def __init__(self, settings: Settings, policies: Policies, store: Store) -> None:
        self.worker = str(records.WorkerId(socket.gethostname(), os.getpid(), settings.queue))
        self.session = Session()
        self._settings = settings
        self._policies = policies
        self._store = store
        started = records.date(int(time.time()))
        self._registration = sessions.Registration(
            self.session.name, self.worker, settings.lease, started
        )
        self._runners: list[Session] = []
        self._next_runner = Session()
        self._serials = itertools.count(1)
        self._has_registered = self._has_had_runner = False
        self.renewed_at = time.monotonic()
        """The leases last at least `LEASE` from then."""

    def renew(self, state: str) -> None:
        if not self._has_registered:
            recovery.prune(self._store)
            upgrade.bring_forward(self._store, msgspec.json.encode(self._policies))
        replies = self.extend_leases(state)
        for session in (self.session, *self._runners):
            lease, commands = replies[session.name]
            session.commands += commands
            session.commands_seen += len(commands)
            if lease is not LeaseState.ALIVE:
                self._reopen(session, lease)

    def extend_leases(self, state: str) -> dict[str, tuple[LeaseState, list[str]]]:
        """The part of `renew` that is safe in the middle of anything else."""
        seen = {one.name: one.commands_seen for one in (self.session, *self._runners)}
        sent_at, now = time.monotonic(), records.date(int(time.time()))
        replies = sessions.renew(self._store, self._registration, state, now, seen)
        self.renewed_at = sent_at
        return replies

    def open_runner(self) -> Session:
        """After an error, the next call carries on with the same session."""
        session = self._next_runner
        if not self._open(session, is_new=True):
            self._next_runner = Session()
            raise UnknownSession
        self._runners.append(session)
        self._next_runner = Session()
        return session

    def config_for(self, session: Session, wakeup_fd: int) -> RunnerConfig:
        def record_orphans(store: Store, held: Sequence[Claim]) -> None:
            error = DirtyExit("Job exited abnormally (Redis lost how it ended)")
            recovery.record(
                store, session.name, self.worker, self._policies, held, lambda *_: error
            )

        is_first, self._has_had_runner = not self._has_had_runner, True
        return RunnerConfig(
            self._settings,
            self._policies,
            self.worker,
            self.session.name,
            session.name,
            is_first,
            record_orphans,
            in_shared_memory(Orders),
            in_shared_memory(RunnerState),
            wakeup_fd,
        )

    def close_runner(self, session: Session, how: recovery.Ending, stops: recovery.Stops) -> None:
        """Record the jobs that a runner still held when it ended."""
        if held := sessions.close(self._store, session.name):
            recovery.record(
                self._store, session.name, self.worker, self._policies, held, how, stops
            )
        sessions.unregister(self._store, session.name, self.worker)
        self._runners.remove(session)

    def unregister(self) -> None:
        for session in (*self._runners, self.session):
            sessions.unregister(self._store, session.name, self.worker)

    def _reopen(self, session: Session, lease: LeaseState) -> None:
        session.commands_seen = 0
        if session is self.session:
            if lease is LeaseState.EXPIRED:
                log.warning("This worker was taken for dead. Registering again")
            elif self._has_registered:
                log.warning("Redis has lost its data. Registering again")
            self._has_registered = True
            sessions.register(self._store, self._registration, self._description())
        elif lease is LeaseState.EXPIRED:
            session.is_expired = True
        else:
            self._open(session, is_new=False)

    def _open(self, session: Session, *, is_new: bool) -> bool:
        parent, serial = self.session.name, next(self._serials)
        return sessions.open_runner(self._store, parent, session.name, serial, is_new=is_new)

    def _description(self) -> dict[str, bytes | str]:
        fields: dict[str, bytes | str] = {
            "place": identity.place(),
            "policies": msgspec.json.encode(self._policies),
            "classes": "\n".join(registry.class_keys()),
            "php": "1" if registry.source else "",
        }
        if self._settings.forward_unknown:
            fields |= {f"class:{class_key(definition.name)}": "" for definition in registry}
        return fields
