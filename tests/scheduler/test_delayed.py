import base64
import json
import signal
import time

import pytest

from pyresque import DontCreate, hooks, job
from pyresque.admin import Admin
from tests.support.marks import mark
from tests.support.processes import title
from tests.support.waiting import eventually

SCHEDULE = "resque:delayed_queue_schedule"


def item(args="[null]", queue="q", name="Mark"):
    return f'{{"class":"{name}","args":{args},"queue":"{queue}"}}'


def schedule_at(site, second, *items):
    """As PHP does it: the list first, then the schedule."""
    if items:
        site.redis.rpush(f"resque:delayed:{second}", *items)
    site.redis.zadd(SCHEDULE, {second: second})


def promote(site, **env):
    assert site.scheduler(BURST=1, **env).finish() == 0
    return [json.loads(job) for job in site.resque.items("q")]


def test_overdue_timestamps_go_oldest_first_with_no_jobs_module(site):
    (site.folder / "jobs.py").unlink()
    for second in reversed(range(1000, 1250)):
        schedule_at(site, second, *([] if second == 1050 else [item(f"[[{second}]]")]))
    schedule_at(site, 4_000_000_000, item())
    jobs = promote(site)
    assert [job["args"][0][0] for job in jobs] == [n for n in range(1000, 1250) if n != 1050]
    assert len({job["id"] for job in jobs}) == 249
    assert site.redis.zrange(SCHEDULE, 0, -1) == [b"4000000000"]


def test_arguments_keep_their_bytes_through_delay_retry_failure_and_an_operators_retry(site):
    args = b'[{"a":9007199254740993,"b":12345678901234567890,"c":[],"d":{},"e":1.0,"f":"\\/"}]'
    site.write("pyresque.toml", "retry.default = [0]")
    schedule_at(site, 1000, item(args.decode(), name="Fail"))
    site.drain(SCHEDULER=1)
    assert site.stat("processed") == 2
    assert args in site.redis.lindex("resque:failed", 0)
    assert site.start("pyresque", "failed", "retry", "--all", "--yes").finish() == 0
    assert args in site.resque.items("q")[0]


def test_bad_items_are_kept_as_failures_and_block_nothing(site):
    bad = [b"", b"null", b"[]", b'{"class":', b"\xff", b'{"class":"X"}']
    site.redis.set("resque:queue:string", "not a list")
    site.redis.set("resque:delayed:999", "not a list")
    schedule_at(site, 999)
    schedule_at(site, 1000, *bad, item(queue="string"), item("[1,2]"))
    assert [job["args"] for job in promote(site)] == [[1, 2]]
    *unreadable, misplaced = site.failures()
    assert [base64.b64decode(f["payload"]["args"][0]["raw_base64"]) for f in unreadable] == bad
    assert (misplaced["queue"], misplaced["payload"]["class"]) == ("string", "Mark")


def test_further_elements_of_args_are_phps_tracking_flag_and_prefix(site):
    schedule_at(site, 1000, item('[{"a":1},true,"p"]'), item('[{"a":1},{"b":2}]'))
    tracked, positional = promote(site)
    assert (tracked["args"], tracked["prefix"]) == ([{"a": 1}], "p")
    assert site.keys("*:status") == [f"resque:job:p_{tracked['id']}:status"]
    assert positional["args"] == [{"a": 1}, {"b": 2}]


def schedule_as_ruby(site, second, *items):
    for one in items:
        site.redis.sadd(f"resque:timestamps:{one}", f"delayed:{second}")
    schedule_at(site, second, *items)


def test_rubys_and_nodes_items_keep_their_arguments_and_leave_no_set_behind(site):
    each_args = ["[]", "[7]", '[{"a":1},5]', '[[1],true,"p"]']
    schedule_as_ruby(site, 1000, *map(item, each_args))
    schedule_as_ruby(site, 4_000_000_000, item("[7]"))
    assert [job["args"] for job in promote(site)] == list(map(json.loads, each_args))
    [left] = site.keys("resque:timestamps:*")
    assert site.redis.smembers(left) == {b"delayed:4000000000"}
    assert site.keys("*:status") == []


