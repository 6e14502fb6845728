"""What PHP does through `Pyresque\\Job`. Each action returns whether it took effect."""

import contextlib
import random
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from chaos import ledger, php
from chaos.evidence import CANCEL, Reading
from chaos.operators import Actions, Operators
from chaos.plan import HIGH, KINDS, LONG, LOW, PLAIN, UNIQUE, Kind, Phase
from chaos.producers import Producers, arguments
from chaos.servers import Servers
from chaos.waiting import came_true
from compat.support.php import Interpreter, PhpError
from pyresque.migration import php_stubs

_SENT = PLAIN, KINDS["Flaky"], KINDS["Fails"], KINDS["Locked"], KINDS["Slow"]


class Handles:
    def __init__(
        self, servers: Servers, producers: Producers, operators: Operators, folder: Path
    ) -> None:
        self.readings: list[Reading] = []
        self._servers, self._producers, self._operators = servers, producers, operators
        self._folder, self._stubs = folder, folder / "stubs.php"
        self._stubs.write_text(php_stubs.generate([], bundle=False).source)

    def teams(self, phase: Phase) -> list[tuple[Actions, float]]:
        """The handle needs a real php-resque."""
        if not php.libraries():
            return []
        enqueues = {
            f"handle: enqueue {name}": partial(self.enqueue_and_watch, name)
            for name in ("plainly", "with delay", "with at", "with front")
        }
        cancels = {
            "handle: cancel a job that is not due": self.cancel_early,
            "handle: cancel a job at work": partial(self.cancel_at_work, phase),
        }
        return [(enqueues | {"handle: enqueue twins": self.enqueue_twins}, 1), (cancels, 3)]

    def enqueue(self, kind: Kind, queue: str, key: str = "", **options: object) -> int:
        """Returns the job's number. Its order has a token unless PHP threw."""
        [n] = self._producers.reserve(kind, queue)
        order = self._producers.orders[n]
        order.due = time.time() + options["delay"] if "delay" in options else options.get("at", 0)
        order.token = self._send(n, key, options)
        order.is_sure = bool(order.token)
        return n

    def enqueue_and_watch(self, way: str) -> bool:
        options = {"delay": 1.5, "at": time.time() + 1.5, "front": True}
        chosen = {name: value for name, value in options.items() if way.endswith(f" {name}")}
        n = self.enqueue(random.choice(_SENT), random.choice((HIGH, LOW)), **chosen)
        came_true(lambda: self._read(n) not in ("waiting", "running"), within=3, every=0.5)
        return self._producers.orders[n].is_sure

    def enqueue_twins(self) -> bool:
        """The first is not due for long, so the second must find it and bring it forward."""
        n = self.enqueue(UNIQUE, HIGH, unique=True, delay=60)
        if not (order := self._producers.orders[n]).token:
            return False
        order.due = 0
        order.twin_token = self._send(n, "", {"unique": True})
        order.is_sure = bool(order.twin_token)
        return order.is_sure

    def cancel_early(self) -> bool:
        """It may still be a request."""
        return self._cancel(self.enqueue(random.choice(_SENT), LOW, delay=random.uniform(0, 1)))

    def cancel_at_work(self, phase: Phase) -> bool:
        watcher = ledger.Watcher(self._folder)
        n = self.enqueue(random.choice(list(filter(phase.admits, LONG))), HIGH, front=True)
        return came_true(lambda: watcher.has_seen(n), within=10, every=0.02) and self._cancel(n)

    def _cancel(self, n: int) -> bool:
        token = self._producers.orders[n].token
        if not (token and (operation := self._operators.begin(CANCEL, {"args": [{"n": n}]}))):
            return False
        operation.was_running = True
        if not self._call("cancel", token):
            return False
        end = time.time()
        if state := self._read(n, is_after_cancel=True):
            operation.answer, operation.end = int(state == "cancelled"), end
        return state == "cancelled"

    def _send(self, n: int, key: str, options: dict[str, object]) -> str | None:
        order, args = self._producers.orders[n], arguments(n, key)
        return self._call("enqueue", order.queue, order.kind.name, args, options)

    def _read(self, n: int, is_after_cancel: bool = False) -> str | None:
        if token := self._producers.orders[n].token:
            with contextlib.suppress(PhpError), self._request() as call:
                state = call("state", token)
                self.readings.append(Reading(n, state, time.time(), is_after_cancel))
                return state
        return None

    def _call(self, function: str, *arguments: object):
        """None if PHP threw, as it does while Redis is down."""
        with contextlib.suppress(PhpError), self._request() as call:
            return call(function, *arguments)
        return None

    @contextlib.contextmanager
    def _request(self) -> Iterator[Interpreter]:
        """A process of its own, as for a page. PHP must be paused for a failover."""
        with (
            self._servers.disturbed if self._servers.sentinel else contextlib.nullcontext(),
            php.interpreter(
                self._servers, Path(__file__).with_name("handle.php"), CHAOS_STUBS=str(self._stubs)
            ) as call,
        ):
            yield call
