"""A timeout, a cancel, a shutdown and a lost lease stop a job in the same way."""

import asyncio
import os
import re
import signal
import time
from itertools import product

import pytest

from chaos.proxy import Proxy
from pyresque import Backoff, current_job, hooks, job
from pyresque.admin import Admin
from tests.support.marks import await_at, mark, wait_at
from tests.support.processes import is_alive
from tests.support.records import OWN
from tests.support.source import defined_with, paste
from tests.support.waiting import eventually

both_modes = pytest.mark.parametrize("concurrency", [1, 4])
KINDS = {
    "plain": ("def", "while True: time.sleep(0.01)"),
    "computing": ("def", "while True: pass"),
    "async": ("async def", "await asyncio.sleep(600)"),
    "blocking": ("async def", "time.sleep(600)"),
}
ERRORS = {
    "timeout": "Job ran past its timeout of 0.3 s",
    "cancel": "Job was cancelled",
    "shutdown": "Job exited abnormally (cut off by a shutdown)",
}


@both_modes
@pytest.mark.parametrize(
    ("reason", "kind"),
    [*(("timeout", kind) for kind in KINDS), *product(("cancel", "shutdown"), ("plain", "async"))],
)
def test_the_verdict_is_the_same_and_finally_runs(site, reason, kind, concurrency):
    keyword, body = KINDS[kind]
    timeout = 0.3 if reason == "timeout" else 0

    @site.jobs
    @defined_with(keyword)
    def _():
        @hooks.lifespan
        def lifespan():
            yield
            mark("teardown")

        hooks.on_failure(lambda error, job: mark("hook"))

        @job("Long", timeout=timeout)
        async def where_it_was():
            try:
                mark("started")
                paste(body)
            except Exception:
                mark("swallowed")
            finally:
                mark("finally")

    worker = site.worker(CONCURRENCY=concurrency, SHUTDOWN_TIMEOUT=0.1)
    runner = site.reaches(site.push("Pid"), 4)
    if has_neighbour := concurrency > 1 and reason != "shutdown":
        neighbour = site.push("Wait", {"value": "started"})
    token = site.push("Long")
    site.marked(1 + has_neighbour)
    if reason == "cancel":
        assert Admin(site.resque).cancel(token) == 1
    elif reason == "shutdown":
        worker.terminate()
        assert worker.finish() == 0

    site.reaches(token, 3)
    [failure] = site.failures()
    assert failure["error"] == ERRORS[reason]
    assert any("in where_it_was" in line for line in failure["backtrace"])
    assert site.marks()[1 + has_neighbour :] == ["finally", "hook"] + ["teardown"] * (
        not has_neighbour
    )
    if reason != "shutdown":
        is_kept = site.reaches(site.push("Pid"), 4) == runner
        assert is_kept == (kind == "async" and concurrency > 1)
    if has_neighbour:
        site.open_gate()
        site.reaches(neighbour, 4)


@both_modes
@pytest.mark.parametrize("kind", ["plain", "async"])
def test_a_job_that_swallows_its_stop_has_timed_out_all_the_same(site, kind, concurrency):
    keyword, body = KINDS[kind]

    @site.jobs
    @defined_with(keyword)
    def _():
        @job("Sly", timeout=0.05)
        async def sly():
            try:
                paste(body)
            except BaseException:
                return "done"

    site.push("Sly")
    site.drain(CONCURRENCY=concurrency)
    assert [failure["exception"] for failure in site.failures()] == ["pyresque.JobTimeout"]


