"""`alerts`."""

import socket

import typer

from pyresque import config
from pyresque.alerts.notifier import NotDelivered, Notifier
from pyresque.alerts.sender import title
from pyresque.alerts.watcher import Watcher
from pyresque.cli import console
from pyresque.cli.options import AsJson
from pyresque.client.resque import Resque
from pyresque.process import logs
from pyresque.process.signals import Signals
from pyresque.settings import Settings

app = typer.Typer(name="alerts", help="Try the URLs in NOTIFY, or send alerts without a worker.")


@app.command()
def test(as_json: AsJson = False) -> None:
    """Send one message to each URL. Exits 1 if any does not take it."""
    settings = Settings.read(only=("notify", "pyresque_config"))
    config.load(settings.pyresque_config)  # a wrong threshold is refused here too
    heading, sent, refusals = title(Resque().store, "a test"), [], []
    for notifier in Notifier.all_in(settings.notify):
        try:
            notifier.send(heading, f"Alerts from {socket.gethostname()} arrive here.", "info")
            sent.append(notifier.name)
        except NotDelivered as error:
            refusals.append(str(error))
    lines = map(console.text, [*(f"Sent to {name}." for name in sent), *refusals])
    console.show({"sent": sent, "failed": refusals}, as_json, *lines)
    raise typer.Exit(console.NOT_FOUND_OR_FAILED if refusals else 0)


@app.command()
def watch() -> None:
    """Send alerts as a worker does, until it is stopped. It can tell when every worker is gone."""
    settings = Settings.read(only=("notify", "log_format", "log_dir"))
    logs.configure(settings)
    Watcher(settings.notify).run(Signals())
