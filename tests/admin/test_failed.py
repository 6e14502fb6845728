import random
from concurrent.futures import ThreadPoolExecutor

from pyresque import current_job, job
from pyresque.admin import Admin
from tests.support.marks import mark
from tests.support.records import failure_record

OLD_DATE = "Thu Jan 01 04:21:26 UTC 2015"


def test_a_retry_keeps_the_id_and_resets_the_attempts(site):
    @site.jobs
    def _():
        from pathlib import Path

        @job("Flaky", retry=[0])
        def flaky():
            mark(current_job().attempt)
            assert Path("gate").exists()

    token = site.push("Flaky")
    site.drain()
    assert "AssertionError" in site.cli("failed", "show", token)
    assert site.json("failed", "retry", token) == {"retried": 1}
    assert (site.status(token)["status"], site.redis.ttl(f"resque:job:{token}:status")) == (1, -1)
    site.open_gate()
    site.drain()
    assert (site.marks(), site.status(token)["status"], site.failures()) == ([1, 2, 1], 4, [])
    assert "No failed job" in site.cli("failed", "retry", token, code=1)


def test_failures_are_chosen_by_class_queue_or_age(site):
    records = [
        failure_record("a", r"\App\X"),
        failure_record("b", queue="other"),
        failure_record("c", failed_at=OLD_DATE),
    ]
    site.redis.rpush("resque:failed", *records, failure_record("d"))
    assert [failure["id"] for failure in site.json("failed")] == list("dcba")
    assert [failure["id"] for failure in site.json("failed", "list", "--queue", "other")] == ["b"]
    assert site.json("failed", "retry", "--class", r"app\x", "-y") == {"retried": 1}
    assert site.json("failed", "remove", "--older-than", "500 Weeks", "-y") == {"removed": 1}
    assert [failure["payload"]["id"] for failure in site.failures()] == ["b", "d"]
    assert site.queued_ids() == ["a"]


def test_nothing_is_destroyed_without_a_choice_and_a_yes(site):
    site.redis.rpush("resque:failed", failure_record("a"))
    site.cli("failed", "remove", "--yes", code=2)
    assert "--yes" in site.cli("failed", "remove", "--all", code=1)
    assert len(site.failures()) == 1


def test_damaged_records_are_listed_as_text_and_survive_a_retry(site):
    damaged = [b"", b"\xff", b"[]", b'{"payload":null}', b"[" * 5000, b'{"error":"\\ud800"}']
    damaged += [failure_record("odd", failed_at=[], backtrace=7, queue=None).encode()]
    site.redis.rpush(
        "resque:failed", *damaged, failure_record("a", "[red]\x1b[2J", error="\x1b]0;x\x07")
    )
    listing = (
        site.cli("failed") + site.cli("failed", "show", "a") + site.cli("failed", "show", "odd")
    )
    assert "\x1b" not in listing
    assert r"[red]\x1b[2J" in listing
    assert site.json("failed", "retry", "--all", "-y") == {"retried": 1}
    assert site.redis.lrange("resque:failed", 0, -1) == damaged
    assert site.json("failed", "remove", "--all", "-y") == {"removed": len(damaged)}


def test_a_payload_that_was_only_too_large_can_be_retried(site):
    token = site.push("Mark", {"value": "x" * 2000})
    site.drain(MAX_PAYLOAD=1000)
    assert site.json("failed", "retry", token) == {"retried": 1}
    site.drain()
    assert site.status(token)["result"] == "x" * 2000


def test_operators_at_once_never_retry_the_wrong_job_or_one_twice(site):
    site.redis.rpush("resque:failed", *(failure_record(f"j{number}") for number in range(3000)))
    listed = Admin(site.resque).failed.find()
    choices = [random.Random(seed).sample(listed, 900) for seed in range(4)]
    with ThreadPoolExecutor(4) as operators:
        counts = operators.map(lambda c: Admin(site.resque).failed.retry(f.ref for f in c), choices)
    chosen = {failure.id for choice in choices for failure in choice}
    assert (sum(counts), sorted(site.queued_ids())) == (len(chosen), sorted(chosen))
    assert [failure["payload"]["id"] for failure in site.failures()] == [
        failure.id for failure in reversed(listed) if failure.id not in chosen
    ]


def test_searching_and_grouping_follow_the_list_as_it_changes(site):
    failures = Admin(site.resque).failed
    site.redis.rpush(
        "resque:failed",
        failure_record("a"),
        failure_record("b", error="Disk Full"),
        failure_record("c", "Z"),
    )
    [found] = failures.find(search="full disk")
    site.redis.lpop("resque:failed")
    site.redis.rpush("resque:failed", failure_record("d", "Z"), failure_record("e", "Z"))
    assert failures.detail(found.ref).id == "b"
    groups = failures.groups()
    assert [(g.class_name, g.count, g.latest.id) for g in groups] == [
        ("Z", 3, "e"),
        ("Mark", 1, "b"),
    ]


def test_a_failed_job_without_an_id_goes_by_its_ref(site):
    site.push_raw('{"class":"Fail","args":[{"message":"nameless"}]}')
    site.drain()
    assert "None" not in site.cli("failed")
    [match] = site.json("search", "nameless")["matches"]
    assert site.json("failed", "retry", match["ref"]) == {"retried": 1}
    assert site.resque.size("q") == 1
