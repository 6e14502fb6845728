"""Describing a payload, however old or damaged."""

from collections.abc import Callable
from typing import Any, Self

from msgspec import Struct, structs

from pyresque.errors import InvalidPayload
from pyresque.masking import Masker
from pyresque.store import flows
from pyresque.store.base import Store
from pyresque.wire.payload import Payload, parse
from pyresque.wire.records import INVALID_CLASS


class JobInfo(Struct, frozen=True):
    queue: str
    class_name: str
    id: str | None
    args: Any
    """For what is not a job, the start of its text."""
    attempt: int = 1
    queued_at: float | None = None
    blocked_by: str | None = None
    """The lock or rate limit that it waits for, such as `lock:account:7`."""

    def masked(self, store: Store, masker: Masker) -> Self:
        hide = hider(store, masker, self.id, self.args)
        return structs.replace(self, args=hide(self.args), blocked_by=hide(self.blocked_by))


def hider(store: Store, masker: Masker, job_id: str | None, args: Any) -> Callable[[Any], Any]:
    """What masks the things of one job. Its `previous` may repeat the secrets of earlier steps."""
    sources = [args]
    if job_id and (args is None or (isinstance(args, dict) and _has_text(args.get("previous")))):
        sources += flows.earlier_payloads(store, job_id)
    return masker.hiding(set().union(*map(masker.secrets_in, sources)))


def _has_text(value: Any) -> bool:
    """A group passes on only its counts, and so its next step is spared a look at the flow."""
    items = value.values() if isinstance(value, dict) else [value]
    return any(isinstance(item, str | list | dict) for item in items)


def describe(raw: bytes, queue: str, blocked_by: str | None = None) -> JobInfo:
    try:
        return info(parse(raw), queue, blocked_by)
    except InvalidPayload:
        return not_a_job(raw, queue)


def not_a_job(raw: bytes, queue: str) -> JobInfo:
    return JobInfo(queue, INVALID_CLASS, None, raw[:1000].decode(errors="backslashreplace"))


def info(payload: Payload, queue: str, blocked_by: str | None) -> JobInfo:
    return JobInfo(
        queue,
        payload.class_name,
        payload.id,
        payload.args,
        payload.retries + 1,
        payload.queued_at,
        blocked_by,
    )
