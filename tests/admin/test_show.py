"""One view of a job, of a flow, and what both keep hidden."""

import json

import pytest

from pyresque import chain, current_job, group, job
from pyresque.admin import Query
from pyresque.client.call import Call
from pyresque.store import cancels
from tests.support.marks import mark, wait_at
from tests.support.records import failure_record
from tests.support.waiting import PATIENCE, eventually

SECRET = "hunter2-xyzzy"


def test_a_job_is_followed_through_its_attempts_without_its_prefix(site, admin):
    @site.jobs
    def _():
        @job("Export", retry=[3600])
        def export(account):
            if current_job().attempt == 1:
                current_job().checkpoint({"page": 3})
                raise ConnectionError("no route")
            current_job().progress("half")
            wait_at()
            return "done"

    token = site.resque.enqueue("q", "Export", {"account": 7}, track=True, status_prefix="shop")
    admin.pauses.pause("q")
    assert admin.show(token).waits_for == "its queue to be resumed"
    admin.pauses.resume("q")
    site.worker()
    eventually(lambda: admin.show(token).attempts)
    eventually(lambda: admin.show(token).state != "running")  # the history may be written first
    shown = admin.show(token)
    assert (shown.state, shown.waits_for, shown.attempt) == ("scheduled", "its next attempt", 2)
    assert shown.due == pytest.approx(shown.attempts[0].started + 3600, abs=60)
    printed = site.cli("show", token)
    assert ["ConnectionError: no route" in printed, '{"page": 3}' in printed] == [True, True]

    assert admin.search.act_on("run", [shown.ref]) == 1
    eventually(lambda: admin.show(token).progress == "half")
    shown = admin.show(f"shop_{token}")
    assert (shown.id, shown.state) == (token, "running")
    assert (shown.args, shown.checkpoint) == ({"account": 7}, {"page": 3})
    assert shown.worker == admin.workers.all()[0].id

    site.open_gate()
    eventually(lambda: len(admin.show(token).attempts) == 2)
    site.resque.wait(token, PATIENCE, prefix="shop")
    for shown in (admin.show(token), admin.show(f"shop_{token}")):
        assert (shown.state, shown.result, shown.status_prefix) == ("complete", "done", "shop")
        assert [attempt.outcome for attempt in shown.attempts] == ["retry", "done"]
    assert site.json("status", token)["result"] == "done"


def test_a_status_that_php_wrote_is_found_under_any_prefix(site, admin):
    site.redis.set("resque:job:my_sh*p_abc:status", '{"status":4,"updated":1700000000}')
    assert (admin.show("abc").state, admin.show("abc").status_prefix) == ("complete", "my_sh*p")
    assert [admin.show(other) for other in ("bc", "a*", "???")] == [None] * 3


def test_a_failed_flow_is_listed_explained_and_carried_on(site, admin):
    @site.jobs
    def _():
        from pathlib import Path

        from samples import mark_value

        @job("Import")
        def start():
            rows = group(row.prepare(number) for number in range(4))
            return chain(mark_value.prepare("first"), rows, mark_value.prepare("last"))

        @job("Row")
        def row(number):
            assert number % 2 or Path("gate").exists(), f"row {number} is bad"

    token, stranger = site.push("Import"), site.push("Fail")
    site.drain(QUEUE="*")
    [flow] = site.json("flows")
    expected = {"token": token, "state": "failed", "class_name": "Import", "total": 6}
    assert (expected | {"complete": 3, "failed": 2}).items() <= flow.items()
    detail = admin.flows.show(token)
    assert [(s.classes, s.state, s.jobs, s.complete, s.failed) for s in detail.steps] == [
        (["Mark"], "complete", 1, 1, 0),
        (["Row"], "failed", 4, 2, 2),
        (["Mark"], "waiting", 1, 0, 0),
    ]
    member = detail.failed_members[0]
    assert (admin.show(member.id).flow, admin.show(token).is_flow) == (flow["id"], True)
    assert "AssertionError: row 2 is bad" in site.cli("flows", "show", member.id)
    assert f"pyresque flows retry {token}" in site.cli("failed", "retry", token, code=1)

    assert site.json("flows", "retry", token) == {"retried": 2}
    assert [(one.state, one.failed) for one in admin.flows.latest()] == [("running", 0)]
    assert admin.flows.retry(token) == 0
    site.open_gate()
    site.drain(QUEUE="*")
    assert (site.status(token)["result"], admin.flows.count()) == ("last", 0)
    assert [failure["payload"]["id"] for failure in site.failures()] == [stranger]


