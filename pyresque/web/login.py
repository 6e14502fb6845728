"""Logging in with the token, and out again."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pyresque.errors import StoreError
from pyresque.web.context import RequestContext
from pyresque.web.cookies import Cookie
from pyresque.web.rendering import render


def form(context: RequestContext) -> Response:
    return ask(context, "/", 200)


def ask(context: RequestContext, back: str, code: int, problem: str = "") -> Response:
    if not context.dashboard.access.has_token:
        raise HTTPException(404, "This dashboard has no login of its own.")
    return render(context, "login", code, back=back, problem=problem)


def log_in(context: RequestContext) -> Response:
    access = context.dashboard.access
    if not access.is_token(context.form.get("token", [""])[0]):
        access.guesses.count()
        return ask(context, context.query.get("back", "/"), 403, "That is not the token.")
    response = context.go_back()
    access.log_in(context.request, response)
    return response


def log_out(context: RequestContext) -> Response:
    response = context.go_back()
    try:
        context.dashboard.access.log_out(context.request)
    except StoreError as error:
        problem = (
            "This browser is logged out, but a copy of its cookie may work until the token is "
            f"changed. {error}"
        )
        response = ask(context, "/", 503, problem)
    Cookie(context.request).set(response, "", 0)
    return response
