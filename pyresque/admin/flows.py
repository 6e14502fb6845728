"""The flows that are open: those that run, and those that have failed and can be retried."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct, structs

from pyresque.admin.failures import FAILED
from pyresque.admin.jobs import JobInfo, describe
from pyresque.admin.search import Search
from pyresque.admin.stored import StoredJob, revived
from pyresque.client.cancel import TIMEOUT, Cancel
from pyresque.errors import BadRequest
from pyresque.lifecycle import JobState
from pyresque.store import cancels, flows
from pyresque.store.base import Store
from pyresque.store.constants import Format, NodeKind
from pyresque.store.flows import Node, OpenFlow
from pyresque.timing import Duration, seconds
from pyresque.wire.records import to_text

_MEMBERS_SHOWN = 50
_FLOW_ID = re.compile(rf"[0-9a-f]{{{Format.FLOW_ID_LENGTH}}}")


class FlowInfo(Struct, frozen=True):
    id: str
    token: str
    state: JobState
    """Running or failed."""
    class_name: str | None
    """Of the job that returned it. None if it was started by `enqueue`."""
    queue: str | None
    total: int
    """Its jobs that are known so far."""
    complete: int
    failed: int
    changed_at: float | None


class FlowStep(Struct, frozen=True):
    classes: list[str]
    """The first few."""
    state: str
    """Complete, running, failed or waiting."""
    jobs: int
    """1, or the size of the group or the chain that the step is."""
    complete: int | None
    failed: int | None
    """Both are None for a past group that allowed failures, as its counts have been passed on."""


class FlowDetail(Struct, frozen=True):
    flow: FlowInfo
    reason: str | None
    """Why it has failed."""
    steps: list[FlowStep]
    """The first 100."""
    failed_members: list[JobInfo]
    """The first 50."""


class Flows:
    """A flow is named by its token, by its id, or by the id of one of its jobs."""

    def __init__(self, store: Store, search: Search) -> None:
        self._store = store
        self._search = search

    def count(self) -> int:
        return sum(1 for _ in flows.open_ids(self._store))

    def latest(self, limit: int = 50, offset: int = 0) -> list[FlowInfo]:
        """The failed ones and then the running ones, each with the last to change first."""
        ids = islice(flows.open_ids(self._store), offset, offset + limit)
        return [_info(flow) for name in ids if (flow := flows.read(self._store, name))]

    def get(self, name: str) -> FlowInfo | None:
        flow = self._read(name)
        return _info(flow) if flow else None

    def show(self, name: str) -> FlowDetail | None:
        if (flow := self._read(name)) is None:
            return None
        token = describe(flow.state, "", flow.raw)
        reason = self._search.reader().for_display(structs.replace(token, error=flow.reason)).error
        return FlowDetail(_info(flow), reason, self._steps(flow), self._failed_members(flow))

    def retry(self, name: str, *, include_cancelled: bool = False) -> int:
        """Queue its failed jobs again, which carries it on. Returns how many that was."""
        if (flow := self._read(name)) is None:
            return 0
        store = self._store
        if name == _info(flow).token and flows.has_lost_token(store, flow):
            raise BadRequest(
                f"The token {name} now names a newer job. "
                f"To retry the older flow, give its own id: {flow.id}"
            )
        states = {JobState.FAILED, JobState.CANCELLED} if include_cancelled else {JobState.FAILED}
        left = set(flows.failed_members(store, flow.id))
        refs = [str(one.ref) for one in self._latest_records(left) if one.state in states]
        count = self._search.act_on("retry", refs)
        for job_id in left if include_cancelled else ():  # these never ran, and so have no record
            if (cancellation := cancels.latest(store, job_id)) and cancellation.raw:
                count += cancels.revive(store, job_id, revived(cancellation.raw))
        return count

    def cancel(self, name: str, timeout: Duration = TIMEOUT) -> bool:
        """End it and all its jobs, as `Admin.cancel` does. A failed flow is closed for good."""
        if (flow := self._read(name)) is None:
            return False
        if flow.state is JobState.FAILED:
            return flows.cancel(self._store, flow.id, JobState.FAILED)
        return bool(Cancel(self._store, _info(flow).token, seconds(timeout), flow.id).run())

    def _read(self, name: str) -> OpenFlow | None:
        if newest := next(flows.of_token(self._store, name), None):
            return newest
        flow = name if _FLOW_ID.fullmatch(name) else flows.id_of_member(name)
        return flows.read(self._store, flow) if flow else None

    def _steps(self, flow: OpenFlow) -> list[FlowStep]:
        if (outline := flows.outline(self._store, flow.id)) is None:
            return []
        names = [outline.root, *(step.node for step in outline.steps if step.node)]
        nodes = flows.nodes(self._store, flow.id, names)
        root = nodes.get(outline.root, Node(0, 0))
        current = root.complete if outline.root.startswith(NodeKind.CHAIN) else 0
        steps = []
        for number, step in enumerate(outline.steps):
            counts: tuple[int | None, int | None] = (0, 0)
            if number < current:
                state, is_certain = "complete", not (step.allows_failures and flow.failed)
                counts = (step.size, 0) if is_certain else (None, None)
            elif number == current:
                node = nodes.get(step.node or "", Node(1, 0, failed=int(root.has_failed)))
                state = "failed" if root.has_failed else "running"
                counts = (node.complete, node.failed)
            else:
                state = "waiting"
            steps.append(FlowStep(step.classes, state, step.size, *counts))
        return steps

    def _failed_members(self, flow: OpenFlow) -> list[JobInfo]:
        most = min(flow.failed, _MEMBERS_SHOWN)
        left = set(islice(flows.failed_members(self._store, flow.id), most))
        members = [stored.info for stored in self._latest_records(left)]
        for job_id in left:
            job = JobInfo(job_id, JobState.FAILED, error="Its failure record has been deleted.")
            if cancel := cancels.latest(self._store, job_id):
                job = describe(JobState.CANCELLED, to_text(cancel.queue), cancel.raw)
                job.id, job.ended, job.error = job_id, cancel.at, cancel.reason
            members.append(self._search.reader().for_display(job))
        return sorted(members, key=lambda member: (len(str(member.id)), member.id))

    def _latest_records(self, ids: set[str]) -> Iterator[StoredJob]:
        """The newest failure record of each. It takes the ids that have one out of `ids`."""
        records = self._search.filter(structs.replace(FAILED, ids=list(ids))).jobs()
        while ids and (stored := next(records, None)):
            if stored.job.id in ids:
                ids.remove(stored.job.id)
                yield stored


def _info(flow: OpenFlow) -> FlowInfo:
    job = describe(flow.state, to_text(flow.queue), flow.raw)
    class_name, queue = (job.class_name, job.queue) if flow.queue else (None, None)
    counts = (flow.total, flow.complete, flow.failed)
    return FlowInfo(flow.id, str(job.id), flow.state, class_name, queue, *counts, flow.changed_at)
