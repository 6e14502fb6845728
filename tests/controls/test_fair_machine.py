"""The scripts of fair turns, in any order, against a model of one list for each key."""

import json
from collections import defaultdict

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from pyresque.lifecycle import Outcome, Verdict
from pyresque.store import queues, sessions, turns
from pyresque.store.fetch import FetchScripts, Report
from pyresque.store.places import Place, Walk

runners = st.sampled_from(["one", "two"])


def args_of(raw):
    return json.loads(raw)["args"][0]


class Machine(RuleBasedStateMachine):
    def __init__(self, site):
        super().__init__()
        site.redis.flushall()
        self.site, self.store, self.serial = site, site.resque.store, 0
        self.waiting = defaultdict(list)
        self.pages = {}
        sessions.register(self.store, sessions.Registration("w", "host:1:q", 3600, "today"), {})
        self.scripts = {}
        for serial, name in enumerate(("one", "two"), 1):
            sessions.open_runner(self.store, "w", name, serial, is_new=True)
            self.scripts[name] = FetchScripts(self.store, name, "host:1:q", 2, None)
        site.push_raw(*[b'{"class":"Low"}'] * 400, queue="low")

    @rule(tenant=st.sampled_from("abc"), count=st.integers(1, 6), has_ids=st.booleans())
    def push(self, tenant, count, has_ids):
        """Jobs without ids are identical."""
        for _ in range(count):
            self.serial += 1
            job = {"class": "Work", "args": [{"tenant": tenant}]}
            raw = json.dumps(job | ({"id": f"{self.serial:032x}"} if has_ids else {})).encode()
            self.site.push_raw(raw)
            self.waiting[tenant].append(raw)

    @rule(runner=runners, most=st.sampled_from([2, 100]))
    def read(self, runner, most):
        self.site.redis.delete(self.store.keys.sorting("q"))  # as if it had run out
        self.pages[runner] = turns.read_unsorted(self.store, b"q", 1)[:most]

    @rule(runner=runners)
    def sort(self, runner):
        page = self.pages.get(runner, [])
        jobs = [(raw, turns.share(b"q", args_of(raw)["tenant"]), b"", b"") for raw in page]
        turns.sort(self.store, b"q", jobs)

    @rule(runner=runners)
    def read_and_sort(self, runner):
        self.read(runner, 100)
        self.sort(runner)

    @rule(runner=runners, want=st.integers(1, 4), gives_back=st.booleans())
    def fetch(self, runner, want, gives_back):
        claims = self.send(runner, Report(), want) or self.send(runner, Report(), want)
        assert claims, "a slot idles"
        ours = [claim for claim in claims if claim.queue == b"q"]
        left = {tenant: list(jobs) for tenant, jobs in self.waiting.items()}
        for claim in ours:
            assert left[args_of(claim.raw)["tenant"]].pop(0) == claim.raw
        assert ours == claims or not any(left.values()), "the lower queue was served"
        if gives_back:
            self.send(runner, Report([], [Outcome(one, Verdict.REQUEUE, b"") for one in ours]), 0)
        else:
            self.waiting.update(left)

    @rule(want=st.integers(0, 5))
    def deal(self, want):
        turns.deal(self.store, b"q", want)

    @rule(data=st.data())
    def cancel(self, data):
        if named := [raw for jobs in self.waiting.values() for raw in jobs if b'"id"' in raw]:
            raw = data.draw(st.sampled_from(named))
            assert self.site.resque.dequeue("q", id=json.loads(raw)["id"]) == 1
            self.waiting[args_of(raw)["tenant"]].remove(raw)

    @invariant()
    def each_job_is_in_one_place_and_counted(self):
        pages = Walk(self.store, [Place.BLOCKED, Place.QUEUED], queue=b"q")
        found = [page.job(at)[1] for page in pages for at in range(len(page.entries))]
        assert sorted(found) == sorted(raw for jobs in self.waiting.values() for raw in jobs)
        assert next(queues.sizes(self.store, ["q"]))[:2] == (len(found), 0)

    def send(self, runner, report, want):
        scripts = self.scripts[runner]
        return scripts.run(scripts.requests(report, want, [b"q", b"low"], None, "today", None))[2]

    def teardown(self):
        while any(self.waiting.values()):
            self.fetch("one", 4, False)
        for name in ("any_turns", "turns", "ahead", "gate", "line", "blocked"):
            assert self.site.keys(f"resque:pyresque:1:{name}*") == []
        for scripts in self.scripts.values():
            scripts.connection.close()


def test_no_job_is_lost_or_passed_by_a_later_one_of_its_key_or_by_a_lower_queue(site):
    steps = settings(max_examples=40, stateful_step_count=40)
    run_state_machine_as_test(lambda: Machine(site), settings=steps)
