"""Chains and groups on real workers."""

import json
import os
import signal

import pytest

from pyresque import Call, JobCancelled, JobFailed, chain, current_job, deferred, group, hooks, job
from pyresque.admin import Admin
from pyresque.store import cancels
from tests.flows.tools import build, counts, flow_jobs, flow_keys, stall
from tests.support.records import OWN
from tests.support.waiting import eventually

both_modes = pytest.mark.parametrize("concurrency", [1, 8])


@pytest.fixture
def site(site):
    site.jobs(flow_jobs)
    return site


@both_modes
def test_flows_nest_pass_results_on_and_leave_no_keys(site, concurrency):
    inner = "chain(add.prepare(10), add.prepare(20))"
    returned = "build.using(queue='q').prepare('group([add.prepare(5)])')"
    members = f"[add.prepare(2), {inner}, {returned}, group([])]"
    source = f"chain(add.prepare(1), group({members}, collect=True), previous.prepare())"
    tokens = [build(site, source), build(site, source, "AsyncBuild")]
    site.drain(CONCURRENCY=concurrency)
    expected = counts(4, 4) | {"results": [3, 31, counts(1, 1), counts(0, 0)]}
    assert [site.status(token)["result"] for token in tokens] == [expected] * 2
    assert (flow_keys(site), site.failures(), site.stat("processed")) == ([], [], 16)
    assert len(site.keys("*:status")) == 2


def test_the_token_shows_progress_over_all_jobs_known_so_far(site):
    token = build(site, "chain(group(add.prepare(n) for n in range(700)), held.prepare())")
    site.worker()
    site.marked(701)
    assert site.reaches(token, 2) == counts(701, 700)
    shown = site.json("show", token)
    assert (shown["state"], shown["class_name"], shown["result"]) == (
        "running",
        "Build",
        counts(701, 700),
    )
    site.open_gate()
    assert site.reaches(token, 4) is None


def test_a_status_that_php_writes_late_shows_the_progress(site):
    token = site.push("Build", {"source": "held.prepare()"}, track=False)
    site.worker()
    site.marked(1)
    site.track(token)
    assert site.reaches(token, 2) == counts(1, 0)


def test_previous_reaches_only_a_parameter_of_that_name(site):
    @site.jobs
    def _():
        job("Named")(lambda previous=None: previous)
        job("Loose")(lambda **others: [others, current_job().previous])

        @job("Listed", lock="{a}")
        def listed(a: int, b: int):
            return [a, b]

    steps = Call("q", "Listed", [1, 2]), Call("q", "Listed", [3, 4]), Call("q", "Named")
    token = chain(*steps, Call("q", "Loose", {"a": 1})).enqueue(client=site.resque)
    assert "ignores" not in site.drain().output
    assert site.status(token)["result"] == [{"a": 1}, [3, 4]]


@both_modes
def test_retrying_the_failed_job_carries_the_flow_on(site, concurrency):
    members = "[chain(mendable.prepare(), add.prepare(1)), add.prepare(2)]"
    token = build(site, f"chain(group({members}, collect=True), previous.prepare())")
    site.drain(CONCURRENCY=concurrency)
    with pytest.raises(JobFailed, match="1 of a group's 2 members failed"):
        site.resque.wait(token)
    assert (site.status(token)["result"], site.marks()) == (counts(4, 1, 1), [2])
    assert all(site.redis.ttl(key) > 86400 for key in site.keys(OWN + "flow:*"))

    site.write("mended", "abc")
    site.cli("failed", "retry", "--all", "--yes")
    assert (site.status(token)["status"], site.redis.ttl(f"resque:job:{token}:status")) == (2, -1)
    site.drain(CONCURRENCY=concurrency)
    assert site.status(token)["result"] == counts(2, 2) | {"results": [4, 2]}
    assert flow_keys(site) == []


