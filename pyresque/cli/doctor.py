"""`doctor`."""

import os
from collections.abc import Iterator

import typer

from pyresque.admin import Admin
from pyresque.alerts.notifier import Notifier
from pyresque.checks import Finding, examine
from pyresque.cli import console
from pyresque.cli.loading import load_app
from pyresque.cli.options import AsJson
from pyresque.display import counted
from pyresque.errors import ConfigurationError, StoreError
from pyresque.jobs.registry import registry
from pyresque.settings import Settings, without_effect

app = typer.Typer()

_STYLES = {"ok": "green", "warning": "yellow", "problem": "red"}


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Look for what keeps jobs from running, or could lose them. Exits 1 on a problem."""
    findings = [Finding("warning", "settings", text) for text in without_effect(os.environ)]
    findings += [*_app(), *_notifiers()]
    try:
        findings.extend(examine(Admin(), is_thorough=True))
        code = console.NOT_FOUND_OR_FAILED if any(f.level == "problem" for f in findings) else 0
    except StoreError as error:
        findings.append(Finding("problem", "connection", str(error)))
        code = console.REDIS_TROUBLE
    rows = (
        (
            console.text(f.level, _STYLES[f.level]),
            f.subject,
            console.age(f.since),
            f"{f.text} {f.cure}",
        )
        for f in findings
    )
    headers = ("Level!", "Subject!", "For>", "Finding")
    console.show(findings, as_json, console.table(headers, rows, ""))
    raise typer.Exit(code)


def _app() -> Iterator[Finding]:
    try:
        php = load_app().php
        if count := len(list(registry)):
            yield Finding("ok", "app", f"The Python app loads, with {counted(count, 'handler')}.")
        if php:
            yield from (Finding("warning", "app", mistake) for mistake in php.check())
            yield Finding("ok", "app", "The PHP app loads, and uses this Redis and prefix.")
    except ConfigurationError as error:
        yield Finding("problem", "app", str(error))


def _notifiers() -> Iterator[Finding]:
    try:
        if notify := Settings.read(only=("notify",)).notify:
            names = ", ".join(notifier.name for notifier in Notifier.all_in(notify))
            yield Finding("ok", "alerts", f"They go to {names}.")
    except ConfigurationError as error:
        yield Finding("problem", "alerts", str(error))
