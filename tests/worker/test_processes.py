"""Signals, dying runners, pools, and what jobs start."""

import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from pyresque import current_job, job
from tests.support.marks import mark, wait_at
from tests.support.processes import is_alive, stop, title
from tests.support.records import DIRTY
from tests.support.site import BIN, both_modes
from tests.support.waiting import eventually


@pytest.mark.cold_start
def test_each_way_of_exiting_is_recorded_and_the_worker_goes_on(site):
    @site.jobs
    def _():
        @job("Exit")
        def leave(code):
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            exec(code)

    endings = {
        "sys.exit(0)": None,
        "os._exit(0)": None,
        "sys.exit(3)": "Job exited with exit code 3",
        "os._exit(255)": "Job exited with exit code 255",
        "os.abort()": "Job exited abnormally (SIGABRT)",
        "os.kill(os.getpid(), 9)": "Job exited abnormally (SIGKILL)",
    }
    tokens = [site.push("Exit", {"code": code}) for code in endings]
    site.push("Mark")
    site.drain()

    assert [site.status(token)["status"] for token in tokens] == [4, 4, 3, 3, 3, 3]
    assert [(f["exception"], f["error"]) for f in site.failures()] == [
        (DIRTY, error) for error in endings.values() if error
    ]
    assert (site.stat("processed"), site.stat("failed"), site.marks()) == (7, 4, [None])
    assert site.keys("*:pid") == []


@pytest.mark.parametrize("concurrency", [pytest.param(1, marks=pytest.mark.cold_start), 4])
@pytest.mark.parametrize("number", [signal.SIGQUIT, signal.SIGTERM, signal.SIGINT])
def test_an_idle_worker_stops_without_waiting_out_its_interval(site, number, concurrency):
    worker = site.idle_worker(INTERVAL=3600, SHUTDOWN_TIMEOUT=3600, CONCURRENCY=concurrency)
    worker.send_signal(number)
    assert worker.finish() == 0
    assert site.keys() == []


@both_modes
@pytest.mark.parametrize("number", [signal.SIGQUIT, signal.SIGTERM])
def test_a_stopping_worker_finishes_its_job_and_takes_no_more(site, number, concurrency):
    @site.jobs
    def _():
        @job("Watch")
        def watch():
            mark("started")
            while not current_job().stopping:
                time.sleep(0.01)
            mark("stopping")
            wait_at()

    token = site.push("Watch")
    worker = site.worker(SHUTDOWN_TIMEOUT=600, CONCURRENCY=concurrency)
    site.marked(1)
    for pid in (worker.pid, *worker.children()):  # as systemd does
        os.kill(pid, number)
    site.marked(2)
    left = site.push("Mark")
    site.open_gate()
    assert worker.finish() == 0
    assert (site.status(token)["status"], site.status(left)["status"]) == (4, 1)


@both_modes
@pytest.mark.parametrize(("patience", "terms"), [(0.2, 1), (600, 2)])
def test_term_cuts_a_job_off_at_the_deadline_or_when_repeated(site, patience, terms, concurrency):
    token = site.push("Wait")
    worker = site.worker(SHUTDOWN_TIMEOUT=patience, CONCURRENCY=concurrency)
    site.marked(1)
    for _ in range(terms):
        worker.terminate()
        worker.said("Shutting down")
    assert worker.finish() == 0
    assert [failure["exception"] for failure in site.failures()] == [DIRTY]
    assert (site.status(token)["status"], site.keys("resque:worker*")) == (3, [])


@both_modes
def test_usr2_pauses_and_cont_resumes(site, concurrency):
    worker = site.idle_worker(CONCURRENCY=concurrency, INTERVAL=0.05)
    worker.send_signal(signal.SIGUSR2)
    eventually(lambda: title(worker.pid).endswith("Paused"))
    looks = site.calls("evalsha")
    eventually(lambda: site.calls("evalsha") > looks + 4)
    token = site.push("Mark")
    eventually(lambda: site.calls("evalsha") > looks + 10)
    assert site.status(token)["status"] == 1
    worker.send_signal(signal.SIGCONT)
    site.reaches(token, 4)


