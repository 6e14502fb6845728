"""Sending a phase's jobs at an even pace: most as PHP does, some through pyresque's client."""

import contextlib
import heapq
import random
import threading
import time
from collections.abc import Iterator, Sequence

import msgspec
import redis

from chaos import inspection
from chaos.plan import (
    BULK,
    DEBOUNCED,
    FAIR_IN_LOW,
    FLOW,
    HIGH,
    KINDS,
    LOCKS,
    LOW,
    PLAIN,
    QUEUES,
    REPEATED,
    USES_OF_AN_ID,
    Kind,
    Order,
    Phase,
)
from chaos.servers import Servers
from pyresque import Resque
from pyresque.errors import OutcomeUnknown, StoreError

_TICK = 0.02
_MOST_AT_ONCE = 500
_CLIENT_SHARE = 0.01
_ROUND, _BULK_IN_A_ROUND = 7000, 1200
_STATUSES, _STATUSES_IN_BULK = (0.4, 0.01), (0.0002, 0.001)
"""The shares of jobs whose status follows at once, and late."""
_LATEST_STATUS = 57
_LONGEST_BACKLOG = 8000
_FUSSY = DEBOUNCED, REPEATED, FAIR_IN_LOW
"""They must arrive in order, or in `low`, and so go neither to `bulk` nor through the client."""

Command = tuple[str | int, ...]


def id_of(n: int) -> str:
    """The letter keeps PHP's `==` from comparing two ids as numbers."""
    return f"c{n:031d}"


def arguments(n: int, key: str = "") -> dict[str, int | str]:
    """`lock` is also the key of a debounce, and the tenant."""
    return {"n": n, "lock": key or n % LOCKS}


def plan_orders(phase: Phase, jobs: int, seed: int) -> list[Order]:
    dice = random.Random(seed)
    kinds = list(filter(phase.admits, KINDS.values()))
    by_php, orders = jobs - int(jobs * _CLIENT_SHARE), []
    for n, kind in enumerate(dice.choices(kinds, [kind.share for kind in kinds], k=jobs)):
        if n >= by_php:
            orders.append(Order(PLAIN if kind in _FUSSY else kind))
        elif n % _ROUND < _BULK_IN_A_ROUND:
            is_plain = dice.random() > 0.001
            orders.append(Order(PLAIN if is_plain else dice.choice(_unusual(kinds)), BULK))
        else:
            orders.append(Order(kind, LOW if kind is FAIR_IN_LOW else dice.choice((HIGH, LOW))))
    for count, order in enumerate(order for order in orders if order.kind is REPEATED):
        order.token = f"again-{count // USES_OF_AN_ID}"
    return orders


def _unusual(kinds: Sequence[Kind]) -> list[Kind]:
    return [kind for kind in kinds if kind.share and kind not in _FUSSY]


