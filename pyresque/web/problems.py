"""Saying what went wrong: as JSON to a program, as a page to a person."""

from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from pyresque.display import printable
from pyresque.errors import (
    BadRequest,
    ConfigurationError,
    OutcomeUnknown,
    PyresqueError,
    StoreError,
    UnreadableValue,
)
from pyresque.web import login
from pyresque.web.context import RequestContext
from pyresque.web.headers import SECURITY_HEADERS
from pyresque.web.rendering import as_json, render

_ADVICE = {
    400: "Check the address or the form, and try again.",
    403: "Ask whoever runs this dashboard, if you should be able to do this.",
    404: "There is nothing at this address. If you are looking for a job, try Search.",
    500: "Please report it, with the traceback from the dashboard's log.",
    503: "Run pyresque doctor with the dashboard's settings to check Redis.",
}
_WRONG_TYPE_ADVICE = (
    "Another program has stored something else under one of php-resque's keys. Look at it with "
    "redis-cli TYPE, and move it away with RENAME."
)


def explain(request: Request, error: Exception) -> Response:
    context, (code, message) = RequestContext(request), _describe(request, error)
    response: Response
    if context.wants_json:
        hint = " Send the header Authorization: Bearer TOKEN." if code == 401 else ""
        response = as_json({"error": printable(message) + hint}, code)
    elif code == 401:
        back = context.here if request.method == "GET" else context.query.get("back", "/")
        response = login.ask(context, back, code)
    else:
        response = render(
            context,
            "problem",
            code,
            title=HTTPStatus(code).phrase,
            message=message,
            advice=_ADVICE.get(code, ""),
            is_live=code == 503 and request.method == "GET",
        )
    if code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if code == 500:  # Starlette sends this one from outside all middleware
        response.headers.update(SECURITY_HEADERS)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _describe(request: Request, error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case ClientDisconnect():
            return 400, "The body broke off."
        case BadRequest() | UnreadableValue():
            return 400, str(error)
        case OutcomeUnknown() if request.method == "GET":
            return 503, "Redis does not answer."
        case OutcomeUnknown():
            return 504, str(error)  # unlike a 503, not safe to send again
        case StoreError() if "WRONGTYPE" in str(error):
            return 503, f"{error}. {_WRONG_TYPE_ADVICE}"
        case StoreError() | ConfigurationError():
            return 503, str(error)
        case PyresqueError():
            return 404 if isinstance(error, LookupError) else 409, str(error)
    return 500, "The dashboard has a fault."
