"""The store's operations in any order, with any of them arriving again later, against a model."""

import itertools
import json
from collections import Counter
from dataclasses import dataclass, field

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

from pyresque.store import chores, gates, lives
from pyresque.store.exchange import Exchange, GivenUp
from pyresque.wire.claims import Outcome, Verdict
from tests.faults.tools import OWN

WORKER = "host:1:q"  # for every life, as in containers
SLOTS = 3
SERIALS = itertools.count(1)
LOCK = [("one", 1, 0)]
STATUS = {"waiting": 1, "held": 2, "failed": 3, "done": 4}
PLACE_AFTER = {Verdict.DONE: "done", Verdict.FAILED: "failed"}

some = st.integers(0, 99)
endings = st.sampled_from(
    [(Verdict.DONE, 0), (Verdict.FAILED, 0), (Verdict.RETRY, 0), (Verdict.RETRY, 3600)]
)
interruptions = endings.filter(lambda ending: ending[0] is not Verdict.DONE)


def id_of(claim):
    return json.loads(claim.raw)["id"]


def outcome_of(claim, verdict, delay=0):
    return Outcome(claim, verdict, b"null" if verdict is Verdict.DONE else claim.raw, delay)


class Recorder:
    """Stands in for the store and for a link, and keeps what was sent."""

    def __init__(self, store):
        self.store, self.sent = store, []

    def link(self):
        return Link(self)

    def run(self, script, *args):
        self.sent.append((script, args))
        return self.store.run(script, *args)


@dataclass
class Link:
    recorder: Recorder

    def run(self, script, args):
        return self.recorder.run(script, *args)


@dataclass
class Worker:
    token: str
    exchange: Exchange
    seq: int = 1
    is_given_up: bool = False
    running: list = field(default_factory=list)
    finished: list = field(default_factory=list)
    recorded: dict = field(default_factory=dict)


