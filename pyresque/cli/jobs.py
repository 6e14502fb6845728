"""`enqueue`, `status`, `show`, `cancel` and `jobs`."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from rich.console import RenderableType

from pyresque import display
from pyresque.admin import Admin, Attempt, JobInfo
from pyresque.cli import console
from pyresque.cli.loading import load_app
from pyresque.cli.options import AsJson, Id, Reveal, Yes, duration_option
from pyresque.client.cancel import TIMEOUT
from pyresque.client.new_job import Options, new_job
from pyresque.errors import ArgumentError, JobFailed
from pyresque.jobs.registry import registry
from pyresque.lifecycle import JobState
from pyresque.wire import phpjson
from pyresque.wire.records import to_bytes

app = typer.Typer()

StatusPrefix = Annotated[str, typer.Option(help="Its status prefix, to save searching for it.")]
Class = Annotated[str, typer.Argument(metavar="CLASS")]
Json = Annotated[
    str | None, typer.Argument(metavar="[JSON]", help="An object or a list; - reads it from stdin.")
]


@app.command()
def enqueue(
    queue: str,
    class_name: Class,
    args: Json = None,
    delay: Annotated[float | None, duration_option("Queue it after this long.")] = None,
    track: Annotated[bool, typer.Option("--track", help="Keep its status.")] = False,
    unique: Annotated[bool, typer.Option("--unique", help="Share an equal waiting job.")] = False,
    unique_key: Annotated[
        str | None, typer.Option(help="Which arguments must be equal, as in {shop}.")
    ] = None,
    front: Annotated[bool, typer.Option("--front", help="Put it first in its queue.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait, and print its result.")] = False,
    timeout: Annotated[float | None, duration_option("Longest time to wait.")] = None,
    reveal: Reveal = False,
    as_json: AsJson = False,
) -> None:
    """Enqueue a job and print its id."""
    admin = Admin(reveal=reveal or not wait)  # an id needs no masking, and so no configuration
    options = Options(track=track or wait, unique=unique, front=front)
    if unique_key is not None:
        options["unique_key"] = unique_key
    try:
        job = new_job(queue, class_name, parse_arguments(args), delay=delay, **options)
    except (ValueError, ArgumentError) as error:
        console.fail(str(error), console.BAD_USAGE)
    [receipt] = admin.resque.submit([job])
    job_id = receipt.id
    if not (wait and job_id):
        console.report({"id": job_id}, as_json, job_id or "Scheduled. It has no id until then.")
        return
    ended = JobInfo(job_id, JobState.COMPLETE, job.class_name, args=job.args)
    try:
        ended.result = admin.resque.wait(job_id, timeout)
    except (TimeoutError, JobFailed) as error:
        ended.error = str(error)
    ended = admin.search.reader().for_display(ended)
    if ended.error:
        console.fail(ended.error)
    console.report(
        {"id": job_id, "result": ended.result},
        as_json,
        display.compact(ended.result, console.WHOLE),
    )


@app.command()
def status(
    token: Id, status_prefix: StatusPrefix = "", reveal: Reveal = False, as_json: AsJson = False
) -> None:
    """Show a tracked job's status and result."""
    found = Admin(reveal=reveal).status(token, prefix=status_prefix)
    if found is None:
        console.fail(f"Job {token} is not tracked, or ended more than a day ago.")
    rows = [
        ("Status", found.state.name.lower()),
        ("Enqueued", console.when(found.started)),
        ("Updated", console.when(found.updated)),
        ("Result", display.compact(found.result, 10_000)),
        ("Reason", found.reason),
    ]
    console.show({"id": token, **found.to_json()}, as_json, console.facts(rows))


@app.command()
def show(
    job_id: Id, status_prefix: StatusPrefix = "", reveal: Reveal = False, as_json: AsJson = False
) -> None:
    """Show where a job is and what it waits for, or how it ended.

    A job that has no id is named by the ref that `search` or `delayed` prints.
    """
    admin = Admin(reveal=reveal)
    with console.progress("Searching"):
        job = admin.search.detail(job_id) or admin.show(job_id, prefix=status_prefix)
    if job is None:
        if not as_json and (attempts := admin.history.attempts(job_id)):
            console.terminal().print(_attempt_table(attempts))
        console.fail(admin.why_not_found(job_id, prefix=status_prefix))
    show_job(job, as_json)


def show_job(job: JobInfo, as_json: bool) -> None:
    shown: list[RenderableType] = [console.facts(_facts_of(job))]
    shown += ["", _attempt_table(job.attempts)] if job.attempts else []
    shown += ["", *map(console.text, job.backtrace)] if job.backtrace else []
    console.show(job, as_json, *shown)


def _attempt_table(attempts: Sequence[Attempt]) -> RenderableType:
    rows = (
        (a.number, console.when(a.started), console.span(a.duration), a.outcome, a.worker, a.error)
        for a in attempts
    )
    headers = ("Attempt>", "Started!", "Took>", "Outcome!", "Worker", "Error")
    return console.table(headers, rows, "")


def _facts_of(job: JobInfo) -> list[tuple[str, object]]:
    def whole(value: object) -> str | None:
        return None if value is None else display.compact(value, console.WHOLE)

    return [
        ("State", job.state),
        ("Class", job.class_name),
        ("Queue", job.queue),
        ("Arguments", whole(job.args)),
        ("Attempt", job.attempt),
        ("Queued", console.when(job.queued_at)),
        ("Waits for", job.waits_for),
        ("Due", console.when(job.due)),
        ("Worker", job.worker),
        ("Progress", whole(job.progress)),
        ("Checkpoint", whole(job.checkpoint)),
        ("Ended", console.when(job.ended)),
        ("Result", whole(job.result) if job.progress is None else None),
        ("Error", job.full_error),
        ("Status prefix", job.status_prefix or None),
        ("Flow", job.flow and f"see `pyresque flows show {job.flow}`"),
    ]


@app.command()
def cancel(
    job_id: Id,
    timeout: Annotated[float, duration_option("Longest wait for a running job to stop.")] = TIMEOUT,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Cancel a job that is scheduled, blocked, queued or running."""
    console.confirm(f"Cancel job {job_id}?", yes)
    admin = Admin()
    with console.progress("Cancelling"):
        count = admin.cancel(job_id, timeout)
    if not count:
        console.fail(admin.why_not_cancelled(job_id))
    console.report({"cancelled": count}, as_json, f"Cancelled {display.counted(count, 'job')}.")


@app.command()
def jobs(as_json: AsJson = False) -> None:
    """List the jobs that a worker started here would run."""
    loaded = load_app()
    with loaded.with_php_loaded():
        handlers = [*registry, *(loaded.php.unported() if loaded.php else ())]
    listed = [
        {"name": job.name, "queue": job.queue, "handler": job.origin, "signature": job.signature}
        for job in sorted(handlers, key=lambda job: job.name.lower())
    ]
    rows = ((job["name"], job["queue"], job["handler"] + job["signature"]) for job in listed)
    console.show(listed, as_json, console.table(("Name", "Queue", "Handler"), rows, "No jobs."))


def parse_arguments(typed: str | None) -> Any:
    if typed is None:
        return None
    try:
        args = phpjson.decode(sys.stdin.buffer.read() if typed == "-" else to_bytes(typed))
    except ValueError as error:
        console.fail(f"The arguments are not valid JSON: {error}.", console.BAD_USAGE)
    if not isinstance(args, dict | list | None):
        console.fail("The arguments must be a JSON object or list.", console.BAD_USAGE)
    return args
