"""`run`."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import typer

from pyresque import Retry, display
from pyresque import app as application
from pyresque.admin import Admin, Query, actions
from pyresque.admin.api import configured_masker
from pyresque.cli import console
from pyresque.cli.failed import named
from pyresque.cli.jobs import Json, parse_arguments
from pyresque.cli.options import Reveal
from pyresque.client import enqueue_path
from pyresque.client.call import Call
from pyresque.client.new_job import new_job
from pyresque.flows.shapes import Shape
from pyresque.flows.staging import jobs_in
from pyresque.jobs.definition import Definition
from pyresque.jobs.registry import registry
from pyresque.jobs.secrets import parameters_of
from pyresque.masking import Masker
from pyresque.php.launch import READ_ONLY
from pyresque.process import logs
from pyresque.runner import foreground
from pyresque.runner.lifespan import lifespans
from pyresque.settings import Settings
from pyresque.store import flows
from pyresque.store.base import Store
from pyresque.wire import outgoing, phpjson
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import parse
from pyresque.wire.records import INVALID_CLASS

app = typer.Typer()


@app.command()
def run(
    class_name: Annotated[str | None, typer.Argument(metavar="[CLASS]")] = None,
    args: Json = None,
    failed: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Run this failed job, by its id or ref, as it last ran."),
    ] = None,
    reveal: Reveal = False,
) -> None:
    """Perform one job in this process, for debugging. It changes nothing in Redis."""
    if (class_name is None) == (failed is None):
        console.fail("Give either a class with its arguments, or --failed ID.", console.BAD_USAGE)
    Store.is_read_only = True
    settings = Settings.read(only=("app_include", "pyresque_config", "timeout", "max_payload"))
    loaded = application.load(settings)
    logs.configure(replace(settings, log_secrets=reveal))
    if class_name is None:
        queue, raw, earlier = _failed_job(str(failed))
        _handler(loaded, parse(raw).class_name)
    else:
        job = new_job(_handler(loaded, class_name).queue, class_name, parse_arguments(args))
        queue, raw, earlier = job.queue, outgoing.payload(job), []

    masker, payload = configured_masker(reveal=reveal), parse(raw)
    parameters = parameters_of(payload.class_name)
    _, secrets = masker.unnamed(payload.args, parameters, payload.previous_has_secret)
    hide = masker.hiding(secrets.union(*map(masker.secrets_in, [raw, *earlier])))
    enqueue_path.everywhere.append(partial(_print_instead_of_enqueueing, masker, hide))
    with contextlib.ExitStack() as stack:
        stack.enter_context(lifespans(loop := foreground.lazy_event_loop(stack)))
        try:
            result = foreground.perform(settings, queue, raw, loop)
        except (Exception, SystemExit) as error:
            stack.close()  # as in a worker, `lifespan` does not hear of a job's error
            is_retry = isinstance(error, Retry)  # or else the log has said how it failed
            console.fail("The job asked to be retried." if is_retry else "The job failed.")
        if isinstance(result, Call | Shape):
            return _print_instead_of_enqueueing(masker, hide, None, list(jobs_in(result)))
    return print(display.printable(display.compact(hide(result), console.WHOLE)))


def _failed_job(typed: str) -> tuple[str, bytes, list[bytes]]:
    """Its queue, its payload, and those of its flow's earlier steps, whose secrets it may hold."""
    admin = Admin()
    latest, *older = named(admin, [typed], Query())
    if older:
        console.note(
            f"{len(older) + 1:,} failures have this id, and this is the latest. For another, give "
            f"its ref: {display.first_few([str(job.ref) for job in older], 5)}."
        )
    stored = actions.find_by_ref(admin.search.reader(), str(latest.ref))
    if stored is None:
        console.fail(f"Job {typed} has just left the failed list.")
    if latest.class_name == INVALID_CLASS:
        console.fail(f"That payload was never run: {latest.error}")
    return stored.queue, stored.raw, flows.earlier_payloads(admin.resque.store, latest.id or "")


def _handler(loaded: application.App, class_name: str) -> Definition:
    if (definition := registry.find(class_name)) is None and loaded.php:
        with loaded.with_php_loaded():
            definition = registry.find(class_name)
        loaded.php.launch.includes.append(READ_ONLY)
        loaded.php.join_worker()
    hint = "" if loaded.php else " For a PHP class, add the app's PHP file to APP_INCLUDE."
    return definition or console.fail(
        f"No job is named {class_name}. `pyresque jobs` lists them.{hint}"
    )


def _print_instead_of_enqueueing(
    masker: Masker, hide: Callable[[Any], Any], _client: object, new_jobs: Sequence[NewJob]
) -> None:
    for job in new_jobs:
        verb = "schedule" if job.is_delayed else "enqueue"
        sent = parse(outgoing.payload(job)).args
        args, _ = masker.unnamed(sent, parameters_of(job.class_name))
        shown = phpjson.encode(hide(args)).decode()
        line = f"Would {verb} {job.class_name} in {job.queue}: {shown}"
        print(display.printable(line), file=sys.stderr)
