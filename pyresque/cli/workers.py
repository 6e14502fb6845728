"""`workers`."""

from collections.abc import Callable
from typing import Annotated

import typer

from pyresque import display
from pyresque.admin import Admin
from pyresque.admin.workers import Command
from pyresque.cli import console
from pyresque.cli.options import AsJson, Reveal, Yes, default_command

app = typer.Typer(name="workers", help="List, stop, pause or prune PHP and Python workers.")


@default_command(app)
def list_workers(reveal: Reveal = False, as_json: AsJson = False) -> None:
    """Show each worker and what it is doing."""
    workers = Admin(reveal=reveal).workers.all()
    rows = (
        (
            w.id,
            w.language,
            w.state,
            console.age(w.started),
            w.processed,
            w.failed,
            str(w.jobs[0].class_name) + (f" and {w.running - 1:,} more" if w.running > 1 else "")
            if w.jobs
            else None,
            console.age(w.working_since),
        )
        for w in workers
    )
    headers = (
        "Worker!",
        "Language",
        "State",
        "Up>",
        "Processed>",
        "Failed>",
        "Job",
        "Running for>",
    )
    errors = [console.text(f"{w.id} cannot start a runner: {w.error}") for w in workers if w.error]
    console.show(workers, as_json, console.table(headers, rows, "No workers."), *errors)


def _command_that_sends(what: Command) -> Callable[..., None]:
    def command(
        ids: Annotated[list[str] | None, typer.Argument(metavar="[WORKER]...")] = None,
        everyone: Annotated[bool, typer.Option("--all", help="Every worker.")] = False,
        yes: Yes = False,
        as_json: AsJson = False,
    ) -> None:
        if bool(ids) == everyone:
            console.fail("Give either worker ids or --all.", console.BAD_USAGE)
        workers = Admin().workers
        chosen = ids or [worker.id for worker in workers.all()]
        if what == "stop" and chosen:
            console.confirm(f"Stop {display.counted(len(chosen), 'worker')}?", yes)
        problems = workers.tell_each(chosen, what)
        told = [worker for worker in dict.fromkeys(chosen) if worker not in problems]
        if told or as_json or not problems:
            sentence = f"Told {display.counted(len(told), 'worker')} to {what}."
            console.report({"told": told, "problems": list(problems.values())}, as_json, sentence)
        if problems:
            console.fail(" ".join(problems.values()))

    return command


app.command("stop", help="Have workers finish their jobs and exit.")(_command_that_sends("stop"))
app.command("pause", help="Have workers take no more jobs for now.")(_command_that_sends("pause"))
app.command("resume", help="Have paused workers go on.")(_command_that_sends("resume"))


@app.command()
def prune(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[WORKER]...")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="The same as giving no id.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Unregister dead workers and record their jobs. Name a PHP worker of another host."""
    workers = Admin().workers
    if ids and not everyone:
        console.confirm(f"Prune {', '.join(ids)}? Do so only if you know them to be dead.", yes)
        pruned = [worker for worker in ids if workers.forget(worker)]
    else:
        pruned = workers.prune()
    console.report({"pruned": pruned}, as_json, f"Pruned {display.counted(len(pruned), 'worker')}.")
    if left := set(ids or ()) - set(pruned):
        console.fail(f"Not pruned, as alive or not registered: {', '.join(sorted(left))}.")
