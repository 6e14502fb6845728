"""`search`, and the steps of searching and acting that `failed` shares with it."""

import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Annotated, Any

import typer
from msgspec import structs
from rich.console import RenderableType

from pyresque import display
from pyresque.admin import ACTION_STATES, SEARCHED_STATES, Admin, Match, Query, SearchStep
from pyresque.admin.actions import Action
from pyresque.cli import console
from pyresque.cli.console import AsJson, Limit, Offset, Reveal, Yes
from pyresque.errors import PyresqueError
from pyresque.lifecycle import JobState

app = typer.Typer()

_PAST = {"run": "queued", "retry": "retried", "delete": "removed"}


def _moment(typed: str) -> float:
    try:
        return datetime.fromisoformat(typed.strip()).timestamp()
    except (ValueError, OverflowError):
        raise typer.BadParameter(f"{typed!r} is not a time such as '2027-01-31 14:00'.") from None


def _time_option(about: str) -> Any:
    return typer.Option(parser=_moment, metavar="TIME", help=about)


def _action_option(name: str, about: str) -> Any:
    return typer.Option(name, help=about, rich_help_panel="Actions")


Class = Annotated[str | None, typer.Option("--class", help="Only this class.")]
Queue = Annotated[str | None, typer.Option(help="Only this queue.")]
Older = Annotated[float | None, console.duration_option("Only those from before this long ago.")]
Newer = Annotated[float | None, console.duration_option("Only those from since this long ago.")]
IncludeCancelled = Annotated[
    bool, typer.Option("--include-cancelled", help="Also retry jobs that were cancelled.")
]


@app.command()
def search(
    text: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]...", help="Each must be in the arguments, class or error."),
    ] = None,
    arg: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Only those with exactly this argument."),
    ] = None,
    class_name: Class = None,
    queue: Queue = None,
    state: Annotated[
        list[str] | None, typer.Option(help=f"Any of {', '.join(SEARCHED_STATES)}.")
    ] = None,
    older_than: Older = None,
    newer_than: Newer = None,
    before: Annotated[float | None, _time_option("Only those from before this time.")] = None,
    after: Annotated[float | None, _time_option("Only those from this time on.")] = None,
    run: Annotated[bool, _action_option("--run", "Queue the scheduled ones now.")] = False,
    retry: Annotated[bool, _action_option("--retry", "Retry the failed ones.")] = False,
    delete: Annotated[bool, _action_option("--delete", "Delete them all.")] = False,
    include_cancelled: IncludeCancelled = False,
    limit: Limit = 20,
    offset: Offset = 0,
    reveal: Reveal = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Find scheduled, blocked, queued and failed jobs, and run, retry or delete them together.

    A job's time is when it is due, was queued, or failed.
    """
    if not all(phrase.strip() for phrase in text or ()):
        console.fail("A text to search for is empty.", console.BAD_USAGE)
    query = query_of(
        text=text or (),
        args=dict(map(_name_and_value, arg or ())),
        class_name=class_name and class_name.strip(),
        queue=queue,
        states=[one.strip().lower() for typed in state or () for one in typed.split(",")],
        before=min(_given(before, ago(older_than)), default=None),
        after=max(_given(after, ago(newer_than)), default=None),
    )
    flags: dict[Action, bool] = {"run": run, "retry": retry, "delete": delete}
    asked, admin = [action for action, is_asked in flags.items() if is_asked], Admin(reveal=reveal)
    if len(asked) > 1:
        console.fail("Give one of --run, --retry and --delete.", console.BAD_USAGE)
    if asked and query == Query(text=(), states=[]):
        console.fail("Say which jobs: give a text, --arg or another filter.", console.BAD_USAGE)
    if asked:
        return act(admin, asked[0], query, include_cancelled, yes, as_json)

    found = gather(admin, query, offset + limit)
    page = found.matches[offset:]
    data = {"count": found.count, "counts": found.counts, "matches": page}
    summary = [f"Found {_by_state(found)}."] * bool(found.count)
    return console.show(
        data, as_json, _table(page), *console.more(len(page), found.count), *summary
    )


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
            console.terminal(stderr=True).print(_table(samples))
        console.confirm(f"{action.capitalize()} {_by_state(found)}?", yes)
        try:
            for step in _steps("Working", lambda at: admin.search.act_step(action, query, at)):
                count = step.count
        except (PyresqueError, KeyboardInterrupt):
            _note(f"Stopped after at least {count:,} of {found.count:,}.")
            raise
    report(action, count, found.count, as_json)


def report(action: Action, count: int, wanted: int, as_json: bool) -> None:
    sentence = f"{_PAST[action].capitalize()} {display.counted(count, 'job')}."
    if count < wanted:
        sentence += f" Left out {wanted - count:,}: not a job, or taken by someone else."
    console.report({_PAST[action]: count}, as_json, sentence)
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


def _table(matches: list[Match]) -> RenderableType:
    rows = (
        (
            *(one.job.id or one.ref, one.state, console.when(one.at)),
            *(one.job.queue, one.job.class_name, display.compact(one.job.args)),
            one.exception and f"{one.exception}: {one.error}"[:120],
        )
        for one in matches
    )
    headers = ("Id or ref!", "State!", "Time!", "Queue", "Class", "Arguments", "Error")
    return console.table(headers, rows, "No job matches.")


def _by_state(found: SearchStep) -> str:
    if len(found.counts) == 1:
        return display.counted(found.count, f"{next(iter(found.counts))} job")
    each = ", ".join(f"{count:,} {state}" for state, count in found.counts.items())
    return f"{display.counted(found.count, 'job')} ({each})"


def _name_and_value(typed: str) -> tuple[str, str]:
    name, _, value = map(str.strip, typed.partition("="))
    if not (name and value):
        console.fail(f"--arg takes NAME=VALUE, not {typed!r}.", console.BAD_USAGE)
    return name, value


def _given(*moments: float | None) -> list[float]:
    return [moment for moment in moments if moment is not None]


def _note(sentence: str) -> None:
    print(f"pyresque: {sentence}", file=sys.stderr)
