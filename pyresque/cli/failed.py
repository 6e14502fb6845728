"""`failed`."""

from collections.abc import Callable
from typing import Annotated

import typer
from msgspec import structs

from pyresque import display
from pyresque.admin import Admin, JobInfo, Query
from pyresque.admin.actions import Action
from pyresque.admin.failures import FAILED
from pyresque.cli import console, selection
from pyresque.cli.jobs import show_job
from pyresque.cli.options import AsJson, Id, Limit, Offset, Reveal, Yes, checked_id, default_command
from pyresque.cli.selection import Class, IncludeCancelled, Newer, Older, Queue

app = typer.Typer(name="failed", help="List, retry or remove failed jobs.")

Ids = Annotated[
    list[str] | None, typer.Argument(metavar="[ID]...", help="Job ids, or refs from `search`.")
]
Everything = Annotated[bool, typer.Option("--all", help="Every failed job.")]


@default_command(app)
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
    admin, query = Admin(reveal=reveal), _query(class_name, queue, older_than, newer_than)
    if query.is_empty:
        page, total = admin.failed.latest(limit, offset), admin.failed.count()
    else:
        found = selection.gather(
            admin, structs.replace(query, states=FAILED.states), offset + limit
        )
        page, total = found.matches[offset:], found.count
    selection.show_page(page, as_json, "No failed jobs.", total)


@app.command()
def show(job_id: Id, reveal: Reveal = False, as_json: AsJson = False) -> None:
    """Show a job's latest failure, with its traceback."""
    admin = Admin(reveal=reveal)
    latest = named(admin, [job_id], Query())[0]
    show_job(admin.failed.detail(str(latest.ref)) or latest, as_json)


def _command_for(action: Action) -> Callable[..., None]:
    def command(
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
        admin, query = Admin(), _query(class_name, queue, older_than, newer_than)
        if ids:
            jobs = named(admin, ids, query)
            if action == "delete":
                in_flows = sum(job.flow is not None for job in jobs)
                selection.confirm(action, display.counted(len(jobs), "failed job"), in_flows, yes)
            count = admin.search.act_on(action, [str(job.ref) for job in jobs])
            return selection.report(action, count, len(jobs), as_json)
        if query.is_empty and not everything:
            console.fail("Give job ids, --class, --queue, an age or --all.", console.BAD_USAGE)
        if action == "delete":
            query = structs.replace(query, states=FAILED.states)
        return selection.act(admin, action, query, include_cancelled, yes, as_json)

    return command


app.command("retry", help="Queue failed jobs again, each with its id and its attempts reset.")(
    _command_for("retry")
)
app.command("remove", help="Delete failed jobs.")(_command_for("delete"))


def _query(
    class_name: str | None, queue: str | None, older_than: float | None, newer_than: float | None
) -> Query:
    before, after = selection.ago(older_than), selection.ago(newer_than)
    return Query(
        class_name=class_name and class_name.strip(), queue=queue, before=before, after=after
    )


def named(admin: Admin, typed: list[str], query: Query) -> list[JobInfo]:
    """The failures with these refs or ids, newest first. Each must have one."""
    by_ref = {name: admin.failed.detail(name) for name in map(checked_id, typed)}
    jobs = list(filter(None, by_ref.values()))
    if ids := {name for name, job in by_ref.items() if not job}:
        query = structs.replace(query, ids=ids, states=FAILED.states)
        jobs += selection.gather(admin, query, console.WHOLE).matches
    for missing in sorted(ids.difference(job.id for job in jobs)):
        if (flow := admin.flows.get(missing)) and missing in (flow.token, flow.id):
            console.fail(
                f"{missing} is a flow, and its jobs fail under their own ids. List them with "
                f"`pyresque flows show {missing}`, or retry them with "
                f"`pyresque flows retry {missing}`."
            )
        console.fail(f"No failed job has the id {missing}.")
    return jobs
