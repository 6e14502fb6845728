"""`search`."""

from datetime import datetime
from typing import Annotated, Any

import typer

from pyresque.admin import SEARCHED_STATES, Admin, Query
from pyresque.admin.actions import Action
from pyresque.admin.wording import by_state
from pyresque.cli import console, selection
from pyresque.cli.options import AsJson, Limit, Offset, Reveal, Yes
from pyresque.cli.selection import Class, IncludeCancelled, Newer, Older, Queue

app = typer.Typer()


def _moment(typed: str) -> float:
    try:
        return datetime.fromisoformat(typed.strip()).timestamp()
    except (ValueError, OverflowError):
        raise typer.BadParameter(f"{typed!r} is not a time such as '2027-01-31 14:00'.") from None


def _time_option(about: str) -> Any:
    return typer.Option(parser=_moment, metavar="TIME", help=about)


def _action_option(name: str, about: str) -> Any:
    return typer.Option(name, help=about, rich_help_panel="Actions")


@app.command()
def search(
    text: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]...", help="Each must be in the arguments, class or error."),
    ] = None,
    arg: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Only those with this argument, or a.b=1 inside."),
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
    """Find jobs that wait, run or have failed, and run, retry or delete them together.

    A job's time is when it is due, was queued, or failed.
    """
    if not all(phrase.strip() for phrase in text or ()):
        console.fail("A text to search for is empty.", console.BAD_USAGE)
    query = Query.typed(
        text=text or (),
        args=arg or (),
        class_name=class_name and class_name.strip(),
        queue=queue,
        states=state or (),
        before=min(filter(None, (before, selection.ago(older_than))), default=before),
        after=max(filter(None, (after, selection.ago(newer_than))), default=after),
    )
    flags: dict[Action, bool] = {"run": run, "retry": retry, "delete": delete}
    asked, admin = [action for action, is_asked in flags.items() if is_asked], Admin(reveal=reveal)
    if len(asked) > 1:
        console.fail("Give one of --run, --retry and --delete.", console.BAD_USAGE)
    if asked and query.is_empty:
        console.fail("Say which jobs: give a text, --arg or another filter.", console.BAD_USAGE)
    if asked:
        return selection.act(admin, asked[0], query, include_cancelled, yes, as_json)

    found = selection.gather(admin, query, offset + limit)
    page = found.matches[offset:]
    data = {"count": found.count, "counts": found.counts, "matches": page}
    summary = [f"Found {by_state(found.counts)}."] if found.count else []
    if not found.count and text and len(text) == 1:
        summary = ["If that is a whole id, `pyresque show ID` also finds a job that has ended."]
    return console.show(
        data, as_json, selection.table(page), *console.more(len(page), found.count), *summary
    )
