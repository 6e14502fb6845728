"""What a release left in Redis opens, whole, in this one. `record.py` makes the recordings."""

import json
import time
from pathlib import Path

import pytest

from pyresque.admin import Admin
from tests.support.waiting import eventually

FOLDER = Path(__file__).parent
RECORDINGS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
HELD = ["held", "held with retries", "held with the lock"]


def recorded(part):
    return [version for version, recording in RECORDINGS.items() if part in recording]


def load(site, keys):
    writers = {
        "string": site.redis.set,
        "list": lambda key, items: site.redis.rpush(key, *items),
        "set": lambda key, members: site.redis.sadd(key, *members),
        "hash": lambda key, fields: site.redis.hset(key, mapping=fields),
        "zset": site.redis.zadd,
    }
    for key, stored in keys.items():
        writers[stored["type"]](key, stored["value"])
    for key in site.keys("*:leases"):  # whatever the clock of the recording read
        site.redis.zadd(key, dict.fromkeys(site.redis.zrange(key, 0, -1), 0))
    for key in site.keys("*:waiting"):  # they were not due then
        in_an_hour = int(time.time() + 3600) * 1000
        site.redis.zadd(key, dict.fromkeys(site.redis.zrange(key, 0, -1), in_an_hour))
    site.write("jobs.py", (FOLDER / "app.py").read_text())


@pytest.fixture(params=recorded("keys"))
def ids(request, site):
    """Loads a recording, and gives each job's id by its name."""
    load(site, RECORDINGS[request.param]["keys"])
    site.redis.delete(*site.keys("*:scheduler*"))  # they would have expired
    return RECORDINGS[request.param]["ids"]


def test_every_job_is_found_in_its_state(site, ids):
    admin = Admin(site.resque)
    assert {name: admin.show(job_id).state for name, job_id in ids.items() if job_id} == {
        **dict.fromkeys(HELD, "running"),
        **dict.fromkeys(["blocked", "blocked untracked", "blocked by the rate"], "blocked"),
        **dict.fromkeys(["retrying", "delayed", "unique delayed"], "scheduled"),
        **dict.fromkeys(["rated", "status to come"], "complete"),
        "failed": "failed",
        "unique": "queued",
    }
    stats = admin.stats()
    assert (stats.pending, stats.blocked, stats.delayed) == (2, 3, 4)
    assert admin.workers.all()[0].running == 3
    for name in ("unique", "unique delayed"):
        assert site.resque.enqueue("idle", "Plain", {"name": name}, unique=True) == ids[name]


def test_every_job_ends_exactly_once(site, ids):
    site.write("jobs.py", (FOLDER / "app.py").read_text().replace("1/h", "9/s"))
    site.track(ids["status to come"])
    site.worker(QUEUE="q,idle")
    for name in ("held", "held with the lock"):
        site.reaches(ids[name], 3)
    site.reaches(ids["held with retries"], 1)
    delayed = Admin(site.resque).delayed
    for one in delayed.soonest():
        delayed.run_now(one.ref)
    site.scheduler(BURST=1).finish()

    once = ["blocked", "blocked untracked", "blocked by the rate", "delayed", "delayed untracked"]
    expected = [[name, 1] for name in (*once, "unique", "unique delayed")]
    expected += [["held with retries", 2], ["retrying", 2]]
    eventually(lambda: sorted(m for m in site.marks() if m[0] != "recurring") == sorted(expected))
    assert ["recurring", 1] in site.marks()
    assert site.reaches(ids["status to come"], 4) == "status to come"


def test_a_recurring_job_does_not_overlap_its_recorded_run(site, ids):
    site.scheduler().said("Skipped Recurring")
    assert site.resque.size("idle") == 2


@pytest.mark.parametrize("version", recorded("shared_queue"))
def test_fair_turns_a_hold_and_a_request_from_php_go_on(site, version):
    load(site, RECORDINGS[version]["shared_queue"])
    Admin(site.resque).lift_hold("Holding")
    site.worker()
    names = ["asked for", *(f"held {n}" for n in range(8)), "holding", "on hold"]
    eventually(lambda: sorted(name for name, _ in site.marks()) == names)
    assert site.failures() == []
