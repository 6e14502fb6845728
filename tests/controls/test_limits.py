"""Locks and rate limits, on jobs in PHP's format."""

import itertools
import re
import time

import pytest

from pyresque import job
from pyresque.admin import Admin
from tests.support.marks import mark, wait_at
from tests.support.source import paste
from tests.support.waiting import eventually


def limited(site, options):
    @site.jobs
    def _():
        @job("Hold", **paste(options))
        def hold(account: int, n=0, gate="."):
            mark(["in", account, n, time.time()])
            wait_at(gate)
            time.sleep(0.002)
            mark(["out", account, n, time.time()])


def blocked(site):
    return Admin(site.resque).stats().blocked


def starts(site, account=None):
    return [n for way, a, n, _ in site.marks() if way == "in" and account in (None, a)]


def most_at_once(site, account):
    steps = (1 if way == "in" else -1 for way, a, _, _ in site.marks() if a == account)
    return max(itertools.accumulate(steps))


def leftovers(site):
    names = ("gate", "line", "users", "passes", "blocked", "aside")
    return [key for name in names for key in site.keys(f"resque:pyresque:1:{name}*")]


@pytest.mark.parametrize("limit", [1, 3])
def test_jobs_of_one_key_never_overlap_across_workers(site, limit):
    limited(site, f"lock='account:{{account}}', limit={limit}")
    tokens = [site.push("Hold", {"account": ["7", 7, 8][n % 3], "n": n}) for n in range(150)]
    site.worker(COUNT=2, CONCURRENCY=5)
    site.worker()
    for token in tokens:
        site.reaches(token, 4)
    assert sorted(starts(site)) == list(range(150))
    assert max(most_at_once(site, 7), most_at_once(site, 8)) <= limit
    assert (site.stat("processed"), site.stat("failed")) == (150, 0)
    eventually(lambda: leftovers(site) == [])


@pytest.mark.parametrize("workers", [{"COUNT": 2}, {"CONCURRENCY": 2}])
def test_blocked_jobs_free_their_slot_are_not_churned_and_start_in_order(site, workers):
    limited(site, "lock='account:{account}'")
    site.push("Hold", {"account": 1, "gate": "gate"})
    site.worker(**workers)
    site.marked(1)
    tokens = [site.push("Hold", {"account": 1, "n": n}) for n in range(1, 200)]
    site.reaches(site.push("Pid"), 4)
    eventually(lambda: blocked(site) == 199)
    assert {site.status(token)["status"] for token in tokens} == {1}

    site.redis.config_resetstat()
    eventually(lambda: site.calls("evalsha") > 30)
    assert "cmdstat_rpush" not in site.redis.info("commandstats")
    site.open_gate()
    site.reaches(tokens[-1], 4)
    assert starts(site) == list(range(200))


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_flood_joins_its_line_in_batches_and_in_order(site, concurrency):
    limited(site, "rate='1/h', rate_key='{account}'")
    site.resque.enqueue_many("q", "Hold", ({"account": 1, "n": n} for n in range(3000)))
    site.push("Hold", {"account": 2, "n": -1})
    site.push("Hold", {"account": "wrong"})
    site.drain(CONCURRENCY=concurrency)
    line = site.redis.lrange("resque:pyresque:1:line:rate:1", 0, -1)
    assert [int(re.search(rb'"n":(\d+)', entry)[1]) for entry in line] == list(range(1, 3000))
    assert (sorted(starts(site)), blocked(site), len(site.failures())) == ([-1, 0], 2999, 1)
    assert site.redis.info("commandstats")["cmdstat_mset"]["calls"] < 100  # one for each claim


def test_a_lock_ends_with_its_holders_lease(site):
    limited(site, "lock='all'")
    site.push("Hold", {"account": 1, "gate": "never"})
    holder = site.worker(LEASE=2)
    site.marked(1)
    site.idle_worker(LEASE=2)
    token = site.push("Hold", {"account": 1, "n": 1})
    eventually(lambda: blocked(site) == 1)
    holder.kill()
    site.reaches(token, 4)
    assert len(site.failures()) == 1


