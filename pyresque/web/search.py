"""The lists of jobs, and running, retrying or deleting what they show.

A search does one short step in a request, and says where the next begins. search.js asks for it.
"""

import re
import time
from datetime import UTC, datetime
from typing import Any

from starlette.responses import Response

from pyresque.admin import MoreThanConfirmed, Query, QueueInfo
from pyresque.admin.actions import Action
from pyresque.admin.wording import running_warning
from pyresque.display import counted
from pyresque.errors import BadRequest
from pyresque.web.context import RequestContext
from pyresque.web.paging import Page
from pyresque.web.rendering import as_json, page, refusal, report

PAST_TENSES: dict[Action, str] = {"run": "Queued", "retry": "Retried", "delete": "Deleted"}

_FILTERS = ("search", "arg", "class", "queue", "exception", "state", "after", "before")
_OTHER_FIELDS = ("as_of", "cursor", "limit", "confirmed", "force", "page", "groups")
_SHOWN, _MOST_SHOWN = 50, 1000


def search(context: RequestContext) -> Response:
    filters = _filters(context)
    if context.wants_json:
        return as_json(_results(context, filters)["step"])
    return page(context, "search", filters=filters, results=filters and _results(context, filters))


def failed(context: RequestContext) -> Response:
    ended, failures = {"state": "failed,cancelled"}, context.admin.failed
    if filters := _filters(context):
        return page(context, "failed", filters=filters, results=_results(context, ended | filters))
    everything, summary = _as_of_now(ended), failures.summary()
    paging = Page.asked(context, sum(summary.counts.values()))
    jobs = failures.latest(paging.size, paging.offset)
    return page(
        context,
        "failed",
        filters={},
        everything=everything,
        summary=summary,
        jobs=jobs,
        paging=paging,
    )


def delayed(context: RequestContext) -> Response:
    everything = _as_of_now({"state": "scheduled"})
    paging = Page.asked(context, context.admin.delayed.count())
    jobs = context.admin.delayed.soonest(paging.size, paging.offset)
    return page(context, "delayed", jobs=jobs, everything=everything, paging=paging)


def queue(context: RequestContext) -> Response:
    name = context.required("name")
    stats, size = context.admin.stats(), context.admin.resque.size(name)
    info = next((one for one in stats.queues if one.name == name), QueueInfo(name, size, 0, None))
    paging = Page.asked(context, info.size + info.blocked)
    jobs = context.admin.peek(name, paging.size, paging.offset)
    return page(context, "queue", stats, queue=info, jobs=jobs, paging=paging)


def act_on_all(action: Action, context: RequestContext) -> Response:
    """With a `cursor`, even an empty one, only one step is taken."""
    filters, search, step = _filters(context), context.admin.search, None
    if blank := [name for name in _FILTERS if name in context.query and name not in filters]:
        raise BadRequest(f"{blank[0]} is empty, so it would match every job.")
    if not filters:
        raise BadRequest(f"Name the jobs with one of: {', '.join(_FILTERS)}.")
    query = _query(filters | {"as_of": context.query.get("as_of", "")})
    has_limit = "confirmed" in context.query and not context.flag("force")
    confirmed = context.number("confirmed", 0) if has_limit else None
    try:
        if "cursor" in context.query:
            step = search.act_step(action, query, context.query["cursor"], confirmed)
        count = step.count if step else search.act(action, query, confirmed=confirmed)
    except MoreThanConfirmed as error:
        return refusal(str(error), question="Go ahead with all that match?")
    message = f"{PAST_TENSES[action]} {counted(count, 'job')}."
    if step and step.cursor:
        return report(
            message, count, cursor=step.cursor, share_done=step.scanned / (step.total or 1)
        )
    running = search.running(query) if action == "delete" else []
    note = f" {running_warning(running)}" if running else ""
    return (
        report(message + note, count) if count else refusal(f"No job was left to {action}.{note}")
    )


def act_on_chosen(action: Action, context: RequestContext) -> Response:
    """On the job of one row, or on those that are ticked."""
    refs = [context.query["ref"]] if "ref" in context.query else context.form.get("ref", [])
    if not refs:
        return refusal("No job was selected.")
    count = context.admin.search.act_on(action, refs)
    message = f"{PAST_TENSES[action]} {counted(count, 'job')}."
    if count < len(refs):
        message += f" Skipped {len(refs) - count:,}: gone, damaged or in another state."
    return report(message, count) if count else refusal(message)


def _results(context: RequestContext, filters: dict[str, str]) -> dict[str, Any]:
    as_of = context.query.get("as_of")
    filters = filters | {"as_of": as_of} if as_of else _as_of_now(filters)
    limit = min(context.number("limit", _SHOWN), _MOST_SHOWN)
    step = context.admin.search.step(_query(filters), context.query.get("cursor"), limit)
    return {"filters": filters, "step": step, "limit": limit, "most": _MOST_SHOWN}


def _as_of_now(filters: dict[str, str]) -> dict[str, str]:
    """So that a button for all jobs takes none that came after its page was made."""
    return filters | {"as_of": repr(time.time())}


def _filters(context: RequestContext) -> dict[str, str]:
    """A form also sends its empty fields. A misspelt one would widen the search if ignored."""
    if unknown := context.query.keys() - {*_FILTERS, *_OTHER_FIELDS}:
        raise BadRequest(f"{min(unknown)} is not one of: {', '.join(_FILTERS)}.")
    return {
        name: repr(_moment(name, text)) if name in ("after", "before") else text
        for name in _FILTERS
        if (text := context.query.get(name, "").strip())
    }


def _query(filters: dict[str, str]) -> Query:
    times = ("after", "before", "as_of")
    return Query.typed(
        args=[filters["arg"]] if "arg" in filters else (),
        states=[filters["state"]] if "state" in filters else (),
        text=filters.get("search", "").split(),
        class_name=filters.get("class"),
        queue=filters.get("queue"),
        exception=filters.get("exception"),
        **{name: _moment(name, filters[name]) for name in times if filters.get(name)},
    )


def _moment(name: str, text: str) -> float:
    if re.fullmatch(r"[0-9]{9,11}(\.[0-9]+)?|-?[0-9]{1,12}\.[0-9]+", text):
        return float(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise BadRequest(f"{name} must be a Unix time or an ISO date, not {text}.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
