"""`demo`."""

import contextlib
import dataclasses
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import typer

from pyresque import Resque, State, display
from pyresque.admin import Admin
from pyresque.cli import console
from pyresque.settings import Settings
from pyresque.store.redis.local import EmbeddedRedis, LocalRedis, server_program

app = typer.Typer()

_QUEUE = "notification"
_JOBS: list[tuple[str, object, State]] = [
    ("notification", {"user_id": 42}, State.COMPLETE),
    (r"App\Jobs\Thumbnail", {"path": "cat.png", "width": "640"}, State.COMPLETE),
    (r"App\Jobs\Webhook", {"url": "https://example.com/hook"}, State.COMPLETE),
    (r"App\Jobs\Invoice", {"total": -5}, State.FAILED),
    (r"App\Jobs\OnlyInPhp", None, State.FAILED),
]
_STYLES = {
    State.WAITING: "dim",
    State.RUNNING: "cyan",
    State.COMPLETE: "green",
    State.FAILED: "red",
}
_PATIENCE = 60


@app.command()
def demo() -> None:
    """Watch a real worker perform jobs in php-resque's format, on a Redis of its own."""
    say = console.terminal().print
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too cleans up
    program = server_program()
    with LocalRedis() if program else EmbeddedRedis("demo") as server:
        say(f"Started a private {Path(program or 'fakeredis').name} on {server.address}.")
        resque = Resque(server.address, prefix="")
        tokens = [str(resque.enqueue(_QUEUE, name, args, track=True)) for name, args, _ in _JOBS]
        say(f"Pushed {len(tokens)} jobs as php-resque does. Two are meant to fail. The first is:")
        say(f"  {resque.items(_QUEUE, 0, 0)[0].decode()}\n", style="dim", soft_wrap=True)
        say(f"$ QUEUE={_QUEUE} INTERVAL=10 pyresque-worker", style="bold")
        with _worker(server.address) as worker:
            states = _follow(Admin(resque), tokens, worker)
        stats = Admin(resque).stats()
        resque.close()
    say(f"\nThe worker ran {stats.processed} attempts, and {stats.failed} jobs failed. Cleaned up.")
    if states != [expected for _, _, expected in _JOBS]:
        console.fail("The demo's jobs did not end as they should.")


@contextlib.contextmanager
def _worker(address: str) -> Iterator[subprocess.Popen[bytes]]:
    settings = {setting.name.upper() for setting in dataclasses.fields(Settings)}
    environment = {name: value for name, value in os.environ.items() if name not in settings}
    environment |= {"REDIS_BACKEND": address, "QUEUE": _QUEUE, "INTERVAL": "10"}
    with tempfile.TemporaryDirectory() as folder:
        worker = subprocess.Popen(
            [sys.executable, "-m", "pyresque.cli.worker", "--app-include", "pyresque.demo.jobs"],
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
        )
        try:
            yield worker
        finally:
            worker.terminate()
            worker.wait()


def _follow(admin: Admin, tokens: list[str], worker: subprocess.Popen[bytes]) -> list[State]:
    """Print each change of status, until every job has ended."""
    seen: dict[str, tuple[State, object]] = dict.fromkeys(tokens, (State.WAITING, None))
    deadline = time.monotonic() + _PATIENCE
    while min(state for state, _ in seen.values()) < State.FAILED:
        if worker.poll() is not None or time.monotonic() > deadline:
            break
        for token, (name, _, _) in zip(tokens, _JOBS, strict=True):
            status = admin.resque.status(token)
            if status and (status.state, status.result) != seen[token]:
                seen[token] = status.state, status.result
                note = "" if status.result is None else display.compact(status.result)
                if status.state is State.FAILED:
                    note = str(admin.failed.find(id=token)[0].error)
                elif status.state is State.WAITING:
                    note = "to be retried"
                state = console.text(f"{status.state.name.lower():9}", _STYLES[status.state])
                console.terminal().print(f"  {name:19}", state, note)
        time.sleep(0.03)
    return [state for state, _ in seen.values()]
