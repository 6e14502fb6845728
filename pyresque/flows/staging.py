"""Writing a flow to Redis, a batch at a time. Nothing of it runs until one script starts it."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct, structs

from pyresque.client import enqueue_path
from pyresque.client.call import Call
from pyresque.errors import InvalidFlow, OutcomeUnknown, RedisUnavailable, StoreError
from pyresque.flows.shapes import Detached, Members, Shape, Steps
from pyresque.store import flows
from pyresque.store.base import Store, pair
from pyresque.store.best_effort import best_effort
from pyresque.store.constants import NodeKind, StageResult
from pyresque.store.enqueue import Receipt
from pyresque.timing import Delays
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import FLOW_PREFIX, flow_slot
from pyresque.wire.records import digest

T = TypeVar("T")

MOST_DEPTH = 50
MOST_PARTS, MOST_COLLECTED = 1_000_000, 10_000
GONE = "The flow was cancelled, or took over an hour between two of its jobs to be written."
_NO_ROOM = "The flow would take over half of the memory that Redis has left under its maxmemory."

_MOST_FIELDS, _MOST_BYTES = 500, 1_000_000
_FIELD_OVERHEAD = 64
_MOST_OUTLINED_STEPS, _MOST_OUTLINED_CLASSES = 100, 3


class Staged(Struct, frozen=True):
    flow: str
    node: str
    jobs: int

    def encode(self) -> bytes:
        return f"{self.flow} {self.node} {self.jobs}".encode()


class _Entry(Struct, frozen=True, gc=False):
    field: str
    job: NewJob
    gains_previous: bool
    is_detached: bool = False


class Stager:
    def __init__(
        self, store: Store, max_payload: int, claim: tuple[str, int] | None = None
    ) -> None:
        """`claim` is the session and the number of the job that has returned the flow, if any."""
        self._store = store
        self._max_payload = max_payload
        self._claim = pair(claim[0].encode(), b"%d" % claim[1]) if claim else b""
        self._serials = itertools.count()
        self._entries: list[_Entry] = []
        self._fields: list[tuple[str, bytes]] = []
        self._jobs = self._bytes = self._bytes_written = 0
        self._outline: list[flows.OutlinedStep] = []
        self._step = flows.OutlinedStep([])

    def stage(self, flow: Call | Shape, job_id: str) -> Staged:
        """`job_id` is of the job whose token, or whose place in a flow, it is to take."""
        shape = Steps([flow]) if isinstance(flow, Call) else flow
        on_failure = _digest_of(shape.failure_step.job) if shape.failure_step else ""
        self._stage = self._retrying(lambda: flows.open_stage(self._store, job_id, on_failure))
        try:
            node = self._add_node(shape, self._stage.depth + 1, gains_previous=False)
            if not self._stage.depth:
                outline = flows.Outline(node, self._outline or [self._step])
                self._fields.append(flows.outline_field(outline))
            self._flush()
        except BaseException:
            with best_effort("discard a flow that was not started"):
                flows.discard(self._store, self._stage.flow)
            raise
        return Staged(self._stage.flow, node, self._jobs)

    def _add_node(self, shape: Shape, depth: int, gains_previous: bool) -> str:
        if depth > MOST_DEPTH:
            raise InvalidFlow(
                f"Flows nest {MOST_DEPTH} deep at most, returned ones included. "
                "To go on without limit, make the next job the last step of a chain."
            )
        node, kind = flows.Node(0, depth), NodeKind.CHAIN
        if isinstance(shape, Members):
            kind = NodeKind.COLLECTING_GROUP if shape.collects else NodeKind.GROUP
            node.allows_failures, node.room = shape.allows_failures, self._max_payload
        name = f"{kind}{self._stage.number}x{next(self._serials)}"
        for part in shape.take_parts():
            node.size += 1
            if kind is NodeKind.COLLECTING_GROUP and node.size > MOST_COLLECTED:
                raise InvalidFlow(f"collect=True takes {MOST_COLLECTED:,} members at most.")
            if node.size > MOST_PARTS:
                raise InvalidFlow(f"A group or a chain takes {MOST_PARTS:,} parts at most.")
            slot = f"{name}-{node.size}"
            gains = gains_previous or (kind is NodeKind.CHAIN and node.size > 1)
            if depth == 1 and kind is NodeKind.CHAIN:
                self._step = flows.OutlinedStep([])
                if node.size <= _MOST_OUTLINED_STEPS:
                    self._outline.append(self._step)
            if isinstance(part, Call):
                self._add_job(slot, part.job, gains, isinstance(shape, Detached))
            else:
                child = self._add_node(part, depth + 1, gains)
                self._fields.append((slot, flows.node_entry(child)))
            if len(self._entries) + len(self._fields) >= _MOST_FIELDS or self._bytes > _MOST_BYTES:
                self._flush()
        if shape.failure_step:
            node.on_failure = _digest_of(shape.failure_step.job)
            # No node has a slot 0, so the flow does not wait for this job.
            job = structs.replace(self._as_member(shape.failure_step.job, f"{name}-0"), track=False)
            self._entries.append(_Entry(f"on_failure:{name}", job, gains_previous=True))
        self._fields.append(flows.node_field(name, node))
        if depth > 1 or kind is not NodeKind.CHAIN:  # of a step's nodes, the outermost ends last
            step = self._step
            step.node, step.size, step.allows_failures = name, node.size, node.allows_failures
        return name

    def _add_job(self, slot: str, job: NewJob, gains_previous: bool, is_detached: bool) -> None:
        job = job if is_detached else self._as_member(job, slot)
        self._entries.append(_Entry(slot, job, gains_previous, is_detached))
        classes = self._step.classes
        if len(classes) < _MOST_OUTLINED_CLASSES and job.class_name not in classes:
            classes.append(job.class_name)
        self._jobs += 1
        self._bytes += len(job.encoded_args)

    def _as_member(self, job: NewJob, slot: str) -> NewJob:
        if isinstance(job.args, dict) and "previous" in job.args:
            raise InvalidFlow(f"{job.class_name}: a flow sets the argument 'previous' itself.")
        job_id = f"{FLOW_PREFIX}{self._stage.flow}-{slot}"
        return structs.replace(job, id=job_id, status_prefix="", meta={})

    def _flush(self) -> None:
        entries, fields = self._entries, self._fields
        self._entries, self._fields, self._bytes = [], [], 0

        def write(accepted: Sequence[NewJob]) -> list[Receipt]:
            ids = {job.id for job in accepted}
            fields.extend(
                (one.field, _encoded(one) if one.job.id in ids else flows.SKIPPED)
                for one in entries
            )
            if fields:
                self._write(fields)
            return [Receipt(job.id) for job in accepted]

        enqueue_path.submit([entry.job for entry in entries], write)

    def _write(self, fields: list[tuple[str, bytes]]) -> None:
        self._bytes_written += sum(len(value) + _FIELD_OVERHEAD for _, value in fields)
        result = self._retrying(
            lambda: flows.stage(self._store, self._stage, self._claim, self._bytes_written, fields)
        )
        if result is not StageResult.WRITTEN:
            raise StoreError(GONE if result is StageResult.GONE else _NO_ROOM)

    def _retrying(self, attempt: Callable[[], T]) -> T:
        """A job's generator cannot be run again, so its flow waits out an outage."""
        delays = Delays(0.05, 0.5)
        while True:
            try:
                return attempt()
            except (RedisUnavailable, OutcomeUnknown) as error:
                if not self._claim:
                    raise RedisUnavailable(f"{error} The flow was not started.") from None
                time.sleep(delays.next())


def is_result_used(job_id: str | None) -> bool:
    """Whether a flow passes this job's result on."""
    slot = flow_slot(job_id)
    return slot is not None and not (slot.startswith(NodeKind.GROUP) or slot.endswith("-0"))


def jobs_in(flow: Call | Shape) -> Iterator[NewJob]:
    if isinstance(flow, Call):
        yield flow.job
    else:
        for part in flow.take_parts():
            yield from jobs_in(part)


def _digest_of(job: NewJob) -> str:
    return digest(ascii((job.queue, job.class_name, job.encoded_args)).encode())


def _encoded(entry: _Entry) -> bytes:
    if entry.is_detached:
        return flows.detached_entry(entry.job)
    return flows.job_entry(entry.job, entry.gains_previous)
