"""`stubs`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from pyresque import Resque, display
from pyresque.cli import console
from pyresque.cli.check import SAMPLE_LIMIT, Queues, SampleLimit
from pyresque.cli.loading import load_app
from pyresque.cli.options import AsJson, Yes
from pyresque.jobs.registry import registry
from pyresque.migration import php_stubs, python_stubs
from pyresque.migration.samples import Samples

app = typer.Typer(
    name="stubs", help="Write PHP classes for Python jobs, or the reverse.", no_args_is_help=True
)

Output = Annotated[Path | None, typer.Option("--output", "-o", help="A file, in place of stdout.")]
Only = Annotated[
    list[str] | None, typer.Option("--class", help="Only this class. May be repeated.")
]


def deliver(stubs: php_stubs.Stubs, output: Path | None, yes: bool, as_json: bool) -> None:
    for name in stubs.skipped:
        console.note(f"Skipped {name}, as no stub can be given that name.")
    if output is None:
        if as_json:
            console.show(stubs, as_json)
        else:
            sys.stdout.buffer.write(stubs.source.encode())
        return
    if output.exists():
        console.confirm(f"Replace {output}?", yes)
    try:
        output.write_text(stubs.source, encoding="utf-8")
        if stubs.source.startswith("#!"):
            output.chmod((mode := output.stat().st_mode) | (mode & 0o444) >> 2)
    except OSError as error:
        console.fail(f"Cannot write {output}: {error.strerror}.")
    data = {"file": str(output), "classes": stubs.classes, "skipped": stubs.skipped}
    console.report(
        data, as_json, f"Wrote {output} for {display.counted(len(stubs.classes), 'class')}."
    )


@app.command()
def php(
    only: Only = None,
    bundle: Annotated[bool, typer.Option("--bundle", help="Write ResqueBundle jobs.")] = False,
    output: Output = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Write the class Pyresque\\Job, and a typed stub for each Python job."""
    load_app()
    if not (jobs := list(registry)):
        console.note("No Python jobs were found, so there is only Pyresque\\Job.")
    if only:
        found = (registry.find(name) or console.fail(f"No job is named {name}.") for name in only)
        jobs = list(dict.fromkeys(found))
    deliver(php_stubs.generate(jobs, bundle=bundle), output, yes, as_json)


@app.command()
def python(
    queues: Queues,
    only: Only = None,
    limit: SampleLimit = SAMPLE_LIMIT,
    output: Output = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Draft typed handlers from a queue's waiting, delayed and failed payloads."""
    stubs = python_stubs.generate(Samples(Resque().store, queues, limit), only or ())
    if not (stubs.classes or stubs.skipped):
        console.fail(f"Found no payloads to draft from in {' or '.join(queues)}.")
    deliver(stubs, output, yes, as_json)