def test_a_job_that_cannot_be_stopped_is_killed_after_its_neighbours_while_work_goes_on(site):
    @site.jobs
    def _():
        @job("Deaf", timeout=0.1, retry=[0])
        def deaf():
            mark(current_job().attempt)
            time.sleep(600)

    neighbour, deaf = site.push("Wait"), site.push("Deaf")
    worker = site.worker(CONCURRENCY=4)
    old = site.reaches(site.push("Pid"), 4)
    worker.said("Replacing the runner")
    eventually(lambda: site.reaches(site.push("Pid"), 4) != old)
    assert (site.status(deaf)["status"], len(site.marks())) == (2, 2)  # its retry waits
    site.open_gate()
    site.reaches(deaf, 3)
    [failure] = site.failures()
    assert (site.status(neighbour)["status"], failure["exception"]) == (4, "pyresque.JobTimeout")
    assert "time.sleep(600)" in "".join(failure["backtrace"])


def test_a_job_that_holds_the_gil_is_killed_and_its_failure_says_where(site):
    @site.jobs
    def _():
        @job("Hog", timeout=0.1)
        def hog():
            sum(range(10**12))

    site.push("Hog")
    site.drain()
    [failure] = site.failures()
    assert failure["exception"] == "pyresque.JobTimeout"
    assert " in hog" in "".join(failure["backtrace"])


def test_time_in_which_another_job_blocks_the_event_loop_is_not_held_against_a_job(site):
    @site.jobs
    def _():
        from pathlib import Path

        @job("Plain", timeout=2)
        def plain():
            wait_at("blocking")

        @job("Async", timeout=2)
        async def awaiting():
            await await_at("blocking")
            await asyncio.sleep(0.01)

        @job("Block")
        async def block():
            Path("blocking").touch()
            time.sleep(5)

    tokens = [site.push(name) for name in ("Plain", "Async", "Block")]
    site.drain(CONCURRENCY=8)
    assert [site.status(token)["status"] for token in tokens] == [4, 4, 4]


LEFTOVERS = {
    "to_thread": ("async def", "await asyncio.to_thread(tick, who())"),
    "task": ("async def", "asyncio.create_task(tick_async()); await asyncio.sleep(600)"),
    "async subprocess": (
        "async def",
        "await (await asyncio.create_subprocess_shell(shell())).wait()",
    ),
    "thread": ("def", "threading.Thread(target=tick, args=[who()], daemon=True).start(); idle()"),
    "threads": ("def", "POOLS[0].submit(tick, who()); idle()"),
    "processes": ("def", "POOLS[1].submit(tick, who()).result()"),
    "multiprocessing": ("def", "POOLS[2].apply_async(tick, [who()]); idle()"),
    "fork": ("def", "os.waitpid(os.fork() or tick(who()), 0)"),
    "own session": ("def", "subprocess.run(shell(), shell=True, start_new_session=True)"),
    "background": ("def", "os.system(shell() + ' &'); idle()"),
}


@both_modes
@pytest.mark.parametrize("leftover", LEFTOVERS)
def test_the_next_holder_of_a_lock_waits_for_all_that_a_job_started(site, leftover, concurrency):
    keyword, body = LEFTOVERS[leftover]

    @site.jobs
    def _():
        import multiprocessing
        import subprocess  # noqa: F401
        import threading  # noqa: F401
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

        POOLS = []

        @hooks.lifespan
        def lifespan():
            POOLS.extend([ThreadPoolExecutor(), ProcessPoolExecutor(1), multiprocessing.Pool(1)])
            POOLS[1].submit(int).result()
            yield

        def who():
            return current_job().id

        def shell():
            return f'''(while :; do echo '"{who()}"' >> marks; sleep 0.02; done)'''

        def idle():
            while True:
                time.sleep(0.01)

        def tick(name):
            while True:
                mark(name)
                time.sleep(0.02)

        async def tick_async():
            while True:
                mark(who())
                await asyncio.sleep(0.02)

    @site.more_jobs
    @defined_with(keyword)
    def _():
        from jobs import who

        @job("First", lock="one", timeout=0.3)
        async def first():
            mark(who())
            paste(body)

        job("Next", lock="one")(lambda: [(mark("next"), time.sleep(0.03)) for _ in range(4)])

    tokens = site.push("First", id="first"), site.push("Next")
    site.worker(CONCURRENCY=concurrency)
    site.reaches(tokens[1], 4)
    assert site.marks() == ["first"] * (len(site.marks()) - 4) + ["next"] * 4
    assert [failure["exception"] for failure in site.failures()] == ["pyresque.JobTimeout"]


