"""`history` and `trends`."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from msgspec import structs
from rich.console import RenderableType

from pyresque.admin import Activity, Admin, Share, Trend
from pyresque.cli import console
from pyresque.cli.console import span
from pyresque.cli.options import AsJson, Limit
from pyresque.cli.selection import Class, Queue
from pyresque.wire.payload import class_key

app = typer.Typer()

_ACTIVITY = (
    "Runs>",
    "Failed>",
    "Retried>",
    "Cancelled>",
    "Mean run>",
    "Mean wait>",
    "Longest wait>",
)
_CLASS = ("Class", "Done>", "Failed>", "Retried>", "Cancelled>", "p50>", "p90>", "p99>", "Longest>")
_BARS = "·▁▂▃▄▅▆▇█"
_WIDEST_CHART = 60
_ONLY_PYTHON = "The runs of PHP workers are left out."


@app.command()
def history(class_name: Class = None, limit: Limit = 20, as_json: AsJson = False) -> None:
    """Show the latest runs of Python workers, and each class's counts and timings."""
    recorded = Admin().history
    runs, classes = recorded.recent(limit, class_name=class_name), recorded.classes()
    if class_name is not None:
        classes = [one for one in classes if class_key(one.class_name) == class_key(class_name)]
    run_rows = (
        (console.when(r.started), r.class_name, r.id, r.attempt, span(r.duration), r.outcome)
        for r in runs
    )
    class_rows = (
        (
            c.class_name,
            c.done,
            c.failed,
            c.retried,
            c.cancelled,
            *map(span, (c.p50, c.p90, c.p99, c.longest)),
        )
        for c in classes
    )
    run_headers = ("Started!", "Class", "Id!", "Attempt>", "Took>", "Outcome")
    console.show(
        {"runs": list(map(structs.asdict, runs)), "classes": classes},
        as_json,
        console.table(run_headers, run_rows, "No runs yet."),
        "",
        console.table(_CLASS, class_rows, ""),
        _ONLY_PYTHON,
    )


@app.command()
def trends(
    typed: Annotated[str, typer.Argument(metavar="[hour|day|week]", help="The period.")] = "hour",
    queue: Queue = None,
    class_name: Class = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """Show throughput, failures and waiting time over the last hour, day or week."""
    period: Any = typed.strip().lower()
    trend, queues, classes = structs.astuple(Admin().history.overview(period, queue, class_name))
    shown = [_summary(trend)]
    shown += _shares("Queue", queues, limit) if queue is None else []
    shown += _shares("Class", classes, limit) if class_name is None else []
    if queue is not None or class_name is not None:
        rows = [(console.when(p.at), *_cells(p.activity)) for p in trend.points if p.activity.runs]
        shown += ["", console.table(("From!", *_ACTIVITY), rows[-limit:], "")]
    if not trend.total.runs:
        shown = [f"No such runs on Python workers in the last {period}."]
    if not trend.is_complete:
        shown.append("Some runs may be missing, as only the busiest names are kept.")
    data = structs.asdict(trend) | {"queues": queues, "classes": classes}
    console.show(data, as_json, *shown, _ONLY_PYTHON)


def _summary(trend: Trend) -> RenderableType:
    total, steps = trend.total, [point.activity for point in trend.points]
    wait = span(total.mean_wait) or "-"
    return console.facts(
        [
            ("Since", console.when(trend.points[0].at)),
            ("Runs", f"{_chart([step.runs for step in steps])}  {total.runs:,}"),
            ("Failed", f"{_chart([step.failed for step in steps])}  {total.failed:,}"),
            ("Wait", f"{_chart([step.mean_wait or 0 for step in steps])}  {wait}"),
        ]
    )


def _chart(values: Sequence[float]) -> str:
    """A bar shows the highest of its steps."""
    per_bar, top = math.ceil(len(values) / _WIDEST_CHART), max(values) or 1
    bars = (max(values[at : at + per_bar]) for at in range(0, len(values), per_bar))
    return "".join(_BARS[math.ceil(bar / top * (len(_BARS) - 1))] for bar in bars)


def _shares(header: str, shares: Sequence[Share], limit: int) -> list[RenderableType]:
    rows = [("(others)" if s.name is None else s.name, *_cells(s.activity)) for s in shares[:limit]]
    more = [f"{limit:,} of {len(shares):,}. See --limit."] if len(shares) > limit else []
    return ["", console.table((header, *_ACTIVITY), rows, ""), *more]


def _cells(one: Activity) -> tuple[object, ...]:
    times = map(span, (one.mean_duration, one.mean_wait, one.longest_wait))
    return one.runs, one.failed, one.retried, one.cancelled, *times
