"""The pages that list things."""

from starlette.responses import Response

from pyresque.admin import Match, QueueInfo
from pyresque.lifecycle import JobState
from pyresque.web import search
from pyresque.web.context import RequestContext
from pyresque.web.paging import Page
from pyresque.web.rendering import page


def overview(context: RequestContext) -> Response:
    return page(context, "overview", failures=context.admin.failed.latest(5))


def queues(context: RequestContext) -> Response:
    stats = context.admin.stats()
    return page(context, "queues", stats, paging=Page.asked(context, len(stats.queues), 100))


def queue(context: RequestContext) -> Response:
    name = context.required("name")
    stats, size = context.admin.stats(), context.admin.resque.size(name)
    info = next((one for one in stats.queues if one.name == name), QueueInfo(name, size, 0, None))
    paging = Page.asked(context, size + info.blocked)
    matches = context.admin.search.in_queue(name, paging.size, paging.offset)
    return page(context, "queue", stats, queue=info, matches=matches, paging=paging)


def workers(context: RequestContext) -> Response:
    everyone = context.admin.workers.all()
    paging = Page.asked(context, len(everyone), 100)
    return page(context, "workers", workers=everyone[paging.offset : paging.end], paging=paging)


def failed(context: RequestContext) -> Response:
    ended = {"state": "failed,cancelled"}
    if filters := search.filters_of(context):
        results = search.results(context, ended | filters)
        return page(context, "failed", filters=filters, results=results)
    everything, groups = search.as_of_now(ended), context.admin.failed.groups()
    paging = Page.asked(context, context.admin.failed.count())
    cancelled = context.admin.failed.count_cancelled()
    return page(
        context,
        "failed",
        filters={},
        groups=groups,
        matches=context.admin.search.latest_failed(paging.size, paging.offset),
        counts={"failed": paging.total - cancelled, "cancelled": cancelled},
        everything=everything,
        paging=paging,
    )


def delayed(context: RequestContext) -> Response:
    everything = search.as_of_now({"state": "scheduled"})
    paging = Page.asked(context, context.admin.delayed.count())
    jobs = context.admin.delayed.soonest(paging.size, paging.offset)
    matches = [Match(one.ref, JobState.SCHEDULED, one.job, one.due) for one in jobs]
    return page(context, "delayed", matches=matches, everything=everything, paging=paging)


def recurring(context: RequestContext) -> Response:
    return page(context, "recurring", entries=context.admin.cron.all())


def classes(context: RequestContext) -> Response:
    history, name = context.admin.history, context.query.get("name")
    costliest = sorted(history.classes(), key=lambda one: -one.total_time)
    runs = history.recent(25, class_name=name)
    return page(context, "classes", classes=costliest, name=name, runs=runs)
