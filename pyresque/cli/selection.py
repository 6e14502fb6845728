"""Selecting jobs, listing them and acting on them, for every command that does."""

import time
from collections.abc import Sequence
from typing import Annotated

import typer
from msgspec import structs
from rich.console import RenderableType

from pyresque import display
from pyresque.admin import Admin, JobInfo, MoreThanConfirmed, Query, SearchStep
from pyresque.admin.actions import Action, narrowed
from pyresque.admin.wording import by_state, flow_warning, running_warning
from pyresque.cli import console
from pyresque.cli.options import duration_option
from pyresque.lifecycle import JobState

_PAST_TENSES = {"run": "queued", "retry": "retried", "delete": "removed"}
_SAMPLES = 5

Class = Annotated[str | None, typer.Option("--class", help="Only this class.")]
Queue = Annotated[str | None, typer.Option(help="Only this queue.")]
Older = Annotated[float | None, duration_option("Only those from before this long ago.")]
Newer = Annotated[float | None, duration_option("Only those from since this long ago.")]
IncludeCancelled = Annotated[
    bool, typer.Option("--include-cancelled", help="Also retry jobs that were cancelled.")
]


def ago(seconds: float | None) -> float | None:
    return None if seconds is None else time.time() - seconds


def table(jobs: Sequence[JobInfo], empty: str = "No job matches.") -> RenderableType:
    headers = ("Id or ref!", "State!", "Time!", "Queue", "Class", "Arguments", "Note")
    rows = (
        (
            *(job.id or job.ref, job.state, console.when(job.at), job.queue, job.class_name),
            display.compact(job.args),
            (job.full_error or job.blocked_by or job.worker or _attempt(job))[:120],
        )
        for job in jobs
    )
    return console.table(headers, rows, empty)


def _attempt(job: JobInfo) -> str:
    return f"attempt {job.attempt}" if (job.attempt or 0) > 1 else ""


def show_page(jobs: Sequence[JobInfo], as_json: bool, empty: str, total: int = 0) -> None:
    console.show(jobs, as_json, table(jobs, empty), *console.more(len(jobs), total))


def gather(admin: Admin, query: Query, limit: int) -> SearchStep:
    """A whole search as one step, with its first `limit` matches."""
    matches, cursor = list[JobInfo](), None
    with console.progress_bar() as bar:
        task = bar.add_task("Searching", total=None)
        while True:
            step = admin.search.step(query, cursor, limit - len(matches))
            matches += step.matches
            about = f"Found {display.counted(step.count, 'job')} among {step.scanned:,}"
            bar.update(task, completed=step.scanned, total=step.total, description=about)
            if (cursor := step.cursor) is None:
                break
    if step.undated:
        console.note(
            f"Left out {display.counted(step.undated, 'undated job')}, whose time is missing or "
            "cannot be read. Select without a time to include them."
        )
    return structs.replace(step, matches=matches)


def act(
    admin: Admin, action: Action, query: Query, include_cancelled: bool, yes: bool, as_json: bool
) -> None:
    """Count the jobs, ask, and then act on no more than were counted."""
    spares_cancelled = action == "retry" and not (include_cancelled or query.states)
    if action == "retry" and not query.states:
        query = structs.replace(query, states=[JobState.FAILED, JobState.CANCELLED])
    query = narrowed(action, structs.replace(query, as_of=time.time()))
    found = gather(admin, query, _SAMPLES)
    if spares_cancelled:
        query = structs.replace(query, states=[JobState.FAILED])
        if cancelled := found.counts.pop(JobState.CANCELLED, 0):
            left_out = display.counted(cancelled, "cancelled job")
            console.note(f"Left out {left_out}. To retry those too, add --include-cancelled.")
    count = 0
    if found.count:
        if not yes:
            samples = [job for job in found.matches if job.state in found.counts]
            console.terminal(stderr=True).print(table(samples))
        confirm(action, by_state(found.counts), found.in_flows, yes)
        try:
            count = _apply(admin, action, query, found.count, None if yes else found.count)
        except MoreThanConfirmed as error:
            console.confirm(f"{error} Go ahead with all that match?", yes)
            count = _apply(admin, action, query, found.count, confirmed=None)
    if action == "delete" and (running := admin.search.running(query)):
        console.note(running_warning(running))
    report(action, count, found.count, as_json)


def confirm(action: Action, jobs: str, in_flows: int, yes: bool) -> None:
    warning = flow_warning(in_flows) if action == "delete" else ""
    console.confirm(f"{action.capitalize()} {jobs}?{warning}", yes)
    if yes and warning:
        console.note(warning.strip())


def report(action: Action, count: int, wanted: int, as_json: bool) -> None:
    sentence = f"{_PAST_TENSES[action].capitalize()} {display.counted(count, 'job')}."
    if count < wanted:
        sentence += f" Left out {wanted - count:,}: not a job, or taken by someone else."
    console.report({_PAST_TENSES[action]: count}, as_json, sentence)
    if wanted and not count:
        raise typer.Exit(console.NOT_FOUND_OR_FAILED)


def _apply(admin: Admin, action: Action, query: Query, total: int, confirmed: int | None) -> int:
    with console.progress("Working", total) as advance:
        return admin.search.act(action, query, advance, confirmed)
