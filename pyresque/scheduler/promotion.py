"""Moving delayed jobs to their queues."""

import logging
from collections.abc import Sequence

from pyresque.errors import DontCreate, InvalidPayload, StoreError
from pyresque.jobs import hooks
from pyresque.store import delayed
from pyresque.store.gateway import Store
from pyresque.wire import outgoing, records
from pyresque.wire.delayed import promoted
from pyresque.wire.outgoing import NewJob

log = logging.getLogger("pyresque")


class Promoter:
    def __init__(self, store: Store, name: str, is_verbose: bool) -> None:
        self._store = store
        self._name = name
        self._is_verbose = is_verbose

    def promote(self, second: bytes, items: Sequence[bytes]) -> None:
        made = list(map(self._prepare, items))
        while True:
            try:
                kept = [one[0] if isinstance(one, tuple) else one for one in made if one]
                if delayed.promote(self._store, second, items, kept):
                    self._announce(made)
                return
            except delayed.WrongType as wrong:
                error = StoreError(f"The key {wrong.key} is not a list.")
                if wrong.key == "failed":
                    raise error from None
                made = [
                    self._refuse(item, error, one.queue)
                    if isinstance(one, NewJob) and f"queue:{one.queue}" == wrong.key
                    else one
                    for item, one in zip(items, made, strict=True)
                ]

    def _prepare(self, item: bytes) -> NewJob | tuple[bytes, Exception] | None:
        """The job, or a failure record with its cause, or nothing if a hook cancels it."""
        try:
            job = promoted(item)
        except InvalidPayload as error:
            return self._refuse(item, error, "")
        try:
            if hooks.before_delayed_enqueue.listeners or hooks.before_enqueue.listeners:
                hooks.before_delayed_enqueue.fire(job)
                hooks.before_enqueue.fire(job)
        except DontCreate:
            return None
        except Exception as error:
            return self._refuse(item, error, job.queue)
        return job

    def _refuse(self, item: bytes, error: Exception, queue: str) -> tuple[bytes, Exception]:
        payload = outgoing.payload(promoted(item)) if queue else item
        return records.failure(payload, error, self._name, queue.encode()), error

    def _announce(self, made: Sequence[NewJob | tuple[bytes, Exception] | None]) -> None:
        for one in made:
            if isinstance(one, tuple):
                log.error("A delayed job went to the failed list: %s", records.message(one[1]))
            elif one is not None:
                if self._is_verbose:
                    log.info("Queued the delayed job %r in %r", one.class_name, one.queue)
                if hooks.after_enqueue.listeners:
                    hooks.after_enqueue.notify(one)