def test_a_line_goes_on_when_a_job_in_it_is_cancelled_or_taken_by_php(site):
    limited(site, "lock='all'")
    site.push("Hold", {"account": 1, "gate": "gate"})
    _, cancelled, last = (site.push("Hold", {"account": 1, "n": n}) for n in (1, 2, 3))
    worker = site.worker(CONCURRENCY=2)
    eventually(lambda: blocked(site) == 3)
    assert Admin(site.resque).cancel(cancelled) == 1
    worker.terminate()
    worker.said("Shutting down")
    site.open_gate()
    worker.finish()
    assert site.redis.lpop("resque:queue:q")
    site.worker()
    site.reaches(last, 4)
    assert (starts(site), site.status(cancelled)["status"]) == ([0, 3], 3)


@pytest.mark.parametrize("lock", ["", ", lock='account:{account}'"])
def test_a_rate_holds_across_workers(site, lock):
    limited(site, f"rate='4/s'{lock}")
    workers = [site.idle_worker(), site.idle_worker(CONCURRENCY=4)]
    began = site.redis.time()
    tokens = [site.push("Hold", {"account": n % 3, "n": n}) for n in range(12)]
    for token in tokens:
        site.reaches(token, 4)
    moments = sorted(at for way, _, _, at in site.marks() if way == "in")
    # A job may start late, but no sooner than its place in the windows allows.
    assert all(at >= began[0] + began[1] / 1e6 + n // 4 - 0.002 for n, at in enumerate(moments))
    assert sorted(starts(site)) == list(range(12))
    assert not lock or max(most_at_once(site, account) for account in range(3)) == 1
    eventually(lambda: leftovers(site) == [])
    assert [worker.poll() for worker in workers] == [None, None]


def test_identical_payloads_do_not_share_a_lock_by_way_of_a_rates_line(site):
    limited(site, "lock='account:{account}', rate='2/s'")
    site.push("Hold", {"account": 2})
    site.push("Hold", {"account": 3})
    site.push_raw(*['{"class":"Hold","args":[{"account":1,"gate":"gate"}]}'] * 2)
    site.push("Hold", {"account": 4})
    site.worker(CONCURRENCY=8)
    eventually(lambda: starts(site, 4) and starts(site, 1))
    site.open_gate()
    eventually(lambda: site.stat("processed") == 5)
    assert most_at_once(site, 1) == 1


def test_a_rate_may_count_each_key_apart(site):
    limited(site, "rate='2/h', rate_key='api:{account}'")
    for number in range(10):
        site.push("Hold", {"account": number % 2, "n": number})
    site.push("Mark", {"value": ["", "other", 0, 0]})
    site.drain()
    assert (starts(site), blocked(site), site.stat("processed")) == ([0, 1, 2, 3], 6, 5)


@pytest.mark.parametrize("concurrency", [1, 4])
def test_arguments_that_make_no_key_fail_the_job(site, concurrency):
    limited(site, "lock='account:{account}'")
    site.push("Hold", {"n": 1})
    site.drain(CONCURRENCY=concurrency)
    assert site.failures()[0]["error"] == "Argument 'account' is missing."


def test_emptying_a_queue_takes_its_blocked_jobs_too(site):
    limited(site, "rate='1/h'")
    for queue in ("q", "q", "q", "other"):
        site.push("Hold", {"account": 1}, queue=queue)
    site.drain(QUEUE="q,other")
    site.push("Mark")
    assert site.json("queues", "clear", "q", "--yes") == {"removed": 3}
    assert blocked(site) == 1


def test_blocked_jobs_count_in_a_queues_age_and_are_listed_by_key(site):
    limited(site, "rate='1/h', rate_key='api:{account}'")
    for n, queue in enumerate(["q", "q", "other", "q"]):
        site.push(
            "Hold", {"account": 7, "n": n}, queue=queue, queue_time=time.time() - 600 + 100 * n
        )
        site.drain(QUEUE=queue)
    assert {q["name"]: q["age"] // 100 for q in site.json("queues")} == {"q": 5, "other": 4}
    assert {(k["key"], k["queue"], k["jobs"]) for k in site.json("queues", "blocked")} == {
        *(("rate:api:7", "q", 2), ("rate:api:7", "other", 1))
    }
    assert [job["args"]["n"] for job in site.json("queues", "blocked", "api:7")] == [1, 2, 3]
    assert [job["args"]["n"] for job in site.json("queues", "peek", "q", "--offset", "1")] == [3]


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("new_rule", ["rate='1000/s'", "", "lock='other'", "rate='999/h'"])
def test_a_new_rule_holds_for_the_backlog_of_the_old_one(site, new_rule, concurrency):
    limited(site, "rate='2/h'")
    site.resque.enqueue_many("q", "Hold", ({"account": 1, "n": n} for n in range(150)))
    site.drain()
    assert blocked(site) == 148
    limited(site, new_rule)
    site.worker(CONCURRENCY=concurrency)
    eventually(lambda: site.stat("processed") == 150)
    assert (starts(site) if concurrency == 1 else sorted(starts(site))) == list(range(150))


def keeps_and_drops(site, **options):
    @site.jobs
    def _():
        from samples import mark_value, wait

        job("Keeps", lock="one")(wait)
        job("Drops", **options)(mark_value)


def test_a_lock_that_one_class_no_longer_has_frees_only_that_class(site):
    keeps_and_drops(site, lock="one")
    site.push("Keeps", {"value": "holder"}, queue="long")
    site.worker(QUEUE="long")
    site.marked(1)
    for n in range(1200):
        site.push(["Keeps", "Drops"][n % 2], {"value": n}, track=False)
    old = site.worker()
    eventually(lambda: blocked(site) == 1200)
    keeps_and_drops(site)
    site.idle_worker()
    old.terminate()
    eventually(lambda: site.stat("processed") == 600)
    assert (sorted(site.marks()[1:]), blocked(site)) == (list(range(1, 1200, 2)), 600)


def test_a_lower_limit_holds_for_jobs_whose_turn_had_already_come(site):
    limited(site, "rate='3/s'")
    for n in range(6):
        site.push("Hold", {"account": 1, "n": n})
    site.drain()
    site.scheduler()
    eventually(lambda: site.resque.size("q") or not blocked(site))
    limited(site, "rate='1/h'")
    ran = len(starts(site))
    site.drain()
    assert len(starts(site)) <= ran + 1
    assert len(starts(site)) + blocked(site) == 6


def test_a_turn_passes_on_from_a_queue_that_nobody_serves(site):
    limited(site, "lock='all'")
    site.push("Hold", {"account": 1, "n": -1, "gate": "gate"})
    site.worker(CONCURRENCY=2)
    site.marked(1)
    for n in range(50):
        site.push("Hold", {"account": 1, "n": n}, queue="unserved")
    site.drain(QUEUE="unserved")
    token = site.push("Hold", {"account": 1, "n": -2})
    eventually(lambda: blocked(site) == 51)
    site.open_gate()
    site.reaches(token, 4)
    site.drain(QUEUE="unserved")
    assert starts(site) == [-1, -2, *range(50)]


def test_a_locks_turn_passes_on_from_a_paused_queue(site):
    @site.jobs
    def _():
        from samples import wait

        job("Locked", lock="all")(wait)

    admin = Admin(site.resque)
    site.push("Locked", {"value": "holder"})
    site.worker(CONCURRENCY=2)
    site.marked(1)
    site.push("Locked", {"value": "paused"}, queue="paused")
    site.drain(QUEUE="paused")
    admin.pauses.pause("paused")
    site.idle_worker(QUEUE="paused")  # so the queue is served, and only the pause holds it
    site.push("Locked", {"value": "q"})
    eventually(lambda: admin.stats().blocked == 2)
    site.open_gate()
    assert site.marked(2) == ["holder", "q"]
    admin.pauses.resume("paused")
    assert site.marked(3)[2] == "paused"


def test_a_job_that_an_old_worker_blocks_during_the_check_is_freed_too(site):
    keeps_and_drops(site, lock="one")
    site.push("Keeps", {"value": "holder"}, queue="long")
    site.worker(QUEUE="long")
    site.marked(1)
    site.push("Keeps")
    site.worker()
    eventually(lambda: blocked(site) == 1)
    keeps_and_drops(site)

    @site.more_jobs
    def _():
        from pyresque.store import limits

        def confirm_late(*args, confirm=limits.confirm_rules):
            mark("checked")
            wait_at("confirm")
            confirm(*args)

        limits.confirm_rules = confirm_late

    site.worker()
    site.marked(2)
    token = site.push("Drops")
    eventually(lambda: blocked(site) == 2)
    site.commands[1].terminate()
    site.commands[1].finish()
    site.open_gate("confirm")
    site.reaches(token, 4)
