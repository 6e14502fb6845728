"""When the serial loop may use `quick_fetch.lua`, which takes half the time of an ordinary fetch.

That is during a run of jobs that are short, complete, and matter to nobody once they have ended.
"""

import time

from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.lifecycle import Outcome, Tracking, Verdict
from pyresque.store.constants import Format
from pyresque.wire.outgoing import prefixed_id
from pyresque.wire.payload import FLOW_PREFIX

QuickEnding = tuple[bytes, bytes, bytes]
"""The name under which PHP may yet write a job's status, its result, and its queue if it is old."""
NO_JOB: QuickEnding = (b"", b"", b"")

_LONGEST_RESULT, _LATE_WINDOW = int(Format.LONGEST_INLINE_RESULT), int(Format.LATE_WINDOW)
_DONE, _TRACKED = Verdict.DONE, int(Tracking.TRACKED)


def ending_of(definition: Definition, job: JobRun, outcome: Outcome) -> QuickEnding | None:
    """None if the job's ending needs more than a quick fetch can do."""
    fields = job.payload.fields
    job_id, prefix = fields.get("id", ""), fields.get("prefix", "")
    if (
        outcome.verdict is not _DONE
        or len(outcome.data) > _LONGEST_RESULT
        or job.claim.tracking == _TRACKED
        or definition.needs_admission
        or definition.policy.replies
        or "pyresque" in fields
        or type(job_id) is not str
        or type(prefix) is not str
        or job_id.startswith(FLOW_PREFIX)
    ):
        return None
    name = b"" if job_id in ("", "0") else prefixed_id(job_id, prefix).encode()
    queued_at = fields.get("queue_time", 0)
    is_recent = (
        type(queued_at) in (int, float)
        and -_LATE_WINDOW < queued_at - int(time.time()) < _LATE_WINDOW
    )
    return name, outcome.data, b"" if is_recent else job.claim.queue
