"""Printing for people or for programs, and asking before destroying."""

import contextlib
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import NoReturn

import msgspec
import typer
from rich import box
from rich.console import Console, Group, RenderableType
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from pyresque import display

NOT_FOUND_OR_FAILED, BAD_USAGE, REDIS_TROUBLE = 1, 2, 3

WHOLE = sys.maxsize
"""As a limit, it cuts nothing short."""

_NARROWEST_COLUMN, _COLUMN_GAP = 12, 3


def terminal(*, stderr: bool = False) -> Console:
    # Through a pipe nothing is cut or wrapped, so that grep finds whole ids.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 100_000
    return Console(markup=False, highlight=False, emoji=False, width=width, stderr=stderr)


def text(value: object, style: str = "") -> Text:
    """Whatever a job holds is shown, and never obeyed by Rich or by the terminal."""
    if isinstance(value, Text):
        return value
    shown = "-" if value is None else f"{value:,}" if type(value) is int else str(value)
    return Text(display.printable(shown), style)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> RenderableType:
    """A header that ends in `>` is aligned right, and one that ends in `!` is never cut short."""
    cells = [list(map(text, row)) for row in rows]
    if not cells:
        return Text(empty)
    names = [header.rstrip(">!") for header in headers]
    needed = -_COLUMN_GAP
    for header, name, *column in zip(headers, names, *cells, strict=True):
        widest = max(len(name), *(cell.cell_len for cell in column))
        needed += _COLUMN_GAP + (min(widest, _NARROWEST_COLUMN) if header == name else widest)
    if needed > terminal().width:  # Rich would squeeze whole columns away
        return Group(*(Group(facts(zip(names, row, strict=True)), "") for row in cells))

    built = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="bold")
    for header in headers:
        built.add_column(
            header.rstrip(">!"),
            justify="right" if header.endswith(">") else "left",
            no_wrap=header.endswith((">", "!")),
            overflow="fold",
        )
    for row in cells:
        built.add_row(*row)
    return built


def more(shown: int, total: int) -> list[str]:
    """The line under a table that shows only a part."""
    return [f"{shown:,} of {total:,}. See --limit and --offset."] if total > shown else []


def facts(rows: Iterable[tuple[str, object]]) -> Table:
    """Those that are None are left out."""
    built = Table.grid(padding=(0, 2))
    built.add_column(style="bold")
    built.add_column(overflow="fold")
    for name, value in rows:
        if value is not None:
            built.add_row(name, text(value))
    return built


def show(data: object, as_json: bool, *rendered: RenderableType) -> None:
    if as_json:
        print(json.dumps(msgspec.to_builtins(data), indent=2))
    else:
        terminal().print(*rendered, sep="\n")


def report(data: object, as_json: bool, sentence: str) -> None:
    show(data, as_json, text(sentence))


def note(message: str) -> None:
    print(f"pyresque: {display.printable(message)}", file=sys.stderr)


def fail(message: str, code: int = NOT_FOUND_OR_FAILED) -> NoReturn:
    note(message)
    sys.exit(code)


def confirm(question: str, yes: bool) -> None:
    if not yes:
        try:
            typer.confirm(display.printable(question), abort=True, err=True)
        except typer.Abort:
            fail("Nothing was changed. To go ahead without being asked, add --yes.")


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


@contextlib.contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    with progress_bar() as bar:
        task = bar.add_task(doing, total=total)
        try:
            yield lambda steps: bar.advance(task, steps)
        except BaseException:
            if done := bar.tasks[0].completed:
                note(f"Stopped after at least {done:,.0f}.")
            raise


def when(moment: float | None) -> str | None:
    if moment is None:
        return None
    with contextlib.suppress(ValueError, OverflowError, OSError):
        return f"{datetime.fromtimestamp(moment):%F %T}"
    return f"{moment:.0f}"


def span(seconds: float | None) -> str | None:
    return None if seconds is None else display.duration(seconds)


def age(moment: float | None) -> str | None:
    return None if moment is None else display.duration(max(time.time() - moment, 0))
