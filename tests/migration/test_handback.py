"""`pyresque handback`."""

import signal
from itertools import count

import pytest
from msgspec import structs

from pyresque import deferred, job
from pyresque.migration import rewriting
from pyresque.migration.handback import StillAtWork, hand_back, obstacles
from pyresque.store import handback, routing
from pyresque.store.base import Store
from tests.support.marks import mark, wait_at
from tests.support.migration import payload, route, snapshot, values
from tests.support.processes import stop
from tests.support.waiting import eventually

EVERY_OWN_KEY = "resque:pyresque:*"
FAR = 4_000_000_000


def delayed(site):
    return [item for key in site.keys("resque:delayed:*") for item in site.redis.lrange(key, 0, -1)]


def fill(site):
    """Something for each step. Returns the token of the job that is not due."""
    site.push_raw(*(payload("AB"[n % 2], n, queue_time=n + 1) for n in range(450)))
    route(site, {"a": "gpu", "*": "{queue}_php"})
    site.push_raw(payload("A", 450))
    site.resque.enqueue_at(FAR, "q_php", "B", {"path": "é/1"})
    site.redis.rpush("resque:failed", b'{"payload":%b,"queue":"gpu"}' % payload("A", 0), b"\xff")
    return site.resque.enqueue_at(FAR, "gpu", "A", {"n": 2**70}, track=True)


def assert_all_is_back(site):
    assert values(site, "q") == list(range(451))
    assert delayed(site) == [
        b'{"class":"B","args":[{"path":"\\u00e9\\/1"}],"queue":"q"}',
        b'{"class":"A","args":[{"n":1180591620717411303424}],"queue":"q"}',
    ]
    failures = site.redis.lrange("resque:failed", 0, -1)
    assert failures == [b'{"payload":%b,"queue":"q"}' % payload("A", 0), b"\xff"]
    assert (site.keys(EVERY_OWN_KEY), site.keys("*:status"), site.resque.queues()) == (
        [],
        [],
        ["q"],
    )


def test_a_dry_run_changes_nothing_and_foretells_the_real_one(site):
    token = fill(site)
    before = snapshot(site)
    foretold = site.json("handback", "--dry-run")
    assert "add --yes" in site.cli("handback", code=1)
    assert snapshot(site) == before
    assert foretold["untracked"] == [token]

    output = site.cli("handback", "--yes")
    assert "225 jobs moved from gpu back to q" in output
    assert f"tracking ends for 1 job: {token}" in output
    assert [(one["queue"], one["jobs"]) for one in foretold["moved"]] == [
        ("gpu", 225),
        ("q_php", 225),
    ]
    assert (foretold["delayed"], foretold["renamed_delayed"], foretold["renamed_failures"]) == (
        1,
    ) * 3
    assert_all_is_back(site)
    assert not any(structs.astuple(hand_back(site.resque.store)))


def test_it_can_be_interrupted_after_any_write_and_run_again(site, monkeypatch):
    run = Store.run
    for allowed in count(1):
        site.redis.flushall()
        fill(site)
        calls = count(1)

        def interrupting(*args, calls=calls, allowed=allowed, **named):
            reply = run(*args, **named)
            if next(calls) == allowed:
                raise KeyboardInterrupt
            return reply

        with monkeypatch.context() as patch:
            patch.setattr(Store, "run", interrupting)
            try:
                hand_back(site.resque.store)
                break
            except KeyboardInterrupt:
                pass
        hand_back(site.resque.store)
        assert_all_is_back(site)
    assert allowed > 8


@pytest.mark.parametrize(
    ("argv", "role"),
    [
        (["pyresque-worker"], "worker"),
        (["pyresque-scheduler"], "scheduler"),
        (["pyresque", "route", "*=rest"], "router"),
    ],
)
def test_it_refuses_while_python_is_at_work(site, argv, role):
    process = site.start(*argv)
    eventually(lambda: obstacles(site.resque.store))
    with pytest.raises(StillAtWork, match=f"Stop these first: {role} .*:{process.pid}:"):
        hand_back(site.resque.store)
    stop(process)
    hand_back(site.resque.store)
    assert site.keys(EVERY_OWN_KEY) == []


def test_it_refuses_while_php_hands_over_but_not_for_a_successor_with_the_same_id(site):
    site.redis.set("resque:worker:web:1:q:started", "Monday")
    site.resque.store.run(routing.HAND_OVER, worker="web:1:q", queues=["q"], rules=[("a", "py")])
    assert "PHP hand-over worker web:1:q" in site.cli("handback", "--yes", code=1)
    site.redis.set("resque:worker:web:1:q:started", "Tuesday")
    assert hand_back(site.resque.store).keys == 1


def test_a_dead_workers_jobs_fail_or_are_retried_under_their_original_queue(site):
    @site.jobs
    def _():
        @job("Again", retry=[0])
        def again():
            mark("again")
            wait_at()

        @job("Later", retry=[600])
        def later():
            mark("later")
            wait_at()

    plain, again, later = (site.push(name) for name in ("Wait", "Again", "Later"))
    route(site, {"*": "{queue}_py"})
    worker = site.worker(QUEUE="q_py", CONCURRENCY=3)
    site.marked(3)
    worker.kill()
    worker.wait()

    report = hand_back(site.resque.store)
    assert (report.dead_workers, report.held, report.untracked) == (1, 3, [later])
    assert [(one["payload"]["id"], one["queue"]) for one in site.failures()] == [(plain, "q")]
    assert site.queued_ids() == [again]
    assert delayed(site) == [b'{"class":"Later","args":[[]],"queue":"q"}']
    assert [site.status(token).get("status") for token in (plain, again, later)] == [3, 1, None]
    assert site.keys(EVERY_OWN_KEY) + site.keys("resque:worker*") == []


