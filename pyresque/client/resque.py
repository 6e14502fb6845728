"""The client."""

import contextlib
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from msgspec import structs

from pyresque.client import enqueue_path, removal
from pyresque.client.new_job import Moment, Options, new_job, timestamp
from pyresque.client.waiting import Waiter
from pyresque.lifecycle import Verdict
from pyresque.settings import CONNECTION, Settings
from pyresque.store import enqueue, queues, scheduled, statuses
from pyresque.store.base import Store
from pyresque.store.enqueue import Receipt
from pyresque.timing import Duration
from pyresque.wire.outgoing import NewJob
from pyresque.wire.records import Status

NOT_GIVEN: Any = object()
"""The default of a filter for which None is more likely a mistake than a wish to match all."""


class Resque:
    """Safe to share between threads and across forks. It connects when first used."""

    def __init__(
        self,
        backend: str | None = None,
        *,
        prefix: str | None = None,
        database: int | None = None,
        timeout: float = 10,
    ) -> None:
        """`backend` and `prefix` default to `REDIS_BACKEND` and `PREFIX`."""
        settings = Settings.read(only=CONNECTION if backend is None else ("prefix",))
        if backend is not None:
            settings = replace(settings, redis_backend=backend)
        if database is not None:
            backend = settings.redis_backend or "localhost"
            settings = replace(settings, redis_backend=backend, redis_backend_db=database)
        if prefix is not None:
            settings = replace(settings, prefix=prefix.strip())
        self.store = Store(settings, timeout)

    def enqueue(
        self, queue: str, class_name: str, args: object = None, **options: Unpack[Options]
    ) -> str | None:
        """Returns the job's id, which is its status token, or None if a hook vetoed it."""
        return self.send([new_job(queue, class_name, args, **options)])[0]

    def enqueue_many(
        self, queue: str, class_name: str, each_args: Iterable[object], **options: Unpack[Options]
    ) -> list[str | None]:
        """One job for each of `each_args`. If any is refused, none is written."""
        return self.send([new_job(queue, class_name, args, **options) for args in each_args])

    def enqueue_at(
        self,
        at: Moment,
        queue: str,
        class_name: str,
        args: object = None,
        **options: Unpack[Options],
    ) -> str | None:
        """Returns None for a plain job that is not due: as in PHP, it gets its id when it is."""
        return self.send([new_job(queue, class_name, args, at=at, **options)])[0]

    def enqueue_in(
        self,
        delay: Duration,
        queue: str,
        class_name: str,
        args: object = None,
        **options: Unpack[Options],
    ) -> str | None:
        return self.send([new_job(queue, class_name, args, delay=delay, **options)])[0]

    def send(self, jobs: Sequence[NewJob]) -> list[str | None]:
        """For each job, its id; None if a hook vetoed it, or if it has none until it is due."""
        if intercept := enqueue_path.current_interceptor():
            intercept(self, [structs.replace(job, is_deferred=True) for job in jobs])
            return [None if job.is_delayed and not job.keeps_id else job.id for job in jobs]
        return [receipt.id for receipt in self.submit(jobs)]

    def submit(self, jobs: Sequence[NewJob]) -> Sequence[Receipt]:
        """As `send`, but never deferred, and it tells a veto from a job without an id."""
        return enqueue_path.submit(jobs, self._write)

    def status(self, token: str | None, *, prefix: str = "") -> Status | None:
        """None if the job is not tracked, or ended more than a day ago."""
        return statuses.read(self.store, token, prefix) if token else None

    def stop_tracking(self, token: str, *, prefix: str = "") -> None:
        statuses.delete(self.store, token, prefix)

    def wait(self, token: str | None, timeout: Duration | None = None, *, prefix: str = "") -> Any:
        """The result of a tracked job. Raises `JobFailed`, `NotTracked` or `TimeoutError`."""
        with contextlib.closing(Waiter(self.store, token, prefix, timeout)) as waiter:
            while not isinstance(found := waiter.look(), Status):
                waiter.watcher.wait(found)
        return found.result

    def queues(self) -> list[str]:
        return queues.names(self.store)

    def size(self, queue: str) -> int:
        return queues.size(self.store, queue)

    def items(self, queue: str, start: int = 0, stop: int = -1) -> list[bytes]:
        """The payloads from `start` to `stop`, both included, as they are stored."""
        return queues.items(self.store, queue, start, stop)

    def dequeue(
        self,
        queue: str,
        class_name: str | None = NOT_GIVEN,
        *,
        id: str | None = NOT_GIVEN,
        args: object = NOT_GIVEN,
    ) -> int:
        """Remove the jobs that match all that is given and have not started, and their statuses.

        Given nothing, it empties the queue, but leaves the delayed jobs that are not yet due.
        """
        filters = {"class_name": class_name, "id": id, "args": args}
        if given := {name: value for name, value in filters.items() if value is not NOT_GIVEN}:
            count = removal.remove_matching(self.store, queue, removal.matcher(given))
            if count or given.keys() != {"id"}:
                return count
            return scheduled.remove_follower(self.store, str(id), Verdict.REMOVED)
        return removal.clear(self.store, queue, should_forget=False)

    def remove_queue(self, queue: str) -> int:
        return removal.clear(self.store, queue, should_forget=True)

    def remove_delayed(
        self,
        queue: str,
        class_name: str,
        args: object = None,
        *,
        at: Moment | None = None,
        bundle: bool | Mapping[str, object] = False,
        retry: Sequence[float] = (),
    ) -> int:
        """Remove plain delayed jobs. As in PHP the arguments must be equal, and in equal order."""
        job = new_job(queue, class_name, args, delay=0, bundle=bundle, retry=retry)
        return removal.remove_delayed(self.store, job, None if at is None else timestamp(at))

    def close(self) -> None:
        self.store.close()

    def _write(self, jobs: Sequence[NewJob]) -> list[Receipt]:
        return enqueue.write(self.store, jobs)


def default_client() -> Resque:
    """The client of `fn.enqueue`, as the environment describes it at the moment."""
    return _client_for(tuple(os.environ.get(name.upper()) for name in CONNECTION))


@functools.lru_cache(maxsize=1)
def _client_for(_environment: tuple[str | None, ...]) -> Resque:
    return Resque()