@pytest.mark.parametrize("action", ["run_now", "remove"])
def test_an_operator_who_takes_rubys_item_leaves_no_set_behind(site, action):
    schedule_as_ruby(site, 4_000_000_000, item('[{"a":1},5]'))
    delayed = Admin(site.resque).delayed
    assert getattr(delayed, action)(delayed.soonest()[0].ref)
    queued = [json.loads(job)["args"] for job in site.resque.items("q")]
    assert queued == [[{"a": 1}, 5]] * (action == "run_now")
    assert site.keys("resque:timestamps:*") == []


def test_jobs_filed_under_a_second_that_is_being_emptied_are_promoted_once(site):
    for scheduler in (site.scheduler(), site.scheduler()):
        scheduler.said("Starting the scheduler")
    for number in range(2000):
        schedule_at(site, 1000, item(f"[[{number}]]"))
    eventually(lambda: not site.redis.exists(SCHEDULE))
    assert [json.loads(job)["args"][0][0] for job in site.resque.items("q")] == list(range(2000))


def test_several_schedulers_and_a_kill_queue_as_many_as_were_delayed(site):
    schedulers = [site.scheduler() for _ in range(3)]
    for scheduler in schedulers:
        scheduler.said("Starting the scheduler")
    for second in range(1000, 1003):
        schedule_at(site, second, *[item()] * 10_000)
    eventually(lambda: site.resque.size("q"))
    schedulers[0].kill()
    eventually(lambda: not site.redis.exists(SCHEDULE))
    assert site.resque.size("q") == 30_000


@pytest.mark.parametrize("inside_worker", [False, True])
def test_a_job_leaves_at_its_second_and_not_before_whatever_the_interval(site, inside_worker):
    @site.jobs
    def _():
        job("Now")(lambda: mark(time.time()))

    site.idle_worker(INTERVAL=3600, SCHEDULER=int(inside_worker))
    if not inside_worker:
        site.scheduler(INTERVAL=3600)
    due = int(time.time()) + 2
    site.resque.enqueue_at(due, "q", "Now")
    assert site.marked(1)[0] >= due


def test_hooks_run_before_a_promotion_and_a_failing_one_loses_nothing(site):
    @site.jobs
    def _():
        @hooks.before_delayed_enqueue
        def check(job):
            mark([job.queue, job.class_name, job.args])
            if job.class_name != "Mark":
                raise {"Veto": DontCreate, "Break": KeyError}[job.class_name]

    schedule_at(site, 1000, item(name="Veto"), item(name="Break"), item('[{"a":1}]'))
    assert [job["class"] for job in promote(site)] == ["Mark"]
    assert site.marks()[-1] == ["q", "Mark", {"a": 1}]
    assert [(f["exception"], f["payload"]["class"]) for f in site.failures()] == [
        ("KeyError", "Break")
    ]


@pytest.mark.parametrize("stop", [signal.SIGQUIT, signal.SIGTERM, signal.SIGINT])
@pytest.mark.cold_start
def test_the_scheduler_takes_php_resques_signals(site, stop):
    scheduler = site.scheduler(INTERVAL=3600, PIDFILE="pid", COUNT="not its setting")
    scheduler.said("Starting the scheduler")
    assert (site.folder / "pid").read_text() == str(scheduler.pid)
    scheduler.send_signal(signal.SIGUSR2)
    eventually(lambda: title(scheduler.pid).endswith(": Scheduling paused"))
    schedule_at(site, 1000, item())
    site.resque.enqueue_in(0.3, "other", "X", track=True)  # not held up by the pause
    eventually(lambda: site.resque.size("other"))
    assert site.resque.size("q") == 0
    scheduler.send_signal(signal.SIGCONT)
    eventually(lambda: site.resque.size("q"))
    scheduler.send_signal(stop)
    assert scheduler.finish() == 0
    assert site.keys("*scheduler*") == []
