"""What a huge group costs, and how soon an answer arrives.

Run it from the checkout: .venv/bin/python -m benchmarks.flows
"""

import contextlib
import statistics
import subprocess
import time
from collections.abc import Iterator

import psutil

from compat.support.php import PHP, installations
from pyresque.store.redis.local import LocalRedis
from tests.support.site import Site, temporary_site

JOBS = """
    @job("Row", queue="q")
    async def row(n: int): ...

    @job("PlainRow", queue="q")
    def plain_row(n: int): ...

    @job("Import")
    def import_rows(count: int, is_async: bool):
        return group(map((row if is_async else plain_row).prepare, range(count)))

    @job("Stamp")
    def stamp():
        time.sleep(0.25)
        return time.time()

    job("Ask", queue="q", reply=True)(lambda: 1)
    job("Answer", queue="q", reply=True)(lambda: stamp())
"""
ASK = """<?php
    require getenv('PHP_RESQUE_AUTOLOAD');
    require 'stubs.php';
    Resque::setBackend(getenv('REDIS_BACKEND'));
    for ($i = 0; $i < 500; $i++) {
        usleep(5000);
        $began = microtime(true);
        Ask::enqueueAndWait();
        echo (microtime(true) - $began) * 1000, ' ';
    }
    echo PHP_EOL;
    for ($i = 0; $i < 40; $i++) {
        $end = Answer::dispatch()->wait();
        echo (microtime(true) - $end) * 1000, ' ';
    }
"""


@contextlib.contextmanager
def fresh_site() -> Iterator[Site]:
    options = ("--slowlog-log-slower-than", "2000", "--slowlog-max-len", "100000")
    with LocalRedis(*options) as server, temporary_site(server.address) as site:
        site.jobs(JOBS)
        yield site


def drain(site: Site, count: int) -> tuple[float, int]:
    """Jobs a second after the first twentieth, and how many bytes the runner grew by."""
    [worker] = site.commands
    runner, sizes, marks = psutil.Process(worker.children()[0]), [], []
    while (done := site.stat("processed")) < count:
        sizes.append(runner.memory_info().rss)
        if done > count / 20:
            marks.append((time.perf_counter(), done))
        time.sleep(0.02)
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0]), max(sizes) - sizes[0]


def measure_group(count: int, concurrency: int) -> None:
    is_async = concurrency > 1
    with fresh_site() as site:
        each = ({"n": n} for n in range(count // 5))
        site.resque.enqueue_many("ready", "Row" if is_async else "PlainRow", each, track=True)
        site.idle_worker(CONCURRENCY=concurrency)
        site.redis.rename("resque:queue:ready", "resque:queue:q")
        tracked, _ = drain(site, count // 5)
    with fresh_site() as site:
        site.idle_worker(CONCURRENCY=concurrency)
        token = site.push("Import", {"count": count, "is_async": is_async})
        members, growth = drain(site, count)
        assert site.resque.wait(token) == {"total": count, "complete": count, "failed": 0}
        slow = [entry["duration"] / 1000 for entry in site.redis.slowlog_get(100_000)]
    print(
        f"{count:,} members, CONCURRENCY={concurrency}: {members:,.0f} a second, "
        f"{members / tracked:.0%} of tracked jobs; the runner grew by {growth / 1e6:.1f} MB; "
        f"longest script {max(slow, default=0):.1f} ms, {sum(ms > 10 for ms in slow)} over 10 ms"
    )


def measure_answers() -> None:
    with fresh_site() as site:
        site.idle_worker()
        ends = (site.resque.wait(site.push("Stamp")) for _ in range(40))
        report("from a job's end to wait()'s return", [(time.time() - end) * 1000 for end in ends])
        site.cli("stubs", "php", "--class", "Ask", "--class", "Answer", "-o", "stubs.php")
        for php in (one for one in installations() if one.version == "1.3.6"):
            env = {"PHP_RESQUE_AUTOLOAD": php.autoload, **site.env}
            command = [*PHP, site.write("ask.php", ASK)]
            output = subprocess.check_output(command, cwd=site.folder, env=env)
            whole, late = (list(map(float, line.split())) for line in output.splitlines())
            report("PHP's enqueueAndWait", whole)
            report("from a job's end to the return of PHP's wait()", late)


def report(what: str, times: list[float]) -> None:
    print(f"{what}: median {statistics.median(times):.2f} ms, longest {max(times):.2f} ms")


if __name__ == "__main__":
    measure_group(200_000, 1)
    measure_group(1_000_000, 100)
    measure_answers()
