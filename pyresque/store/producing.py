"""Writing new jobs."""

import hashlib
from collections.abc import Iterator, Sequence
from math import ceil

import msgspec

from pyresque.errors import StoreError
from pyresque.store.gateway import Store
from pyresque.store.scripts import Script
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import class_key

_PUSH = Script("push")
_SCHEDULE = Script("schedule")

_MOST_JOBS, _MOST_BYTES = 1000, 4 << 20


def write(store: Store, jobs: Sequence[NewJob]) -> list[str | None]:
    """Returns for each job its id, its waiting twin's, or None if it has none until it is due."""
    ids: list[str | None] = []
    try:
        for batch in _batches(jobs):
            ids += [_schedule(store, batch[0])] if _goes_alone(batch[0]) else _push(store, batch)
    except StoreError as error:
        if len(jobs) > 1:
            error.add_note(f"The first {len(ids):,} of {len(jobs):,} jobs had been enqueued.")
        raise
    return ids


def status_key(store: Store, job: NewJob) -> bytes:
    return store.key(outgoing.status_name(job.id, job.status_prefix))


def _goes_alone(job: NewJob) -> bool:
    return job.unique or job.at is not None or job.delay is not None


def _batches(jobs: Sequence[NewJob]) -> Iterator[list[NewJob]]:
    batch: list[NewJob] = []
    size = 0
    for job in jobs:
        alone = _goes_alone(job)
        if batch and (
            alone or job.queue != batch[0].queue or len(batch) == _MOST_JOBS or size > _MOST_BYTES
        ):
            yield batch
            batch, size = [], 0
        batch.append(job)
        size += _MOST_BYTES + 1 if alone else len(job.encoded_args)
    if batch:
        yield batch


def _push(store: Store, jobs: Sequence[NewJob]) -> list[str | None]:
    tracked = [status_key(store, job) for job in jobs if job.track]
    store.run(_PUSH, jobs[0].queue, len(jobs), *map(outgoing.payload, jobs), *tracked)
    return [job.id for job in jobs]


def _schedule(store: Store, job: NewJob) -> str | None:
    job_id = store.run(
        _SCHEDULE,
        job.queue,
        job.id,
        outgoing.payload(job),
        status_key(store, job) if job.track else "",
        "" if job.keeps_id else outgoing.delayed_item(job.queue, job.class_name, job.encoded_args),
        "" if job.at is None else ceil(job.at * 1000),
        ceil((job.delay or 0) * 1000),
        _digest(job) if job.unique else "",
    )
    return None if job_id is None else str(job_id.decode())


def _digest(job: NewJob) -> str:
    args = msgspec.json.decode(job.encoded_args)[0] or None
    identity = (job.queue, class_key(job.class_name), job.status_prefix, args)
    return hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()
