"""The pages that only show things. Under /api, each gives its figures as JSON."""

from msgspec import structs
from starlette.responses import Response

from pyresque.admin.trends import PERIODS, Period
from pyresque.checks import examine
from pyresque.web.context import RequestContext
from pyresque.web.paging import Page
from pyresque.web.rendering import as_json, page


def overview(context: RequestContext) -> Response:
    findings = list(examine(context.admin))
    if context.wants_json:
        return as_json(findings)
    problems = [finding for finding in findings if finding.level == "problem"]
    return page(context, "overview", problems=problems, failures=context.admin.failed.latest(5))


def queues(context: RequestContext) -> Response:
    stats = context.admin.stats()
    if context.wants_json:
        return as_json(stats)
    return page(context, "queues", stats, paging=Page.asked(context, len(stats.queues), 100))


def workers(context: RequestContext) -> Response:
    everyone = context.admin.workers.all()
    if context.wants_json:
        return as_json(everyone)
    paging = Page.asked(context, len(everyone), 100)
    return page(context, "workers", workers=everyone[paging.offset : paging.end], paging=paging)


def recurring(context: RequestContext) -> Response:
    entries = context.admin.cron.all()
    return as_json(entries) if context.wants_json else page(context, "recurring", entries=entries)


def classes(context: RequestContext) -> Response:
    history, name = context.admin.history, context.query.get("name")
    if context.wants_json:
        return as_json(history.classes())
    runs = history.recent(25, class_name=name)
    return page(context, "classes", classes=history.classes(), name=name, runs=runs)


def history(context: RequestContext) -> Response:
    period: Period = context.choice("period", PERIODS, "hour")
    queue, class_name = context.query.get("queue"), context.query.get("class")
    found = context.admin.history.overview(period, queue, class_name)
    if context.wants_json:
        return as_json(found)
    points = [{"time": one.at, **structs.asdict(one.activity)} for one in found.trend.points]
    return page(context, "history", periods=PERIODS, points=points, **structs.asdict(found))
