"""`queues`."""

from collections.abc import Sequence

import typer
from rich.console import RenderableType

from pyresque import display
from pyresque.admin import Admin, QueueInfo
from pyresque.cli import console
from pyresque.cli.console import AsJson, Limit, Offset, Yes

app = typer.Typer(name="queues", help="List queues, look into one, or empty it.")


def queue_table(queues: Sequence[QueueInfo]) -> RenderableType:
    rows = (
        (q.name, q.size, q.blocked, None if q.age is None else display.duration(q.age))
        for q in queues
    )
    return console.table(("Queue", "Size>", "Blocked>", "Oldest>"), rows, "No queues.")


@console.default_command(app)
def list_queues(as_json: AsJson = False) -> None:
    """Show each queue's size and the age of its oldest job."""
    queues = Admin().queues()
    console.show(queues, as_json, queue_table(queues))


@app.command()
def peek(queue: str, limit: Limit = 20, offset: Offset = 0, as_json: AsJson = False) -> None:
    """Show the jobs at the head of a queue."""
    jobs = Admin().peek(queue, limit, offset)
    rows = ((j.id, j.class_name, console.age(j.queued_at), display.compact(j.args)) for j in jobs)
    table = console.table(("Id!", "Class", "Waited>", "Arguments"), rows, "The queue is empty.")
    console.show(jobs, as_json, table)


@app.command()
def clear(queue: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete every job in a queue."""
    _empty(queue, yes, as_json, forget=False)


@app.command()
def remove(queue: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a queue and every job in it."""
    _empty(queue, yes, as_json, forget=True)


def _empty(queue: str, yes: bool, as_json: bool, *, forget: bool) -> None:
    admin = Admin()
    resque, listed = admin.resque, [one for one in admin.queues() if one.name == queue]
    size = resque.size(queue) + sum(one.blocked for one in listed)
    if not (size or listed):
        console.fail(f"There is no queue named {queue}.")
    console.confirm(f"Delete the {display.counted(size, 'job')} in {queue}?", yes)
    with console.progress("Deleting"):
        removed = resque.remove_queue(queue) if forget else resque.dequeue(queue)
    console.report({"removed": removed}, as_json, f"Deleted {display.counted(removed, 'job')}.")