class Producers:
    def __init__(
        self, orders: list[Order], seconds: float, seed: int, servers: Servers, backend: str
    ) -> None:
        """`backend` is for the client."""
        self.orders = orders
        self._dice, self._seconds, self._servers = random.Random(seed), seconds, servers
        self._backend = backend
        self._total = len(orders)
        self._by_php = self._total - int(self._total * _CLIENT_SHARE)
        self._sent = 0
        self._batch = 0
        self._late: list[tuple[float, float, int]] = []
        """When each late status is to be written, when its job was pushed, and the job."""
        self._began = time.time()
        self._adding = threading.Lock()
        self._stopping = threading.Event()

    @property
    def progress(self) -> float:
        """From 0 to 1. It falls behind the clock while the workers cannot keep up."""
        return min(self._sent / self._by_php if self._by_php else 1, self._elapsed())

    def stop(self) -> None:
        self._stopping.set()

    def add(self, kind: Kind, queue: str, count: int = 1, suffix: str = "", key: str = "") -> range:
        """Push tracked jobs beyond the plan, and return their numbers."""
        numbers = self.reserve(kind, queue, count)
        self._once([*map(self._status, numbers), *(self._rpush(n, suffix, key) for n in numbers)])
        return numbers

    def reserve(self, kind: Kind, queue: str, count: int = 1) -> range:
        with self._adding:
            numbers = range(len(self.orders), len(self.orders) + count)
            self.orders += [Order(kind, queue, id_of(n)) for n in numbers]
        return numbers

    def push_as_php(self) -> None:
        while (self._sent < self._by_php or self._late) and not self._stopping.wait(_TICK):
            sent = upto = self._sent
            if self._has_room():
                upto = min(max(int(self._by_php * self._elapsed()), sent), sent + _MOST_AT_ONCE)
            while sent < upto < self._by_php and self.orders[upto].queue == BULK:
                upto += 1  # all at once, or the workers would keep running out of them
            self._push(range(sent, upto))
            self._sent = upto

    def enqueue_from_python(self) -> None:
        resque, n = Resque(self._backend, prefix="resque", timeout=1), self._by_php
        while n < self._total and not self._stopping.is_set():
            if n - self._by_php >= (self._total - self._by_php) * self.progress:
                time.sleep(_TICK)
                continue
            order, args = self.orders[n], arguments(n)
            try:
                order.token = resque.enqueue_in(n % 2, HIGH, order.kind.name, args, track=True)
            except OutcomeUnknown:
                order.is_sure = False
            except StoreError:  # it did not happen, so a second try makes no second job
                time.sleep(_TICK)
                continue
            n += 1
        resque.close()

    def _elapsed(self) -> float:
        return min((time.time() - self._began) / self._seconds, 1)

    def _has_room(self) -> bool:
        with contextlib.suppress(redis.ConnectionError):
            return inspection.backlog(self._servers.client) < _LONGEST_BACKLOG
        return False

    def _push(self, numbers: range) -> None:
        """PHP pushes first, and writes the status afterwards: some of them much later."""
        now, pushes = time.time(), [("SADD", "resque:queues", *QUEUES)]
        latest = min(_LATEST_STATUS, (1 - self.progress) * self._seconds)
        for n in numbers:
            order, luck = self.orders[n], self._dice.random()
            needs_status = order.kind in (FLOW, DEBOUNCED, REPEATED)
            if luck < 0.1 and order.queue != BULK and not needs_status:
                pushes += self._delay(n, int(now) + n % 3)
                continue
            pushes.append(self._rpush(n))
            tracked, late = _STATUSES_IN_BULK if order.queue == BULK else _STATUSES
            is_late = self._dice.random() < late and order.kind is not REPEATED
            if needs_status or is_late or luck < tracked:
                order.token, order.status_delay = self._id(n), None
                due = now + is_late * self._dice.uniform(0, latest)
                heapq.heappush(self._late, (due, now, n))
        self._once(pushes)
        time.sleep(_TICK / 4)
        due = list(self._take_due_statuses())
        self._once([self._status(n) for _, n in due])
        for pushed_at, n in due:
            self.orders[n].status_delay = time.time() - pushed_at

    def _take_due_statuses(self) -> Iterator[tuple[float, int]]:
        while self._late and self._late[0][0] <= time.time():
            yield heapq.heappop(self._late)[1:]

    def _id(self, n: int) -> str:
        return self.orders[n].token or id_of(n)

    def _head(self, n: int, suffix: str = "", key: str = "") -> str:
        name = self.orders[n].kind.name + suffix
        return f'{{"class":"{name}","args":[{msgspec.json.encode(arguments(n, key)).decode()}]'

    def _rpush(self, n: int, suffix: str = "", key: str = "") -> Command:
        tail = f'"id":"{self._id(n)}","prefix":"","queue_time":{time.time():.6f}}}'
        return (
            "RPUSH",
            f"resque:queue:{self.orders[n].queue}",
            f"{self._head(n, suffix, key)},{tail}",
        )

    def _delay(self, n: int, second: int) -> list[Command]:
        item = f'{self._head(n)},"queue":"{self.orders[n].queue}"}}'
        return [
            ("RPUSH", f"resque:delayed:{second}", item),
            ("ZADD", "resque:delayed_queue_schedule", second, second),
        ]

    def _status(self, n: int) -> Command:
        now = int(time.time())
        status = f'{{"status":1,"updated":{now},"started":{now},"result":null}}'
        return "SET", f"resque:job:{self._id(n)}:status", status

    def _once(self, commands: Sequence[Command]) -> None:
        """A number written with each batch tells after a restart whether Redis took it."""
        with self._servers.php_writes:
            self._batch += 1
            client, is_unsure = self._servers.client, False
            while commands and not self._stopping.is_set():
                try:
                    if not is_unsure or int(client.get("chaos:batch") or 0) < self._batch:
                        transaction = client.pipeline()
                        for command in (*commands, ("SET", "chaos:batch", self._batch)):
                            transaction.execute_command(*command)
                        transaction.execute()
                    return
                except (redis.ConnectionError, redis.exceptions.ExecAbortError):
                    is_unsure = True
                    time.sleep(_TICK)
