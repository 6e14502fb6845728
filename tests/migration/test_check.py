"""`pyresque check` and `pyresque doctor`."""

import json
import time

from pyresque import Resque
from pyresque.admin import Admin
from pyresque.migration import other_formats, server_checks
from pyresque.migration.doctor import examine
from tests.support.migration import payload, route, snapshot

JOBS = r"""
    print("importing")

    @job(r"App\Resize", retry=[1, 30])
    def resize(width: int): ...
"""


def findings(site, subject, **variables):
    found = examine(Admin(site.resque), variables)
    return [(one.level, one.text) for one in found if one.subject == subject]


def test_check_shows_handlers_misfits_and_policies_and_changes_nothing(site):
    site.jobs(JOBS)
    site.push(r"App\Resize", {"width": "007"})
    misfit = site.push(r"\app\resize", {"width": "wide"})
    site.resque.enqueue_in(60, "q", r"App\Resize", {})
    site.resque.enqueue_in(60, "other", r"App\Resize", {})
    site.resque.enqueue_in(60, "q", "Mail", {}, bundle=True, retry=[5], track=True)
    site.redis.rpush("resque:failed", b'{"payload":%b,"queue":"q"}' % payload("\x1b[2J", 1), b"[")
    site.push_raw(b"\xff")
    before = snapshot(site)

    output = site.cli("check", "q", code=1)
    assert f"App\\Resize, 1 job such as {misfit}: Argument 'width' does not fit" in output
    assert "No handler for 2 of 3 classes" in output
    assert "\x1b" not in output
    report = json.loads(site.cli("check", "q", "--json", code=1).removeprefix("importing"))
    assert [list(one.values())[:-1] for one in report["classes"]] == [
        ["\x1b[2J", None, 0, 0, 1, ["none"]],
        [r"App\Resize", "jobs.resize", 2, 1, 0, ["after 1, 30 s (@job)"]],
        ["Mail", None, 0, 1, 0, ["after 5 s (payload)"]],
    ]
    assert report["classes"][1]["misfits"][1]["error"] == "Argument 'width' is missing."
    assert (report["not_jobs"], snapshot(site)) == (1, before)


def test_check_passes_when_only_phps_classes_lack_a_handler(site):
    assert "no queue named q" in site.cli("check", "q", code=1)
    site.push_raw(payload("Mark", 1), payload("Other", 2), payload("Other", 3))
    report = site.json("check", "q", "--ignore-unknown", "--limit", "2")
    assert (report["ok"], report["partial"], len(report["classes"])) == (True, True, 2)


def test_check_lists_ignored_keys_and_tries_lock_keys(site):
    site.jobs("""
        @job("Purge")
        def purge(user_id=None, dry_run=False): ...

        @job("Locked", lock="user:{user_id}")
        class Locked(Job):
            def perform(self): ...
    """)
    site.push("Purge", {"userId": 7, "uid": 7})
    site.push("Purge", {"0": 7, "s_time": 1})
    site.push("Locked", {"userId": 7})
    assert site.json("check", "q")["ignored"] == {"Purge": ["uid", "s_time"]}
    site.push("Locked", {"uid": 7})
    output = site.cli("check", "q", code=1)
    assert "Purge ignores the keys 'uid', 's_time'" in output
    assert "php-resque-ex" in output
    assert "Locked, 1 job such as" in output


def test_another_forks_payload_is_named_and_never_run(site):
    def levels():
        found = list(other_formats.findings(Admin(site.resque)))
        assert all("mjphaynes/php-resque" in one.text for one in found)
        return [one.level for one in found]

    site.push("Pid")
    assert levels() == []
    site.push_raw('{"id":"x","class":"Mark","data":{"value":90}}')
    assert levels() == ["problem"]
    assert "mjphaynes/php-resque" in site.cli("doctor", code=1)
    assert "mjphaynes/php-resque" in site.cli("check", "q", code=1)
    site.drain()
    [failure] = site.failures()
    assert "mjphaynes/php-resque" in failure["error"]
    assert (site.marks(), levels()) == ([], ["warning"])


