"""One search over every place where a job waits, and acting on what it finds."""

import json
import time

import pytest

from pyresque import chain, group, job
from pyresque.admin import Admin, Query
from pyresque.client.call import Call
from pyresque.store import cancels
from tests.support.marks import mark, wait_at
from tests.support.records import failure_record
from tests.support.waiting import eventually


def app_jobs():
    @job("Locked", lock="one")
    def locked(tenant=None, hold=False):
        mark(tenant)
        if hold:
            wait_at()

    @job("Retried", retry=[3600])
    def retried(tenant):
        raise ConnectionError

    @job("Broken")
    def broken(tenant):
        raise ValueError("Disk Full")


@pytest.fixture
def short_steps(monkeypatch):
    """Each step of a search reads one page."""
    monkeypatch.setattr("pyresque.admin.steps.STEP_SECONDS", -1)


def payload(number, **args):
    return json.dumps({"class": "Mark", "args": [args], "id": f"j{number}"})


def states(admin, **filters):
    return sorted(match.state for match in admin.search.find(Query(**filters)))


def steps(take, between=lambda: None):
    taken = [take(None)]
    while taken[-1].cursor:
        between()
        taken.append(take(taken[-1].cursor))
    return taken


def test_one_tenant_is_found_in_every_state_and_purged(site, admin):
    site.jobs(app_jobs)
    site.push("Locked", {"hold": True})
    tokens = {}
    for tenant in (7, 70):
        names = ("Locked", "Retried", "Broken")
        tokens[tenant] = [site.push(name, {"tenant": tenant}) for name in names]
        tokens[tenant].append(site.push("Mark", {"tenant": str(tenant)}, queue="idle"))
        site.resque.enqueue_in(3600, "q", "Mark", {"tenant": tenant})
    site.worker(CONCURRENCY=2)
    everywhere = ["blocked", "failed", "queued", "scheduled", "scheduled"]
    eventually(lambda: states(admin, args={"tenant": 70}) == everywhere)

    assert states(admin, args={"tenant": 7}) == everywhere
    assert states(admin, text="disk full") == ["failed"] * 2
    assert states(admin, class_name=r"\retried") == ["scheduled"] * 2
    assert states(admin, queue="idle") == ["queued"] * 2
    assert states(admin, after=time.time() + 60) == ["scheduled"] * 4
    assert states(admin, text=tokens[7][0]) == ["blocked"]
    assert [match.state for match in admin.peek("q", offset=1)] == ["blocked"]
    listing = site.cli("search", "--arg", "tenant=7", "--state", "Blocked, failed")
    assert "Found 2 jobs (1 blocked, 1 failed)." in listing
    assert "--yes" in site.cli("search", "--arg", "tenant=7", "--delete", code=1)

    assert site.json("search", "--arg", "tenant=7", "--delete", "-y") == {"removed": 5}
    assert (states(admin, args={"tenant": 7}), states(admin)) == (
        [],
        sorted([*everywhere, "running"]),
    )
    assert [site.status(token).get("status") for token in tokens[7]] == [None, None, 3, None]
    site.open_gate()
    assert site.marked(2) == [None, 70]
    assert admin.stats().blocked == 0


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        (r"Ren\u00e9e", "RENÉE"),
        (r"REN\u00c9E", "rene\u0301e"),
        ("Renée", r"ren\u00e9e"),
        (r"https:\/\/a.test\/x", "HTTPS://a.test/x"),
        (r"Stra\u00dfe \ud83d\ude00", "STRASSE 😀"),
        (r"App\\Jobs\\Mail", r"jobs\mail"),
        (r"say \"hi\"\nnow", '"hi"\nnow'),
        (r"{\"name\":\"Ren\\u00e9e\"}", "renée"),
        ("a.*b", ".*"),
        ("x", '"value": "x"'),
    ],
)
def test_text_is_found_however_it_is_spelled(site, admin, stored, typed):
    site.push_raw(f'{{"class":"A","args":[{{"value":"{stored}"}}],"id":"1"}}', payload(2, value=""))
    assert [match.id for match in admin.search.find(Query(text=typed))] == ["1"]


