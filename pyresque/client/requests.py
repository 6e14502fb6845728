"""Carrying out PHP's requests. No hook runs here, as PHP's own have heard of the enqueue."""

import contextlib
import logging
from collections.abc import Iterator

import msgspec
from msgspec import structs

from pyresque.client.new_job import new_job
from pyresque.display import printable
from pyresque.errors import InvalidPayload, StoreError
from pyresque.jobs.limits import is_plain_key, work_key
from pyresque.jobs.registry import registry
from pyresque.store import requests
from pyresque.store.base import Store
from pyresque.wire import outgoing, records
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import Payload, parse
from pyresque.wire.requests import Enqueue, Request

log = logging.getLogger("pyresque")


def carry_out(store: Store) -> Iterator[None]:
    """Those that are waiting now, one at each step. A cancel is only begun."""
    page, left = requests.read(store)
    while page:
        for raw in page:
            was_first = _carry_out(store, raw)
            yield
            if not was_first:
                break
            left -= 1
        page = requests.read(store)[0] if left > 0 else []


def _carry_out(store: Store, raw: bytes) -> bool:
    request, job = Request("", 0), None
    try:
        request = msgspec.json.decode(raw, type=Request)
        if request.cancel:
            return requests.accept_cancel(store, raw, request.id, request.cancel)
        job = _job_of(request)
        return requests.enqueue(store, raw, job)
    except StoreError:
        raise
    except Exception as error:  # whatever is wrong with one request, the next must get its turn
        reason = printable(f"PHP's request was refused: {error}")[:500]
    if job:  # it can be retried
        record = records.failure(outgoing.payload(job), StoreError(reason), "", job.queue.encode())
    else:
        record = records.failure(raw, InvalidPayload(reason), "", b"")
    if was_first := requests.refuse(store, raw, request.id, request.prefix, record, reason):
        log.error("%s", reason)
    return was_first


def _job_of(request: Request) -> NewJob:
    asked = msgspec.json.decode(request.enqueue, type=Enqueue)
    if not bytes(asked.args).startswith((b"{", b"[", b"null")):
        raise ValueError("args must be an array or null.")
    job = new_job(
        asked.queue,
        asked.class_name,
        None,
        at=asked.at if asked.delay is None else request.asked_at + asked.delay,
        track=asked.track,
        status_prefix=request.prefix,
        unique=asked.unique,
        front=asked.front,
    )
    args = b"[%b]" % bytes(asked.args)
    job = structs.replace(job, id=request.id, encoded_args=args, asked_at=request.asked_at)
    payload = parse(outgoing.payload(job))  # which refuses what PHP could not read
    return structs.replace(job, unique_key=_key(asked.unique_key, payload))


def _key(template: str, payload: Payload) -> str | None:
    """With None, a twin has all the same arguments. That may run work twice, but drops none.

    PHP refuses a key that does not fit, except a stub's. That may need a handler which we lack.
    """
    if not template:
        return None
    handler = registry.registered(payload.class_name)
    with contextlib.suppress(Exception):  # binding runs the app's validators
        if handler and handler.unique_key == template:
            return work_key(template, handler.named(payload.args))
        if isinstance(payload.args, dict) and is_plain_key(template):
            return work_key(template, payload.args)
    return None