def test_every_way_of_ending_counts(site):
    @site.more_jobs
    def _():
        job("Skip")(lambda: exec("raise DontPerform"))
        job("Crash")(lambda: os._exit(3))
        job("Object")(lambda: object())
        job("Old", expires=0.001)(lambda: None)
        hooks.before_enqueue(lambda new: new.class_name == "Vetoed" and exec("raise DontCreate"))

    names = ["Skip", "Vetoed", "Fail", "Add", "Unknown", "Crash", "Object", "Old"]
    idle = "Call('idle', 'Cancelled'), Call('idle', 'Dequeued'), Call('cleared', 'Any')"
    members = f"[*(Call('q', name) for name in {names}), {idle}]"
    token = build(site, f"group({members}, allow_failures=True, collect=True)")
    site.worker()
    eventually(lambda: site.status(token)["result"] == counts(11, 2, 6))
    assert Admin(site.resque).cancel(json.loads(site.resque.items("idle")[0])["id"]) == 1
    assert (site.resque.dequeue("idle", "Dequeued"), site.resque.dequeue("cleared")) == (1, 1)
    assert site.reaches(token, 4) == counts(11, 2, 9) | {"results": [False] + [None] * 10}
    eventually(lambda: flow_keys(site) == [])


@both_modes
def test_cancelling_the_token_cancels_all_that_is_left(site, concurrency):
    waiting = "add.using(delay=60).prepare(1), *(add.using(queue='idle').prepare(2),) * 1000"
    token = build(site, f"chain(group([held.prepare(), {waiting}]), add.prepare(3))")
    site.worker(CONCURRENCY=concurrency)
    site.marked(1)
    assert "Cancelled" in site.cli("cancel", token, "--yes")
    with pytest.raises(JobCancelled):
        site.resque.wait(token)
    assert site.keys("resque:queue:*") + site.keys(OWN + "waiting") + flow_keys(site) == []
    assert site.keys(OWN + "late:[iw]*") == []
    assert site.keys(OWN + "cancelled:*") == [f"{OWN}cancelled:{token}"]
    assert (site.marks(), site.json("show", token)["state"]) == (["held"], "cancelled")


def test_a_flow_reads_cancelled_although_a_worker_meets_its_job_midway(site, monkeypatch):
    token, begin = chain(Call("q", "Mark")).enqueue(client=site.resque), cancels.begin

    def begin_and_let_a_worker_in(store, job_id):
        begin(store, job_id)
        if job_id != token and site.resque.size("q"):
            site.drain()

    monkeypatch.setattr(cancels, "begin", begin_and_let_a_worker_in)
    assert Admin(site.resque).cancel(token) == 1
    assert (site.resque.status(token).state.name, site.marks()) == ("CANCELLED", [])


def test_a_kill_while_a_flow_is_written_leaves_no_half_of_it(site):
    @site.more_jobs
    def _():
        from jobs import add

        @job("Dies", retry=[0])
        def dies():
            def rows():
                yield from map(add.prepare, range(1200))
                if current_job().attempt == 1:
                    os._exit(9)

            return group(rows())

    token = site.push("Dies")
    site.drain()
    assert site.status(token)["result"] == counts(1200, 1200)
    assert (site.marks(), flow_keys(site)) == (list(range(1200)), [])


def test_each_next_step_is_enqueued_once_through_kills(site):
    chains = "(chain(row.prepare(n), row.prepare(n)) for n in range(3000))"
    token = build(site, f"chain(group({chains}), previous.prepare())")
    for done in (300, 1500, 3000):
        worker = site.worker(CONCURRENCY=8)
        eventually(lambda done=done: site.stat("processed") > done)
        worker.send_signal(signal.SIGKILL)
        worker.wait()
    site.worker()
    assert site.reaches(token, 4) == counts(3000, 3000)
    assert site.keys("resque:queue:*") + flow_keys(site) == []


def test_a_flow_whose_jobs_have_vanished_fails_and_one_that_only_waits_does_not(site):
    @site.more_jobs
    def _():
        job("Locked", queue="q", rate="1/h")(lambda: None)

    waiting = [
        build(site, "Call('idle', 'Queued')"),
        build(site, "add.using(delay=600).prepare(1)"),
        build(site, "group([Call('q', 'Locked')] * 2)"),
        build(site, "held.prepare()"),
    ]
    vanishing = build(site, "group([add.prepare(1), Call('php', 'Gone')])")
    site.worker(CONCURRENCY=4)
    eventually(lambda: site.resque.size("php") and site.stat("processed") == 7)
    site.redis.delete("resque:queue:php")  # as PHP's dequeue does
    stall(site)
    with pytest.raises(JobFailed, match="vanished"):
        site.resque.wait(vanishing, 45)
    assert [site.status(token)["status"] for token in waiting] == [2] * 4
    assert len(site.keys(OWN + "flow:*")) == 5


