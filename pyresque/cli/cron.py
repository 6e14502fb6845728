"""`cron`."""

import typer

from pyresque import display
from pyresque.admin import Admin
from pyresque.admin.recurring import RecurringJobs, WouldOverlap
from pyresque.cli import console
from pyresque.cli.loading import load_app
from pyresque.cli.options import AsJson, Reveal, Yes, default_command

app = typer.Typer(name="cron", help="List recurring jobs, run one now, or switch it off.")


def _entries(reveal: bool = False) -> RecurringJobs:
    """Those of the running schedulers, or if there is none, those of this folder."""
    entries = Admin(reveal=reveal).cron
    if not entries.schedulers():
        entries.declared = load_app().recurring
    return entries


@default_command(app)
def list_entries(reveal: Reveal = False, as_json: AsJson = False) -> None:
    """Show each recurring job, with its last run in this host's time and its next in its zone."""
    entries = _entries(reveal).all()
    rows = (
        (
            e.name,
            e.class_name,
            e.queue,
            f"every {e.every}" if e.every else f"{e.cron} ({e.timezone})",
            f"{e.state}, skipped {display.counted(e.skipped, 'tick')}" if e.skipped else e.state,
            console.when(e.last_run),
            e.next_local,
        )
        for e in entries
    )
    headers = ("Name", "Class", "Queue", "Schedule", "State", "Last run", "Next")
    console.show(entries, as_json, console.table(headers, rows, "No recurring jobs."))


@app.command()
def run(name: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Queue an extra run now, and print its id. It asks if the last run has not ended."""
    entries = _entries()
    try:
        job_id = entries.run_now(name)
    except WouldOverlap as overlap:
        console.confirm(f"{overlap} Queue another?", yes)
        job_id = entries.run_now(name, overlap=True)
    if job_id is None:
        console.fail("A hook vetoed the job.")
    console.report({"id": job_id}, as_json, job_id)


@app.command()
def remove(name: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Have every scheduler skip an entry until it is restored."""
    console.confirm(f"Stop running {name}?", yes)
    done = f"Removed {name}." if _entries().remove(name) else f"{name} was removed already."
    console.report({"removed": name}, as_json, f"{done} `cron restore` brings it back.")


@app.command()
def restore(name: str, as_json: AsJson = False) -> None:
    """Undo `remove`."""
    done = f"Restored {name}." if _entries().restore(name) else f"{name} had not been removed."
    console.report({"restored": name}, as_json, done)
