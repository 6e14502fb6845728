"""However large the jobs are, no step reads more than a few megabytes of them."""

import contextlib

from pyresque.admin import Admin, Query
from pyresque.store import delayed, limits, scheduled
from pyresque.store.base import pair
from pyresque.wire.records import digest

ARGS = {"value": "x" * 500_000}


@contextlib.contextmanager
def reading_at_most(site, most):
    """Of a list or a sorted set, in any one script."""
    with site.redis.monitor() as monitor:
        yield
        site.redis.echo("over")
        reads = [0]
        while (words := monitor.next_command()["command"].split(maxsplit=4))[0] != "ECHO":
            if words[0].startswith("EVAL"):
                reads.append(0)
            elif words[0] == "LRANGE":
                reads[-1] += int(words[3]) - int(words[2]) + 1
    assert 0 < max(reads) <= most


def test_large_delayed_jobs_come_due_a_few_at_a_time(site):
    store = site.resque.store
    for _ in range(8):
        site.resque.enqueue_at(4e9, "q", "Mark", ARGS, track=True)
    members = site.redis.zrange(store.keys.scheduled, 0, -1)
    site.redis.zadd(store.keys.scheduled, dict.fromkeys(members, 1))
    scheduled.release_due(store)
    assert site.resque.size("q") == 2

    site.redis.zadd("resque:delayed_queue_schedule", {"1": 1})
    site.redis.rpush("resque:delayed:1", *members)
    assert [len(items) for _, items in delayed.due(store).lists] == [2]


def test_a_turn_on_a_queue_of_large_jobs_is_kept_without_reading_them_all(site):
    store, limit = site.resque.store, b"lock:one"
    site.resque.enqueue_many("q", "Mark", [ARGS] * 40)
    first, last = (digest(site.redis.lindex("resque:queue:q", at)) for at in (0, -1))
    seconds, _ = site.redis.time()
    last_seen = pair(b"%d" % ((seconds - 5) * 1000), b"q")
    site.redis.hset(store.keys.reservations(limit), mapping={first: last_seen, last: last_seen})
    site.redis.zadd(store.keys.limits, {limit: 0})
    with reading_at_most(site, 12):
        limits.refresh(store)
    assert site.redis.hlen(store.keys.reservations(limit)) == 2


def test_large_jobs_are_searched_a_few_at_a_time(site):
    site.resque.enqueue_many("q", "Mark", [ARGS] * 20)
    with reading_at_most(site, 6):
        assert Admin(site.resque).search.step(Query(text="absent")).scanned
        assert site.resque.dequeue("q", "Other") == 0
