"""The pages, apart from those of failed jobs."""

from starlette.responses import Response

from pyresque.web.paging import Page
from pyresque.web.rendering import page
from pyresque.web.visit import Visit


def overview(visit: Visit) -> Response:
    return page(visit, "overview", failures=visit.admin.failed.latest(5))


def queues(visit: Visit) -> Response:
    return page(visit, "queues", part=Page.asked(visit, len(visit.admin.resque.queues()), 100))


def queue(visit: Visit) -> Response:
    name = visit.required("name")
    part = Page.asked(visit, visit.admin.resque.size(name))
    jobs = visit.admin.peek(name, part.size, part.offset)
    return page(visit, "queue", name=name, jobs=jobs, part=part)


def workers(visit: Visit) -> Response:
    everyone = visit.admin.workers.all()
    part = Page.asked(visit, len(everyone), 100)
    return page(visit, "workers", workers=everyone[part.offset : part.end], part=part)


def delayed(visit: Visit) -> Response:
    part = Page.asked(visit, visit.admin.delayed.count())
    jobs = visit.admin.delayed.soonest(part.size, part.offset)
    return page(visit, "delayed", jobs=jobs, part=part)


def recurring(visit: Visit) -> Response:
    return page(visit, "recurring", entries=visit.admin.cron.all())


def classes(visit: Visit) -> Response:
    history, name = visit.admin.history, visit.query.get("name")
    costliest = sorted(history.classes(), key=lambda one: -one.total_time)
    runs = history.recent(25, class_name=name)
    return page(visit, "classes", classes=costliest, name=name, runs=runs)


def job(visit: Visit) -> Response:
    admin, job_id = visit.admin, visit.query.get("id", "").strip()
    if not job_id:
        return page(visit, "job", id="")
    return page(
        visit,
        "job",
        id=job_id,
        status=admin.resque.status(job_id, prefix=visit.query.get("prefix", "")),
        runs=admin.history.recent(25, id=job_id),
        failures=admin.failed.find(id=job_id)[:25],
    )