def test_an_argument_is_matched_exactly(site, admin):
    values = ["Ab-7", "ab-7", "Ab-70", -7, 7.5, True, None, "é/7"]
    site.push_raw(*(payload(number, shopId=value) for number, value in enumerate(values)))
    for value in values:
        found = admin.search.find(Query(args={"shopId": value}))
        assert [match.args for match in found] == [{"shopId": value}]
    assert states(admin, args={"shopId": 7}) == []


def test_a_search_resumes_without_a_gap_or_a_repeat_while_lists_shift(site, admin, short_steps):
    site.push_raw(*(payload(number, n=number % 2) for number in range(6000)))
    for number in range(4):
        site.resque.enqueue_at(4e9 + number, "q", "Mark", {"n": number % 2})

    def shift():
        site.redis.lpop("resque:queue:q", 150)
        site.redis.rpush("resque:queue:q", payload("new", n=0))

    query = Query(args={"n": 1})
    taken = steps(lambda cursor: Admin(site.resque).search.step(query, cursor, 10**6), shift)
    ids = [match.id for step in taken for match in step.matches if match.id]
    assert len(ids) == len(set(ids)) > 2000
    assert set(ids) >= {f"j{number}" for number in range(1, 6000, 2)} & set(site.queued_ids())
    assert taken[-1].counts == {"scheduled": 2, "queued": len(ids)}
    assert (taken[0].total, taken[0].scanned) == (6004, 1)
    with pytest.raises(ValueError, match="cursor"):
        admin.search.step(query, "nonsense")


def test_thousands_of_short_lists_are_all_read(site, admin):
    for second in range(1200):
        site.resque.enqueue_at(4e9 + second, "q", "Mark")
        site.push_raw(payload(second), queue=f"q{second}")
    assert states(admin) == ["queued"] * 1200 + ["scheduled"] * 1200


def test_a_purge_beside_workers_counts_only_what_it_deleted(site, admin):
    site.push_raw(*(payload(number, value=number % 2) for number in range(12000)))
    worker = site.worker(BURST=1)
    site.marked(1)
    deleted = admin.search.act("delete", Query(args={"value": 1}))
    assert worker.finish() == 0
    assert (site.marks().count(0), site.marks().count(1) + deleted) == (6000, 6000)


