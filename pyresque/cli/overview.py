"""`stats`, `health`, `cleanup` and `web`."""

import time
from pathlib import Path
from typing import Annotated

import typer
from msgspec import structs
from rich.console import Group
from rich.live import Live

from pyresque import Resque, display
from pyresque.admin import Admin, Stats
from pyresque.admin.health import check
from pyresque.cli import console
from pyresque.cli.options import AsJson, Yes, duration_option
from pyresque.cli.queues import queue_table
from pyresque.settings import Settings

app = typer.Typer()


@app.command()
def stats(
    live: Annotated[bool, typer.Option("--live", help="Refresh every second.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the counters and the queues."""
    admin = Admin()
    last, last_at = admin.stats(), time.monotonic()
    if not live:
        return console.show(last, as_json, _render(last, None))
    with Live(None if as_json else _render(last, None), console=console.terminal()) as screen:
        while True:
            time.sleep(1)
            now, now_at = admin.stats(), time.monotonic()
            if as_json or not screen.console.is_terminal:
                console.show(now, as_json, _render(now, None))
            else:
                screen.update(_render(now, (now.processed - last.processed) / (now_at - last_at)))
            last, last_at = now, now_at


def _render(now: Stats, rate: float | None) -> Group:
    totals = console.facts(
        [
            ("Processed", f"{now.processed:,}" + ("" if rate is None else f" ({rate:,.0f}/s)")),
            ("Failed", f"{now.failed:,} ({now.failures:,} in the failed list)"),
            ("Pending", now.pending),
            ("Delayed", now.delayed),
            ("Blocked", now.blocked),
            ("Workers", f"{now.workers:,} ({now.working:,} working)"),
            ("Schedulers", now.schedulers),
        ]
    )
    return Group(totals, "", queue_table(now.queues))


@app.command()
def health(
    live: Annotated[
        bool, typer.Option("--live/--ready", help="Which of the two sets the exit code.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Probe this host's worker. PIDFILE or QUEUE, if set, says which one."""
    settings = Settings.read(only=("queue", "pidfile"))
    pid = None
    if settings.pidfile:
        try:
            pid = int(Path(settings.pidfile).read_text())
        except (OSError, ValueError):
            pid = -1
    found = check(Resque(timeout=2).store, settings.queue, pid)
    console.report(found, as_json, found.reason)
    raise typer.Exit(0 if (found.live if live else found.ready) else console.NOT_FOUND_OR_FAILED)


@app.command()
def cleanup(
    older_than: Annotated[float, duration_option("Such as 12h or 30d.")],
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Delete old failures, ended statuses and history. It never touches a pending job."""
    console.confirm(f"Delete what ended more than {display.duration(older_than)} ago?", yes)
    with console.progress("Cleaning up") as advance:
        done = Admin().cleanup(older_than, advance)
    counts = map(display.counted, structs.astuple(done), ("failure", "status", "run"))
    console.report(done, as_json, f"Deleted {', '.join(counts)}.")


@app.command()
def web(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 5678,
    path: Annotated[str, typer.Option(help="The path to serve it under, such as /jobs.")] = "/",
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse every change.")] = False,
) -> None:
    """Serve the dashboard, the HTTP API and /metrics, to whoever has WEB_TOKEN."""
    from pyresque.web import serve  # the other commands need no extra

    serve(host, port, read_only=read_only, path=path)
