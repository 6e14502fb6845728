"""An action on many jobs reaches those that were meant, and says which it did not reach."""

import pytest
from typer.testing import CliRunner

from pyresque import chain, group
from pyresque.admin import Query
from pyresque.cli import daemon
from pyresque.cli.main import app
from pyresque.client.call import Call
from pyresque.store import cancels, flows
from tests.support.waiting import eventually


@pytest.fixture
def cli(site):
    """Runs a command in this process, which is much quicker than starting it."""

    def run(*words, code=0):
        result = CliRunner().invoke(app, words, env=site.env)
        assert result.exit_code == code, result.output
        return result.output

    return run


def test_the_failed_jobs_of_a_cancelled_flow_are_not_retried_in_bulk(site, admin, cli):
    site.jobs('@job("Row")\ndef row(tenant): raise ValueError("bad row")')
    rows = [Call(queue, "Row", {"tenant": 55}) for queue in ("q", "idle")]
    token, other = group(rows).enqueue(client=site.resque), site.push("Row", {"tenant": 55})
    site.drain()
    assert admin.failed.count_cancelled() == 0
    assert admin.flows.cancel(token)
    assert admin.failed.count_cancelled() == 1

    said = cli("search", "--arg", "tenant=55", "--retry", "-y")
    assert "Left out 1 cancelled job" in said and "Retried 1 job." in said
    assert "Retried 0 jobs." in cli("failed", "retry", "--class", "Row", "-y")
    assert admin.search.act("retry", Query(class_name="Row")) == 0
    assert site.queued_ids() == [other]
    member = admin.show(admin.failed.latest()[0].id)
    assert (member.state, member.error) == ("cancelled", "ValueError: bad row")
    assert "Retried 1 job." in cli("failed", "retry", "--all", "--include-cancelled", "-y")


@pytest.mark.parametrize("fails_first", [True, False])
def test_a_python_job_that_fails_around_a_cancel_counts_as_cancelled(site, admin, fails_first):
    site.jobs("""
        @job("Import")
        def start(): return group([row.prepare()])

        @job("Row")
        def row():
            mark("started")
            wait_at()
            raise ValueError("bad row")
    """)
    flow = flows.id_for(site.push("Import"))
    site.worker(QUEUE="*")
    site.marked(1)
    if not fails_first:  # a cancel that has ended the flow, and has yet to stop its jobs
        cancels.begin(site.resque.store, f"flow-{flow}-")
        assert flows.cancel(site.resque.store, flow)
    site.open_gate()
    eventually(site.failures)
    assert admin.flows.cancel(flow) == fails_first
    assert [(one.exception, one.is_cancelled) for one in admin.failed.latest()] == [
        ("ValueError", True)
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
        assert {match.job.id for match in admin.search.find(Query(args={path: 7}))} == expected


def test_a_purge_names_the_matching_jobs_that_are_running(site, admin, cli):
    site.jobs('@job("Step")\ndef step(tenant): wait_at()')
    chain(*[Call("q", "Step", {"tenant": 56})] * 2).enqueue(client=site.resque)
    site.worker()
    eventually(lambda: admin.stats().working)
    [running] = admin.search.running(Query(args={"tenant": 56}))
    said = cli("search", "--arg", "tenant=56", "--delete", "-y")
    assert f"1 matching job still running: {running.id}" in said and "flows cancel" in said
    assert "running" not in cli("search", "--arg", "tenant=57", "--delete", "-y")
    assert "running" not in cli("failed", "remove", "--class", "Step", "-y")


def test_a_dead_end_says_where_to_go_on(site, admin, cli):
    site.jobs('@job("Sync", retry=[3600])\ndef sync(): raise OSError("no route")')
    token = site.push("Sync", track=False)
    site.drain()
    assert admin.search.act("delete", Query(ids=[token])) == 1
    assert "pyresque show" in cli("search", token)
    said = cli("show", token, code=1)
    assert "made 1 attempt, but is no longer stored" in said and "OSError: no route" in said
    for command in ("trends", "history"):
        assert "PHP workers are left out" in cli(command)
