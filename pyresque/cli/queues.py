"""`queues`."""

from collections.abc import Sequence
from typing import Annotated

import typer
from rich.console import Group, RenderableType
from rich.text import Text

from pyresque import display
from pyresque.admin import Admin, QueueInfo
from pyresque.admin.wording import php_warning
from pyresque.cli import console, selection
from pyresque.cli.options import AsJson, Limit, Offset, Reveal, Yes, default_command
from pyresque.client.removal import count_retries

app = typer.Typer(name="queues", help="List queues, look into one, pause it or empty it.")


def queue_table(queues: Sequence[QueueInfo]) -> RenderableType:
    rows = ((q.name, _state(q), q.size, q.blocked, console.span(q.age)) for q in queues)
    table = console.table(("Queue", "State", "Size>", "Blocked>", "Oldest>"), rows, "No queues.")
    warnings = (php_warning(q.name, q.php_workers) for q in queues if q.php_workers)
    return Group(table, *(console.text(warning, "yellow") for warning in warnings))


def _state(queue: QueueInfo) -> Text:
    if queue.paused_since is None:
        return Text("active")
    return Text(f"paused for {console.age(queue.paused_since)}", "bold yellow")


@default_command(app)
def list_queues(as_json: AsJson = False) -> None:
    """Show each queue's size, the age of its oldest job, and its largest keys of fair=."""
    queues = Admin().queues()
    shares = [
        (queue.name, share.label, share.jobs, console.span(share.age))
        for queue in queues
        for share in queue.largest_keys
    ]
    largest = console.table(("Queue", "Largest fair keys", "Waiting>", "Oldest>"), shares, "")
    console.show(queues, as_json, queue_table(queues), *(("", largest) if shares else ()))


@app.command()
def peek(
    queue: str,
    limit: Limit = 20,
    offset: Offset = 0,
    reveal: Reveal = False,
    as_json: AsJson = False,
) -> None:
    """Show a queue's jobs: the queued ones in their order, and then the blocked ones."""
    jobs = Admin(reveal=reveal).peek(queue, limit, offset)
    selection.show_page(jobs, as_json, "The queue is empty.")


@app.command()
def blocked(
    key: Annotated[str | None, typer.Argument(help="Show this key's jobs.")] = None,
    limit: Limit = 20,
    offset: Offset = 0,
    reveal: Reveal = False,
    as_json: AsJson = False,
) -> None:
    """Show the locks, rates and holds that jobs wait for, or the jobs that wait for one."""
    if key is not None:
        jobs = Admin(reveal=reveal).blocked(key, limit, offset)
        selection.show_page(jobs, as_json, "No job waits for that key.")
        return
    keys = sorted(Admin(reveal=reveal).blocked_keys(), key=lambda one: -one.jobs)
    page = keys[offset : offset + limit]
    rows = ((k.key, k.queue, k.jobs, console.span(k.age)) for k in page)
    table = console.table(("Key", "Queue", "Blocked>", "Oldest>"), rows, "No job is blocked.")
    console.show(page, as_json, table, *console.more(len(page), len(keys)))


@app.command()
def lift(
    key: Annotated[str, typer.Argument(help="A class or a rate key.")], as_json: AsJson = False
) -> None:
    """End a hold before its time, so that all its jobs may start."""
    if not Admin().lift_hold(key := key.strip()):
        console.fail(f"There is no hold on {key}. `pyresque queues blocked` lists the keys.")
    console.report({"lifted": key}, as_json, f"Lifted the hold on {key.removeprefix('hold:')}.")


@app.command()
def pause(queue: str, as_json: AsJson = False) -> None:
    """Have every Python worker leave a queue alone until it is resumed. Running jobs go on."""
    pauses = Admin().pauses
    queue = pauses.checked_name(queue)
    is_new, php_workers = pauses.pause(queue), pauses.php_workers(queue)
    sentence = f"Paused {queue}." if is_new else f"{queue} was paused already."
    data = {"queue": queue, "paused": True, "changed": is_new, "php_workers": php_workers}
    console.report(data, as_json, sentence + pauses.remark(queue))


@app.command()
def resume(queue: str, as_json: AsJson = False) -> None:
    """Let workers take jobs from a paused queue again."""
    pauses = Admin().pauses
    queue = pauses.checked_name(queue)
    if not ((was_paused := pauses.resume(queue)) or pauses.is_in_use(queue)):
        console.fail(f"There is no queue named {queue}.")
    sentence = f"Resumed {queue}." if was_paused else f"{queue} was not paused."
    console.report({"queue": queue, "paused": False, "changed": was_paused}, as_json, sentence)


@app.command()
def clear(queue: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a queue's queued and blocked jobs, and its retries. Delayed jobs stay."""
    _empty(queue, yes, as_json, forget=False)


@app.command()
def remove(queue: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Clear a queue, end its pause, and take it off the list. A delayed job will bring it back."""
    _empty(queue, yes, as_json, forget=True)


def _empty(queue: str, yes: bool, as_json: bool, *, forget: bool) -> None:
    admin = Admin()
    resque, listed = admin.resque, [one for one in admin.queues() if one.name == queue]
    size = sum(one.size + one.blocked for one in listed) or resque.size(queue)
    size += count_retries(resque.store, queue)
    if not (size or listed):
        console.fail(f"There is no queue named {queue}.")
    ends_pause = forget and any(one.paused_since for one in listed)
    question = f"Delete every job in {queue}, which has {size:,} now"
    console.confirm(question + (", and end its pause?" if ends_pause else "?"), yes)
    with console.progress("Deleting"):
        removed = resque.remove_queue(queue) if forget else resque.dequeue(queue)
    console.report({"removed": removed}, as_json, f"Deleted {display.counted(removed, 'job')}.")
