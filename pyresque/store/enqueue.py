"""Writing new jobs."""

import hashlib
from collections.abc import Iterator, Sequence
from math import ceil

import msgspec
from msgspec import Struct

from pyresque.errors import StoreError
from pyresque.lifecycle import JobState
from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import class_key, parse
from pyresque.wire.trace_context import without_trace

ENQUEUE = Script("enqueue/enqueue")
_ENQUEUE_ONE = Script("enqueue/enqueue_one")

_MOST_JOBS, _MOST_BYTES = 1000, 4 << 20


class Receipt(Struct, frozen=True, gc=False):
    """What became of a new job."""

    id: str | None
    """Its own, or that of an equal unique job. A plain delayed job has none until it is due."""
    state: JobState | None = JobState.QUEUED
    """None if it was not written."""


NOT_WRITTEN = Receipt(None, None)


def write(store: Store, jobs: Sequence[NewJob]) -> list[Receipt]:
    receipts: list[Receipt] = []
    try:
        for batch in _batches(jobs):
            is_alone = _goes_alone(batch[0])
            receipts += [_write_one(store, batch[0])] if is_alone else _write_many(store, batch)
    except StoreError as error:
        if len(jobs) > 1:
            error.add_note(f"The first {len(receipts):,} of {len(jobs):,} jobs had been enqueued.")
        raise
    return receipts


def status_keys(store: Store, jobs: Sequence[NewJob]) -> list[bytes]:
    """Of those that are tracked."""
    return [
        store.keys.status(outgoing.prefixed_id(job.id, job.status_prefix))
        for job in jobs
        if job.track
    ]


def arguments_for_one(job: NewJob) -> dict[str, object]:
    item = outgoing.delayed_item(job.queue, job.class_name, job.encoded_args)
    return {
        "queue": job.queue,
        "payload": outgoing.payload(job).decode(),
        "is_tracked": job.track,
        "item": "" if job.keeps_id else item.decode(),
        "at": "" if job.at is None else ceil(job.at * 1000),
        "delay": ceil((job.delay or 0) * 1000),
        "is_deferred": job.is_deferred,
        "digest": _unique_digest(job) if job.unique else "",
    }


def _goes_alone(job: NewJob) -> bool:
    return job.unique or job.front or job.at is not None or job.delay is not None


def _batches(jobs: Sequence[NewJob]) -> Iterator[list[NewJob]]:
    batch: list[NewJob] = []
    size, was_alone = 0, False
    for job in jobs:
        is_alone = _goes_alone(job)
        if batch and (
            is_alone
            or was_alone
            or job.queue != batch[0].queue
            or len(batch) == _MOST_JOBS
            or size > _MOST_BYTES
        ):
            yield batch
            batch, size = [], 0
        batch.append(job)
        size, was_alone = size + len(job.encoded_args), is_alone
    if batch:
        yield batch


def _write_many(store: Store, jobs: Sequence[NewJob]) -> list[Receipt]:
    payloads = list(map(outgoing.payload, jobs))
    store.run(ENQUEUE, queue=jobs[0].queue, payloads=payloads, status_keys=status_keys(store, jobs))
    return [Receipt(job.id) for job in jobs]


def _write_one(store: Store, job: NewJob) -> Receipt:
    reply = store.run(_ENQUEUE_ONE, **arguments_for_one(job))
    return Receipt(reply.id and reply.id.decode(), reply.state and JobState(reply.state.decode()))


def _unique_digest(job: NewJob) -> str:
    if job.unique_key is None:
        name, same = job.class_name, without_trace(msgspec.json.decode(job.encoded_args)[0]) or None
    else:  # in ResqueBundle's form, the class is among the arguments
        name, same = parse(outgoing.payload(job)).class_name, job.unique_key
    identity = (job.queue, class_key(name), job.status_prefix, same)
    return hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()