def test_retries_keep_their_order_and_leave_out_what_came_later(site, admin, short_steps):
    then = "2020-01-01T00:00:00+00:00"
    names = ("Mark", "Other")
    records = [
        failure_record(f"j{number}", names[number % 2], failed_at=then) for number in range(3000)
    ]
    site.redis.rpush("resque:failed", *records)

    def others_act():
        site.redis.lrem("resque:failed", 1, records[len(site.queued_ids()) // 250 * 2 - 1])
        site.redis.rpush(
            "resque:failed", failure_record("late", failed_at="2021-01-01T00:00:00+00:00")
        )

    query = Query(class_name="Mark", as_of=1.6e9)
    taken = steps(lambda cursor: admin.search.act_step("retry", query, cursor), others_act)
    assert taken[-1].count == 1500
    assert site.queued_ids() == [f"j{number}" for number in range(0, 3000, 2)]


def test_delayed_jobs_are_run_soonest_first_and_others_are_left(site, admin):
    for number in (2, 1, 0):
        site.resque.enqueue_in(3600 + number, "q", "Mark", {"value": f"go {number}"})
    token = site.resque.enqueue_in(3600, "q", "Mark", {"value": "go 3"}, track=True)
    site.resque.enqueue_in(3600, "q", "Mark", {"value": "stay"})
    site.redis.rpush("resque:failed", failure_record("go"))
    assert site.json("search", "go", "--run", "-y") == {"queued": 4}
    site.drain()
    assert (site.marks(), site.status(token)["status"]) == ([f"go {n}" for n in range(4)], 4)
    assert states(admin) == ["failed", "scheduled"]


def test_retrying_all_leaves_out_cancelled_jobs_unless_asked(site, admin):
    cancelled = [failure_record(name, exception="pyresque.JobCancelled") for name in "xy"]
    cancelled.append(
        failure_record("z", exception="Resque_Job_DirtyExitException")
    )  # killed under PHP
    cancels.confirm(site.resque.store, b"q", b'{"class":"Mark","id":"z"}')
    site.redis.rpush("resque:failed", failure_record("a"), *cancelled, failure_record("b"))
    assert admin.search.act("retry", Query(class_name="Mark")) == 2
    assert "Left out 3 cancelled jobs" in site.cli("failed", "retry", "--all", "-y")
    assert [failure.state for failure in admin.failed.latest()] == ["cancelled"] * 3
    assert site.json("failed", "retry", "z") == {"retried": 1}
    assert site.json("failed", "retry", "--all", "--include-cancelled", "-y") == {"retried": 2}
    assert site.queued_ids() == list("abzxy")


def test_a_ref_names_one_of_equal_jobs_once(site, admin):
    site.push_raw(*['{"class":"Mark","args":[{"value":"%s"}]}' % ("x" * 500)] * 3)
    site.push_raw(payload(1))
    for _ in range(3):
        site.resque.enqueue_at(4e9, "q", "Mark", {"value": "later"})
    delayed, queued = admin.delayed.soonest()[0].ref, admin.peek("q")
    assert site.json("show", queued[1].ref)["args"] == {"value": "x" * 500}
    assert admin.search.detail(delayed).due == 4e9
    site.redis.lpop("resque:queue:q")
    refs = [delayed, queued[1].ref, queued[3].ref, "nonsense"]
    assert admin.search.act_on("retry", refs) == 0
    assert admin.search.act_on("delete", refs) == 3
    assert admin.search.act_on("delete", [queued[3].ref]) == 0
    assert states(admin) == ["queued", "scheduled", "scheduled"]


def test_a_deleted_job_frees_its_twin_and_fails_its_flow(site, admin):
    first = site.resque.enqueue("q", "Mark", {"value": "gone"}, unique=True)
    members = group([Call("q", "Mark", {"value": value}) for value in ("gone", "stays")])
    token = chain(members, Call("q", "Mark", {"value": "next"})).enqueue(client=site.resque)
    assert admin.search.act("delete", Query(text="gone")) == 2
    assert site.resque.enqueue("q", "Mark", {"value": "gone"}, unique=True) != first
    site.drain()
    assert site.marks() == ["stays", "gone"]
    assert "was dequeued" in admin.show(token).error


@pytest.mark.parametrize(
    "words", [(), ("",), ("--arg", "tenant="), ("x", "--state", "running"), ("x", "--retry")]
)
def test_a_purge_that_is_unclear_is_refused(site, words):
    site.push("Mark", {"value": "x"})
    site.cli("search", *words, "--delete", "--yes", code=2)
    assert site.resque.size("q") == 1


def test_memory_does_not_grow_with_the_failed_list(site):
    """In a process of its own, where no table that earlier tests have filled can grow meanwhile."""

    @site.module("peak.py")
    def _():
        import sys
        import tracemalloc

        from pyresque.admin import Admin, steps

        steps.STEP_SECONDS = 600  # or a slow step would hold one page at a time, and not two
        admin = Admin()
        tracemalloc.start()
        assert admin.failed.retry(one.ref for one in admin.failed.find(id="j5")) == 1
        assert admin.show("j6").state == "failed"
        assert admin.cleanup(-1e9).failures == int(sys.argv[1]) - 1
        print(tracemalloc.get_traced_memory()[1])

    def peak_with(count):
        site.redis.rpush("resque:failed", *(failure_record(f"j{n}") for n in range(count)))
        script = site.start("python", "peak.py", str(count))
        assert script.finish() == 0
        return int(script.output)

    assert peak_with(12_000) < peak_with(4_000) + 120_000


def test_one_group_has_all_spellings_of_a_class(site, admin):
    site.redis.rpush(
        "resque:failed",
        failure_record("a", "Boom"),
        failure_record("b", "boom"),
        failure_record("c", "Z"),
    )
    assert [group.count for group in admin.failed.groups()] == [2, 1]
    site.redis.rpush("resque:failed", failure_record("d", r"\Boom"))
    groups = admin.failed.groups()
    assert [(g.class_name, g.count, g.latest.id) for g in groups] == [
        ("Boom", 3, "d"),
        ("Z", 1, "c"),
    ]
    site.redis.lpop("resque:failed", 3)
    assert [group.count for group in admin.failed.groups()] == [1]
