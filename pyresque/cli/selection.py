"""Selecting jobs by filters, and acting on them: what `search` and `failed` share."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer
from msgspec import structs
from rich.console import RenderableType

from pyresque import display
from pyresque.admin import ACTION_STATES, Admin, Match, Query, SearchStep
from pyresque.admin.actions import Action
from pyresque.admin.search import by_state, running_warning
from pyresque.cli import console
from pyresque.errors import PyresqueError
from pyresque.lifecycle import JobState

_PAST_TENSE = {"run": "queued", "retry": "retried", "delete": "removed"}

Class = Annotated[str | None, typer.Option("--class", help="Only this class.")]
Queue = Annotated[str | None, typer.Option(help="Only this queue.")]
Older = Annotated[float | None, console.duration_option("Only those from before this long ago.")]
Newer = Annotated[float | None, console.duration_option("Only those from since this long ago.")]
IncludeCancelled = Annotated[
    bool, typer.Option("--include-cancelled", help="Also retry jobs that were cancelled.")
]


def ago(seconds: float | None) -> float | None:
    return None if seconds is None else time.time() - seconds


def query_of(**filters: Any) -> Query:
    try:
        return Query(**filters)
    except ValueError as error:
        console.fail(str(error), console.BAD_USAGE)


def gather(admin: Admin, query: Query, limit: int) -> SearchStep:
    """A whole search as one step, with its first `limit` matches."""
    matches: list[Match] = []

    def take(cursor: str | None) -> SearchStep:
        return admin.search.step(query, cursor, limit - len(matches))

    for step in _steps("Searching", take):
        matches.extend(step.matches)
    if step.undated:
        is_failed_list = query.states and {*query.states} <= {*ACTION_STATES["retry"]}
        noun = "undated failure" if is_failed_list else "undated job"
        _note(
            f"Left out {display.counted(step.undated, noun)}, whose time is missing or cannot be "
            "read. Select without a time to include them."
        )
    return structs.replace(step, matches=matches)


def act(
    admin: Admin, action: Action, query: Query, include_cancelled: bool, yes: bool, as_json: bool
) -> None:
    """Count the jobs, ask, and then act on those alone that were there to be counted."""
    states = [one for one in ACTION_STATES[action] if not query.states or one in query.states]
    if not states:
        which = " or ".join(ACTION_STATES[action])
        console.fail(f"--{action} is only for {which} jobs.", console.BAD_USAGE)
    spares_cancelled = action == "retry" and not (include_cancelled or query.states)
    query = structs.replace(query, states=states, as_of=time.time())
    found = gather(admin, query, 0 if yes else 5)
    if spares_cancelled:
        query = structs.replace(query, states=[JobState.FAILED])
        if cancelled := found.counts.pop(JobState.CANCELLED, 0):
            left_out = display.counted(cancelled, "cancelled job")
            _note(f"Left out {left_out}. To retry those too, add --include-cancelled.")
    count = 0
    if found.count:
        if not yes:
            samples = [match for match in found.matches if match.state in query.states]
            console.terminal(stderr=True).print(table(samples))
        console.confirm(f"{action.capitalize()} {by_state(found.counts)}?", yes)
        try:
            for step in _steps("Working", lambda at: admin.search.act_step(action, query, at)):
                count = step.count
        except (PyresqueError, KeyboardInterrupt):
            _note(f"Stopped after at least {count:,} of {found.count:,}.")
            raise
    if action == "delete":
        note_running(admin, query)
    report(action, count, found.count, as_json)


def report(action: Action, count: int, wanted: int, as_json: bool) -> None:
    sentence = f"{_PAST_TENSE[action].capitalize()} {display.counted(count, 'job')}."
    if count < wanted:
        sentence += f" Left out {wanted - count:,}: not a job, or taken by someone else."
    console.report({_PAST_TENSE[action]: count}, as_json, sentence)
    if wanted and not count:
        raise typer.Exit(console.NOT_FOUND_OR_FAILED)


def _steps(doing: str, take: Callable[[str | None], SearchStep]) -> Iterator[SearchStep]:
    with console.progress_bar() as bar:
        task, cursor = bar.add_task(doing, total=None), None
        while True:
            yield (step := take(cursor))
            about = f"{doing}: {display.counted(step.count, 'job')} among {step.scanned:,}"
            bar.update(task, completed=step.scanned, total=step.total, description=about)
            if (cursor := step.cursor) is None:
                return


def table(matches: list[Match]) -> RenderableType:
    rows = (
        (
            one.job.id or one.ref,
            one.state,
            console.when(one.at),
            one.job.queue,
            one.job.class_name,
            display.compact(one.job.args),
            one.exception and f"{one.exception}: {one.error}"[:120],
        )
        for one in matches
    )
    headers = ("Id or ref!", "State!", "Time!", "Queue", "Class", "Arguments", "Error")
    return console.table(headers, rows, "No job matches.")


def note_running(admin: Admin, query: Query) -> None:
    if running := admin.search.running(query):
        _note(display.printable(running_warning(running)))


def _note(sentence: str) -> None:
    print(f"pyresque: {sentence}", file=sys.stderr)
