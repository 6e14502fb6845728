"""What Sentinel costs, and what a planned failover does at full load.

Run it from the checkout: .venv/bin/python -m scripts.measure_sentinel
"""

import contextlib
import itertools
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyresque import Resque
from pyresque.errors import StoreError
from pyresque.store.redis.local import LocalRedis
from tests.faults.sentinels import Deployment, client
from tests.support.site import Site, temporary_site
from tests.support.waiting import eventually

ROUNDS, JOBS = 3, 10_000
BEFORE_FAILOVER, AFTER_FAILOVER = 2, 20  # seconds; the old master is demoted after about 11


@contextlib.contextmanager
def deployment(replicas: int) -> Iterator[tuple[Deployment, Site]]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = Deployment(
            lambda *options: stack.enter_context(LocalRedis(*options)), folder, replicas, 3
        )
        site = stack.enter_context(temporary_site(servers.master.address))
        site.jobs('job("Nothing")(lambda: None)')
        yield servers, site


def enqueue_rate(site: Site, backend: str) -> float:
    with contextlib.closing(Resque(backend)) as resque:
        resque.queues()
        started = time.perf_counter()
        for _ in range(JOBS):
            resque.enqueue("unserved", "Nothing")
        seconds = time.perf_counter() - started
    site.resque.remove_queue("unserved")
    return JOBS / seconds


def work_rate(site: Site, backend: str, concurrency: int) -> float:
    worker = site.idle_worker(REDIS_BACKEND=backend, CONCURRENCY=concurrency)
    site.resque.enqueue_many("ready", "Nothing", [None] * JOBS)
    goal, started = site.stat("processed") + JOBS, time.perf_counter()
    site.redis.rename("resque:queue:ready", "resque:queue:q")
    eventually(lambda: site.stat("processed") == goal)
    seconds = time.perf_counter() - started
    worker.terminate()
    worker.finish()
    return JOBS / seconds


def print_cost(servers: Deployment, site: Site) -> None:
    for name, backend in (("direct", servers.master.address), ("Sentinel", servers.backend)):
        rounds = [
            (enqueue_rate(site, backend), work_rate(site, backend, 1), work_rate(site, backend, 50))
            for _ in range(ROUNDS)
        ]
        enqueues, serial, concurrent = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"  {name}: {enqueues:,.0f} enqueues/s, {serial:,.0f} jobs/s, "
            f"{concurrent:,.0f} jobs/s with CONCURRENCY=50"
        )


def print_failover(servers: Deployment, site: Site) -> None:
    for concurrency in (1, 8):
        site.idle_worker(REDIS_BACKEND=servers.backend, CONCURRENCY=concurrency)
    resque, numbers = Resque(servers.backend), itertools.count()
    waits: dict[int, float] = {}
    errors: Counter[str] = Counter()
    end = time.monotonic() + BEFORE_FAILOVER + AFTER_FAILOVER

    def produce() -> None:
        while (started := time.monotonic()) < end:
            try:
                resque.enqueue("q", "Mark", {"value": (number := next(numbers))})
                waits[number] = time.monotonic() - started
            except StoreError as error:
                errors[type(error).__name__] += 1

    with ThreadPoolExecutor() as threads:
        producers = [threads.submit(produce) for _ in range(2)]
        time.sleep(BEFORE_FAILOVER)
        servers.fail_over()
        site.redis = client(servers.promoted())
        for producer in producers:
            producer.result()
    eventually(lambda: resque.size("q") == 0 and not site.keys("resque:worker:*:q"))
    runs = Counter(site.marks())
    print(
        f"  failover: {len(waits):,} acknowledged, {len(waits.keys() - runs.keys())} lost, "
        f"{runs.total() - len(runs)} repeated, {len(site.failures())} failed, "
        f"errors {dict(errors)}, slowest enqueue {max(waits.values()):.1f} s"
    )


if __name__ == "__main__":
    for replicas in (1, 2):
        print(f"{replicas} replica(s)")
        with deployment(replicas) as (servers, site):
            print_cost(servers, site)
            print_failover(servers, site)
