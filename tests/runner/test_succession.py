"""Replacing a runner, and what "ready" means meanwhile."""

import os
import signal
import subprocess
import time

import pytest

from pyresque import hooks, job
from pyresque.admin import Admin
from tests.support.marks import mark
from tests.support.site import BIN
from tests.support.source import paste
from tests.support.waiting import eventually


def with_lifespan(site, enter="", leave=""):
    @site.jobs
    def _():
        from pathlib import Path

        @hooks.lifespan
        def lifespan():
            is_first = not Path("marks").exists()  # noqa: F841
            mark("loading")
            paste(enter)
            yield
            paste(leave)


def state(site):
    return [worker.state for worker in Admin(site.resque).workers.all()]


def pid(site):
    return site.reaches(site.push("Pid"), 4)


@pytest.mark.parametrize(
    ("settings", "jobs"),
    [({}, ["Fail"] * 10), ({"MAX_JOBS": 3}, ["Mark"]), ({"MAX_MEMORY": "200M"}, ["Grow"])],
    ids=["failures", "max_jobs", "max_memory"],
)
def test_a_long_job_in_the_old_runner_holds_up_no_slot(site, settings, jobs):
    @site.jobs
    def _():
        kept = []
        job("Grow")(lambda: kept.append(b"x" * 200_000_000))

    site.worker(CONCURRENCY=3, **settings)
    old, long = pid(site), site.push("Wait", {"value": "long"})
    site.marked(1)
    for name in jobs:
        site.push(name)
    eventually(lambda: site.stat("processed") == 1 + len(jobs))
    assert pid(site) != old

    more = [site.push("Wait", {"value": "more"}) for _ in range(3)]
    eventually(lambda: site.marks().count("more") == 2)
    [worker] = Admin(site.resque).workers.all()
    assert (worker.running, site.resque.size("q")) == (3, 1)  # never more than CONCURRENCY
    site.open_gate()
    for token in (long, *more):
        site.reaches(token, 4)


def test_with_a_slow_lifespan_the_old_runner_serves_until_the_next_is_ready(site):
    with_lifespan(site, "time.sleep(0.6) if is_first else wait_at()")
    site.worker()
    old = pid(site)
    for _ in range(100):
        site.push("Fail")
    assert pid(site) == old
    site.open_gate()
    new = eventually(lambda: (found := pid(site)) != old and found)
    for _ in range(100):
        site.push("Fail")
    assert (pid(site), site.marks()) == (new, ["loading"] * 2)  # once in minutes at most


def test_before_max_jobs_a_slow_lifespan_is_begun_ahead_of_time(site):
    with_lifespan(site, "time.sleep(0.6)")
    for _ in range(9):
        site.push("Pid")
    site.worker(MAX_JOBS=10)
    assert site.marked(2) == ["loading"] * 2
    assert pid(site) != pid(site)


def test_a_memory_limit_that_cannot_be_met_is_reported_and_not_looped_on(site):
    worker = site.worker(MAX_MEMORY="1M")
    assert pid(site) == pid(site)
    worker.said("MAX_MEMORY is ignored")


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize(
    ("failure", "logged"),
    [
        ("raise ConnectionRefusedError", "ConnectionRefusedError"),
        ("os.kill(os.getpid(), 9)", "SIGKILL"),
    ],
)
def test_a_lifespan_that_fails_is_logged_and_tried_again_with_back_off(
    site, failure, logged, count
):
    with_lifespan(site, f"if not Path('gate').exists(): {failure}")
    token = site.push("Pid")
    worker = site.worker(COUNT=count)
    worker.said("Starting another in 0.8 s")
    assert logged in worker.output
    assert (site.status(token)["status"], set(state(site))) == (1, {"starting"})
    site.open_gate()
    site.reaches(token, 4)


@pytest.mark.cold_start
def test_a_burst_worker_whose_lifespan_keeps_failing_exits_with_1(site):
    with_lifespan(site, "raise OSError('no model')")
    token = site.push("Pid")
    assert site.worker(BURST=1).finish() == 1
    assert (site.status(token)["status"], site.keys("resque:worker*")) == (1, [])


def test_a_fork_hook_that_fails_is_tried_again(site):
    @site.jobs
    def _():
        from pathlib import Path

        hooks.before_first_fork(lambda: Path("gate").open().close())

    worker = site.worker()
    worker.said("FileNotFoundError")
    site.open_gate()
    assert pid(site)


HANGS = {
    "lifespan": ("if not is_first: hang()", "starting"),
    "before_fork": ("hooks.before_fork(lambda: os.path.exists('gate') and hang())", "stuck"),
    "before_perform": ("hooks.before_perform(lambda job: job.args and hang())", "stuck"),
}


