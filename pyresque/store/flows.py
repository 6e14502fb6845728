"""Flows in Redis. `lua/lib/flows.lua` says how one is stored, and how it advances."""

import re
import secrets
from collections.abc import Collection, Iterator, Sequence
from math import ceil

import msgspec
from msgspec import UNSET, Struct, UnsetType

from pyresque.lifecycle import JobState
from pyresque.store import enqueue
from pyresque.store.base import Store, as_dict, count_of, pair
from pyresque.store.constants import Format, NodeKind, SlotKind, StageResult
from pyresque.store.redis.scripts import Script
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import FLOW_PREFIX, flow_slot
from pyresque.wire.records import digest, to_bytes, to_text

_OPEN_STAGE = Script("flows/open_stage")
_STAGE = Script("flows/stage")
_DISCARD = Script("flows/discard")
_DISCARD_ABANDONED = Script("flows/discard_abandoned")
_START = Script("flows/start")
_LAUNCH = Script("flows/launch")
_SHOW_LATE = Script("flows/show_late")
_CHECK_WATCHED = Script("flows/check_watched")
_FAIL_MEMBER = Script("flows/fail_member")
_STALLED = Script("flows/stalled")
_CONFIRM_VANISHED = Script("flows/confirm_vanished")
_CANCEL = Script("flows/cancel")

_PAGE = 500
_SLOT = re.compile(rb"(\w+)-(\d+)")

SKIPPED = SlotKind.SKIPPED.encode()


class Stage(Struct, frozen=True):
    flow: str
    number: int
    depth: int


class Node(Struct):
    size: int
    depth: int
    allows_failures: bool = False
    room: int = 0
    """Bytes left for collected results."""
    launched: int = 0
    complete: int = 0
    failed: int = 0
    has_failed: bool = False
    parent: str = ""
    """The slot that it has taken, once it has started."""
    on_failure: str | UnsetType = UNSET
    """A digest of the job that it starts when it fails."""


class Member(Struct, frozen=True):
    """A job of a flow that is out."""

    id: str
    queue: bytes
    raw: bytes | None
    """Its payload is kept only if PHP may run it."""
    status: bytes | None


class OpenFlow(Struct, frozen=True):
    """One that runs, or that has failed and can be retried."""

    id: str
    state: JobState
    queue: bytes
    raw: bytes
    """The payload of the job whose token it has."""
    total: int
    complete: int
    failed: int
    reason: str | None
    changed_at: float | None

    @property
    def progress(self) -> dict[str, int]:
        return {"total": self.total, "complete": self.complete, "failed": self.failed}


class OutlinedStep(Struct):
    classes: list[str]
    size: int = 1
    node: str | None = None
    allows_failures: bool = False


class Outline(Struct):
    """The steps of a flow's outermost node, kept for operators: a slot forgets what it started."""

    root: str
    steps: list[OutlinedStep]


def of_token(store: Store, token: str) -> Iterator[OpenFlow]:
    """The open flows of the jobs with this id, the newest first. See `flow_id_for` in Lua."""
    listed = store.call("ZRANGE", store.keys.flows_of(token), 0, -1)
    ids = [*map(to_text, reversed(listed)), id_for_token(token)]
    return filter(None, (read(store, flow) for flow in ids))


def id_for_token(token: str) -> str:
    """A token that may repeat gets a random one instead."""
    return digest(to_bytes(token))[: Format.FLOW_ID_LENGTH]


def has_lost_token(store: Store, flow: OpenFlow) -> bool:
    """Whether a later job with the same id has taken it."""
    status_key = store.call("HGET", store.keys.flow(flow.id), "status_key")
    if status_key in (None, store.keys.none):
        return True
    status = store.call("GET", status_key)
    return bool(flow.state is JobState.FAILED and status and not status.startswith(b'{"status":3'))


def id_of_member(job_id: str) -> str | None:
    return job_id.split("-")[1] if flow_slot(job_id) else None


def job_entry(job: NewJob, gains_previous: bool) -> bytes:
    """Its payload stops short of the values that are known only when it starts."""
    before, after = outgoing.payload_template(job, gains_previous)
    kind = SlotKind.WATCHED if job.track else SlotKind.JOB
    at, delay = (max(ceil((time or 0) * 1000), 0) for time in (job.at, job.delay))
    parts = pair(to_bytes(job.queue), pair(before, after))
    return b"%b%d %d %b" % (kind.encode(), at, delay, parts)


