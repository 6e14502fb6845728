"""The store's operations in any order, with any of them arriving again later, against a model."""

import itertools
import json
from collections import Counter
from dataclasses import dataclass, field

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from pyresque.admin import Admin, CancelUnconfirmed
from pyresque.lifecycle import Outcome, Verdict
from pyresque.store import claims, limits, scheduled, sessions, statuses
from pyresque.store.claims import UnknownSession
from pyresque.store.fetch import FetchScripts, Report, SessionExpired
from pyresque.store.limits import LimitSize
from tests.support.records import OWN

WORKER = "host:1:q"  # for every session, as in containers
LOCK = b"lock:one"
SLOTS = 3
SERIALS = itertools.count(1)
STATUS = {"waiting": 1, "running": 2, "failed": 3, "done": 4}
STATUS |= {"cancelled": 3, "removed": None, "taken by PHP": 1}
STATE_AFTER = {Verdict.DONE: "done", Verdict.FAILED: "failed"}

some = st.integers(0, 99)
endings = st.sampled_from(
    [(Verdict.DONE, 0), (Verdict.FAILED, 0), (Verdict.RETRY, 0), (Verdict.RETRY, 3600)]
)
interruptions = endings.filter(lambda ending: ending[0] is not Verdict.DONE)


def id_of(claim):
    return id_in(claim.raw)


def id_in(entry):
    return json.loads(entry[entry.index(b"{") :])["id"]


def outcome_of(claim, verdict, delay=0):
    return Outcome(claim, verdict, b"null" if verdict is Verdict.DONE else claim.raw, delay)


class Network:
    """Stands in for the store, and keeps each request so that it can be delivered again."""

    def __init__(self, store):
        self.sent, self.keys = [], store.keys
        self._connection = store.connection()

    def connection(self):
        return self

    def run(self, script, argv=None, **args):
        self.sent.append((script, argv or script.request(**args)[1]))
        reply = self._connection.run(*self.sent[-1])
        return reply if argv else script.parse_reply(reply)

    def deliver_again(self, request):
        self._connection.run(*request)

    def close(self):
        self._connection.close()


@dataclass
class Runner:
    session: str
    fetch: FetchScripts
    is_expired: bool = False
    running: list = field(default_factory=list)
    ended: list = field(default_factory=list)
    with_lock: set = field(default_factory=set)
    recovered: dict = field(default_factory=dict)


