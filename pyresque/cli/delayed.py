"""`delayed`."""

from typing import Annotated

import typer

from pyresque import display
from pyresque.admin import Admin
from pyresque.cli import console
from pyresque.cli.console import AsJson, Limit, Offset, Reveal, Yes

app = typer.Typer(name="delayed", help="List delayed jobs and retries, run one now, or remove it.")

Ref = Annotated[str, typer.Argument(help="As `pyresque delayed` shows it, or a job id.")]


@console.default_command(app)
def list_delayed(
    limit: Limit = 20, offset: Offset = 0, reveal: Reveal = False, as_json: AsJson = False
) -> None:
    """Show delayed jobs and retries, soonest first."""
    delayed = Admin(reveal=reveal).delayed
    page, total = delayed.soonest(limit, offset), delayed.count()
    rows = (
        (
            one.ref,
            console.when(one.due),
            one.job.queue,
            one.job.class_name,
            one.job.attempt,
            display.compact(one.job.args, 60),
        )
        for one in page
    )
    headers = ("Ref!", "Due!", "Queue", "Class", "Attempt>", "Arguments")
    console.show(
        page,
        as_json,
        console.table(headers, rows, "No delayed jobs."),
        *console.more(len(page), total),
    )


@app.command()
def run(ref: Ref, as_json: AsJson = False) -> None:
    """Queue a delayed job now."""
    if not Admin().delayed.run_now(ref):
        console.fail(f"There is no delayed job {ref}.")
    console.report({"queued": 1}, as_json, "Queued it.")


@app.command()
def remove(ref: Ref, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a delayed job."""
    console.confirm(f"Delete the delayed job {ref}?", yes)
    if not Admin().delayed.remove(ref):
        console.fail(f"There is no delayed job {ref}.")
    console.report({"removed": 1}, as_json, "Deleted it.")
