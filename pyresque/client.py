"""The producer's side: enqueueing jobs, following them and taking them back."""

import functools
import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from pyresque.errors import DontCreate, InvalidPayload, JobFailed, NotTracked
from pyresque.jobs import hooks, sending
from pyresque.jobs.sending import Duration, Moment, Options, new_job
from pyresque.settings import CONNECTION, Settings
from pyresque.store import delayed, producing, queues
from pyresque.store.gateway import Store
from pyresque.wire import outgoing, phpjson
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import class_key, parse
from pyresque.wire.records import State, Status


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
        """Returns the job's id, which is its status token, or None if a hook cancelled it."""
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
        if divert := sending.diversion.get():
            divert(self, jobs)
            return [None if job.is_delayed and not job.keeps_id else job.id for job in jobs]
        if not any(event.listeners for event in _ENQUEUE_EVENTS):
            return producing.write(self.store, jobs)

        wanted = list(filter(_is_wanted, jobs))
        ids = dict(
            zip((job.id for job in wanted), producing.write(self.store, wanted), strict=True)
        )
        for job in wanted:
            if ids[job.id] in (job.id, None):  # not so where a unique job was waiting already
                (hooks.after_schedule if job.is_delayed else hooks.after_enqueue).notify(job)
        return [ids.get(job.id) for job in jobs]

    def status(self, token: str, *, prefix: str = "") -> Status | None:
        """None if the job is not tracked, or ended more than a day ago."""
        return queues.status(self.store, token, prefix)

    def stop_tracking(self, token: str, *, prefix: str = "") -> None:
        queues.stop_tracking(self.store, token, prefix)

    def wait(self, token: str, timeout: float | None = None, *, prefix: str = "") -> Any:
        """The result of a tracked job. Raises `JobFailed`, `NotTracked` or `TimeoutError`."""
        pauses = polling(token, timeout)
        while not has_completed(token, status := self.status(token, prefix=prefix)):
            time.sleep(next(pauses))
        return status and status.result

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
        class_name: str | None = None,
        *,
        id: str | None = None,
        args: object = None,
    ) -> int:
        """Remove the waiting jobs that match all that is given, and their statuses."""
        if class_name is None and id is None and args is None:
            return queues.clear(self.store, queue, forget=False)
        wanted_class = class_name and class_key(class_name)
        wanted_args = phpjson.decode(phpjson.encode(args, "args")) or {}

        def matches(raw: bytes) -> bool:
            try:
                payload = parse(raw)
            except InvalidPayload:
                return False
            return (
                (id is None or payload.id == str(id))
                and (args is None or payload.args == wanted_args)
                and (class_name is None or class_key(payload.class_name) == wanted_class)
            )

        return queues.remove_matching(self.store, queue, matches)

    def remove_queue(self, queue: str) -> int:
        return queues.clear(self.store, queue, forget=True)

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
        """Cancel plain delayed jobs. As in PHP the arguments must be equal, and in equal order."""
        job = new_job(queue, class_name, args, delay=0, bundle=bundle, retry=retry)
        spellings = [job.encoded_args, *([b"[null]"] if job.encoded_args == b"[[]]" else [])]
        items = [outgoing.delayed_item(queue, job.class_name, spelling) for spelling in spellings]
        second = None if at is None else math.ceil(sending.timestamp(at))
        return delayed.remove(self.store, items, second)

    def close(self) -> None:
        self.store.close()


_ENQUEUE_EVENTS = (hooks.before_enqueue, hooks.after_enqueue, hooks.after_schedule)


def polling(token: str, timeout: float | None) -> Iterator[float]:
    """The pauses between looks at a status. PHP sends no word when a job ends."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    pause = 0.002
    while (left := deadline - time.monotonic()) > 0:
        yield min(pause, left)
        pause = min(pause * 1.5, 0.1)
    raise TimeoutError(f"Job {token} did not end within {timeout} s.")


def has_completed(token: str, status: Status | None) -> bool:
    if status is None:
        raise NotTracked(f"Job {token} has no status. Enqueue it with track=True.")
    if status.state is State.FAILED:
        raise JobFailed(f"Job {token} failed. See `pyresque failed show {token}`.")
    return status.state is State.COMPLETE


def default_client() -> Resque:
    """The client of `fn.enqueue`, as the environment describes it at the moment."""
    return _client_for(tuple(os.environ.get(name.upper()) for name in CONNECTION))


@functools.lru_cache(maxsize=1)
def _client_for(_environment: tuple[str | None, ...]) -> Resque:
    return Resque()


def _is_wanted(job: NewJob) -> bool:
    try:
        if not job.is_delayed:
            hooks.before_enqueue.fire(job)
    except DontCreate:
        return False
    return True


sending.default_sender = default_client