class Machine(RuleBasedStateMachine):
    def __init__(self, site, store):
        super().__init__()
        site.redis.flushall()
        self.site, self.store, self.wire = site, store, Recorder(store)
        self.places, self.claims_of, self.workers = {}, Counter(), []
        self.processed = self.lives = 0

    def pick(self, which):
        return self.workers[which % len(self.workers)]

    def settled(self, outcome):
        self.places[id_of(outcome.claim)] = PLACE_AFTER.get(outcome.verdict, "waiting")
        self.processed += outcome.verdict is not Verdict.RETURNED

    @initialize()
    def begin(self):
        self.start_worker()
        self.push(3)

    @rule(count=st.integers(1, 3))
    def push(self, count):
        self.places |= {self.site.push("Job"): "waiting" for _ in range(count)}

    @precondition(lambda self: len(self.workers) < 2)
    @rule()
    def start_worker(self):
        self.lives += 1
        token = f"life{self.lives}"
        lives.register(self.store, lives.Life(token, WORKER, 3600, "today"), {})
        lives.fence(self.wire, token, 0)
        self.workers.append(Worker(token, Exchange(self.wire, token, WORKER, 2, False)))

    @rule(which=some, is_locked=st.booleans(), is_repeated=st.booleans())
    def exchange(self, which, is_locked, is_repeated):
        worker = self.pick(which)
        want = SLOTS - len(worker.running)
        request = worker.exchange.request(worker.seq, worker.finished, want, [b"q"], None, "", b"")
        try:
            claims = worker.exchange.run(worker.seq, request)[2]
        except GivenUp:
            assert worker.is_given_up
            return self.withdraw(worker)
        assert not worker.is_given_up
        if is_repeated:
            assert worker.exchange.run(worker.seq, request)[2] == claims
        for outcome in worker.finished:
            self.settled(outcome)
        worker.seq, worker.finished = worker.seq + len(claims) + 1, []
        for claim in claims:
            assert self.places[id_of(claim)] == "waiting"
            self.claims_of[id_of(claim)] += 1
            if not is_locked or gates.admit(self.wire, worker.token, claim, LOCK, next(SERIALS)):
                self.places[id_of(claim)] = "held"
                worker.running.append(claim)
        return None

    def withdraw(self, worker):
        worker.exchange.withdraw(worker.finished)
        for outcome in worker.finished:
            job = id_of(outcome.claim)
            if outcome.verdict is Verdict.DONE and worker.recorded[job] == self.claims_of[job]:
                self.places[job] = "done"
        self.workers.remove(worker)
        self.start_worker()

    @rule(which=some, ending=endings)
    def finish(self, which, ending):
        if (worker := self.pick(which)).running:
            claim = worker.running.pop(which % len(worker.running))
            worker.finished.append(outcome_of(claim, *ending))
            gates.unlock(self.wire, worker.token, claim, LOCK[0][0])

    @rule(which=some, ending=interruptions | st.just((Verdict.RETURNED, 0)))
    def kill_runner(self, which, ending):
        worker = self.pick(which)
        claims = lives.fence(self.wire, worker.token, worker.seq + SLOTS + 1)
        assert (claims is None) == worker.is_given_up
        if claims is not None:
            self.recover(worker, claims, ending)
            worker.seq, worker.running, worker.finished = worker.seq + SLOTS + 2, [], []

    @rule(which=some, ending=interruptions)
    def give_up(self, which, ending):
        worker = self.pick(which)
        assert lives.seize(self.store, worker.token, is_known_dead=False) is None
        remains = lives.seize(self.wire, worker.token, is_known_dead=True)
        assert (remains is None) == worker.is_given_up
        if remains:
            self.recover(worker, remains.claims, ending)
            lives.retire(self.wire, worker.token, WORKER)
            worker.is_given_up = True
            worker.recorded = {id_of(c): self.claims_of[id_of(c)] for c in remains.claims}

    def recover(self, worker, claims, ending):
        assert set(claims) == {*worker.running, *(outcome.claim for outcome in worker.finished)}
        for claim in claims:
            assert lives.recover(self.wire, worker.token, WORKER, outcome_of(claim, *ending))
            self.settled(outcome_of(claim, *ending))

    @rule()
    def time_passes(self):
        for key in (OWN + "waiting", OWN + "gates"):
            for member in self.site.redis.zrange(key, 0, -1):
                self.site.redis.zadd(key, {member: 0})
        for chore in (chores.release, chores.tend_gates, chores.sweep):
            chore(self.store)

    @rule(skip=some)
    def the_network_delivers_old_requests(self, skip):
        for script, args in self.wire.sent[skip % len(self.wire.sent) :][:5]:
            self.store.run(script, *args)

    @invariant()
    def each_job_is_in_one_place_and_its_status_says_which(self):
        redis, found = self.site.redis, {"waiting": [], "held": []}
        found["failed"] = redis.lrange("resque:failed", 0, -1)
        found["waiting"] += redis.zrange(OWN + "waiting", 0, -1)
        for key in ("resque:queue:q", OWN + "line:lock:one"):
            found["waiting"] += redis.lrange(key, 0, -1)
        for key in redis.keys(OWN + "held:*"):
            found["held"] += [job for name, job in redis.hgetall(key).items() if name != b"seq"]

        assert sorted(
            (json.loads(entry[entry.index(b"{") :])["id"], place)
            for place, entries in found.items()
            for entry in entries
        ) == sorted((job, place) for job, place in self.places.items() if place != "done")
        statuses = redis.mget(f"resque:job:{job}:status" for job in self.places)
        assert [json.loads(status)["status"] for status in statuses] == [
            STATUS[place] for place in self.places.values()
        ]
        assert self.site.stat("processed") == self.processed
        assert self.site.stat("failed") == len(found["failed"])


def test_no_order_of_operations_loses_doubles_or_misreports_a_job(site, store):
    run_state_machine_as_test(
        lambda: Machine(site, store), settings=settings(max_examples=100, stateful_step_count=40)
    )
