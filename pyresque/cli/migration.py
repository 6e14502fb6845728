"""`handover`, `route` and `handback`."""

import os
from typing import Annotated

import typer
from rich.console import Group

from pyresque import Resque
from pyresque.cli import console
from pyresque.cli.loading import load_app
from pyresque.cli.options import AsJson, Yes, duration_option
from pyresque.cli.stubs import Output, deliver
from pyresque.display import counted
from pyresque.jobs.registry import registry
from pyresque.migration import rules
from pyresque.migration.handback import Report, hand_back, refuse_if_at_work
from pyresque.migration.handover import script
from pyresque.migration.php_stubs import Stubs
from pyresque.migration.router import Router
from pyresque.process import identity, logs
from pyresque.process.signals import Signals
from pyresque.settings import CONNECTION, Settings
from pyresque.wire.payload import class_key

app = typer.Typer()

_ROUTER_SETTINGS = (
    *CONNECTION,
    *("queue", "interval", "burst", "pidfile"),
    *("logging", "verbose", "vverbose", "log_format", "log_dir"),
)
_TOKENS_SHOWN = 20


@app.command()
def handover(
    classes: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CLASS[=QUEUE]]...", help="By default, every Python job."),
    ] = None,
    to: Annotated[str, typer.Option(help="The queue for Python.")] = "{queue}_py",
    autoload: Annotated[
        str, typer.Option(help="Composer's autoloader, relative to the script.")
    ] = "vendor/autoload.php",
    worker: Annotated[
        str, typer.Option(help="The bin/resque to run; by default the bundle's, else php-resque's.")
    ] = "",
    output: Output = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Write a PHP worker script that passes some classes to Python, and performs the rest."""
    rules.check_target(to)
    if classes:
        chosen = rules.parse(classes, to)
    else:
        load_app()
        if not registry:
            console.fail("No jobs were found. Name their file in APP_INCLUDE.", console.BAD_USAGE)
        chosen = {class_key(job.name): to for job in registry}
    deliver(Stubs(script(chosen, autoload, worker), list(chosen), []), output, yes, as_json)


@app.command()
def route(
    typed: Annotated[
        list[str], typer.Argument(metavar="CLASS=QUEUE...", help="* stands for all other classes.")
    ],
    queue: Annotated[str | None, typer.Option(help="In place of QUEUE.")] = None,
    burst: Annotated[bool, typer.Option("--burst", help="In place of BURST=1.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Log JSON lines.")] = False,
) -> None:
    """Keep moving the jobs in QUEUE to other queues, by their class."""
    signals = Signals()
    flags = {"QUEUE": queue, "BURST": burst and "1", "LOG_FORMAT": as_json and "json"}
    variables = {**os.environ, **{name: value for name, value in flags.items() if value}}
    settings = Settings.read(variables, only=_ROUTER_SETTINGS)
    router = Router(settings, rules.parse(typed), signals)
    logs.configure(settings)
    with identity.pidfile(settings.pidfile):
        router.run()


@app.command()
def handback(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")] = False,
    early: Annotated[
        float | None,
        duration_option("Queue now, under their token, the retries due within this long."),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Return every job to where php-resque finds it, and delete pyresque's own keys."""
    store = Resque().store
    refuse_if_at_work(store)
    if not dry_run:
        console.confirm("Hand every job back to PHP, and delete pyresque's own keys?", yes)
    with console.progress("Handing back"):
        report = hand_back(store, dry_run=dry_run, early=early or 0)
    console.show(report, as_json, Group(*map(console.text, _in_words(report))))


def _in_words(report: Report) -> list[str]:
    steps = [
        (report.requests, "request", "from PHP carried out"),
        (
            report.dead_workers,
            "dead worker",
            f"unregistered, holding {counted(report.held, 'job')}",
        ),
        *((one.jobs, "job", f"moved from {one.queue} back to {one.home}") for one in report.moved),
        (report.blocked, "job", "queued that waited for a limit, a hold or a fair turn"),
        (report.queued, "waiting job", "queued, ids kept"),
        (report.delayed, "waiting job", "given to PHP's scheduler"),
        (report.renamed_delayed, "delayed job", "pointed at the original queue"),
        (report.renamed_failures, "failure record", "pointed at the original queue"),
        (report.notes, "pending status", "checked"),
        (report.keys, "key", "of pyresque's deleted"),
    ]
    lines = [f"  {counted(count, noun)} {done}" for count, noun, done in steps if count]
    if not lines:
        return ["There is nothing to hand back."]
    lines.insert(0, "Nothing was changed. A real run would have:" if report.dry_run else "Done:")
    if tokens := report.untracked:
        shown = [*tokens[:_TOKENS_SHOWN], "..."] if len(tokens) > _TOKENS_SHOWN else tokens
        lines.append(
            "PHP keeps no token for a delayed job, or one that was merged into another, "
            f"so tracking ends for {counted(len(tokens), 'job')}"
            f"{' (see --early)' if report.dry_run else ''}: {' '.join(shown)}"
        )
    return lines + [f"Put {one} back on the original queues." for one in report.stray_workers]
