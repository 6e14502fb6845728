"""An action on many jobs reaches those that were meant, and says which it did not reach."""

import pytest

from pyresque import chain, group, job
from pyresque.admin import MoreThanConfirmed, Query
from pyresque.cli import console, daemon
from pyresque.client.call import Call
from pyresque.store import cancels, flows
from tests.support.marks import mark, wait_at
from tests.support.waiting import eventually


def test_the_failed_jobs_of_a_cancelled_flow_are_not_retried_in_bulk(site, admin, cli):
    @site.jobs
    def _():
        @job("Row")
        def row(tenant):
            raise ValueError("bad row")

    rows = [Call(queue, "Row", {"tenant": 55}) for queue in ("q", "idle")]
    token, other = group(rows).enqueue(client=site.resque), site.push("Row", {"tenant": 55})
    site.drain()
    assert admin.failed.summary().counts == {"failed": 2}
    assert admin.flows.cancel(token)
    assert admin.failed.summary().counts == {"failed": 1, "cancelled": 1}

    said = cli("search", "--arg", "tenant=55", "--retry", "-y")
    assert "Left out 1 cancelled job" in said and "Retried 1 job." in said
    assert "Retried 0 jobs." in cli("failed", "retry", "--class", "Row", "-y")
    assert admin.search.act("retry", Query(class_name="Row")) == 0
    assert site.queued_ids() == [other]
    member = admin.show(admin.failed.latest()[0].id)
    assert (member.state, member.full_error) == ("cancelled", "ValueError: bad row")
    assert "Retried 1 job." in cli("failed", "retry", "--all", "--include-cancelled", "-y")


@pytest.mark.parametrize("fails_first", [True, False])
def test_a_python_job_that_fails_around_a_cancel_counts_as_cancelled(site, admin, fails_first):
    @site.jobs
    def _():
        @job("Import")
        def start():
            return group([row.prepare()])

        @job("Row")
        def row():
            mark("started")
            wait_at()
            raise ValueError("bad row")

    token = site.push("Import")
    site.worker(QUEUE="*")
    site.marked(1)
    flow = next(flows.of_token(site.resque.store, token)).id
    if not fails_first:  # a cancel that has ended the flow, and has yet to stop its jobs
        cancels.begin(site.resque.store, f"flow-{flow}-")
        assert flows.cancel(site.resque.store, flow)
    site.open_gate()
    eventually(site.failures)
    assert admin.flows.cancel(flow) == fails_first
    assert [(one.exception, one.state) for one in admin.failed.latest()] == [
        ("ValueError", "cancelled")
    ]


def test_a_repeated_filter_is_refused(site, cli):
    site.push("Mark", {"tenant": 70, "shop": 1})
    for words in (
        ("search", "--delete", "-y", "--arg", "tenant=8", "--arg", "tenant=70"),
        ("search", "--delete", "-y", "--queue", "a", "--queue=q"),
        ("failed", "remove", "--class", "A", "--class", "B"),
        ("failed", "--queue", "a", "--queue", "b"),
        ("trends", "--queue", "a", "--queue", "b"),
    ):
        assert "is given twice" in cli(*words, code=2)
    both = ("--arg", "tenant=70", "--arg", "shop=1", "--state", "failed", "--state", "queued")
    assert "Found 1 queued job." in cli("search", *both)


def test_a_worker_refuses_a_repeated_flag(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["pyresque-worker", "--queue", "a", "--queue", "b"])
    with pytest.raises(SystemExit):
        daemon.read_settings("")
    assert "--queue is given twice" in capsys.readouterr().err


def test_a_name_matches_at_the_top_level_and_a_path_inside(site, admin):
    own = site.push("Mark", {"tenant": 7})
    shared = site.push("Mark", {"tenant": 8, "share_with": {"tenant": 7}})
    dotted = site.push("Mark", {"share_with.tenant": "7"})
    listed = site.push("Mark", {"items": [{"tenant": 9}, {"tenant": 7}]}, id="x", queue_time=1)
    for path, expected in (
        ("tenant", {own}),
        ("share_with.tenant", {shared, dotted}),
        ("items.1.tenant", {listed}),
        ("items.0.tenant", set()),
    ):
        assert {match.id for match in admin.search.find(Query(args={path: 7}))} == expected


