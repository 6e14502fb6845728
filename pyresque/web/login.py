"""Trading the token for a session."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pyresque.web.access import SESSION_COOKIE, SESSION_SECONDS
from pyresque.web.rendering import render
from pyresque.web.visit import Visit


def form(visit: Visit) -> Response:
    return ask(visit, "/", 200)


def ask(visit: Visit, back: str, code: int, *, was_wrong: bool = False) -> Response:
    if not visit.dashboard.access.has_token:
        raise HTTPException(404, "This dashboard has no login of its own.")
    return render(visit, "login", code, back=back, was_wrong=was_wrong)


def log_in(visit: Visit) -> Response:
    access = visit.dashboard.access
    if not access.is_token(visit.form.get("token", [""])[0]):
        return ask(visit, visit.query.get("back", "/"), 403, was_wrong=True)
    response = visit.go_back()
    visit.set_cookie(response, SESSION_COOKIE, access.new_session(), SESSION_SECONDS)
    return response


def log_out(visit: Visit) -> Response:
    response = visit.go_back()
    visit.set_cookie(response, SESSION_COOKIE, "", 0)
    return response
