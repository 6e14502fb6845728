"""Throughput, failures and waiting time over the last hour, day or week."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pyresque.admin.history import PERIODS, Period
from pyresque.web.context import RequestContext
from pyresque.web.rendering import as_json, page


def page_of_charts(context: RequestContext) -> Response:
    found = _read(context)
    points = [
        {
            "time": point.at,
            "done": point.activity.done,
            "failed": point.activity.failed,
            "retried": point.activity.retried,
            "mean": point.activity.mean_wait,
            "longest": point.activity.longest_wait,
        }
        for point in found["trend"].points
    ]
    return page(context, "history", periods=PERIODS, points=points, **found)


def figures(context: RequestContext) -> Response:
    return as_json(_read(context))


def _read(context: RequestContext) -> dict[str, Any]:
    history = context.admin.history
    period: Period = context.choice("period", PERIODS, "hour")
    queue, class_name = context.query.get("queue"), context.query.get("class")
    if queue is not None and class_name is not None:
        raise HTTPException(400, "History is kept by queue and by class, so name only one.")
    return {
        "trend": history.trend(period, queue=queue, class_name=class_name),
        "queues": history.breakdown(period, by="queue"),
        "classes": history.breakdown(period, by="class"),
    }
