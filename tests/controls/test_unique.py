from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.migration import route


def test_a_waiting_twin_gives_its_id_whatever_the_order_of_keys(site):
    def enqueue(args):
        return site.resque.enqueue("q", "Echo", args, unique=True)

    with ThreadPoolExecutor(4) as threads:
        ids = set(threads.map(enqueue, [{"a": 1, "b": 2}, {"b": 2, "a": 1}] * 20))
    assert len(ids) == site.resque.size("q") == 1
    assert enqueue({"a": 2}) not in ids


def test_once_a_job_has_started_an_equal_one_may_wait(site):
    first = site.resque.enqueue("q", "Wait", unique=True)
    site.worker()
    site.marked(1)
    second = site.resque.enqueue("q", "Wait", unique=True)
    assert first != second == site.resque.enqueue("q", "Wait", unique=True)


def test_a_delayed_job_and_a_retry_count_as_waiting(site):
    delayed = site.resque.enqueue_in(3600, "q", "Mark", unique=True)
    retried = site.resque.enqueue("q", "Fail", unique=True, retry=[3600])
    site.drain()
    assert site.resque.enqueue("q", "Mark", unique=True) == delayed
    assert site.resque.enqueue("q", "Fail", unique=True) == retried


def test_a_twin_that_php_dequeued_blocks_nothing(site):
    first = site.resque.enqueue("q", "Mark", unique=True)
    site.redis.delete("resque:queue:q")
    assert site.resque.enqueue("q", "Mark", unique=True) != first
    assert site.resque.size("q") == 1


def test_duplicates_that_php_pushes_all_run(site):
    site.jobs("once = job('Once', queue='q', unique=True)(mark_value)")
    script = "from jobs import once; assert once.enqueue() == once.enqueue()"
    assert site.start("python", "-c", script).finish() == 0
    site.push("Once")
    site.push("Once")
    site.drain()
    assert len(site.marks()) == 3


def enqueue(site):
    return site.resque.enqueue("q", "Mark", unique=True)


@pytest.mark.parametrize("others", [1, 30_000])
def test_a_twin_that_php_dequeued_from_behind_other_jobs_blocks_nothing(site, others):
    site.resque.enqueue_many("q", "Echo", [None] * others)
    first = enqueue(site)
    site.redis.rpop("resque:queue:q")
    assert first != enqueue(site) == enqueue(site)
    assert site.resque.size("q") == others + 1


def test_a_job_that_was_run_early_does_not_hide_the_twins_behind_it(site):
    early = site.resque.enqueue_in(3600, "q", "Echo", track=True)
    site.cli("delayed", "run", early)
    assert len({enqueue(site) for _ in range(5)}) == 1
    assert site.json("queues")[0]["age"] > 0


@pytest.mark.parametrize(("taken", "added"), [(0, 30_000), (20_000, 0), (15_000, 30_000)])
def test_a_twin_is_found_in_a_long_queue_that_has_moved_without_reading_it_all(site, taken, added):
    site.resque.enqueue_many("q", "Echo", [None] * 30_000)
    first = enqueue(site)
    site.resque.enqueue_many("q", "Echo", [None] * added)
    site.redis.ltrim("resque:queue:q", taken, -1)
    site.redis.config_resetstat()
    assert enqueue(site) == first
    assert site.redis.info("commandstats")["cmdstat_lrange"]["calls"] < 20


def test_a_twin_is_found_after_it_was_handed_over_to_another_queue(site):
    first = enqueue(site)
    route(site, {"*": "{queue}_py"})
    assert enqueue(site) == first
