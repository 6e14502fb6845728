"""Sentinel's failovers under load, on real servers."""

import contextlib
import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from pyresque import Resque, job
from pyresque.errors import OutcomeUnknown, RedisUnavailable
from tests.faults.sentinels import Deployment, client
from tests.support.marks import mark
from tests.support.processes import frozen
from tests.support.waiting import PATIENCE, eventually

MOST_JOBS = 20_000
DEAF_TO_SENTINEL = ("--rename-command", "SLAVEOF", "", "--rename-command", "REPLICAOF", "")


@pytest.fixture
def deploy(start_redis, site_on, tmp_path):
    def start(replicas, *master_options, sentinels=3):
        servers = Deployment(start_redis, tmp_path, replicas, sentinels, *master_options)
        return servers, site_on(servers.master, servers.backend)

    return start


class Producers:
    """Plain, locked and delayed jobs, each of which marks its own number."""

    def __init__(self, site):
        self.acknowledged, self.unknown, self.refused = [], [], []
        self._site = site
        self._resque = Resque(site.env["REDIS_BACKEND"], timeout=PATIENCE)
        self._numbers = itertools.count()
        self._stop = threading.Event()
        self._threads = ThreadPoolExecutor()

        @site.jobs
        def _():
            job("Locked", lock="key:{value}")(lambda value: mark(value))

    def __enter__(self):
        self._site.worker(SCHEDULER=1)
        self._site.worker(CONCURRENCY=8)
        eventually(lambda: self._site.redis.scard("resque:workers") == 2)
        kinds = [("Mark", {}), ("Locked", {"track": True}), ("Mark", {"delay": 0.01})]
        self._running = [self._threads.submit(self._produce, *kind) for kind in kinds]
        return self

    def __exit__(self, *_):
        self._stop.set()
        for producer in self._running:
            producer.result()
        self._resque.close()

    def go_on_for(self, jobs):
        """Wait until this many more jobs were acknowledged, and as many have run."""
        sent, run = len(self.acknowledged) + jobs, len(self._site.marks()) + jobs
        eventually(lambda: len(self.acknowledged) >= sent and len(self._site.marks()) >= run)

    def assert_each_ran_once(self, master):
        eventually(lambda: not set(self.acknowledged) - set(self._site.marks()))
        self._site.redis = client(master)
        eventually(lambda: self._site.stat("processed") >= len(self._site.marks()))
        runs = Counter(self._site.marks())
        assert [number for number, count in runs.items() if count > 1] == []
        assert runs.keys().isdisjoint(self.refused)
        assert self._site.failures() == []

    def _produce(self, class_name, options):
        while (number := next(self._numbers)) < MOST_JOBS and not self._stop.wait(0.008):
            try:
                self._resque.enqueue("q", class_name, {"value": number}, **options)
                self.acknowledged.append(number)
            except OutcomeUnknown:
                self.unknown.append(number)
            except RedisUnavailable:
                self.refused.append(number)


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_planned_failover_loses_no_job_and_repeats_none(deploy, replicas):
    servers, site = deploy(replicas)
    with Producers(site) as producers:
        producers.go_on_for(100)
        servers.fail_over()
        master = servers.promoted()
        producers.go_on_for(300)
    producers.assert_each_ran_once(master)
    assert producers.refused == []


def test_idle_clients_and_workers_leave_an_old_master_that_is_never_demoted(deploy):
    servers, site = deploy(1, *DEAF_TO_SENTINEL, sentinels=1)
    site.idle_worker(INTERVAL=600)
    with (
        contextlib.closing(Resque(servers.backend, timeout=PATIENCE)) as connected,
        contextlib.closing(Resque(servers.backend, timeout=PATIENCE)) as new,
    ):
        connected.queues()
        servers.fail_over()
        site.redis = client(servers.promoted())
        tokens = [one.enqueue("q", "Mark", track=True) for one in (new, connected)]
    for token in tokens:
        site.reaches(token, 4)
    assert (len(site.marks()), client(servers.master).role()[0]) == (2, b"master")


def test_an_enqueue_that_cannot_be_confirmed_is_not_reported_as_done(deploy):
    servers, _ = deploy(1, sentinels=1)
    with contextlib.closing(Resque(servers.backend)) as resque:
        resque.queues()
        servers.sentinels[0].stop()
        assert resque.enqueue("q", "Mark")  # the replica has it, whatever Sentinel may do
        client(servers.replicas[0]).execute_command("REPLICAOF", "NO", "ONE")
        with pytest.raises((OutcomeUnknown, RedisUnavailable)):
            resque.enqueue("q", "Mark")


def test_work_goes_on_when_the_replicas_hang_and_die(deploy):
    servers, site = deploy(2, sentinels=1)
    with Producers(site) as producers:
        producers.go_on_for(20)
        with frozen(servers.replicas[0].process.pid):
            producers.go_on_for(100)
        for replica in servers.replicas:
            replica.stop()
            producers.go_on_for(50)
    producers.assert_each_ran_once(servers.master)
    assert producers.unknown + producers.refused == []


def test_a_crash_of_the_master_loses_no_acknowledged_job_and_repeats_none(deploy):
    servers, site = deploy(1, sentinels=1)
    with Producers(site) as producers:
        producers.go_on_for(100)
        servers.master.stop()
        # Only now, or a slow machine could bring the failover on too early.
        with client(servers.sentinels[0]) as watcher:
            watcher.execute_command("SENTINEL", "SET", "main", "down-after-milliseconds", 1000)
        master = servers.promoted()
        producers.go_on_for(100)
    producers.assert_each_ran_once(master)


def test_what_a_request_only_reads_is_confirmed_too(deploy):
    """A repeated fetch reads the claims that another connection wrote. See replication.py."""
    servers, site = deploy(1, sentinels=1)
    with contextlib.closing(Resque(servers.backend)) as resque, ThreadPoolExecutor() as thread:
        resque.queues()
        with frozen(servers.replicas[0].process.pid):
            site.push("Mark")
            size = thread.submit(resque.size, "q")
            eventually(lambda: size.done() or site.redis.info()["blocked_clients"])
            assert not size.done()
        assert size.result() == 1
