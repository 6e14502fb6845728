"""`chain` and `group`, and enqueueing them."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Self

from pyresque.client import enqueue_path
from pyresque.client.call import Call
from pyresque.client.new_job import new_job
from pyresque.client.resque import Resque, default_client
from pyresque.errors import StoreError
from pyresque.flows.shapes import Members, Shape, Steps
from pyresque.flows.staging import GONE, Staged, Stager, jobs_in
from pyresque.settings import Settings
from pyresque.store import flows
from pyresque.store.best_effort import best_effort
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob


class Flow(Shape):
    """Return it from a job, nest it in another, or enqueue it."""

    def on_failure(self, step: Call) -> Self:
        """Run `step` each time this flow fails. It gets the reason as `previous`."""
        if not isinstance(step, Call):
            raise TypeError(
                f"on_failure takes one fn.prepare(...) or Call, not {type(step).__name__}. "
                "That job may return a flow."
            )
        if self.failure_step:
            raise ValueError("This flow has an on_failure step already.")
        self.failure_step = step
        return self

    def enqueue(self, *, client: Resque | None = None) -> str:
        """Returns its token, which is tracked."""
        client = client or default_client()
        holder = new_job("(flow)", "(flow)", None)
        if enqueue_path.everywhere:  # nothing is to be written
            client.send(list(jobs_in(self)))
        else:
            max_payload = Settings.read(only=("max_payload",)).max_payload
            staged = Stager(client.store, max_payload).stage(self, holder.id)
            _Starter(client, staged).send([holder])
        return holder.id

    async def enqueue_async(self, *, client: Resque | None = None) -> str:
        return await asyncio.to_thread(self.enqueue, client=client)


class Chain(Steps, Flow):
    pass


class Group(Members, Flow):
    pass


def chain(*steps: Call | Flow) -> Flow:
    """Each step starts when the one before it is complete, and gets its result as `previous`."""
    return Chain(steps)


def group(
    members: Iterable[Call | Flow], *, allow_failures: bool = False, collect: bool = False
) -> Flow:
    """The members run side by side. Its result has their counts, and may collect theirs."""
    return Group(members, allow_failures, collect)


class _Starter:
    """It stands in for a client, so that `deferred` holds back a flow as it does a job."""

    def __init__(self, client: Resque, staged: Staged) -> None:
        self._store, self._staged = client.store, staged

    def send(self, jobs: Sequence[NewJob]) -> list[str | None]:
        [holder] = jobs
        if intercept := enqueue_path.current_interceptor():
            intercept(self, jobs)
        elif flows.start(self._store, outgoing.payload(holder), self._staged.encode()):
            with best_effort("queue all of a flow's jobs"):  # any worker does the rest
                while flows.launch(self._store, self._staged.flow):
                    pass
        else:
            raise StoreError(GONE)
        return [holder.id]
