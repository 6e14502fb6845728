"""A Redis that cannot serve: the worker backs off, keeps its results, says so once and resumes."""

import contextlib
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from pyresque import Resque, current_job, job
from pyresque.errors import StoreError
from tests.faults.tools import AOF, COMPLAINT, RELIEF, assert_completed_once, assert_serves, demoted
from tests.support.processes import frozen
from tests.support.records import DIRTY
from tests.support.versions import needs_redis
from tests.support.waiting import eventually


@contextlib.contextmanager
def stalled(site):
    with frozen(site.server.process.pid):
        yield


@contextlib.contextmanager
def stopped(site):
    site.server.stop()
    yield
    site.server.start()


@pytest.fixture
def site(start_redis, site_on):
    server = start_redis(*AOF, "--requirepass", "sesame")
    return site_on(server, f"redis://:sesame@{server.address}/3", password="sesame", db=3)


@pytest.mark.cold_start
def test_worker_and_scheduler_wait_for_a_redis_that_is_absent_at_start(site):
    site.redis.rpush("resque:delayed:1", '{"class":"Mark","args":[{"value":7}],"queue":"q"}')
    site.redis.zadd("resque:delayed_queue_schedule", {"1": 1})
    with stopped(site):
        for process in (site.worker(), site.scheduler()):
            process.said(COMPLAINT)
    assert site.marked(1) == [7]


@pytest.mark.usefixtures("both_modes")
@pytest.mark.parametrize("outage", [stopped, stalled, demoted])
def test_a_job_that_ends_during_an_outage_is_reported_after_it(site, outage):
    token = site.push("Wait")
    worker = site.worker()
    site.marked(1)
    with outage(site):
        site.open_gate()
        worker.said(COMPLAINT)
    assert_completed_once(site, token)
    assert_serves(site)
    worker.said(RELIEF)


def test_a_long_outage_costs_little_cpu_and_one_line_each_way(site):
    worker = site.idle_worker(INTERVAL=0.01)
    family = list(map(psutil.Process, (worker.pid, *worker.children())))

    def cpu_seconds():
        return sum(sum(process.cpu_times()[:2]) for process in family)

    with stopped(site):
        worker.said(COMPLAINT)
        before = cpu_seconds()
        time.sleep(3)  # a load on the machine can only lower the figure
        assert cpu_seconds() - before < 0.5
    assert_serves(site)
    worker.said(RELIEF)
    assert (worker.output.count(COMPLAINT), worker.output.count(RELIEF)) == (1, 1)
    assert "sesame" not in worker.output


@needs_redis(6, 2, "a load that can be slowed down")
def test_a_redis_that_is_loading_is_waited_for(site):
    site.redis.mset({f"ballast:{n}": "." * 2000 for n in range(400)})
    token = site.push("Mark")
    site.redis.save()
    site.server.stop()
    worker = site.worker()
    worker.said(COMPLAINT)
    site.server.options = (
        *("--requirepass", "sesame", "--rdbcompression", "no", "--key-load-delay", "5000"),
        *("--loading-process-events-interval-bytes", "1024"),
    )
    site.server.start()
    assert_completed_once(site, token)


@pytest.mark.parametrize("outage", [stopped, stalled])
def test_idle_processes_stop_when_told_during_an_outage(site, outage):
    processes = [site.idle_worker(), site.idle_worker(CONCURRENCY=4), site.scheduler()]
    processes[-1].said("Starting")
    with outage(site):
        for process in processes:
            process.said(COMPLAINT)
            process.send_signal(signal.SIGQUIT)
        assert [process.finish() for process in processes] == [0, 0, 0]


def test_quit_during_an_outage_waits_to_report_the_job(site):
    token = site.push("Wait")
    worker = site.worker()
    site.marked(1)
    with stopped(site):
        worker.said(COMPLAINT)
        worker.send_signal(signal.SIGQUIT)
        worker.said("Shutting down")
        site.open_gate()
    assert worker.finish() == 0
    assert_completed_once(site, token)
    assert site.keys("resque:worker*") == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_job_killed_by_a_signal_during_an_outage_is_recorded_after_it(site, number):
    token = site.push("Wait")
    worker = site.worker(SHUTDOWN_TIMEOUT=0.1)
    site.marked(1)
    [runner] = worker.children()
    with stopped(site):
        worker.send_signal(number)
        eventually(lambda: not psutil.pid_exists(runner))
        if number == signal.SIGTERM:
            assert worker.finish() == 0
    site.drain()
    site.reaches(token, 3)
    assert [failure["exception"] for failure in site.failures()] == [DIRTY]


def test_a_full_redis_refuses_enqueues_but_is_drained_and_loses_nothing(site):
    @site.jobs
    def _():
        @job("Flaky", retry=[0.05], lock="one")
        def flaky():
            assert current_job().attempt == 2

    failing, flaky = site.push("Fail"), site.push("Flaky")
    with contextlib.closing(Resque(site.env["REDIS_BACKEND"])) as resque:
        resque.enqueue_in(0.01, "q", "Mark", {"value": "delayed"})
        site.redis.config_set("maxmemory", 1)
        for options in ({}, {"delay": 60}, {"delay": 60, "track": True}):
            with pytest.raises(StoreError, match="maxmemory"):
                resque.enqueue("q", "Mark", **options)

    site.worker(SCHEDULER=1)
    site.reaches(flaky, 4)
    assert site.marked(1) == ["delayed"]
    assert [failure["payload"]["id"] for failure in site.failures()] == [failing]


def test_nothing_is_sent_before_the_password(site, proxy):
    """Most servers would answer NOAUTH, though not Redis 7.0."""
    greeting = proxy.lose_reply(b"SETINFO")
    with contextlib.closing(Resque(f"redis://:sesame@{proxy.address}")) as resque:
        assert (resque.queues(), greeting.sprung.is_set()) == ([], False)


@pytest.mark.parametrize("command", ["pyresque-worker", "pyresque-scheduler"])
@pytest.mark.parametrize("login", ["", ":guess@"])
def test_a_wrong_password_is_an_error_at_start(site, command, login):
    process = site.start(command, REDIS_BACKEND=f"redis://{login}{site.server.address}")
    assert process.finish() == 2
    assert "Check the password in REDIS_BACKEND" in process.output
    assert "guess" not in process.output
    assert "Traceback" not in process.output


def test_a_password_that_stops_working_later_is_waited_out(site):
    worker = site.idle_worker()
    site.redis.config_set("requirepass", "changed")
    site.redis.client_kill_filter(_type="normal")
    worker.said("refused access")
    site.redis.config_set("requirepass", "sesame")
    assert_serves(site)


def test_a_wait_outlasts_a_restart(site):
    token = site.push("Mark", ["late"])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(Resque(site.env["REDIS_BACKEND"]).wait, token, 45)
        eventually(lambda: site.keys("*:awaited:*"))
        with stopped(site):
            time.sleep(0.3)
        site.drain()
        assert waiting.result() == "late"
