"""Which queues a runner takes from: paused ones, and thousands of them."""

import pytest

from pyresque import Resque, job
from pyresque.admin import Admin
from tests.support.waiting import eventually

MANY = [f"a{number:05}" for number in range(10_000)]


def calls(site, *names):
    stats = site.redis.info("commandstats")
    return sum(one["calls"] for name, one in stats.items() if not names or name[8:] in names)


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("others", [0, 50])
def test_a_paused_queue_is_left_alone_until_it_is_resumed(site, concurrency, others):
    site.redis.sadd("resque:queues", "q", "z", *MANY[:others])
    pauses = Admin(site.resque).pauses
    site.idle_worker(QUEUE="*", CONCURRENCY=concurrency)
    pauses.pause("q")
    waiting = site.push("Mark", {"value": "q"})
    site.reaches(site.push("Mark", {"value": "z"}, queue="z"), 4)
    site.drain(QUEUE="q")

    # The worker's heartbeat is the clock: a runner that spun would fetch thousands of times a beat.
    site.redis.config_resetstat()
    eventually(lambda: calls(site, "hsetnx") >= 5)
    assert calls(site, "evalsha") < 500
    assert site.marks() == ["z"]
    pauses.resume("q")
    site.reaches(waiting, 4)


@pytest.mark.parametrize("order", ["strict", "fair"])
def test_empty_queues_cost_a_job_no_commands(site, order):
    site.redis.sadd("resque:queues", *MANY)
    site.push_raw(*['{"class":"Pid"}'] * 300, queue="z")
    for queue in MANY[5000:5300]:
        site.push("Mark", {"value": queue}, queue=queue, track=False)
    site.redis.config_resetstat()
    site.drain(QUEUE="*", QUEUE_ORDER=order)
    assert site.stat("processed") == 600
    assert (site.marks() if order == "strict" else sorted(site.marks())) == MANY[5000:5300]
    scans = calls(site, "exists") / 100
    assert calls(site, "llen") < 600 * 17 + scans * 400


def test_a_burst_worker_finds_what_its_last_job_enqueues_among_many_queues(site):
    @site.jobs
    def _():
        @job("First")
        def first():
            Resque().enqueue("a00007", "Mark", {"value": "second"})

    site.redis.sadd("resque:queues", *MANY)
    site.push("First")
    site.drain(QUEUE="q,*")
    assert site.marks() == ["second"]


def test_large_payloads_and_results_go_through_redis_a_few_at_a_time(site):
    @site.jobs
    def _():
        @job("Same")
        async def same(text: str):
            return text

    for _ in range(60):
        site.push("Same", {"text": "x" * 600_000})
    site.redis.config_resetstat()
    site.drain(CONCURRENCY=200)
    assert site.stat("processed") == 60
    # Each fetch trims the queue once if it claims, and counts twice if it reports.
    assert calls(site, "ltrim") >= 25
    assert calls(site, "incrby") >= 60
