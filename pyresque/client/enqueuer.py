"""Enqueueing a job by way of its handler, checked like a call."""

import asyncio
from typing import Generic, ParamSpec, Unpack

from msgspec import structs

from pyresque.client.call import Call, PythonCall
from pyresque.client.enqueue_path import Sender
from pyresque.client.new_job import Moment, Options, new_job
from pyresque.client.resque import Resque, default_client
from pyresque.jobs.definition import Definition
from pyresque.jobs.limits import work_key
from pyresque.jobs.options import check_types
from pyresque.timing import Duration
from pyresque.wire import outgoing
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import Arguments, parse

P = ParamSpec("P")


class Using(Options, total=False):
    queue: str
    at: Moment
    delay: Duration
    client: Sender


class Enqueuer(Generic[P]):
    def __init__(self, definition: Definition, options: Using | None = None) -> None:
        self.definition = definition
        self._options = options or {}

    def using(self, **options: Unpack[Using]) -> "Enqueuer[P]":
        """Options go here, so that they never share a namespace with the job's arguments."""
        if unknown := options.keys() - Using.__optional_keys__:
            raise TypeError(f"{min(unknown)!r} is not an option. Arguments go to enqueue.")
        if not hasattr(client := options.get("client") or Resque, "send"):
            raise TypeError(f"client must be a Resque, not {client!r}.")
        check_types({name: value for name, value in options.items() if name != "client"})
        return Enqueuer(self.definition, self._options | options)

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> str | None:
        client = self._options.get("client") or default_client()
        return client.send([self.new_job(self.definition.unbind(args, kwargs))])[0]

    async def enqueue_async(self, /, *args: P.args, **kwargs: P.kwargs) -> str | None:
        return await asyncio.to_thread(self.enqueue, *args, **kwargs)

    def prepare(self, /, *args: P.args, **kwargs: P.kwargs) -> Call:
        """The same job as a step of a chain or a member of a group."""
        return PythonCall(self.new_job(self.definition.unbind(args, kwargs), may_be_unique=False))

    def new_job(self, args: Arguments, *, may_be_unique: bool = True) -> NewJob:
        definition, options = self.definition, self._options.copy()
        options.pop("client", None)
        key = definition.unique_key
        if options.pop("unique", definition.unique):
            key = options.pop("unique_key", key)
            options |= {"unique": True} if may_be_unique else {}
        queue = options.pop("queue", definition.queue)
        job = new_job(queue, definition.name, args, **options)  # type: ignore[misc]  # both were popped
        if not (job.unique and key):
            return job
        # From the arguments as a worker will bind them, with their defaults and their types.
        named = definition.named(parse(outgoing.payload(job)).args)
        return structs.replace(job, unique_key=work_key(key, named))
