"""The pages that list things."""

from starlette.responses import Response

from pyresque.admin import Match
from pyresque.lifecycle import JobState
from pyresque.web import search
from pyresque.web.context import RequestContext
from pyresque.web.paging import Page
from pyresque.web.rendering import page


def overview(context: RequestContext) -> Response:
    return page(context, "overview", failures=context.admin.failed.latest(5))


def queues(context: RequestContext) -> Response:
    return page(
        context, "queues", part=Page.asked(context, len(context.admin.resque.queues()), 100)
    )


def queue(context: RequestContext) -> Response:
    name = context.required("name")
    blocked = sum(key.jobs for key in context.admin.blocked_keys() if key.queue == name)
    part = Page.asked(context, context.admin.resque.size(name) + blocked)
    jobs = context.admin.peek(name, part.size, part.offset)
    return page(context, "queue", name=name, jobs=jobs, part=part)


def workers(context: RequestContext) -> Response:
    everyone = context.admin.workers.all()
    part = Page.asked(context, len(everyone), 100)
    return page(context, "workers", workers=everyone[part.offset : part.end], part=part)


def failed(context: RequestContext) -> Response:
    ended = {"state": "failed,cancelled"}
    if filters := search.filters_of(context):
        results = search.results(context, ended | filters)
        return page(context, "failed", filters=filters, results=results)
    everything, groups = search.as_of_now(ended), context.admin.failed.groups()
    part = Page.asked(context, context.admin.failed.count())
    cancelled = sum(group.count for group in groups if group.latest.is_cancelled)
    return page(
        context,
        "failed",
        filters={},
        groups=groups,
        matches=context.admin.search.latest_failed(part.size, part.offset),
        counts={"failed": part.total - cancelled, "cancelled": cancelled},
        everything=everything,
        part=part,
    )


def delayed(context: RequestContext) -> Response:
    everything = search.as_of_now({"state": "scheduled"})
    part = Page.asked(context, context.admin.delayed.count())
    jobs = context.admin.delayed.soonest(part.size, part.offset)
    matches = [Match(one.ref, JobState.SCHEDULED, one.job, one.due) for one in jobs]
    return page(context, "delayed", matches=matches, everything=everything, part=part)


def recurring(context: RequestContext) -> Response:
    return page(context, "recurring", entries=context.admin.cron.all())


def classes(context: RequestContext) -> Response:
    history, name = context.admin.history, context.query.get("name")
    costliest = sorted(history.classes(), key=lambda one: -one.total_time)
    runs = history.recent(25, class_name=name)
    return page(context, "classes", classes=costliest, name=name, runs=runs)