def sleepers():
    import shutil
    import subprocess

    @job("Sleep")
    def sleep(detach=False):
        child = subprocess.Popen(
            [shutil.which("sleep", path=os.defpath), "300"], start_new_session=detach
        )
        mark(child.pid)
        child.wait()


@pytest.mark.parametrize("detach", [False, True])
def test_usr1_kills_the_job_and_what_it_started_without_ps(site, detach):
    site.jobs(sleepers)
    site.push("Sleep", {"detach": detach})
    following = site.push("Pid")
    worker = site.worker(PATH="/nonexistent")
    [sleeper] = site.marked(1)
    worker.send_signal(signal.SIGUSR1)
    site.reaches(following, 4)
    eventually(lambda: not is_alive(sleeper))
    assert [failure["exception"] for failure in site.failures()] == [DIRTY]


def can_be_pid_1():
    probe = ["unshare", "--pid", "--fork", "--mount-proc", "true"]
    return shutil.which("unshare") and subprocess.run(probe, capture_output=True).returncode == 0


@pytest.mark.skipif(not can_be_pid_1(), reason="needs the right to make a pid namespace")
def test_as_pid_1_a_worker_leaves_no_zombies_and_records_its_last_lifes_job_once(site):
    def start():
        outer = site.start(
            *("unshare", "--pid", "--fork", "--mount-proc", "--kill-child"),
            BIN / "pyresque-worker",
            LEASE=2,
        )
        return outer, psutil.Process(eventually(outer.children)[0])

    site.jobs(sleepers)
    site.push("Sleep")
    following = site.push("Pid")
    outer, worker = start()
    site.marked(1)
    worker.send_signal(signal.SIGUSR1)
    site.reaches(following, 4)
    eventually(lambda: len(worker.children(recursive=True)) == 1)
    [worker_id] = site.redis.smembers("resque:workers")
    assert worker_id.endswith(b":1:q")

    held = site.push("Sleep")
    site.marked(2)
    worker.kill()
    outer.finish()
    outer, worker = start()
    site.reaches(held, 3)
    site.reaches(site.push("Pid"), 4)
    assert site.redis.smembers("resque:workers") == {worker_id}
    worker.terminate()
    assert outer.finish() == 0
    assert [failure["payload"]["id"] for failure in site.failures()][1:] == [held]


def test_under_nohup_a_hangup_is_ignored(site):
    worker = site.start("nohup", BIN / "pyresque-worker")
    worker.said("Starting worker")
    worker.send_signal(signal.SIGHUP)
    site.reaches(site.push("Mark"), 4)
    assert "Shutting down" not in worker.output


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.cold_start
def test_a_job_may_use_multiprocessing_and_nothing_outlives_the_worker(site, method):
    @site.jobs
    def _():
        import multiprocessing

        import psutil

        def square(n):
            return n * n

        @job("Squares")
        def squares(stay):
            with multiprocessing.get_context(method).Pool(2) as pool:
                result = pool.map(square, range(4))
                pool.apply_async(time.sleep, (300,))
                if stay:
                    mark([p.pid for p in psutil.Process(os.getppid()).children(recursive=True)])
                    sum(range(10**12))  # holds the GIL
            return result

    token = site.push("Squares", {"stay": False})
    site.push("Squares", {"stay": True})
    worker = site.worker()
    assert site.reaches(token, 4) == [0, 1, 4, 9]
    [family] = site.marked(1)
    worker.kill()
    assert len(family) >= 3
    if sys.platform != "linux":
        pytest.skip("needs Linux for the end of a job that holds the GIL")
    eventually(lambda: not any(map(is_alive, family)))


