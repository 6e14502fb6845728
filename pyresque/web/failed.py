"""Failed jobs: finding, reading, retrying and deleting them."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pyresque.admin import Failure
from pyresque.display import counted
from pyresque.web.context import RequestContext
from pyresque.web.paging import Page
from pyresque.web.rendering import page
from pyresque.web.reports import Report, refusal

_FILTERS = ("search", "class", "exception", "queue")


def listing(context: RequestContext) -> Response:
    found = _matching(context)
    part = Page.asked(context, len(found))
    return page(
        context,
        "failed",
        filters={name: context.query[name] for name in _FILTERS if name in context.query},
        groups=context.admin.failed.group(found),
        failures=found[part.offset : part.end],
        newest=_identity(found[0]) if found else None,
        part=part,
    )


def detail(context: RequestContext) -> Response:
    found = context.admin.failed.detail(context.required("ref"))
    if found is None:
        raise HTTPException(404, "That failure has been retried or deleted.")
    return page(context, "failure", detail=found)


def retry(context: RequestContext) -> Report:
    refs = _chosen(context)
    return _report("Retried", context.admin.failed.retry(refs), refs, "gone or damaged")


def delete(context: RequestContext) -> Report:
    refs = _chosen(context)
    return _report("Deleted", context.admin.failed.remove(refs), refs, "gone already")


def _matching(context: RequestContext) -> list[Failure]:
    query = context.query
    return context.admin.failed.find(
        class_name=query.get("class"),
        exception=query.get("exception"),
        queue=query.get("queue"),
        search=query.get("search", ""),
    )


def _chosen(context: RequestContext) -> list[str]:
    """One, those that are ticked, or all that the page counted: none that failed since."""
    if "ref" in context.query:
        return [context.query["ref"]]
    if "newest" not in context.query:
        return context.form.get("ref", [])
    seen = _matching(context)[::-1][: context.number("count", 0)]
    if not seen or _identity(seen[-1]) != context.query["newest"]:
        raise HTTPException(409, "The list has changed, so nothing was done. Look at it again.")
    return [failure.ref for failure in seen]


def _identity(failure: Failure) -> str:
    """Its reference without its place in the list, which moves."""
    return failure.ref.partition("-")[2]


def _report(verb: str, count: int, refs: list[str], why_not: str) -> Report:
    if not refs:
        return refusal("No job was selected.")
    skipped = f" Skipped {len(refs) - count:,}: {why_not}." if count < len(refs) else ""
    return Report(f"{verb} {counted(count, 'job')}.{skipped}", count, is_refusal=not count)
