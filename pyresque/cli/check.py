"""`check`."""

from typing import Annotated

import typer
from msgspec import structs
from rich.console import Group

from pyresque import Resque
from pyresque.cli import console
from pyresque.cli.loading import load_app
from pyresque.cli.options import AsJson
from pyresque.display import counted
from pyresque.jobs.definition import describe_ignored
from pyresque.migration import check as checking
from pyresque.migration.samples import Samples
from pyresque.settings import Settings
from pyresque.wire.payload import OTHER_FORMAT

app = typer.Typer()

Queues = Annotated[list[str], typer.Argument(metavar="QUEUE...")]
SampleLimit = Annotated[
    int, typer.Option("--limit", "-n", min=1, help="Most payloads to read from each place.")
]
SAMPLE_LIMIT = 10_000


@app.command()
def check(
    queues: Queues,
    ignore_unknown: Annotated[
        bool, typer.Option("--ignore-unknown", help="Classes with no handler stay with PHP.")
    ] = False,
    limit: SampleLimit = SAMPLE_LIMIT,
    as_json: AsJson = False,
) -> None:
    """Show what a worker started here would make of a queue's jobs. Exits 1 if any would fail."""
    resque = Resque()
    samples = Samples(resque.store, queues, limit)
    loaded = load_app()
    with loaded.with_php_loaded():
        found = checking.check(samples, loaded.policies)
    if not (found.classes or found.not_jobs or set(queues) & set(resque.queues())):
        console.fail(f"There is no queue named {' or '.join(queues)}. Try `pyresque doctor`.")

    rows = (
        (c.class_name, c.waiting, c.delayed, c.failed, c.handler or "none", "; ".join(c.retry))
        for c in found.classes
    )
    headers = ("Class", "Waiting>", "Delayed>", "Failed>", "Handler", "Retry")
    misfits = [
        f"{one.class_name}, {counted(misfit.jobs, 'job')}"
        f"{f' such as {misfit.example}' if misfit.example else ''}: {misfit.error}"
        for one in found.classes
        for misfit in one.misfits
    ]
    if found.other_format:
        misfits.append(f"{counted(found.other_format, 'job')}: {OTHER_FORMAT}")
    ignored = [f"{name} {describe_ignored(keys)}" for name, keys in found.ignored.items()]
    unknown = sum(one.handler is None for one in found.classes)
    remarks = []
    if unknown:
        remarks.append(f"No handler for {unknown} of {counted(len(found.classes), 'class')}.")
    if not_jobs := found.not_jobs - found.other_format:
        remarks.append(f"Not a job at all: {counted(not_jobs, 'item')}.")
    if samples.is_partial:
        remarks.append("There are more payloads. Raise --limit to read them.")
    is_passed_on = ignore_unknown or bool(Settings.read(only=("forward_unknown",)).forward_unknown)
    is_ok = not misfits and (is_passed_on or not unknown)
    console.show(
        {"ok": is_ok, "partial": samples.is_partial, **structs.asdict(found)},
        as_json,
        Group(
            console.table(headers, rows, "No waiting, delayed or failed jobs."),
            *(console.text(line, "red") for line in misfits),
            *(console.text(line, "yellow") for line in ignored),
            *map(console.text, remarks),
        ),
    )
    raise typer.Exit(0 if is_ok else console.NOT_FOUND_OR_FAILED)