@pytest.mark.parametrize("where", HANGS)
def test_a_hang_fails_the_probe_is_logged_and_blocks_no_signal(site, where):
    source, expected = HANGS[where]

    @site.module("hanging.py")
    def _():
        import time

        def hang():
            while True:
                time.sleep(600)

    if where == "lifespan":
        with_lifespan(site, source)
    else:
        site.jobs(source)

    @site.more_jobs
    def _():
        from hanging import hang  # noqa: F401

    worker = site.worker(LEASE=5, SHUTDOWN_TIMEOUT=1)
    site.scheduler(APP_INCLUDE="hanging.py")
    runner = pid(site)
    token = site.push("Wait", {"gate": "never"})
    site.reaches(token, 2)
    site.open_gate()
    if where != "before_perform":
        os.kill(runner, signal.SIGKILL)
    worker.said("in hang")
    eventually(lambda: state(site) == [expected])
    assert expected in site.cli("health", code=1)
    worker.send_signal(signal.SIGQUIT)
    assert worker.finish() == 0
    assert (len(site.failures()), site.keys("resque:worker*")) == (1, [])
    assert "taken for dead" not in worker.output


def test_a_lifespan_that_hangs_on_the_way_out_is_logged_and_killed(site):
    with_lifespan(site, leave="time.sleep(600)")
    worker = site.idle_worker(SHUTDOWN_TIMEOUT=1)
    worker.send_signal(signal.SIGQUIT)
    assert worker.finish() == 0
    assert "in lifespan" in worker.output


@pytest.mark.parametrize("number", [signal.SIGQUIT, signal.SIGTERM])
@pytest.mark.cold_start
def test_output_that_nobody_reads_fails_the_probe_and_blocks_no_signal(site, number):
    @site.jobs
    def _():
        job("Flood")(lambda: print("x" * 1_000_000))

    token = site.push("Flood")
    with subprocess.Popen(
        [BIN / "pyresque-worker", "--shutdown-timeout", "1"],
        cwd=site.folder,
        env=os.environ | site.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as worker:
        try:
            eventually(lambda: state(site) == ["stuck"])
            worker.send_signal(number)
            assert worker.wait(45) == 0
        finally:
            worker.kill()
    assert (site.status(token)["status"], site.keys("resque:worker*")) == (3, [])


def test_a_slow_enqueue_hook_of_the_built_in_scheduler_costs_no_lease(site):
    @site.jobs
    def _():
        hooks.before_enqueue(lambda _: mark("hook") or time.sleep(0.1))

    token = site.push("Wait")
    worker = site.worker(SCHEDULER=1, LEASE=3)
    site.scheduler(APP_INCLUDE="samples.py").said("Starting")
    site.commands[-1].send_signal(signal.SIGUSR2)
    site.commands[-1].said("Paused")
    site.redis.rpush("resque:delayed:1000", *['{"class":"A","args":[[]],"queue":"x"}'] * 500)
    site.redis.zadd("resque:delayed_queue_schedule", {1000: 1000})
    site.marked(70)
    site.open_gate()
    site.reaches(token, 4)
    worker.send_signal(signal.SIGQUIT)
    assert (worker.finish(), site.failures()) == (0, [])


@pytest.mark.cold_start
def test_reload_restarts_gracefully_and_waits_out_a_syntax_error(site):
    def version(text):
        @site.jobs
        def _():
            job("Version")(lambda: paste(text))

    version(1)
    worker = site.start("pyresque-worker", "--reload")
    assert site.reaches(site.push("Version"), 4) == 1
    running = site.push("Wait")
    site.marked(1)
    version("((")
    worker.said("Shutting down")
    site.open_gate()
    worker.said("SyntaxError")
    token = site.push("Version")
    worker.said("Waiting for a change")
    version(2)
    assert (site.reaches(token, 4), site.status(running)["status"]) == (2, 4)
    worker.terminate()
    assert (worker.finish(), site.keys("resque:worker*")) == (0, [])


@pytest.mark.cold_start
def test_reload_waits_no_longer_than_a_term_and_its_pool_is_healthy(site):
    site.env |= {"PIDFILE": "pid"}
    site.worker(RELOAD=1, COUNT=2, SHUTDOWN_TIMEOUT=0.2)
    token = site.push("Wait")
    site.marked(1)
    eventually(lambda: site.start("pyresque", "health").finish() == 0)
    site.jobs("# changed")
    site.reaches(token, 3)
