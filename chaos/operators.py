"""What people do to jobs and queues. Each method returns whether it took effect."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from chaos import inspection, ledger, php
from chaos.evidence import CANCEL, DEQUEUE, PHP_DEQUEUE, RETRY, Operation, Pause, Record
from chaos.plan import (
    BULK,
    DEBOUNCED,
    FLOW,
    HELD,
    HIGH,
    LONG,
    LOW,
    PLAIN,
    REPEATED,
    TENANTS,
    UNIQUE,
    Kind,
    Phase,
    kind_named,
)
from chaos.producers import Producers, id_of
from chaos.servers import Servers
from chaos.waiting import came_true
from pyresque import Resque
from pyresque.admin import Admin, CancelUnconfirmed
from pyresque.errors import StoreError

Actions = dict[str, Callable[[], bool]]

_WAITING = ("queued", "scheduled", "blocked")
_LONGEST_QUEUE_FOR_PHP = 1000
_PATIENCE = 10


class Operators:
    def __init__(self, servers: Servers, backend: str, producers: Producers, folder: Path) -> None:
        self.operations: dict[int, Operation] = {}
        self.pauses: list[Pause] = []
        self._servers, self._backend = servers, backend
        self._producers, self._folder = producers, folder

    def teams(self, phase: Phase, queues: Sequence[str]) -> list[tuple[Actions, float]]:
        """Each takes its actions in turn, and rests so many seconds after each."""
        cancels = {
            f"cancel a {one} job": partial(self.cancel, one) for one in (*_WAITING, "running")
        }
        dequeues = {f"dequeue a {one} job": partial(self.dequeue, one) for one in _WAITING}
        at_work = {
            f"cancel a {kind.name} job at work": partial(self.cancel_at_work, kind)
            for kind in LONG
            if phase.admits(kind)
        }
        return [
            (cancels | dequeues | {"retry from failed": self.retry}, 0.25),
            (at_work, 1),
            ({f"dequeue {php.description()}": self.dequeue_by_php}, 1.5),
            ({"pause and resume": lambda: self.pause(random.choice(queues))}, 5),
        ]

    def cancel(self, state: str) -> bool:
        payloads = inspection.payloads(self._servers.client, state)
        if state == "running" or random.random() < 0.5:  # the common kinds are the short ones
            payloads.sort(key=lambda one: kind_named(one["class"]).share or PLAIN.share)
        for payload in payloads:
            order = self._producers.orders[payload["args"][0]["n"]]
            job_id = order.token if order.kind is FLOW else payload["id"]
            if job_id and (operation := self.begin(CANCEL, payload)):
                operation.was_running = state == "running"
                return self._cancel(operation, job_id)
        return False

    def cancel_at_work(self, kind: Kind, queue: str = "") -> bool:
        """Other jobs are so short that most have ended by the time that they are cancelled."""
        watcher = ledger.Watcher(self._folder)
        [n] = self._producers.add(kind, queue or random.choice((HIGH, HIGH, LOW, BULK)))
        came_true(lambda: watcher.has_seen(n), within=_PATIENCE, every=0.02)
        if not (operation := self.begin(CANCEL, {"args": [{"n": n}]})):
            return False
        operation.was_running = True
        return self._cancel(operation, id_of(n))

    def dequeue(self, state: str) -> bool:
        for queue, payload in self._removable(state):
            if operation := self.begin(DEQUEUE, payload):
                remove = partial(Resque.dequeue, queue=queue, id=payload["id"])
                return self._carry_out(operation, lambda admin, call=remove: call(admin.resque))
        return False

    def dequeue_by_php(self) -> bool:
        with php.dequeuer(self._servers) as dequeue:
            for queue, payload in self._removable("queued"):
                is_long = (
                    self._servers.client.llen(f"resque:queue:{queue}") > _LONGEST_QUEUE_FOR_PHP
                )
                if is_long or queue == TENANTS:  # workers would take its jobs out of order
                    continue
                if operation := self.begin(PHP_DEQUEUE, payload):
                    operation.answer = dequeue(queue, {payload["class"]: payload["id"]})
                    operation.end = time.time()
                    return bool(operation.answer)
        return False

    def retry(self) -> bool:
        """A flow's job if there is one, since retrying it has to carry the flow on."""
        failures = inspection.failures(self._servers.client, -50)
        random.shuffle(failures)
        for failure in sorted(failures, key=lambda one: one["payload"]["class"] != FLOW.name):
            if operation := self.begin(RETRY, failure["payload"]):
                operation.failure = failure
                return self._carry_out(operation, partial(_retry, failure["payload"]["id"]))
        return False

    def pause(self, queue: str) -> bool:
        """Not through the proxy, where a resume that was held up could end the next pause."""
        try:
            with _admin(self._servers.backend) as admin:
                admin.pauses.pause(queue)
            start = time.time()
            self._producers.add(PLAIN, queue)
            time.sleep(random.uniform(1, 2))
            self.pauses.append(Pause(queue, start, time.time()))
        finally:
            self._resume(queue)
        return True

    def lift_hold(self) -> None:
        """One stays for an hour if a fault has taken its last job, or 0.2.0 has run that."""
        with _admin(self._servers.backend) as admin:
            admin.lift_hold(HELD.name)

    def _cancel(self, operation: Operation, job_id: str) -> bool:
        return self._carry_out(operation, lambda admin: admin.cancel(job_id, 5))

    def _resume(self, queue: str) -> None:
        for _ in range(30 * _PATIENCE):
            with contextlib.suppress(StoreError), _admin(self._servers.backend) as admin:
                admin.pauses.resume(queue)
                return
            time.sleep(0.1)

    def _removable(self, state: str) -> Iterator[tuple[str, Record]]:
        """Not what others wait for, which takes minutes to notice, nor a job that is still to get
        its status, whose token PHP does not yet have."""
        for payload in inspection.payloads(self._servers.client, state):
            order = self._producers.orders[payload["args"][0]["n"]]
            if order.kind not in (FLOW, DEBOUNCED) and order.status_delay is not None:
                yield order.queue, payload

    def begin(self, name: str, payload: Record) -> Operation | None:
        """None if another operator has had that job, or if it shares its id or its work."""
        if payload.get("class") in (REPEATED.name, UNIQUE.name):
            return None
        operation = Operation(name, time.time())
        operation.retries = payload.get("pyresque", {}).get("retries", 0)
        is_ours = self.operations.setdefault(payload["args"][0]["n"], operation) is operation
        return operation if is_ours else None

    def _carry_out(self, operation: Operation, call: Callable[[Admin], int]) -> bool:
        with contextlib.suppress(StoreError, CancelUnconfirmed), _admin(self._backend) as admin:
            operation.answer = call(admin)
            operation.end = time.time()
        return bool(operation.answer)


def _retry(job_id: str, admin: Admin) -> int:
    refs = [failure.ref for failure in admin.failed.latest(200) if failure.id == job_id]
    return admin.failed.retry(refs)


@contextlib.contextmanager
def _admin(backend: str) -> Iterator[Admin]:
    """A new one each time, as on the command line."""
    with contextlib.closing(Resque(backend, prefix="resque")) as resque:
        yield Admin(resque)