def test_a_purge_names_the_matching_jobs_that_are_running(site, admin, cli):
    @site.jobs
    def _():
        @job("Step")
        def step(tenant):
            wait_at()

    chain(*[Call("q", "Step", {"tenant": 56})] * 2).enqueue(client=site.resque)
    site.worker()
    eventually(lambda: admin.stats().working)
    [running] = admin.search.running(Query(args={"tenant": 56}))
    said = cli("search", "--arg", "tenant=56", "--delete", "-y")
    assert f"1 matching job still running: {running.id}" in said and "flows cancel" in said
    assert "running" not in cli("search", "--arg", "tenant=57", "--delete", "-y")
    assert "running" not in cli("failed", "remove", "--class", "Step", "-y")


def test_a_dead_end_says_where_to_go_on(site, admin, cli):
    @site.jobs
    def _():
        @job("Sync", retry=[3600])
        def sync():
            raise OSError("no route")

    token = site.push("Sync", track=False)
    site.drain()
    assert admin.search.act("delete", Query(ids=[token])) == 1
    assert "pyresque show" in cli("search", token)
    said = cli("show", token, code=1)
    assert "made 1 attempt, but is no longer stored" in said and "OSError: no route" in said
    for command in ("trends", "history"):
        assert "PHP workers are left out" in cli(command)


@pytest.mark.parametrize("command", [("delayed", "remove"), ("search", "--delete")])
def test_deleting_a_tracked_delayed_job_means_one_thing(site, admin, cli, command):
    token = site.resque.enqueue_in(3600, "q", "Mark", track=True)
    cli(*command, token, "--yes")
    assert (site.status(token), admin.show(token), admin.delayed.count()) == ({}, None, 0)


@pytest.mark.parametrize("action", ["--delete", "--run"])
@pytest.mark.parametrize("agrees_again", [False, True])
def test_jobs_that_come_while_it_asks_need_a_second_yes(
    site, admin, cli, monkeypatch, action, agrees_again
):
    questions = []

    def answer(question, _yes):
        questions.append(question)
        if len(questions) == 1:
            for _ in range(3):
                site.resque.enqueue_in(60, "q", "Mark", {"tenant": 7})
        elif not agrees_again:
            console.fail("No.")

    site.resque.enqueue_in(3600, "q", "Mark", {"tenant": 7})
    monkeypatch.setattr(console, "confirm", answer)
    cli("search", "--arg", "tenant=7", action, code=int(not agrees_again))
    assert "1 scheduled job?" in questions[0] and "than the 1 that you confirmed" in questions[1]
    assert admin.delayed.count() == (0 if agrees_again else 4)


def test_an_action_never_reaches_more_jobs_than_were_confirmed(site, admin, monkeypatch):
    undated, query = '{"class":"Mark","args":[[]]}', Query(queue="q")
    site.push_raw(undated, undated)
    with pytest.raises(MoreThanConfirmed):
        admin.search.act("delete", query, confirmed=1)

    monkeypatch.setattr("pyresque.admin.steps.STEP_SECONDS", 60)
    recount = admin.search.act_step("delete", query, confirmed=2)
    site.push_raw(undated, undated, undated)
    step = recount
    while step.cursor:
        step = admin.search.act_step("delete", query, step.cursor, confirmed=2)
    assert (recount.count, step.count, site.resque.size("q")) == (0, 2, 3)


def test_deleting_what_a_flow_needs_is_warned_of(site, admin, cli):
    chain(Call("q", "Fail"), Call("q", "Mark")).enqueue(client=site.resque)
    stranger = site.push("Fail")
    site.drain()
    [member] = (job for job in admin.failed.latest() if job.flow)
    for words in (("failed", "remove", member.id), ("failed", "remove", "--all")):
        assert "takes 1 failed job from a flow" in cli(*words, code=1)
    assert "flow" not in cli("failed", "remove", stranger, code=1)
    assert "Retried 1 job." in cli("flows", "retry", member.id, "--yes")


def test_removing_a_paused_queue_removes_its_row(site, admin, cli):
    site.push("Mark")
    admin.pauses.pause("q")
    cli("queues", "clear", "q", "--yes")
    assert [queue.paused_since is not None for queue in admin.queues()] == [True]
    assert "end its pause?" in cli("queues", "remove", "q", code=1)
    cli("queues", "remove", "q", "--yes")
    assert admin.queues() == []