def test_early_keeps_the_tokens_of_jobs_that_are_nearly_due(site):
    soon = [
        site.resque.enqueue_in(600 + n, "q", "Mark", {"value": n}, track=True) for n in range(210)
    ]
    site.resque.enqueue_in(7200, "q", "Mark", track=True)
    report = site.json("handback", "--yes", "--early", "1h")
    assert (report["queued"], report["delayed"]) == (210, 1)
    assert site.queued_ids() == soon
    assert site.status(soon[0])["status"] == 1


def test_blocked_jobs_return_in_their_order_behind_those_already_called(site):
    @site.jobs
    def _():
        @job("Locked", lock="one")
        def locked(value):
            mark(value)
            wait_at()

        @job("Rated", rate="1/h")
        def rated(value):
            pass

    tokens = [site.push("Locked", {"value": n}) for n in range(5)]
    tokens += [site.push("Rated", {"value": n}) for n in range(5, 9)]
    route(site, {"*": "{queue}_py"})
    worker = site.worker(QUEUE="q_py", CONCURRENCY=2, VERBOSE=1)
    eventually(lambda: site.redis.hget("resque:pyresque:1:blocked", "q_py") == b"7")
    worker.send_signal(signal.SIGQUIT)
    eventually(lambda: any(b"stopping" in site.redis.hvals(key) for key in site.keys("*:life:*")))
    site.open_gate()  # the lock now calls the next job, which nobody takes
    assert worker.finish() == 0
    assert values(site, "q_py") == [1]
    site.push("Locked", {"value": "moved"}, queue="q_py")
    site.push("Locked", {"value": "new"})

    assert hand_back(site.resque.store).blocked == 7
    assert values(site, "q") == [6, 7, 8, 1, 2, 3, 4, "moved", "new"]
    assert [site.status(token)["status"] for token in tokens] == [4, 1, 1, 1, 1, 4, 1, 1, 1]
    assert site.keys(EVERY_OWN_KEY) == []


def test_a_status_that_came_late_gets_its_result(site):
    token = site.push("Mark", {"value": 7}, track=False)
    site.drain()
    site.track(token)
    assert hand_back(site.resque.store).notes == 1
    assert (site.status(token)["status"], site.status(token)["result"]) == (4, 7)


def test_each_class_returns_to_its_own_queue_through_any_number_of_moves(site):
    site.push_raw(payload("A", 1), queue="a")
    site.push_raw(payload("B", 2), queue="b")
    route(site, {"*": "gpu"}, "a", "b")
    route(site, {"*": "{queue}_2"}, "gpu")
    hand_back(site.resque.store)
    assert (values(site, "a"), values(site, "b"), site.resque.queues()) == ([1], [2], ["a", "b"])


def test_a_queue_that_producers_were_using_keeps_its_own_jobs(site):
    site.push_raw(*(payload("Own", n) for n in range(300)), queue="low")
    site.push_raw(payload("A", "moved"))
    route(site, {"*": "low"})
    site.push_raw(*(payload("Own", n) for n in range(300, 600)), queue="low")
    hand_back(site.resque.store)
    assert (values(site, "q"), values(site, "low")) == (["moved"], list(range(600)))


def test_jobs_that_were_moved_in_a_circle_end_where_they_began(site):
    site.push_raw(payload("A", 1))
    for source, target in [("q", "{queue}_py"), ("q_py", "q"), ("q", "{queue}_py")]:
        route(site, {"*": target}, source)
    hand_back(site.resque.store)
    assert (values(site, "q"), site.resque.queues()) == ([1], ["q"])


def test_a_job_pushed_between_reading_and_moving_is_not_mistaken_for_another(site, monkeypatch):
    site.push_raw(payload("A", 1), payload("A", 2))
    route(site, {"*": "py"})
    move_back, late = handback.move_back, [payload("A", 3)]

    def racing(*args):
        if late:
            site.push_raw(late.pop(), queue="py")
        return move_back(*args)

    monkeypatch.setattr(handback, "move_back", racing)
    hand_back(site.resque.store)
    assert values(site, "q") == [1, 2, 3]


def test_no_key_is_deleted_while_one_holds_a_job(site):
    site.resque.enqueue_in(60, "q", "Mark", track=True)
    keys = site.keys(EVERY_OWN_KEY)
    assert not handback.delete_own(site.resque.store, [key.encode() for key in keys])
    assert site.keys(EVERY_OWN_KEY) == keys != []


@pytest.mark.parametrize(
    ("args", "expected"),
    [("[1,2]", "[[1,2]]"), ('{"a":1}', '[{"a":1}]'), ("[]", "[[]]"), ('"x"', '[["x"]]')],
)
def test_a_delayed_item_has_the_one_array_that_phps_scheduler_needs(args, expected):
    item = rewriting.delayed_item("q", b'{"class":"A","args":%b}' % args.encode())
    assert item.decode() == f'{{"class":"A","args":{expected},"queue":"q"}}'


def test_php_workers_left_on_a_routed_queue_are_pointed_out(site):
    site.push_raw(payload("A", 1))
    route(site, {"*": "{queue}_php"})
    site.redis.sadd("resque:workers", "web:1:q_php", "web:2:q")
    assert hand_back(site.resque.store).stray_workers == ["web:1:q_php"]


def test_the_dry_run_names_the_token_of_a_merged_job(site):

    first = site.resque.enqueue("q", "A", unique=True)
    with deferred():  # so that it has a token of its own
        second = site.resque.enqueue("q", "A", unique=True)
    assert hand_back(site.resque.store, dry_run=True).untracked == [second]
    assert site.resque.status(second)
    assert hand_back(site.resque.store).untracked == [second]
    assert [bool(site.resque.status(token)) for token in (first, second)] == [True, False]
