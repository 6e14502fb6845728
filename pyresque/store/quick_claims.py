"""`quick_fetch.lua` for one runner. Its request is packed once, but for what changes."""

from collections.abc import Sequence

from pyresque.store.keys import Keys
from pyresque.store.redis.bundling import template
from pyresque.store.redis.connection import Connection
from pyresque.store.redis.scripts import Script
from pyresque.wire.records import to_bytes

_QUICK_FETCH = Script("claims/quick_fetch")


class QuickFetchScript:
    def __init__(self, connection: Connection, keys: Keys, session: str, worker: str) -> None:
        self._connection = connection
        self._keys, self._status_key = keys, keys.status
        self._session, self._worker = session, to_bytes(worker)
        self._packed_for: object = None
        self._request = b""

    def send(
        self,
        seq: int,
        queues: Sequence[bytes],
        known_queues: int | None,
        status_name: bytes,
        result: bytes,
        old_queue: bytes,
    ) -> None:
        """`result` is empty for the first of a run, which also loads the script."""
        if (same := (queues, known_queues, not result)) != self._packed_for:
            self._request = self._pack(*same)
            self._packed_for = (list(queues), known_queues, not result)
        number = b"%d" % seq
        key = self._status_key(status_name) if status_name else self._keys.none
        self._connection.send_packed(
            self._request
            % (len(number), number, len(key), key, len(result), result, len(old_queue), old_queue)
        )

    def receive(self) -> tuple[int | None, bytes | None]:
        """The position of the new job's queue from 1 on, and its payload."""
        return self._connection.receive(), self._connection.receive()

    def _pack(self, queues: Sequence[bytes], known_queues: int | None, is_first: bool) -> bytes:
        args = dict.fromkeys(("seq", "status_key", "result", "old_queue")) | {
            "session": self._session,
            "worker": self._worker,
            "known_queues": b"" if known_queues is None else known_queues,
            "queues": queues,
        }
        script = (b"EVAL", _QUICK_FETCH.source) if is_first else (b"EVALSHA", _QUICK_FETCH.sha)
        fetch = (*script, 1, self._keys.namespace, *_QUICK_FETCH.to_argv(args))
        return template(fetch) + template((b"LINDEX", self._keys.quick_claim(self._session), 0))