def test_a_flow_is_cancelled_whether_it_runs_or_has_failed(site, admin):
    running = group([Call("idle", "Mark"), Call("idle", "Echo")]).enqueue(client=site.resque)
    failed = chain(Call("q", "Mark"), Call("q", "Echo")).enqueue(client=site.resque)
    [step] = admin.flows.show(running).steps
    assert (step.classes, step.state, step.jobs) == (["Mark", "Echo"], "running", 2)

    member = admin.peek("q")[0].id
    assert admin.cancel(member) == 1
    assert [one.state for one in admin.flows.show(failed).failed_members] == ["cancelled"]
    assert admin.flows.retry(failed) == 0
    assert admin.flows.retry(failed, include_cancelled=True) == 1
    assert (admin.show(failed).state, admin.show(member).state) == ("running", "queued")
    assert admin.cancel(member) == 1

    assert [flow.token for flow in admin.flows.latest()] == [failed, running]
    assert site.json("flows", "cancel", running, "-y") == {"cancelled": 1}
    assert (admin.flows.cancel(failed), admin.flows.cancel(failed)) == (True, False)
    assert [admin.show(token).state for token in (running, failed)] == ["cancelled"] * 2
    assert (admin.flows.count(), admin.stats().pending) == (0, 0)


def test_secrets_are_masked_everywhere_but_in_what_is_stored(site, admin):
    @site.jobs
    def _():
        @job("Login", lock="{password}")
        def login(password, user):
            mark(password)
            current_job().progress(f"trying {password}")
            if user == "holder":
                wait_at()
            raise ValueError(f"{password} was refused")

    args = {"password": SECRET, "user": "ann"}
    failed = site.push("Login", args)
    running, blocked = site.push("Login", args | {"user": "holder"}), site.push("Login", args)
    queued = site.push("Login", args, queue="idle")
    site.resque.enqueue_in(3600, "q", "Login", args)
    site.worker(CONCURRENCY=2)
    eventually(lambda: admin.stats().blocked == 1 and len(site.marks()) == 2)
    eventually(lambda: admin.show(running).progress)

    def views(admin):
        return [
            *map(admin.show, (failed, running, blocked, queued)),
            *admin.search.find(Query()),
            *(admin.status(running), admin.peek("q"), admin.blocked_keys(), admin.workers.all()),
            *(admin.delayed.soonest(), admin.failed.latest(), admin.failed.groups()),
            admin.failed.detail(admin.failed.latest()[0].ref),
        ]

    assert [view for view in views(admin) if SECRET in repr(view)] == []
    assert [view for view in views(admin.revealing()) if SECRET not in repr(view)] == []
    for words in (("show", failed), ("search", "ann", "--json"), ("failed",), ("delayed",)):
        assert SECRET not in site.cli(*words)
    assert SECRET in site.cli("show", failed, "--reveal")

    for guess in (Query(text="hunter"), Query(args={"password": SECRET})):
        assert admin.search.step(guess).count == admin.search.act("delete", guess) == 0
        assert admin.revealing().search.step(guess).count == 5
    assert admin.search.act("retry", Query(text="was refused")) == 1
    site.open_gate()
    assert site.marked(4) == [SECRET] * 4


def test_added_names_are_masked_too(site):
    site.write("pyresque.toml", '[mask]\nnames = ["iban"]\n')
    token = site.push("Mark", {"iban": "DE02 1203", "user": "ann"})
    assert site.json("show", token)["args"] == {"iban": "[hidden]", "user": "ann"}


def test_shared_flags_go_before_or_after_the_command(site):
    site.redis.rpush("shop:failed", json.dumps({"payload": {"class": "A", "id": "a"}}))
    for words in (
        ("--prefix", "shop", "failed"),
        ("failed", "--prefix=shop"),
        ("failed", "--prefix", "shop", "list"),
        ("--prefix", "other", "failed", "list", "--prefix", "shop"),
    ):
        assert [failure["id"] for failure in site.json(*words)] == ["a"]
    listing = site.cli("--help")
    assert ["Migrating from PHP" in listing, "─ Commands" in listing] == [True, False]