def test_doctor_exits_by_what_it_finds_and_changes_nothing(site, start_redis):
    assert "No delayed job is overdue" in site.cli("doctor")
    site.push("Mark")
    before = snapshot(site)
    assert "Nobody serves q, which holds 1 job." in site.cli("doctor", code=1)
    assert snapshot(site) == before

    guarded = start_redis("--requirepass", "right")
    site.env["REDIS_BACKEND"] = f"redis://:s3cret@{guarded.address}"
    output = site.cli("doctor", "--json", code=3)
    assert [one["subject"] for one in json.loads(output)] == ["connection"]
    assert "s3cret" not in output


def test_doctor_finds_jobs_under_another_prefix_or_database(site):
    address = site.env["REDIS_BACKEND"]
    Resque(address, prefix="app").enqueue("q", "A")
    Resque(address, database=3).enqueue_in(60, "q", "A")
    site.redis.set("shop:queues", "another program's")
    site.redis.zadd("resque:_schdlr_", {"1": 1})
    first, second = findings(site, "elsewhere")
    assert first[1].startswith("Database 0, prefix app: holds 1 job.")
    assert second[1].startswith("Database 3, prefix resque: holds 0 jobs and delayed ones.")
    assert "resque:_schdlr_" in findings(site, "php-resque-ex")[0][1]
    assert "Use PREFIX" in findings(site, "settings", REDIS_NAMESPACE="app")[0][1]


def test_doctor_sees_both_languages_on_one_queue_and_a_target_with_no_worker(site):
    site.push_raw(payload("A", 1), queue="mail")
    route(site, {"*": "{queue}_py"}, "mail")
    site.redis.sadd("resque:workers", "web:1:mail,q")
    site.idle_worker()
    unserved, shared = findings(site, "queues")
    assert unserved == ("problem", "Nobody serves mail_py, which holds 1 job.")
    assert shared[1].startswith("PHP and Python workers both serve q,")


def test_doctor_sees_overdue_jobs(site):
    past = int(time.time()) - 7200
    site.redis.zadd("resque:delayed_queue_schedule", {past: past})
    site.redis.zadd("resque:pyresque:1:waiting", {"a retry": past * 1000})
    plain, retry = findings(site, "scheduler")
    assert plain[1].startswith("A delayed job is 2 h overdue. No scheduler")
    assert (retry[0], "pyresque handback" in retry[1]) == ("problem", True)


def test_doctor_judges_eviction_persistence_and_version(site):
    def levels(**facts):
        usual = {"redis_version": "7.2.0", "role": "master", "maxmemory_policy": "noeviction"}
        found = server_checks.health(site.resque.store, usual | facts)
        return {one.subject: one.level for one in found if one.level != "ok"}

    assert levels(aof_enabled="1", maxmemory_policy="allkeys-lru", maxmemory="0") == {}
    assert levels(redis_version="4.0.14") == {"version": "problem", "persistence": "warning"}
    assert levels(maxmemory="100", used_memory="95")["eviction"] == "warning"
    assert levels(rdb_last_bgsave_status="err")["persistence"] == "problem"
    site.redis.config_set("maxmemory", "1gb")
    site.redis.config_set("maxmemory-policy", "allkeys-lru")
    assert findings(site, "eviction")[0][0] == "problem"


def test_doctor_does_without_the_commands_that_a_server_withholds(start_redis):
    hidden = ("INFO", "CONFIG", "EVAL")
    server = start_redis(*(word for name in hidden for word in ("--rename-command", name, "")))
    found = {one.subject: one.level for one in examine(Admin(Resque(server.address)), {})}
    assert found == {"connection": "ok", "version": "warning", "scripts": "problem"}
