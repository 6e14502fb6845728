"""Finding jobs, and running, retrying or deleting what is found.

A request does one short step, and says where the next begins. search.js asks for the rest.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pyresque.admin import Query
from pyresque.admin.actions import Action
from pyresque.admin.search import running_warning
from pyresque.display import counted
from pyresque.web.context import RequestContext
from pyresque.web.rendering import as_json, page
from pyresque.web.reports import Report, refusal

FILTERS = ("search", "arg", "class", "queue", "exception", "state", "after", "before")
PAST_TENSES: dict[Action, str] = {"run": "Queued", "retry": "Retried", "delete": "Deleted"}

_OTHER_FIELDS = ("as_of", "cursor", "limit", "back")
_SHOWN, _MOST_SHOWN = 50, 1000


def form_and_results(context: RequestContext) -> Response:
    filters = filters_of(context)
    found = results(context, filters) if filters else None
    return page(context, "search", filters=filters, results=found)


def one_step(context: RequestContext) -> Response:
    _refuse_unknown_fields(context)
    return as_json(results(context, filters_of(context))["step"])


def results(context: RequestContext, filters: dict[str, str]) -> dict[str, Any]:
    """What job_list.html shows."""
    as_of = context.query.get("as_of")
    filters = filters | {"as_of": as_of} if as_of else as_of_now(filters)
    cursor = context.query.get("cursor")
    limit = min(context.number("limit", _SHOWN), _MOST_SHOWN)
    with _as_bad_request():
        step = context.admin.search.step(query := _query(filters), cursor, limit)
    is_shown = not (step.cursor or context.wants_json)
    return {
        "filters": filters,
        "step": step,
        "running": context.admin.search.running(query) if is_shown else [],
        "limit": limit,
        "most": _MOST_SHOWN,
    }


def act_on_all(action: Action, context: RequestContext) -> Report:
    """With a `cursor`, even an empty one, only one step is taken."""
    _refuse_unknown_fields(context)
    filters = filters_of(context)
    if blank := [name for name in FILTERS if name in context.query and name not in filters]:
        raise HTTPException(400, f"{blank[0]} is empty, so it would match every job.")
    if not filters:
        raise HTTPException(400, f"Name the jobs with one of: {', '.join(FILTERS)}.")
    search, step = context.admin.search, None
    with _as_bad_request():
        query = _query(filters | {"as_of": context.query.get("as_of", "")})
        if "cursor" in context.query:
            step = search.act_step(action, query, context.query["cursor"])
        count = step.count if step else search.act(action, query)
    report = Report(f"{PAST_TENSES[action]} {counted(count, 'job')}.", count)
    if step and step.cursor:
        return replace(report, cursor=step.cursor, share_done=step.scanned / max(step.total, 1))
    report = report if count else refusal(f"No job was left to {action}.")
    if action == "delete" and (running := search.running(query)):
        return replace(report, message=f"{report.message} {running_warning(running)}")
    return report


def act_on_chosen(action: Action, context: RequestContext) -> Report:
    """On the job of one row, or on those that are ticked."""
    refs = [context.query["ref"]] if "ref" in context.query else context.form.get("ref", [])
    if not refs:
        return refusal("No job was selected.")
    count = context.admin.search.act_on(action, refs)
    message = f"{PAST_TENSES[action]} {counted(count, 'job')}."
    if count < len(refs):
        message += f" Skipped {len(refs) - count:,}: gone, damaged or in another state."
    return Report(message, count) if count else refusal(message)


def as_of_now(filters: dict[str, str]) -> dict[str, str]:
    """So that a button for all jobs takes none that came after its page was made."""
    return filters | {"as_of": repr(time.time())}


def filters_of(context: RequestContext) -> dict[str, str]:
    """A form also sends its empty fields."""
    return {name: text for name in FILTERS if (text := context.query.get(name, "").strip())}


def _query(filters: dict[str, str]) -> Query:
    states = filters["state"].lower().split(",") if "state" in filters else []
    return Query(
        text=filters.get("search", "").split(),
        args=_argument(filters["arg"]) if "arg" in filters else {},
        class_name=filters.get("class"),
        queue=filters.get("queue"),
        exception=filters.get("exception"),
        states=[state.strip() for state in states],
        after=_moment(filters, "after"),
        before=_moment(filters, "before"),
        as_of=_moment(filters, "as_of"),
    )


def _argument(text: str) -> dict[str, str]:
    name, has_value, value = text.partition("=")
    if not (name.strip() and has_value):
        raise ValueError(f"An argument is given as NAME=VALUE, such as tenant=7, not as {text}.")
    return {name.strip(): value.strip()}


def _moment(filters: dict[str, str], name: str) -> float | None:
    if not (text := filters.get(name, "").strip()):
        return None
    if re.fullmatch(r"[0-9]{9,11}(\.[0-9]+)?", text):
        return float(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{name} must be a Unix time or an ISO date, not {text}.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _refuse_unknown_fields(context: RequestContext) -> None:
    """A misspelt filter that was ignored would widen the search."""
    if unknown := context.query.keys() - {*FILTERS, *_OTHER_FIELDS}:
        raise HTTPException(400, f"{min(unknown)} is not one of: {', '.join(FILTERS)}.")


@contextmanager
def _as_bad_request() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise HTTPException(400, str(error)) from None
