"""The requests that PHP leaves in Redis. `lua/lib/requests.lua` says why each is done once."""

import re
import select
import time
from collections.abc import Collection

import msgspec
from msgspec import Struct

from pyresque.errors import OutcomeUnknown, RedisUnavailable, StoreError
from pyresque.store import best_effort
from pyresque.store.base import Store, unpair
from pyresque.store.enqueue import arguments_for_one
from pyresque.store.redis.scripts import Script
from pyresque.wire.outgoing import NewJob
from pyresque.wire.records import digest, to_text

_READ = Script("requests/read")
_ENQUEUE = Script("requests/enqueue")
_REFUSE = Script("requests/refuse")
_ACCEPT_CANCEL = Script("requests/accept_cancel")
_TAKE_CANCELS = Script("requests/take_cancels")
_ANSWER_CANCEL = Script("requests/answer_cancel")

_BLOCK_FOR, _BLOCK_AGAIN_AFTER = 60, 5


class RequestedCancel(Struct, frozen=True):
    member: bytes

    @property
    def job_id(self) -> str:
        return to_text(unpair(self.member)[1])


def read(store: Store) -> tuple[list[bytes], int]:
    """The first few, and how many there are."""
    reply = store.run(_READ)
    return reply.requests, reply.count


def count(store: Store) -> int:
    """Those that wait, and the cancels that have begun."""
    keys = store.keys
    return sum(store.pipeline([("LLEN", keys.requests), ("ZCARD", keys.requested_cancels)]))


def waiting_since(store: Store) -> float | None:
    """When the first was made."""
    found = re.match(rb'{"asked_at":(\d+)', store.call("LINDEX", store.keys.requests, 0) or b"")
    return float(found[1]) if found else None


# Each of the next three returns False if `raw` was no longer first, as another process was quicker.


def enqueue(store: Store, raw: bytes, job: NewJob) -> bool:
    """Raises ValueError if Redis cannot take this job."""
    arguments = arguments_for_one(job)
    payload, rest = arguments.pop("payload"), msgspec.json.encode(arguments)
    reply = store.run(_ENQUEUE, request=digest(raw), job=rest, payload=payload)
    if reply.problem:
        raise ValueError(reply.problem.decode(errors="replace"))
    return bool(reply.was_first)


def refuse(store: Store, raw: bytes, id: str, prefix: str, record: bytes, reason: str) -> bool:
    request = digest(raw)
    return bool(
        store.run(_REFUSE, request=request, id=id, prefix=prefix, record=record, reason=reason)
    )


def accept_cancel(store: Store, raw: bytes, id: str, job_id: str) -> bool:
    return bool(store.run(_ACCEPT_CANCEL, request=digest(raw), id=id, job_id=job_id))


def take_cancels(
    store: Store, held: Collection[RequestedCancel], room: int
) -> list[RequestedCancel]:
    """They stay the caller's while it names them in `held` every second or so."""
    taken = store.run(_TAKE_CANCELS, room=room, held=[one.member for one in held])
    return list(map(RequestedCancel, taken))


def answer_cancel(store: Store, cancel: RequestedCancel, problem: str) -> None:
    store.run(_ANSWER_CANCEL, cancel=cancel.member, problem=problem)


class Doorbell:
    """PHP rings it with each request, which wakes one process. Polling finds what that misses."""

    def __init__(self, store: Store) -> None:
        self._key = store.keys.doorbell
        self._connection = store.connection(confirms=False)
        self._is_listening = False
        self._listen_at = 0.0

    @property
    def descriptors(self) -> list[int]:
        """Readable when `has_rung` should be asked."""
        return [self._connection.fileno()] if self._is_listening else []

    def listen(self) -> None:
        if (now := time.monotonic()) < self._listen_at:
            return
        if self._is_listening:  # Redis's answer is overdue
            self.close()
        try:
            self._connection.send((b"BLPOP", self._key, _BLOCK_FOR))
            self._is_listening, self._listen_at = True, now + _BLOCK_FOR + _BLOCK_AGAIN_AFTER
        except StoreError as error:
            self._give_up(error)

    def has_rung(self) -> bool:
        poller = select.poll()
        for descriptor in self.descriptors:
            poller.register(descriptor, select.POLLIN)
        if not poller.poll(0):
            return False
        self._is_listening, self._listen_at = False, 0
        try:
            return self._connection.receive() != [None]
        except StoreError as error:
            self._give_up(error)
            return False

    def close(self) -> None:
        self._is_listening = False
        self._connection.close()

    def _give_up(self, error: StoreError) -> None:
        if not isinstance(error, RedisUnavailable | OutcomeUnknown):  # the next poll logs those
            best_effort.warn("wait for PHP's requests without polling", error)
        self.close()
        self._listen_at = time.monotonic() + _BLOCK_AGAIN_AFTER