@both_modes
def test_jobs_that_a_shutdown_cuts_off_can_return_to_the_head_of_their_queue(site, concurrency):
    @site.jobs
    def _():
        from samples import wait

        job("Safe", on_shutdown="requeue")(wait)

    for n in range(6):
        site.push("Safe", {"value": n})
    before = site.resque.items("q")
    worker = site.worker(SHUTDOWN_TIMEOUT=0.1, CONCURRENCY=concurrency)
    site.marked(concurrency)
    worker.terminate()
    assert worker.finish() == 0
    assert sorted(site.resque.items("q")[:concurrency]) == sorted(before[:concurrency])
    assert worker.output.count("returns to its queue") == concurrency


@pytest.mark.parametrize("body", ["wait_at('never')", "time.sleep(600)"], ids=["yields", "deaf"])
def test_a_worker_that_is_cut_off_ends_its_locked_jobs_before_its_lease(site, start_redis, body):
    @site.jobs
    def _():
        @job("Locked", lock="one")
        def locked(name):
            try:
                mark([name, os.getpid()])
                if name == "first":
                    paste(body)
            finally:
                mark([name, "out"])

    proxy = Proxy(site.server.port)
    unlocked = site.push("Wait", {"value": ["unlocked"]})
    site.push("Locked", {"name": "first"})
    site.worker(CONCURRENCY=4, LEASE=6, REDIS_BACKEND=proxy.address)
    runner = dict(mark for mark in site.marked(2) if len(mark) == 2)["first"]
    proxy.stall()
    second = site.push("Locked", {"name": "second"})
    site.worker()
    site.reaches(second, 4)
    if "never" in body:
        assert [mark[0] for mark in site.marks()[2:]] == ["first", "second", "second"]
        site.open_gate()  # the job without a lock has gone on, and its failure is taken back
        proxy.resume()
        site.reaches(unlocked, 4)
    else:
        assert not is_alive(runner)
    proxy.close()


def test_usr1_still_kills_at_once(site):
    @site.jobs
    def _():
        from samples import wait

        @job("Careful")
        def careful():
            try:
                wait()
            finally:
                mark("finally")

    token = site.push("Careful")
    worker = site.worker()
    site.marked(1)
    worker.send_signal(signal.SIGUSR1)
    site.reaches(token, 3)
    assert site.marks() == ["waiting"]


@both_modes
def test_a_hook_that_hangs_on_a_stopped_job_costs_only_its_runner(site, concurrency):
    @site.jobs
    def _():
        from samples import wait

        from pyresque.runner import stop

        stop.HUNG_AFTER = 0.5
        hooks.on_failure(lambda error, job: (mark("hook"), time.sleep(600)))
        job("Long", timeout=0.1)(wait)

    token = site.push("Long")
    worker = site.worker(CONCURRENCY=concurrency)
    site.reaches(token, 3)
    site.reaches(site.push("Echo"), 4)
    assert site.marks() == ["waiting", "hook"]
    assert [failure["exception"] for failure in site.failures()] == ["pyresque.JobTimeout"]
    assert "its runner did not get to record it" in worker.output


def test_a_hook_that_hangs_in_the_worker_is_given_up(site):
    @site.jobs
    def _():
        from pyresque.process import watchdog

        watchdog.HUNG_AFTER = 0.5
        hooks.on_failure(lambda error, job: time.sleep(600))
        job("Crash")(lambda: os._exit(3))

    tokens = site.push("Crash"), site.push("Echo")
    site.worker()
    site.reaches(tokens[1], 4)
    assert site.status(tokens[0])["status"] == 3


