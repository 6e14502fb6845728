"""Jobs that fail until the file `mended` exists."""

from pathlib import Path

from samples import mark

from pyresque import Resque, chain, current_job, group, job
from pyresque.admin import Admin


def fail_until_mended(message):
    if not Path("mended").exists():
        raise ValueError(message)


@job("Import", queue="q")
def start(password: str):
    return chain(load.prepare(password), publish.prepare("shop"))


@job("Load", queue="q")
def load(password: str):
    return f"read with {password}"


@job("Publish", queue="q", retry=[0])
def publish(target: str):
    run = current_job()
    page = run.last_checkpoint
    run.progress("publishing")
    run.checkpoint(7 if page else 6)
    if page:
        mark([run.id, run.queue, run.attempt, target, run.previous, page])
    fail_until_mended(f"page {run.last_checkpoint}")
    Resque().enqueue("q", "Notify", {"text": run.previous}, track=True)
    return group(load.prepare(name) for name in "ab")


@job("Batch", batch=1)
def batch(items: list[dict]):
    raise ValueError(f"{items[0]['number']} {items[0]['password']}")


@job("Purge")
def purge():
    fail_until_mended("not yet")
    print("it can read", Admin().stats().pending)
    Resque().remove_queue("q")
