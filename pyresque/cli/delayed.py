"""`delayed`."""

from typing import Annotated

import typer

from pyresque.admin import Admin
from pyresque.cli import console, selection
from pyresque.cli.options import AsJson, Limit, Offset, Reveal, Yes, checked_id, default_command

app = typer.Typer(name="delayed", help="List delayed jobs and retries, run one now, or remove it.")

Ref = Annotated[str, typer.Argument(help="A job's id or ref.", callback=checked_id)]


@default_command(app)
def list_delayed(
    limit: Limit = 20, offset: Offset = 0, reveal: Reveal = False, as_json: AsJson = False
) -> None:
    """Show delayed jobs and retries, soonest first."""
    delayed = Admin(reveal=reveal).delayed
    selection.show_page(
        delayed.soonest(limit, offset), as_json, "No delayed jobs.", delayed.count()
    )


@app.command()
def run(ref: Ref, as_json: AsJson = False) -> None:
    """Queue a delayed job now."""
    if not Admin().delayed.run_now(ref):
        console.fail(f"There is no delayed job {ref}.")
    selection.report("run", 1, 1, as_json)


@app.command()
def remove(ref: Ref, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a delayed job, and its status."""
    console.confirm(f"Delete the delayed job {ref}?", yes)
    if not Admin().delayed.remove(ref):
        console.fail(f"There is no delayed job {ref}.")
    selection.report("delete", 1, 1, as_json)