@pytest.mark.cold_start
def test_a_child_that_a_job_forks_does_not_become_a_second_runner(site):
    @site.jobs
    def _():
        @job("Fork")
        def fork():
            if child := os.fork():
                return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            sys.exit(7)

    token = site.push("Fork")
    site.drain()
    assert (site.status(token)["result"], site.stat("processed"), site.failures()) == (7, 1, [])


@pytest.mark.parametrize(
    ("settings", "runners"),
    [({}, 1), ({"MAX_JOBS": 1}, 6), ({"MAX_JOBS": 4, "CONCURRENCY": 3}, 2)],
)
def test_the_runner_is_replaced_when_asked(site, settings, runners):
    tokens = [site.push("Pid") for _ in range(6)]
    site.drain(**settings)
    assert len({site.status(token)["result"] for token in tokens}) == runners


def test_ten_failures_in_a_row_replace_the_runner(site):
    tokens = []
    for failures in (0, 9, 10):
        for _ in range(failures):
            site.push("Fail")
        tokens.append(site.push("Pid"))
    site.drain()
    first, second, third = (site.status(token)["result"] for token in tokens)
    assert first == second != third


class TestAPool:
    def workers(self, site):
        return {int(member.split(b":")[1]) for member in site.redis.smembers("resque:workers")}

    def start(self, site, count=3, **env):
        pool = site.worker(COUNT=count, PIDFILE="pid", **env)
        eventually(lambda: len(self.workers(site)) == count)
        return pool

    def test_replaces_a_killed_worker_and_its_workers_finish_up_without_it(self, site):
        pool = self.start(site)
        assert (site.folder / "pid").read_text() == str(pool.pid)
        killed = site.push("Wait")
        site.marked(1)
        victim = psutil.Process(int(site.redis.get(f"resque:job:{killed}:pid"))).parent()
        victim.kill()
        site.reaches(killed, 3)
        eventually(lambda: len(self.workers(site) - {victim.pid}) == 3)

        token, workers = site.push("Wait"), self.workers(site)
        site.marked(2)
        pool.kill()
        eventually(lambda: len(self.workers(site)) == 1)
        site.open_gate()
        eventually(lambda: not any(map(is_alive, workers)))
        assert (site.status(token)["status"], len(site.failures())) == (4, 1)

    @pytest.mark.cold_start
    def test_does_not_replace_a_worker_that_was_told_to_stop(self, site):
        pool = self.start(site, 2)
        for pid in self.workers(site):
            os.kill(pid, signal.SIGQUIT)
        assert pool.finish() == 0
        assert not (site.folder / "pid").exists()

    def test_term_to_every_process_counts_once_and_a_second_cuts_off(self, site):
        pool = self.start(site, 2, SHUTDOWN_TIMEOUT=600)
        first, second = site.push("Wait", {"gate": "a"}), site.push("Wait", {"gate": "b"})
        site.marked(2)
        for pid in (pool.pid, *self.workers(site)):
            os.kill(pid, signal.SIGTERM)
        eventually(lambda: pool.output.count("Shutting down") == 2)
        site.open_gate("a")
        site.reaches(first, 4)
        pool.terminate()
        assert pool.finish() == 0
        assert site.status(second)["status"] == 3

    @pytest.mark.cold_start
    def test_shares_no_socket_and_repeats_no_output(self, site):
        @site.jobs
        def _():
            import atexit

            import redis

            client = redis.Redis(*os.environ["REDIS_BACKEND"].split(":"), protocol=2)
            at_import = client.client_id()
            atexit.register(lambda: print("exit hook"))
            print("imported", end=" ")

            @job("Print")
            def show(n):
                print(f"line {n}.")
                return client.client_id() != at_import

        pool = self.start(site, 4, MAX_JOBS=2)
        tokens = [site.push("Print", {"n": n}) for n in range(20)]
        assert all(site.reaches(token, 4) for token in tokens)
        assert [pool.output.count(f"line {n}.") for n in range(20)] == [1] * 20
        stop(pool)
        assert pool.output.count("exit hook") == pool.output.count("imported") == 1
