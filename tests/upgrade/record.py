"""Records the Redis that a release leaves when it is killed with jobs in every state.

Run it in the checkout of that release, on an empty Redis:

    python -m tests.upgrade.record 127.0.0.1:PORT
"""

import contextlib
import json
import re
import sys
import tempfile
from pathlib import Path

from pyresque import __version__
from tests.support.site import Site
from tests.support.waiting import eventually

FOLDER = Path(__file__).parent
OWN = "resque:pyresque:1:"


def fill(site):
    """Returns each job's id by its name."""
    ids = {}

    def enqueue(name, class_name, queue="q", delay=None, track=True, **options):
        job = (queue, class_name, {"name": name})
        ids[name] = (
            site.resque.enqueue(*job, track=track, **options)
            if delay is None
            else site.resque.enqueue_in(delay, *job, track=track, **options)
        )

    site.write("jobs.py", (FOLDER / "app.py").read_text())
    site.write("recording", "")
    enqueue("held", "Plain")
    enqueue("held with retries", "Retried")
    enqueue("held with the lock", "Locked")
    enqueue("blocked", "Locked")
    enqueue("blocked untracked", "Locked", track=False)
    enqueue("rated", "Rated")
    enqueue("blocked by the rate", "Rated")
    enqueue("retrying", "Retried")
    enqueue("failed", "Plain")
    enqueue("delayed", "Plain", delay=3600)
    enqueue("delayed untracked", "Plain", delay=3600, track=False)
    enqueue("unique", "Plain", queue="idle", unique=True)
    enqueue("unique delayed", "Plain", queue="idle", delay=3600, unique=True)
    worker = site.worker(CONCURRENCY=8, LEASE=1, SCHEDULER=1)
    eventually(lambda: site.stat("processed") == 3 and site.resque.size("idle") == 2)
    enqueue("status to come", "Plain", track=False)
    eventually(lambda: site.stat("processed") == 4 and site.redis.llen(OWN + "history") == 4)
    worker.kill()
    worker.wait()
    return ids


def fill_shared_queue(site):
    """Fair turns, a hold and a request from PHP, on a Redis that was emptied."""
    site.resque.enqueue_many("q", "Holding", [{"name": "holding"}, {"name": "on hold"}])
    site.drain()
    site.resque.enqueue_many("q", "Fair", [{"name": f"held {n}"} for n in range(8)])
    worker = site.worker(CONCURRENCY=2, LEASE=1)
    eventually(lambda: len(site.keys(OWN + "line:fair:*")) >= 2)
    worker.kill()
    worker.wait()
    asked = {"queue": "q", "class": "Plain", "args": {"name": "asked for"}, "front": True}
    request = {"asked_at": 1798690886, "enqueue": asked, "prefix": "", "id": "a" * 32}
    site.redis.rpush("resque:pyresque:requests", json.dumps(request))


def dump(redis):
    readers = {
        b"string": lambda key: redis.get(key).decode(),
        b"list": lambda key: [item.decode() for item in redis.lrange(key, 0, -1)],
        b"set": lambda key: sorted(item.decode() for item in redis.smembers(key)),
        b"hash": lambda key: {k.decode(): v.decode() for k, v in redis.hgetall(key).items()},
        b"zset": lambda key: {k.decode(): v for k, v in redis.zrange(key, 0, -1, withscores=True)},
    }
    return {
        key.decode(): {"type": kind.decode(), "value": readers[kind](key)}
        for key in sorted(redis.keys())
        if (kind := redis.type(key)) in readers
    }


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Site(Path(folder), sys.argv[1])) as site,
    ):
        recording = {"ids": fill(site), "keys": dump(site.redis)}
        site.redis.flushdb()
        fill_shared_queue(site)
        recording["shared_queue"] = dump(site.redis)
    without_folders = re.sub(r"(\\\\/[\w.-]+)+\\\\/", "", json.dumps(recording, indent=1))
    (FOLDER / f"{__version__}.json").write_text(without_folders + "\n")
