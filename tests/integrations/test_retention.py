import json
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from pyresque import config
from pyresque.admin import Admin
from pyresque.config import Retention
from pyresque.errors import ConfigurationError
from pyresque.process.outage import Outage
from pyresque.store import failed
from pyresque.worker.retention import Trimmer
from tests.support.waiting import eventually

DAY = 86400


def ago(**how_long):
    return datetime.now(UTC) - timedelta(**how_long)


def record(job_id, failed_at, args=None):
    payload = {"class": "Mark", "args": [args], "id": str(job_id)}
    date = failed_at.isoformat() if isinstance(failed_at, datetime) else failed_at
    return json.dumps({"failed_at": date, "payload": payload, "queue": "other"})


def fail(site, *records):
    site.redis.rpush("resque:failed", *records)


def kept(site):
    return [raw.decode() for raw in site.redis.lrange("resque:failed", 0, -1)]


def trim(site, retention, redis_now=None):
    trimmer = Trimmer(site.resque.store, Outage(), retention)
    while trimmer.step(redis_now or time.time()) == 0:
        pass


def test_by_default_nothing_is_deleted(site):
    fail(site, record(1, ago(days=5000)))
    site.drain()
    assert len(kept(site)) == 1


def test_old_records_go_in_any_languages_form_and_the_log_says_so(site):
    site.write("pyresque.toml", '[failed]\nmax_age = "30d"')
    undated = ["not JSON", "[]", record(0, None), record(0, "Mon Jan 05 10:00:00 IST 2015")]
    staying = [*undated * 100, *[record(1, ago(days=-400))] * 300]
    old = [record(2, "Mon Jan 05 10:00:00 UTC 2015"), record(3, "2015/01/05 10:00:00 EST")]
    old += [record(n, ago(days=31)) for n in range(500)]
    young = [record(4, f"{ago(days=30, hours=6):%F %T}"), record(5, ago(days=29))]
    fail(site, *staying, *old, *young)
    output = site.drain(TZ="UTC").output
    assert kept(site) == staying + young
    counts = re.findall(r"Deleted (\d+) failure records older than 30 d: \1 of Mark, from", output)
    assert sum(map(int, counts)) == len(old)
    assert "from 2015-01-05 10:00:00 to" in output


def test_workers_and_a_scheduler_together_keep_exactly_the_newest(site):
    site.write("pyresque.toml", "[failed]\nmax_count = 10")
    processes = [site.idle_worker(), site.scheduler()]
    fail(site, *(records := [record(n, None) for n in range(5000)]))

    def logged():
        output = "".join(process.output for process in processes)
        return sum(map(int, re.findall(r"Deleted (\d+) failure records? to keep", output)))

    eventually(lambda: logged() >= 4990)
    assert (kept(site), logged()) == (records[-10:], 4990)


def test_a_retry_between_the_look_and_the_deletion_costs_no_young_record(site, monkeypatch):
    young = [record(n, ago(days=1)) for n in range(3)]
    fail(site, record("retried", ago(days=9)), record("old", ago(days=9)), *young)
    delete, failures = failed.delete, Admin(site.resque).failed

    def retry_and_delete(*args):
        assert failures.retry(one.ref for one in failures.find(id="retried")) == 1
        return delete(*args)

    monkeypatch.setattr(failed, "delete", retry_and_delete)
    trim(site, Retention(max_age=7 * DAY))
    assert (kept(site), site.resque.size("other")) == (young, 1)


def test_a_clock_that_jumps_ahead_deletes_nothing(site):
    fail(site, record(1, ago(days=1)))
    trim(site, Retention(max_age=7 * DAY), redis_now=time.time() + 365 * DAY)
    assert len(kept(site)) == 1


@pytest.mark.parametrize("retention", [Retention(max_age=DAY), Retention(max_count=1)])
def test_a_step_is_short_in_bytes_and_works_on_a_full_redis(site, retention):
    fail(site, *(record(n, ago(days=2), ["x" * 600_000]) for n in range(6)))
    site.redis.config_set("maxmemory", 1)
    Trimmer(site.resque.store, Outage(), retention).step(time.time())
    assert site.redis.llen("resque:failed") == 4


def test_a_key_of_the_wrong_type_is_skipped(site, caplog):
    site.redis.set("resque:failed", "text")
    trim(site, Retention(DAY, 1))
    assert "Skipping the key resque:failed" in caplog.text


def retention_of(tmp_path, text):
    (path := tmp_path / "pyresque.toml").write_text(f"[Failed]\n{text}")
    return config.load(str(path)).retention


def test_the_limits_are_read_as_people_type_them(tmp_path):
    text = 'MAX_AGE = " 2 Weeks "\nmax_count = "500"'
    assert retention_of(tmp_path, text) == Retention(14 * DAY, 500)


@pytest.mark.parametrize("value", ["30", '"30"', '"6m"', '"0d"', '"-1d"', '""', "true", "1e30"])
def test_an_age_that_could_empty_the_list_is_refused(tmp_path, value):
    with pytest.raises(ConfigurationError, match=r"\[failed\] max_age"):
        retention_of(tmp_path, f"max_age = {value}")


@pytest.mark.parametrize("value", ["0", "-1", "10.000", "true", '"10.000"'])
def test_a_count_that_could_empty_the_list_is_refused(tmp_path, value):
    with pytest.raises(ConfigurationError, match=r"\[failed\].*max_count"):
        retention_of(tmp_path, f"max_count = {value}")