def detached_entry(job: NewJob) -> bytes:
    return SlotKind.DETACHED.encode() + msgspec.json.encode(enqueue.arguments_for_one(job))


def node_entry(name: str) -> bytes:
    return (SlotKind.NODE + name).encode()


def node_field(name: str, node: Node) -> tuple[str, bytes]:
    return f"node:{name}", msgspec.json.encode(node)


def outline_field(steps: Outline) -> tuple[str, bytes]:
    return "outline", msgspec.json.encode(steps)


def open_stage(store: Store, job_id: str, on_failure: str) -> Stage:
    random_flow = secrets.token_hex(Format.FLOW_ID_LENGTH // 2)
    reply = store.run(
        _OPEN_STAGE, id=to_bytes(job_id), random_flow=random_flow, on_failure=on_failure
    )
    return Stage(reply.flow.decode(), reply.stage, reply.depth or 0)


def stage(
    store: Store, at: Stage, claim: bytes, total_bytes: int, fields: Sequence[tuple[str, bytes]]
) -> StageResult:
    """Safe to repeat."""
    flat = [one for both in fields for one in both]
    return StageResult(
        store.run(
            _STAGE, flow=at.flow, stage=at.number, claim=claim, bytes=total_bytes, fields=flat
        )
    )


def discard(store: Store, flow: str) -> None:
    store.run(_DISCARD, flow=flow)


def discard_abandoned(store: Store) -> bool:
    """One step. Returns whether there may be more."""
    return bool(store.run(_DISCARD_ABANDONED))


def start(store: Store, payload: bytes, staged: bytes) -> bool:
    return bool(store.run(_START, payload=payload, staged=staged))


def launch(store: Store, flow: str = "") -> bool:
    """One batch. Returns whether more members wait, of any flow or of this one."""
    return bool(store.run(_LAUNCH, flow=flow))


def show_in_late_statuses(store: Store) -> None:
    store.run(_SHOW_LATE)


def queues_with_watched_members(store: Store) -> list[bytes]:
    return list(store.call("SMEMBERS", store.keys.queues_with_watched_members))


def check_watched(store: Store, queue: bytes, first: int) -> tuple[int, int, list[str]]:
    """How many of that page had ended, how many are still watched, and those that have failed."""
    reply = store.run(_CHECK_WATCHED, queue=queue, first=first)
    return reply.ended, reply.left, list(map(to_text, reply.failed))


def member(store: Store, job_id: str) -> Member:
    key, slot = store.keys.flow(str(id_of_member(job_id))), str(flow_slot(job_id))
    (queue, raw), [status] = store.pipeline(
        [("HMGET", key, slot, f"payload:{slot}"), ("MGET", store.keys.status(job_id))]
    )
    return Member(job_id, queue or b"", raw, status)


def fail_member(store: Store, member: Member, reason: str, record: bytes = b"") -> None:
    store.run(
        _FAIL_MEMBER,
        queue=member.queue,
        payload=member.raw or b'{"class":"","id":"%b"}' % member.id.encode(),
        status=member.status or b"",
        reason=reason,
        record=record,
    )


def stalled(store: Store, seconds: float) -> tuple[list[str], bytes]:
    """The flows, and what `vanished_members` needs to tell that they have not changed since."""
    reply = store.run(_STALLED, seconds=seconds)
    return list(map(to_text, reply.flows)), reply.searched_at


def vanished_members(store: Store, flow: str, searched_at: bytes) -> list[str]:
    """The ids of the jobs that are out, for a flow of which a search has found no job."""
    started = {
        to_text(field).removeprefix("node:"): node
        for field, value in _scan(store, flow, "node:*")
        if (node := msgspec.json.decode(value, type=Node)).parent
    }

    def is_out(name: str, index: int) -> bool:
        if (node := started.get(name)) is None:
            return False
        return index <= (node.complete + 1 if name.startswith(NodeKind.CHAIN) else node.launched)

    ids = [
        f"{FLOW_PREFIX}{flow}-{to_text(field)}"
        for field, _ in _scan(store, flow, "*")
        if (slot := _SLOT.fullmatch(field)) and is_out(to_text(slot[1]), int(slot[2]))
    ]
    groups = [name for name, node in started.items() if 0 < node.launched < node.size]
    is_vanished = store.run(
        _CONFIRM_VANISHED, flow=flow, searched_at=searched_at, has_members=bool(ids), groups=groups
    )
    return ids if is_vanished else []


def cancel(store: Store, flow: str, state: JobState = JobState.RUNNING) -> bool:
    return bool(store.run(_CANCEL, flow=flow, state=state.value))


def cancelled_among(store: Store, ids: Collection[str]) -> set[str]:
    """A token can be used again, so a flow that is open does not count."""
    keys = store.keys
    marks = store.pipeline([("EXISTS", keys.cancelled(f"{FLOW_PREFIX}{flow}-")) for flow in ids])
    marked = (flow for flow, mark in zip(ids, marks, strict=True) if mark)
    return {flow for flow in marked if not store.call("HEXISTS", keys.flow(flow), "state")}


def earlier_payloads(store: Store, job_id: str) -> list[bytes]:
    """Of the job that returned a member's open flow, and of the steps that led to the member."""
    flow, slot = id_of_member(job_id), flow_slot(job_id)
    fields = ["payload"]
    while flow and slot and slot != "root":
        name, _, index = slot.partition("-")
        if name.startswith(NodeKind.CHAIN):
            fields += (f"step:{name}-{at}" for at in range(1, int(index))[-Format.EARLIER_STEPS :])
        node = nodes(store, flow, [name]).get(name)
        slot = node.parent if node else None
    return list(filter(None, store.call("HMGET", store.keys.flow(flow), *fields))) if flow else []


def read(store: Store, flow: str) -> OpenFlow | None:
    fields = ("state", "queue", "payload", "reason", "changed_at", "total", "complete", "failed")
    state, queue, raw, reason, changed_at, total, complete, failed = store.call(
        "HMGET", store.keys.flow(flow), *fields
    )
    if state is None:
        return None
    return OpenFlow(
        flow,
        JobState(state.decode()),
        queue,
        raw,
        count_of(total),
        count_of(complete),
        count_of(failed),
        reason=to_text(reason) if reason and state == b"failed" else None,
        changed_at=count_of(changed_at) / 1000 or None,
    )


def all_running(store: Store) -> Iterator[OpenFlow]:
    found = (read(store, to_text(flow)) for flow in store.call("ZRANGE", store.keys.flows, 0, -1))
    return (flow for flow in found if flow and flow.state is JobState.RUNNING)


def all_open(store: Store) -> Iterator[OpenFlow]:
    return filter(None, (read(store, flow) for flow in open_ids(store)))


def open_ids(store: Store) -> Iterator[str]:
    """The failed flows and then the running ones, each with the last to change first."""
    for key, state in ((store.keys.failed_flows, b"failed"), (store.keys.flows, b"running")):
        for first in range(0, store.call("ZCARD", key), _PAGE):
            # The sets also have flows that have expired, and the tokens of debounced jobs.
            ids = store.call("ZRANGE", key, -first - _PAGE, -first - 1)[::-1]
            states = store.pipeline([("HGET", store.keys.flow(flow), "state") for flow in ids])
            yield from (
                to_text(flow) for flow, its in zip(ids, states, strict=True) if its == state
            )


def outline(store: Store, flow: str) -> Outline | None:
    stored = store.call("HGET", store.keys.flow(flow), "outline")
    return msgspec.json.decode(stored, type=Outline) if stored else None


def nodes(store: Store, flow: str, names: Sequence[str]) -> dict[str, Node]:
    """Those that are not complete."""
    stored = store.call("HMGET", store.keys.flow(flow), *(f"node:{name}" for name in names))
    return {
        name: msgspec.json.decode(node, type=Node)
        for name, node in zip(names, stored, strict=True)
        if node
    }


def failed_members(store: Store, flow: str) -> Iterator[str]:
    """The ids of its jobs that have failed, expired or been cancelled."""
    for field, _ in _scan(store, flow, "failed:*"):
        yield f"{FLOW_PREFIX}{flow}-{to_text(field).removeprefix('failed:')}"


def _scan(store: Store, flow: str, pattern: str) -> Iterator[tuple[bytes, bytes]]:
    key, cursor = store.keys.flow(flow), None
    while cursor != b"0":
        cursor, fields = store.call("HSCAN", key, cursor or 0, "MATCH", pattern, "COUNT", _PAGE)
        yield from as_dict(fields).items()
