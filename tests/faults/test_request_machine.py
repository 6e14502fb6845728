"""Requests for one key, with retries, checkpoints and time in any order, against a model.

The newest request's work must be done whole, last, and no later than it was due.
"""

import asyncio
import contextlib
import itertools
import time
from types import SimpleNamespace

import time_machine
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from pyresque import deferred
from pyresque.client.enqueuer import Enqueuer
from pyresque.jobs.context import JobRun, NoHost
from pyresque.jobs.definition import Definition
from pyresque.jobs.policies import Policies
from pyresque.lifecycle import Outcome, Verdict
from pyresque.runner.admission import Admission
from pyresque.runner.limiter import Limiter
from pyresque.settings import Settings
from pyresque.store import scheduled, sessions
from pyresque.store.fetch import FetchScripts, Report
from pyresque.wire.payload import parse
from tests.support.records import OWN

WORKER = "host:1:q"
DEBOUNCE, RETRY, DELAY, EXPIRES = 5, 30, 50, 100
UNIQUE = {"unique": True, "unique_key": "{shop}"}
DEBOUNCED = {"debounce": DEBOUNCE, "debounce_key": "{shop}"}
SERIALS = itertools.count(1)


def set_price(shop: int, price: int): ...


async def at_once(request):
    return request()


class Machine(RuleBasedStateMachine):
    """The prices only rise, so a job's price says how new its request is."""

    def __init__(self, site, store, clock):
        super().__init__()
        site.redis.flushall()
        self.site, self.store, self.clock = site, store, clock
        self.requests, self.tokens, self.running, self.started, self.done = [], [], [], [], []
        sessions.register(store, sessions.Registration("worker", WORKER, 3600, "today"), {})
        sessions.open_runner(store, "worker", "runner", next(SERIALS), is_new=True)
        self.scripts = FetchScripts(store, "runner", WORKER, 2, None)
        session = SimpleNamespace(name="runner", store=store, retrying=lambda attempt: attempt())
        self.admission = Admission(Settings(), session, Limiter(Settings(), session), None)

    def teardown(self):
        self.scripts.connection.close()

    @initialize(
        controls=st.sampled_from([UNIQUE, DEBOUNCED, UNIQUE | DEBOUNCED]),
        lock=st.sampled_from([{}, {"lock": "{shop}"}]),
    )
    def deploy(self, controls, lock):
        options = {"queue": "q", "retry": [RETRY] * 99, "expires": EXPIRES, **controls, **lock}
        self.definition = Definition("Price", set_price, **options)
        self.policies = Policies({"price": self.definition.policy})
        self.request(0, is_deferred=False)

    def fetch(self, want, *outcomes):
        requests = self.scripts.requests(Report([], list(outcomes)), want, [b"q"], None, "", None)
        return self.scripts.run(requests)[2]

    @rule(delay=st.sampled_from([0, 0, DELAY]), is_deferred=st.booleans())
    def request(self, delay, is_deferred):
        delay = 0 if self.definition.debounce else delay  # or else the order is that of the delays
        enqueuer = Enqueuer(self.definition).using(client=self.site.resque, track=True, delay=delay)
        self.clock.shift(0.01)
        with deferred() if is_deferred else contextlib.nullcontext():
            self.tokens.append(enqueuer.enqueue(1, len(self.requests)))
        self.requests.append((time.time(), delay))

    @rule()
    def claim(self):
        for claim in self.fetch(1):
            job = JobRun(claim, parse(claim.raw), NoHost())
            refusal = asyncio.run(self.admission.check(self.definition, job, at_once))
            if isinstance(refusal, Outcome):
                self.fetch(0, refusal)
            elif not refusal:
                assert job.last_checkpoint in (None, job.args["price"])
                self.running.append(job)
                self.started.append(job.args["price"])

    @rule(how=st.sampled_from(["done", "error", "shutdown"]), has_checkpoint=st.booleans())
    def end_a_job(self, how, has_checkpoint):
        if not self.running:
            return
        job = self.running.pop(0)
        if has_checkpoint:
            job.checkpoint(job.args["price"])
        if how == "done":
            self.done.append(job.args["price"])
            self.fetch(0, Outcome(job.claim, Verdict.DONE, b"null"))
        elif how == "error":
            self.fetch(0, self.policies.retry_or_fail(job.claim, job.payload, OSError(), WORKER))
        else:
            self.fetch(0, Outcome(job.claim, Verdict.REQUEUE, job.claim.raw))

    @rule(seconds=st.sampled_from([1, DEBOUNCE, RETRY, EXPIRES - 3]))
    def time_passes(self, seconds):
        self.clock.shift(seconds)
        for member in self.site.redis.zrange(OWN + "waiting", 0, -1):
            self.site.redis.zincrby(OWN + "waiting", -1000 * seconds - 2, member)
        scheduled.release_due(self.store)

    @rule(is_overtaken=st.booleans(), has_checkpoint=st.booleans())
    def the_next_job_fails(self, is_overtaken, has_checkpoint):
        """A short cut to the states that matter most."""
        for seconds in (0, DEBOUNCE):
            self.time_passes(seconds)
            self.claim()
        if is_overtaken:
            self.request(0, is_deferred=False)
        self.end_a_job("error", has_checkpoint)

    def work_through(self, *waits):
        for seconds in (0, *waits):
            self.time_passes(seconds)
            while self.running or self.site.resque.size("q"):
                self.end_a_job("done", has_checkpoint=False)
                self.claim()

    @rule()
    def the_workers_catch_up(self):
        newest, (asked_at, delay) = len(self.requests) - 1, self.requests[-1]
        self.work_through(max(asked_at + delay - time.time(), 0), DEBOUNCE)
        assert newest in self.started or time.time() > asked_at + EXPIRES
        self.work_through(RETRY, RETRY)
        assert self.done[-1:] == [newest] or time.time() > asked_at + EXPIRES
        assert {self.site.status(token)["status"] for token in self.tokens} <= {3, 4}
        for name in ("waiting", "aside", "follow*", "flows", "line:*", "passes:*"):
            assert self.site.keys(OWN + name) == []

    @invariant()
    def no_job_starts_after_a_newer_one(self):
        assert self.started == sorted(self.started)


def test_no_order_of_operations_swallows_a_request_or_runs_it_out_of_turn(site, store):
    # Only the producer's and the worker's clock is moved, so it starts far behind Redis's.
    with time_machine.travel(time.time() - 1e8) as clock:
        run_state_machine_as_test(
            lambda: Machine(site, store, clock),
            settings=settings(max_examples=100, stateful_step_count=30),
        )