class Machine(RuleBasedStateMachine):
    def __init__(self, site, store):
        super().__init__()
        site.redis.flushall()
        self.site, self.store, self.network = site, store, Network(store)
        self.states, self.times_claimed, self.runners = {}, Counter(), []
        self.told_to_stop, self.lock_size, self.processed = set(), 1, 0

    def teardown(self):
        self.network.close()

    def pick(self, which):
        return self.runners[which % len(self.runners)]

    def pick_job(self, which):
        return list(self.states)[which % len(self.states)]

    def reported(self, outcome):
        job = id_of(outcome.claim)
        again = "cancelled" if job in self.told_to_stop else "waiting"
        self.states[job] = STATE_AFTER.get(outcome.verdict, again)
        self.processed += outcome.verdict is not Verdict.REQUEUE or again == "cancelled"

    @initialize()
    def begin(self):
        sessions.register(self.store, sessions.Registration("worker", WORKER, 3600, "today"), {})
        self.start_runner()
        self.push(3)

    @rule(count=st.integers(1, 3))
    def push(self, count):
        self.states |= {self.site.push("Job"): "waiting" for _ in range(count)}

    @precondition(lambda self: len(self.runners) < 2)
    @rule()
    def start_runner(self):
        serial = next(SERIALS)
        session = f"runner{serial}"
        assert sessions.open_runner(self.network, "worker", session, serial, is_new=True)
        self.runners.append(Runner(session, FetchScripts(self.network, session, WORKER, 2, None)))

    @rule(which=some, is_locked=st.booleans(), is_repeated=st.booleans())
    def fetch(self, which, is_locked, is_repeated):
        runner = self.pick(which)
        want = SLOTS - len(runner.running)
        report = Report()
        for one in runner.ended:
            is_plain = one.verdict is Verdict.DONE and one.claim.number not in runner.with_lock
            (report.completed if is_plain else report.others).append(one)
        requests = runner.fetch.requests(report, want, [b"q"], None, "", None)
        if is_repeated:  # the reply is lost
            for request in requests:
                self.network.deliver_again(request)
        try:
            claimed = runner.fetch.run(requests)[2]
        except SessionExpired:
            assert runner.is_expired
            return self.undo_recovery(runner)
        assert not runner.is_expired
        for outcome in runner.ended:
            self.reported(outcome)
        runner.ended = []
        for claim in claimed:
            assert self.states[id_of(claim)] == "waiting"
            self.times_claimed[id_of(claim)] += 1
            if not is_locked or self.admit(runner, claim):
                self.states[id_of(claim)] = "running"
                runner.running.append(claim)
        return None

    def admit(self, runner, claim):
        size = LimitSize(LOCK, self.lock_size, 0)
        if not limits.admit(self.network, runner.session, claim, next(SERIALS), "rules", [size]):
            return False
        runner.with_lock.add(claim.number)
        holders = [
            held
            for one in self.runners
            for held in (*one.running, *(outcome.claim for outcome in one.ended))
            if held.number in one.with_lock and not one.is_expired
        ]
        assert len(holders) < self.lock_size
        return True

    def undo_recovery(self, runner):
        claims.undo_recovery(self.network, runner.session, runner.ended)
        for outcome in runner.ended:
            job = id_of(outcome.claim)
            is_untouched = runner.recovered[job] == self.times_claimed[job]
            if outcome.verdict is Verdict.DONE and is_untouched:
                self.states[job] = {"waiting": "done", "failed": "done"}.get(
                    self.states[job], self.states[job]
                )
        self.runners.remove(runner)
        self.start_runner()

    @rule(which=some, ending=endings)
    def end_a_job(self, which, ending):
        if (runner := self.pick(which)).running:
            claim = runner.running.pop(which % len(runner.running))
            runner.ended.append(outcome_of(claim, *ending))

    @rule(which=some, ending=interruptions | st.just((Verdict.REQUEUE, 0)))
    def kill_runner(self, which, ending):
        runner = self.pick(which)
        if not runner.is_expired:
            self.recover(runner, sessions.close(self.network, runner.session), ending)
            requests = runner.fetch.requests(Report(), 1, [b"q"], None, "", None)
            try:
                assert not runner.fetch.run(requests)
            except UnknownSession:
                self.runners.remove(runner)
                self.start_runner()

    @rule(which=some, ending=interruptions)
    def expire(self, which, ending):
        runner = self.pick(which)
        assert sessions.expire(self.store, runner.session, is_known_dead=False) is None
        orphans = sessions.expire(self.network, runner.session, is_known_dead=True)
        assert (orphans is None) == runner.is_expired
        if orphans:
            self.recover(runner, orphans.claims, ending)
            runner.is_expired = True
            runner.recovered = {id_of(c): self.times_claimed[id_of(c)] for c in orphans.claims}

    def recover(self, runner, held, ending):
        in_hand = (*runner.running, *(outcome.claim for outcome in runner.ended))
        assert {(one.number, one.raw) for one in held} == {(one.number, one.raw) for one in in_hand}
        for claim in held:
            assert claims.recover(self.network, runner.session, WORKER, outcome_of(claim, *ending))
            self.reported(outcome_of(claim, *ending))
        sessions.unregister(self.network, runner.session, WORKER)

    @rule(which=some)
    def cancel(self, which):
        job = self.pick_job(which)
        try:
            count = Admin(self.site.resque).cancel(job, timeout=0)
        except CancelUnconfirmed:
            assert self.states[job] == "running"
            self.told_to_stop.add(job)
            return
        assert count == (self.states[job] == "waiting")
        assert self.states[job] != "running"
        self.states[job] = "cancelled" if count else self.states[job]

    @rule(which=some)
    def dequeue(self, which):
        job = self.pick_job(which)
        count = self.site.resque.dequeue("q", id=job)
        assert count == (self.states[job] == "waiting")
        self.states[job] = "removed" if count else self.states[job]

    @rule(which=some)
    def php_dequeues(self, which):
        if queued := self.site.resque.items("q"):
            self.site.redis.lrem("resque:queue:q", 1, raw := queued[which % len(queued)])
            self.states[id_in(raw)] = "taken by PHP"

    @rule(size=st.integers(0, 3))
    def deploy_changes_the_lock(self, size):
        """0 stands for a deploy that frees the blocked jobs of the lock."""
        self.lock_size = size or self.lock_size
        list(limits.unblock(self.store, LOCK, lambda job: None if size else job.queue))
        limits.confirm_rules(
            self.store, LOCK, "new rules", LimitSize(LOCK, size, 0) if size else None
        )

    @rule()
    def time_passes(self):
        redis = self.site.redis
        for key in (OWN + "waiting", OWN + "gates"):
            for member in redis.zrange(key, 0, -1):
                redis.zadd(key, {member: 0})
        for digest in redis.hkeys(OWN + "passes:lock:one"):
            redis.hset(OWN + "passes:lock:one", digest, "1:0q")
        scheduled.release_due(self.store)
        limits.refresh(self.store)
        statuses.apply_pending(self.store)
        if redis.exists(OWN + "line:lock:one"):  # somebody must have the lock, or be about to
            assert redis.exists(OWN + "users:lock:one", OWN + "passes:lock:one")

    @rule(skip=some)
    def the_network_delivers_old_requests(self, skip):
        for request in self.network.sent[skip % len(self.network.sent) :][:5]:
            self.network.deliver_again(request)

    @invariant()
    def each_job_is_in_one_place_and_its_status_says_which(self):
        redis, found = self.site.redis, {"running": []}
        found["failed"] = redis.lrange("resque:failed", 0, -1)
        blocked = redis.lrange(OWN + "line:lock:one", 0, -1)
        outside_queue = blocked + redis.zrange(OWN + "waiting", 0, -1)
        found["waiting"] = outside_queue + redis.lrange("resque:queue:q", 0, -1)
        for key in redis.keys(OWN + "held:*"):
            found["running"] += [job for name, job in redis.hgetall(key).items() if name != b"seq"]

        assert sorted(
            (id_in(job), state) for state, jobs in found.items() for job in jobs
        ) == sorted((job, state) for job, state in self.states.items() if state in found)
        for job, state in self.states.items():
            status = self.site.status(job)
            assert (status.get("status"), "cancelled" in status) == (
                STATUS[state],
                state == "cancelled",
            )
        assert int(redis.hget(OWN + "blocked", "q") or 0) == len(blocked)
        assert redis.scard(OWN + "aside") == len(outside_queue)
        assert self.site.stat("processed") == self.processed
        assert self.site.stat("failed") == len(found["failed"])


@pytest.mark.timeout(600)
def test_no_order_of_operations_loses_doubles_or_misreports_a_job(site, store):
    run_state_machine_as_test(
        lambda: Machine(site, store), settings=settings(max_examples=100, stateful_step_count=40)
    )
