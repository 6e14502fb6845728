"""Writing a flow to Redis, a batch at a time. Nothing of it runs until one script starts it."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct, structs

from pyresque.client import enqueue_path
from pyresque.client.call import Call
from pyresque.errors import OutcomeUnknown, RedisUnavailable, StoreError
from pyresque.flows.shapes import Detached, Members, Shape, Steps
from pyresque.store import flows
from pyresque.store.base import Store
from pyresque.store.constants import NodeKind
from pyresque.store.enqueue import Receipt
from pyresque.timing import Delays
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import FLOW_PREFIX, flow_slot

T = TypeVar("T")

MOST_DEPTH = 50
MOST_COLLECTED = 10_000
GONE = "The flow was cancelled, or took over an hour between two of its jobs to be written."

_MOST_FIELDS, _MOST_BYTES = 500, 1_000_000
_MOST_OUTLINED_STEPS, _MOST_OUTLINED_CLASSES = 100, 3


class Staged(Struct, frozen=True):
    flow: str
    node: str
    jobs: int

    def encode(self) -> bytes:
        return f"{self.flow} {self.node} {self.jobs}".encode()


class _Slot(Struct, frozen=True, gc=False):
    name: str
    job: NewJob
    gains_previous: bool
    is_detached: bool


class Stager:
    def __init__(self, store: Store, max_payload: int, *, waits_for_redis: bool = False) -> None:
        self._store = store
        self._max_payload = max_payload
        self._waits_for_redis = waits_for_redis
        self._serials = itertools.count()
        self._slots: list[_Slot] = []
        self._fields: list[tuple[str, bytes]] = []
        self._jobs = self._bytes = 0
        self._outline: list[flows.OutlinedStep] = []
        self._step = flows.OutlinedStep([])

    def stage(self, flow: Call | Shape, job_id: str) -> Staged:
        """`job_id` is of the job whose token, or whose place in a flow, it is to take."""
        self._stage = self._retrying(lambda: flows.open_stage(self._store, job_id))
        shape = Steps([flow]) if isinstance(flow, Call) else flow
        try:
            node = self._add_node(shape, self._stage.depth + 1, gains_previous=False)
            if not self._stage.depth:
                outline = flows.Outline(node, self._outline or [self._step])
                self._fields.append(flows.outline_field(outline))
            self._flush()
        except Exception:
            with contextlib.suppress(StoreError):
                flows.discard(self._store, self._stage.flow)
            raise
        return Staged(self._stage.flow, node, self._jobs)

    def _add_node(self, shape: Shape, depth: int, gains_previous: bool) -> str:
        if depth > MOST_DEPTH:
            raise ValueError(f"Flows nest {MOST_DEPTH} deep at most, returned ones included.")
        node, kind = flows.Node(0, depth), NodeKind.CHAIN
        if isinstance(shape, Members):
            kind = NodeKind.COLLECTING_GROUP if shape.collects else NodeKind.GROUP
            node.allows_failures, node.room = shape.allows_failures, self._max_payload
        name = f"{kind}{self._stage.number}x{next(self._serials)}"
        for part in shape.take_parts():
            node.size += 1
            if kind is NodeKind.COLLECTING_GROUP and node.size > MOST_COLLECTED:
                raise ValueError(f"collect=True takes {MOST_COLLECTED:,} members at most.")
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
            if len(self._slots) + len(self._fields) >= _MOST_FIELDS or self._bytes > _MOST_BYTES:
                self._flush()
        self._fields.append(flows.node_field(name, node))
        if depth > 1 or kind is not NodeKind.CHAIN:  # of a step's nodes, the outermost ends last
            step = self._step
            step.node, step.size, step.allows_failures = name, node.size, node.allows_failures
        return name

    def _add_job(self, slot: str, job: NewJob, gains_previous: bool, is_detached: bool) -> None:
        if not is_detached:
            if isinstance(job.args, dict) and "previous" in job.args:
                raise ValueError(f"{job.class_name}: a flow sets the argument 'previous' itself.")
            job_id = f"{FLOW_PREFIX}{self._stage.flow}-{slot}"
            job = structs.replace(job, id=job_id, status_prefix="", meta={})
        self._slots.append(_Slot(slot, job, gains_previous, is_detached))
        classes = self._step.classes
        if len(classes) < _MOST_OUTLINED_CLASSES and job.class_name not in classes:
            classes.append(job.class_name)
        self._jobs += 1
        self._bytes += len(job.encoded_args)

    def _flush(self) -> None:
        slots, fields = self._slots, self._fields
        self._slots, self._fields, self._bytes = [], [], 0

        def write(accepted: Sequence[NewJob]) -> list[Receipt]:
            ids = {job.id for job in accepted}
            fields.extend(
                (slot.name, _entry(slot) if slot.job.id in ids else flows.SKIPPED) for slot in slots
            )
            if fields and not self._retrying(
                lambda: flows.stage(self._store, self._stage.flow, fields)
            ):
                raise StoreError(GONE)
            return [Receipt(job.id) for job in accepted]

        enqueue_path.submit([slot.job for slot in slots], write)

    def _retrying(self, attempt: Callable[[], T]) -> T:
        """A job's generator cannot be run again, so its flow waits out an outage."""
        delays = Delays(0.05, 0.5)
        while True:
            try:
                return attempt()
            except (RedisUnavailable, OutcomeUnknown) as error:
                if not self._waits_for_redis:
                    raise RedisUnavailable(f"{error} The flow was not started.") from None
                time.sleep(delays.next())


def is_result_used(job_id: str | None) -> bool:
    """Whether a flow passes this job's result on."""
    slot = flow_slot(job_id)
    return slot is not None and not slot.startswith(NodeKind.GROUP)


def jobs_in(flow: Call | Shape) -> Iterator[NewJob]:
    if isinstance(flow, Call):
        yield flow.job
    else:
        for part in flow.take_parts():
            yield from jobs_in(part)


def _entry(slot: _Slot) -> bytes:
    if slot.is_detached:
        return flows.detached_entry(slot.job)
    return flows.job_entry(slot.job, slot.gains_previous)