def test_with_one_slot_nothing_in_python_is_wrapped(site):
    @site.jobs
    def _():
        import subprocess
        import threading

        def calls():
            return [threading.Thread.start, subprocess.Popen.__init__, os.system, os.fork]

        at_import = calls()
        job("Compare")(lambda: calls() == at_import)

    token = site.push("Compare")
    site.drain()
    assert site.reaches(token, 4) is True


@both_modes
def test_a_subprocess_starts_as_it_would_outside_a_job(site, concurrency):
    @site.jobs
    def _():
        import subprocess
        from pathlib import Path

        @job("Shell")
        def shell():
            os.putenv("PUT", "there")
            output = subprocess.check_output("echo $PUT", shell=True, text=True)
            return [os.system(Path("false")), os.system("test $PUT = there"), output]

    token = site.push("Shell")
    site.drain(CONCURRENCY=concurrency)
    assert site.reaches(token, 4) == [256, 0, "there\n"]


def test_a_worker_that_has_been_stuck_for_a_minute_is_not_live(site):
    @site.jobs
    def _():
        from pyresque.worker import runner_process

        runner_process.HUNG_AFTER = 0.1
        hooks.before_perform(lambda job: wait_at())

    site.push("Echo")
    site.env["PIDFILE"] = "pid"
    site.worker()
    [session] = eventually(
        lambda: [key for key in site.keys("*:life:*") if site.redis.hget(key, "state") == b"stuck"]
    )
    site.cli("health", "--live")
    site.redis.hincrby(session, "since", -61_000)
    assert "stuck for over a minute" in site.cli("health", "--live", code=1)


def test_the_retry_of_a_stopped_job_is_due_when_the_log_says(site):
    @site.jobs
    def _():
        from samples import wait

        job("Long", timeout=0.1, retry=Backoff(1, first=999, jitter=1))(wait)

    site.push("Long")
    worker = site.worker()
    [(_, due)] = eventually(lambda: site.redis.zrange(OWN + "waiting", 0, 0, withscores=True))
    said = float(re.search(r"again in ([\d.]+) s", worker.output)[1])
    assert due / 1000 - time.time() == pytest.approx(said, abs=20)


def test_with_one_slot_a_job_in_a_shell_unwinds_and_lifespans_do_not_overlap(site):
    @site.jobs
    def _():
        @hooks.lifespan
        def lifespan():
            mark("enter")
            yield
            time.sleep(0.3)
            mark("leave")

        @job("Shell", timeout=0.1)
        def shell():
            try:
                os.system("sleep 600")
            finally:
                mark("finally")

    site.push("Shell")
    site.drain()
    assert site.marks() == ["enter", "finally", "leave", "enter", "leave"]


def test_the_failure_of_a_job_that_never_stops_waiting_shows_only_its_own_stack(site):
    @site.jobs
    def _():
        import threading

        job("Waits", timeout=0.1)(lambda: threading.Event().wait())

    site.push("Waits")
    assert "did not end in time" in site.drain(CONCURRENCY=4).output
    backtrace = "".join(site.failures()[0]["backtrace"])
    assert "in <lambda>" in backtrace and "Thread 0x" not in backtrace


@both_modes
def test_a_cancel_that_comes_just_before_a_job_joins_its_batch_harms_no_other(site, concurrency):
    @site.jobs
    def _():
        from pyresque.runner.stop import StopReason
        from pyresque.runner.stopper import Stopper

        add, watch_member = Stopper.add, Stopper.watch_member

        def add_and_cancel(self, job):
            add(self, job)
            if job.args.get("n") == 0:
                self.ask(job.claim.number, StopReason.CANCEL)

        Stopper.add = add_and_cancel
        Stopper.watch_member = lambda self, *args: (watch_member(self, *args), self.deliver(None))
        job("Many", batch=2)(lambda items: None)

    tokens = [site.push("Many", {"n": n}) for n in range(2)]
    site.drain(CONCURRENCY=concurrency)
    assert [site.status(token)["status"] for token in tokens] == [3, 4]
    assert [failure["exception"] for failure in site.failures()] == ["pyresque.JobCancelled"]