def test_a_secret_that_an_earlier_step_passed_on_is_masked(site, admin):
    @site.jobs
    def _():
        @job("Connect")
        def connect(password):
            return f"logged in with {password}"

        @job("Use")
        def use(previous):
            raise ValueError(f"cannot use {previous}")

    steps = Call("q", "Connect", {"password": SECRET}), group([Call("q", "Use"), Call("b", "Use")])
    chain(*steps).enqueue(client=site.resque)
    site.drain()
    [failure] = admin.failed.latest()

    def views(admin):
        found = admin.search.find(Query())
        return [admin.show(failure.id), admin.failed.detail(failure.ref), admin.peek("b"), *found]

    assert admin.peek("b")[0].args == {"previous": "[hidden]"}
    assert [SECRET in repr(view) for view in views(admin)] == [False] * 5
    assert [SECRET in repr(view) for view in views(admin.revealing())] == [True] * 5
    assert admin.search.step(Query(text=SECRET)).count == 0

    [raw] = site.resque.items("b")  # as it would be, had php-resque's worker run the first step
    site.redis.lset("resque:queue:b", 0, raw.replace(b',"previous_has_secret":true', b""))
    assert admin.peek("b")[0].args == {"previous": "logged in with [hidden]"}


def test_a_flow_ends_when_its_status_does(site, admin):
    @site.jobs
    def _():
        from samples import mark_value

        @job("Import")
        def start():
            return chain(mark_value.prepare("only"))

    token = site.push("Import")
    site.drain(QUEUE="*")
    later = site.status(token) | {"updated": site.status(token)["updated"] + 600}
    site.redis.set(f"resque:job:{token}:status", json.dumps(later))
    shown = admin.show(token)
    assert (shown.state, shown.class_name, shown.ended) == ("complete", "Import", later["updated"])


def test_an_untracked_job_that_completed_on_a_retry_stays_complete(site, admin):
    @site.jobs
    def _():
        job("Flaky", retry=[0])(lambda: 1 / (current_job().attempt - 1))

    job_id = site.push("Flaky", track=False)
    site.drain()
    site.redis.delete("resque:pyresque:1:history")  # as a thousand later runs do
    shown = admin.show(job_id)
    assert (shown.state, len(shown.attempts)) == ("complete", 2)


def test_a_job_that_was_cancelled_while_running_has_its_traceback_and_its_ref(site, admin):
    fields = {"exception": "pyresque.JobCancelled", "backtrace": ["in wait_at"]}
    record = failure_record("a", failed_at="2020-01-01T00:00:00+00:00", **fields)
    site.redis.rpush("resque:failed", record)
    payload = json.loads(record)["payload"]
    cancels.confirm(site.resque.store, b"q", json.dumps(payload).encode())
    shown = admin.show("a")
    assert (shown.state, shown.backtrace, bool(shown.ref)) == ("cancelled", ["in wait_at"], True)

    cancels.confirm(site.resque.store, b"q", json.dumps(payload | {"queue_time": 9}).encode())
    assert (admin.show("a").queued_at, admin.show("a").ref) == (9, None)  # another with its id


def test_a_secret_by_position_is_masked_without_the_app(site, admin):
    @site.jobs
    def _():
        @job("Login")
        def login(user, password):
            raise ValueError(f"{password} was refused")

    site.push("Login", ["ann", SECRET])
    site.drain()
    site.push("login", {"0": "ann", "1": SECRET})
    queued, failed = admin.search.find(Query())
    assert (queued.args, failed.args) == ({"0": "ann", "1": "[hidden]"}, ["ann", "[hidden]"])
    assert SECRET not in repr(admin.show(failed.id)) + site.cli(
        "run", "Login", f'["a","{SECRET}"]', code=1
    )
    assert admin.revealing().show(failed.id).args == ["ann", SECRET]


def test_every_list_gives_the_record_that_show_adds_to(site, admin):
    site.push_raw(*(json.dumps({"class": "Mark", "id": f"q{n}"}) for n in range(2500)))
    site.redis.rpush("resque:failed", *(failure_record(f"f{n}") for n in range(2500)))
    assert [one.id for one in admin.peek("q", 2, 1999)] == ["q1999", "q2000"]
    assert [one.id for one in admin.failed.latest(2, 2499)] == ["f0"]
    assert admin.peek("q", 2, 2500) == admin.failed.latest(2, 2500) == []
    for [listed] in (admin.peek("q", 1, 7), admin.failed.latest(1, 7)):
        shown = admin.show(listed.id)
        shown.waits_for = None
        assert [shown] == [listed] == list(admin.search.find(Query(ids=[listed.id])))
