"""`failed`."""

from typing import Annotated, NoReturn

import typer
from msgspec import structs

from pyresque import display
from pyresque.admin import Admin, Failure, Match, Query
from pyresque.admin.actions import Action
from pyresque.cli import console, selection
from pyresque.cli.console import AsJson, Id, Limit, Offset, Reveal, Yes
from pyresque.cli.selection import Class, IncludeCancelled, Newer, Older, Queue
from pyresque.lifecycle import JobState

app = typer.Typer(name="failed", help="List, retry or remove failed jobs.")

Ids = Annotated[
    list[str] | None, typer.Argument(metavar="[ID]...", help="Job ids, or refs from `search`.")
]
Everything = Annotated[bool, typer.Option("--all", help="Every failed job.")]

_IN_THE_LIST = (JobState.FAILED, JobState.CANCELLED)


@console.default_command(app)
def list_failures(
    class_name: Class = None,
    queue: Queue = None,
    older_than: Older = None,
    newer_than: Newer = None,
    limit: Limit = 20,
    offset: Offset = 0,
    reveal: Reveal = False,
    as_json: AsJson = False,
) -> None:
    """Show failed jobs, newest first."""
    admin, query = Admin(reveal=reveal), _query(None, class_name, queue, older_than, newer_than)
    if query == Query():
        page, total = admin.failed.latest(limit, offset), admin.failed.count()
    else:
        found = selection.gather(admin, structs.replace(query, states=_IN_THE_LIST), offset + limit)
        page, total = list(map(_as_failure, found.matches[offset:])), found.count
    rows = (
        (f.id, f.class_name, f.queue, console.age(f.failed_at), f"{f.exception}: {f.error}"[:120])
        for f in page
    )
    table = console.table(("Id!", "Class", "Queue", "Age>", "Error"), rows, "No failed jobs.")
    console.show(page, as_json, table, *console.more(len(page), total))


@app.command()
def show(job_id: Id, reveal: Reveal = False, as_json: AsJson = False) -> None:
    """Show a job's latest failure, with its traceback."""
    admin = Admin(reveal=reveal)
    latest = next(admin.search.find(Query(ids=[job_id], states=_IN_THE_LIST)), None)
    if not (detail := admin.failed.detail(latest.ref if latest else job_id)):
        _fail_for_unknown(admin, job_id)
    facts = console.facts(
        [
            ("Class", detail.job.class_name),
            ("Queue", detail.job.queue),
            ("Arguments", display.compact(detail.job.args, console.WHOLE)),
            ("Attempt", detail.job.attempt),
            ("Failed", console.when(detail.failure.failed_at)),
            ("Worker", detail.worker),
            ("Error", f"{detail.failure.exception}: {detail.error}"),
        ]
    )
    console.show(detail, as_json, facts, "", *map(console.text, detail.backtrace))


@app.command()
def retry(
    ids: Ids = None,
    class_name: Class = None,
    queue: Queue = None,
    older_than: Older = None,
    newer_than: Newer = None,
    everything: Everything = False,
    include_cancelled: IncludeCancelled = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Queue failed jobs again, each with its id and its attempts reset."""
    query = _query(ids, class_name, queue, older_than, newer_than)
    _require_a_choice(query, everything)
    if ids:
        _act_on_ids("retry", query, True, as_json)
    else:
        selection.act(Admin(), "retry", query, include_cancelled, yes, as_json)


@app.command()
def remove(
    ids: Ids = None,
    class_name: Class = None,
    queue: Queue = None,
    older_than: Older = None,
    newer_than: Newer = None,
    everything: Everything = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Delete failed jobs."""
    query = _query(ids, class_name, queue, older_than, newer_than)
    _require_a_choice(query, everything)
    if ids:
        _act_on_ids("delete", query, yes, as_json)
    else:
        query = structs.replace(query, states=_IN_THE_LIST)
        selection.act(Admin(), "delete", query, True, yes, as_json)


def _query(
    ids: list[str] | None,
    class_name: str | None,
    queue: str | None,
    older_than: float | None,
    newer_than: float | None,
) -> Query:
    return selection.query_of(
        ids=tuple(job_id.strip() for job_id in ids or ()),
        class_name=class_name and class_name.strip(),
        queue=queue,
        before=selection.ago(older_than),
        after=selection.ago(newer_than),
    )


def _require_a_choice(query: Query, everything: bool) -> None:
    if query == Query() and not everything:
        console.fail("Give job ids, --class, --queue, an age or --all.", console.BAD_USAGE)


def _act_on_ids(action: Action, query: Query, yes: bool, as_json: bool) -> None:
    admin = Admin()
    refs = [typed for typed in query.ids if admin.failed.detail(typed)]  # of jobs without an id
    if ids := set(query.ids) - set(refs):
        query = structs.replace(query, ids=ids, states=_IN_THE_LIST)
        found = selection.gather(admin, query, console.WHOLE).matches
        if missing := ids - {match.job.id for match in found}:
            _fail_for_unknown(admin, min(map(str, missing)))
        refs += (match.ref for match in found)
    console.confirm(f"Remove {display.counted(len(refs), 'failed job')}?", yes)
    selection.report(action, admin.search.act_on(action, refs), len(refs), as_json)


def _fail_for_unknown(admin: Admin, job_id: str) -> NoReturn:
    if (flow := admin.flows.get(job_id)) and job_id in (flow.token, flow.id):
        console.fail(
            f"{job_id} is a flow, and its jobs fail under their own ids. List them with "
            f"`pyresque flows show {job_id}`, or retry them with `pyresque flows retry {job_id}`."
        )
    console.fail(f"No failed job has the id {job_id}.")


def _as_failure(match: Match) -> Failure:
    job, is_cancelled = match.job, match.state is JobState.CANCELLED
    exception, error = match.exception or "", match.error or ""
    return Failure(
        match.ref, job.id, job.class_name, job.queue, exception, error, match.at, is_cancelled
    )
