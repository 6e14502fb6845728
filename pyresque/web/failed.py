"""Failed jobs: finding, reading, retrying and deleting them."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pyresque.admin import Failure
from pyresque.display import counted
from pyresque.web.paging import Page
from pyresque.web.rendering import page
from pyresque.web.visit import Visit

_FILTERS = ("search", "class", "exception", "queue")


def listing(visit: Visit) -> Response:
    found = _matching(visit)
    part = Page.asked(visit, len(found))
    return page(
        visit,
        "failed",
        filters={name: visit.query[name] for name in _FILTERS if name in visit.query},
        groups=visit.admin.failed.group(found),
        failures=found[part.offset : part.end],
        newest=_identity(found[0]) if found else None,
        part=part,
    )


def detail(visit: Visit) -> Response:
    found = visit.admin.failed.detail(visit.required("ref"))
    if found is None:
        raise HTTPException(404, "That failure has been retried or deleted.")
    return page(visit, "failure", detail=found)


def retry(visit: Visit) -> Response:
    refs = _chosen(visit)
    return _report(visit, "Retried", visit.admin.failed.retry(refs), refs, "gone or damaged")


def delete(visit: Visit) -> Response:
    refs = _chosen(visit)
    return _report(visit, "Deleted", visit.admin.failed.remove(refs), refs, "gone already")


def _matching(visit: Visit) -> list[Failure]:
    query = visit.query
    return visit.admin.failed.find(
        class_name=query.get("class"),
        exception=query.get("exception"),
        queue=query.get("queue"),
        search=query.get("search", ""),
    )


def _chosen(visit: Visit) -> list[str]:
    """One, those that are ticked, or all that the page counted: none that failed since."""
    if "ref" in visit.query:
        return [visit.query["ref"]]
    if "newest" not in visit.query:
        return visit.form.get("ref", [])
    seen = _matching(visit)[::-1][: visit.number("count", 0)]
    if not seen or _identity(seen[-1]) != visit.query["newest"]:
        raise HTTPException(409, "The list has changed, so nothing was done. Look at it again.")
    return [failure.ref for failure in seen]


def _identity(failure: Failure) -> str:
    """Its reference without its place in the list, which moves."""
    return failure.ref.partition("-")[2]


def _report(visit: Visit, verb: str, count: int, refs: list[str], why_not: str) -> Response:
    if not refs:
        return visit.go_back("No job was selected.")
    skipped = f" Skipped {len(refs) - count:,}: {why_not}." if count < len(refs) else ""
    return visit.go_back(f"{verb} {counted(count, 'job')}.{skipped}")
