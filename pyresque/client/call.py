"""A job that is described but not yet enqueued."""

from typing import Unpack

from msgspec import structs

from pyresque.client.new_job import Moment, Options, new_job
from pyresque.timing import Duration
from pyresque.wire import retry
from pyresque.wire.outgoing import NewJob


class Call:
    """A step of a chain or a member of a group. It may name any class, PHP's too."""

    job: NewJob

    def __init__(
        self,
        queue: str,
        class_name: str,
        args: object = None,
        *,
        at: Moment | None = None,
        delay: Duration | None = None,
        **options: Unpack[Options],
    ) -> None:
        # ResqueBundle would retry it under a new id, unseen by the flow, so it is not asked to.
        plan = retry.schedule(options.pop("retry")) if "retry" in options else None
        # Only its status can tell how a job ended that a PHP worker ran.
        job = new_job(queue, class_name, args, at, delay, **options | {"track": True})
        self.job = structs.replace(job, retry=plan)

    def __repr__(self) -> str:
        return f"<{self.job.class_name} in {self.job.queue}>"


class PythonCall(Call):
    """What `prepare` gives. A Python worker reports its ending, so it needs no status."""

    def __init__(self, job: NewJob) -> None:
        self.job = job
