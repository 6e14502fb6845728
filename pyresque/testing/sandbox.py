"""A whole deployment in memory."""

import contextlib
import sys
import time
from dataclasses import replace
from typing import Any, Self
from unittest import mock

from pyresque import app, config
from pyresque.admin import Admin, JobInfo, Query
from pyresque.client.resque import Resque
from pyresque.errors import UnknownJob, missing_extra
from pyresque.handlers import ClassDefinition, Job
from pyresque.jobs import hooks
from pyresque.jobs.context import JobRun
from pyresque.jobs.registry import registry
from pyresque.lifecycle import Verdict
from pyresque.php.options import ClassOptions
from pyresque.process.outage import Outage
from pyresque.runner import foreground
from pyresque.scheduler.scheduler import Scheduler
from pyresque.settings import Settings
from pyresque.store.redis import connecting, connection
from pyresque.store.redis.local import EmbeddedRedis
from pyresque.testing import inline
from pyresque.testing.job_host import JobHost
from pyresque.timing import Duration, seconds
from pyresque.wire import dsn
from pyresque.worker.maintenance import Maintenance

_NEVER_RAN = (Verdict.DEBOUNCE, Verdict.EXPIRED)


class Sandbox:
    """While it is open, every client talks to an in-memory Redis, and the clock stands still.

    It runs the jobs that have been imported, with the retry table and entries of `pyresque.toml`.
    """

    resque: Resque
    admin: Admin

    def __init__(self, *, lifespan: bool = True) -> None:
        """The `lifespan` hooks are entered as it opens, so that a test's mocks come after them."""
        self._has_lifespan = lifespan

    def __enter__(self) -> Self:
        try:
            import time_machine
        except ImportError:
            raise missing_extra("testing") from None
        self._settings = Settings.read(only=("prefix", "pyresque_config"))
        self._file = config.load(self._settings.pyresque_config)
        with contextlib.ExitStack() as stack:
            self._clock = stack.enter_context(time_machine.travel(int(time.time()), tick=False))
            backend = dsn.parse(stack.enter_context(EmbeddedRedis("testing")).address)
            connections = stack.enter_context(contextlib.ExitStack())

            def connect(_: dsn.Backend, namespace: bytes, timeout: float) -> Any:
                opened = connecting.connect(backend, namespace, timeout)
                connections.callback(opened.disconnect)
                return opened

            seen: set[connection.Connection] = set()

            def close_if_new(one: connection.Connection) -> None:
                if one not in seen:
                    seen.add(one)
                    one.close()

            # Also for the clients that the app made earlier, which may be on a real Redis.
            stack.enter_context(
                mock.patch.object(connection.Connection, "close_if_stale", close_if_new)
            )
            stack.enter_context(mock.patch.object(connection, "connect", connect))
            self._connect()
            self._jobs = stack.enter_context(contextlib.closing(JobHost(self._has_lifespan)))
            self._jobs.enter_lifespans()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def enqueued(self, class_name: str | None = None, *, queue: str | None = None) -> list[JobInfo]:
        """The jobs that are in their queues now."""
        query = Query(class_name=class_name, queue=queue, states=["queued"])
        return self.admin.search.page(query, sys.maxsize)

    def delayed(self) -> list[JobInfo]:
        """The delayed jobs and retries, soonest first."""
        return list(self.admin.delayed)

    def fake(self, class_name: str, **behaviour: Any) -> mock.Mock:
        """Have `Mock(**behaviour)` perform a class, such as PHP's. It is called with the arguments.

        It returns None unless it has a `return_value`. The class's options in `[php]` apply.
        """
        fake = mock.Mock(**{"name": class_name, "return_value": None} | behaviour)

        class Fake(Job):
            def perform(self) -> Any:
                return fake(self.args)

        options = ClassOptions(self._file.php).of(class_name)
        options.pop("fork", None)
        definition = ClassDefinition(class_name, Fake, **options)
        self._stack.enter_context(registry.standing_in(definition))
        return fake

    def drain(self, *queues: str, raises: bool = True) -> list[JobRun]:
        """Run jobs until `queues`, by default all, are empty. Returns the runs, in order.

        The first error that sends a job to the failed list is then raised, if `raises`.
        """
        errors: dict[int, BaseException] = {}

        def note(error: BaseException, job: JobRun) -> None:
            errors[job.claim.number] = error
            if isinstance(error, UnknownJob):
                error.add_note(f"Import its handler, or call fake({job.class_name!r}) first.")

        settings = replace(self._settings, queue=queues or ("*",), burst=True)
        policies = app.assemble(config.load(settings.pyresque_config)).policies
        hooks.on_failure(note)
        try:
            finished = self._jobs.run(inline.drain, settings, policies, self.resque.store)
        finally:
            hooks.on_failure.remove(note)
        for job, outcome in finished:
            if raises and outcome.verdict is Verdict.FAILED:
                raise errors[job.claim.number]
        return [job for job, outcome in finished if outcome.verdict not in _NEVER_RAN]

    def advance(self, duration: Duration) -> None:
        """Move the clock in one jump, and queue what is then due. `drain` runs it."""
        self._clock.shift(seconds(duration))
        self._queue_what_is_due()

    def perform(self, payload: bytes | str, queue: str = "default") -> Any:
        """Give a raw payload to its handler, once. Returns its result, or raises its error."""
        raw = payload.encode() if isinstance(payload, str) else payload
        return self._jobs.run(foreground.perform, self._settings, queue, raw)

    def _connect(self) -> None:
        self.resque = Resque()
        self.admin = Admin(self.resque, reveal=True)
        self._scheduler = Scheduler(
            self._settings, app.assemble(self._file), self.resque.store, Outage()
        )
        self._maintenance = Maintenance(self.resque.store, Outage())
        self._queue_what_is_due()

    def _queue_what_is_due(self) -> None:
        while self._scheduler.step() == 0 or self._maintenance.step() == 0:
            pass