def test_phps_endings_are_noticed_behind_many_jobs_that_still_wait(site):
    token = group([Call("php", "A")] * 700).enqueue(client=site.resque)
    last = json.loads(site.redis.rpop("resque:queue:php"))["id"]
    site.redis.set(f"resque:job:{last}:status", '{"status":4,"result":null}')
    scheduler = site.scheduler()
    eventually(lambda: site.status(token)["result"] == counts(700, 1) or scheduler.poll())
    assert scheduler.poll() is None


def test_handback_names_the_flows_that_it_cannot_give_to_php(site):
    token = chain(Call("php", "A"), Call("php", "B")).enqueue(client=site.resque)
    assert token in site.cli("handback", "--yes", code=1)
    site.cli("cancel", token, "--yes")
    site.cli("handback", "--yes")
    assert site.keys(OWN + "*") + site.keys("resque:queue:*") == []


def test_deferred_holds_a_flow_back(site):
    with pytest.raises(KeyError), deferred():
        chain(Call("q", "Dropped")).enqueue(client=site.resque)
        raise KeyError
    with deferred():
        token = group([Call("q", "Sent")] * 700).enqueue(client=site.resque)
        assert site.resque.size("q") == 0
    assert (site.resque.size("q"), site.status(token)["result"]) == (700, counts(700, 0))


def nested(depth):
    return group([nested(depth - 1)]) if depth else Call("q", "Deep")


def used_twice():
    once = group(Call("q", "A") for _ in range(2))
    return chain(once, once)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (chain, "at least one step"),
        (lambda: chain("Add"), "not str"),
        (lambda: chain(Call("q", "A")).on_failure(chain(Call("q", "B"))), "takes one"),
        (lambda: group([None]), "not NoneType"),
        (lambda: group(Call("q", "A")), "one list or generator"),
        (lambda: nested(51), "50 deep"),
        (used_twice, "used up"),
        (lambda: chain(Call("q", "A", {"x": float("nan")})), "x"),
        (lambda: chain(Call("q", "A", {"previous": 1})), "previous"),
        (lambda: group([Call("q", "A")] * 10_001, collect=True), "10,000"),
    ],
)
def test_bad_use_is_refused_and_nothing_runs_or_stays(site, make, said):
    with pytest.raises((TypeError, ValueError), match=said):
        make().enqueue(client=site.resque)
    assert site.keys() == []


def test_collected_results_past_max_payload_fail_the_group(site):
    token = build(site, "group([Call('q', 'Mark', ['x' * 400])] * 5, collect=True)")
    site.drain(MAX_PAYLOAD="1K")
    assert "MAX_PAYLOAD" in site.json("show", token)["error"]


def test_run_prints_the_jobs_of_a_flow(site):
    source = json.dumps({"source": "chain(add.prepare(1), add.prepare(2))"})
    assert site.cli("run", "Build", source).count("Would enqueue Add in q") == 2
    assert site.keys() == []


def test_a_cron_tick_does_not_overlap_the_flow_of_the_last(site):
    @site.more_jobs
    def _():
        job("Tick", queue="q", every=1)(lambda: Call("idle", "Step"))

    site.worker(SCHEDULER=1, VERBOSE=1).said("Skipped Tick")
    assert site.resque.size("idle") == 1


def test_all_of_it_works_in_the_sandbox(site):
    @site.more_jobs
    def _():
        job("Calm", queue="q", debounce=5, expires=60, reply=True)(lambda n: n)

        @job("Resume", queue="q", retry=[0])
        def resume():
            if not (saved := current_job().last_checkpoint):
                current_job().checkpoint(7)
                raise OSError
            return saved

    @site.module("inside.py")
    def _():
        from jobs import add, build, resume

        from pyresque import chain
        from pyresque.testing import Sandbox

        with Sandbox() as sandbox:
            resque = sandbox.resque
            rows = "group(map(add.prepare, range(400)))"
            token = chain(build.prepare(rows), resume.prepare(), add.prepare(1)).enqueue()
            calm = [resque.enqueue("q", "Calm", {"n": 1}, track=True) for _ in range(2)]
            sandbox.drain()
            assert resque.wait(token) == 8
            sandbox.advance(5)
            assert [run.result for run in sandbox.drain()] == [1]
            assert list(map(resque.wait, calm)) == [1, 1]

    assert site.start("python", "inside.py").wait() == 0  # slow on a busy machine
