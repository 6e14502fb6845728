"""`flows`."""

from typing import Annotated, NoReturn

import typer

from pyresque import display
from pyresque.admin import Admin, FlowInfo
from pyresque.cli import console, selection
from pyresque.cli.options import AsJson, Limit, Offset, Reveal, Yes, checked_id, default_command

app = typer.Typer(name="flows", help="List open flows, look into one, retry it or cancel it.")

Token = Annotated[
    str,
    typer.Argument(callback=checked_id, help="Its token, or the id of one of its jobs."),
]


@default_command(app)
def list_flows(limit: Limit = 20, offset: Offset = 0, as_json: AsJson = False) -> None:
    """Show the flows that have failed and can be retried, and those that run."""
    flows = Admin().flows
    page = flows.latest(limit, offset)
    rows = (
        (f.token, f.id, f.state, f.class_name, _progress(f), console.age(f.changed_at))
        for f in page
    )
    headers = ("Token!", "Id!", "State!", "Class", "Progress", "Idle>")
    table = console.table(headers, rows, "No open flows.")
    console.show(page, as_json, table, *console.more(len(page), flows.count()))


@app.command()
def show(token: Token, reveal: Reveal = False, as_json: AsJson = False) -> None:
    """Show a flow's steps, its progress and its failed jobs."""
    detail = Admin(reveal=reveal).flows.show(token) or _fail_for_unknown(token)
    flow, members = detail.flow, detail.failed_members
    rows = [
        ("Token", flow.token),
        ("State", flow.state),
        ("Class", flow.class_name),
        ("Progress", _progress(flow)),
        ("Changed", console.when(flow.changed_at)),
        ("Reason", detail.reason),
    ]
    steps = (
        (number, ", ".join(step.classes), step.state, step.jobs, step.complete, step.failed)
        for number, step in enumerate(detail.steps, 1)
    )
    not_shown = flow.failed - len(members)
    console.show(
        detail,
        as_json,
        console.facts(rows),
        "",
        console.table(("Step>", "Classes", "State!", "Size>", "Complete>", "Failed>"), steps, ""),
        "",
        selection.table(members, "No failed jobs."),
        *([f"And {not_shown:,} more."] if not_shown > 0 else []),
    )


@app.command()
def retry(
    token: Token, include_cancelled: selection.IncludeCancelled = False, as_json: AsJson = False
) -> None:
    """Queue a flow's failed jobs again, so that it carries on."""
    flows = Admin().flows
    flow = flows.get(token) or _fail_for_unknown(token)
    with console.progress("Retrying"):
        count = flows.retry(token, include_cancelled=include_cancelled)
    if not count:
        problem = "The flow has no failed job that can be retried."
        if flow.failed and not include_cancelled:
            problem += " For cancelled or expired ones, add --include-cancelled."
        console.fail(problem)
    sentence = f"Retried {display.counted(count, 'job')}."
    if count < flow.failed:
        sentence += f" Left out {flow.failed - count:,}: cancelled, expired or deleted."
    console.report({"retried": count}, as_json, sentence)


@app.command()
def cancel(token: Token, yes: Yes = False, as_json: AsJson = False) -> None:
    """End a flow and all its jobs. One that has failed can then no longer be retried."""
    flows = Admin().flows
    flow = flows.get(token) or _fail_for_unknown(token)
    console.confirm(f"Cancel the flow {flow.token}, at {_progress(flow)}?", yes)
    with console.progress("Cancelling"):
        if not flows.cancel(token):
            console.fail(f"Too late: the flow {flow.token} has ended meanwhile.")
    console.report({"cancelled": 1}, as_json, "Cancelled the flow.")


def _progress(flow: FlowInfo) -> str:
    return f"{flow.complete:,} complete and {flow.failed:,} failed of {flow.total:,}"


def _fail_for_unknown(token: str) -> NoReturn:
    console.fail(f"No open flow has the token {token}. `pyresque show` says how one has ended.")
