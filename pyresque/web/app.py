"""Putting the app together, and the way that every request takes through it."""

import os
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from pyresque.admin import Admin
from pyresque.admin.logins import Logins
from pyresque.client.resque import Resque
from pyresque.errors import ConfigurationError, PyresqueError
from pyresque.web import actions, api, flows, jobs, login, metrics, pages, problems, search
from pyresque.web.access import Access, Check, is_same_origin
from pyresque.web.context import Dashboard, Handler, RequestContext
from pyresque.web.headers import SecurityHeaders

_PAGES_WITH_JSON: dict[str, Handler] = {
    "/workers": pages.workers,
    "/recurring": pages.recurring,
    "/history": pages.history,
    "/classes": pages.classes,
    "/flows": flows.listing,
    "/flow": flows.detail,
    "/search": search.search,
    "/job": jobs.detail,
}
_READS: dict[str, Handler] = {
    **{start + path: one for path, one in _PAGES_WITH_JSON.items() for start in ("", "/api")},
    **dict.fromkeys(("/", "/api/checks"), pages.overview),
    **dict.fromkeys(("/queues", "/api/stats"), pages.queues),
    "/queue": search.queue,
    "/failed": search.failed,
    "/delayed": search.delayed,
    "/api/jobs/{id:path}": api.status,
    "/api/runnable": metrics.runnable,
    "/metrics": metrics.scrape,
}
_ACTIONS: dict[str, Handler] = {
    "/queue/pause": actions.pause_queue,
    "/queue/resume": actions.resume_queue,
    "/queue/clear": actions.clear_queue,
    "/queue/remove": actions.remove_queue,
    "/workers/tell": actions.tell_worker,
    "/workers/prune": actions.prune_workers,
    "/recurring/run": actions.run_recurring,
    "/recurring/remove": actions.remove_recurring,
    "/recurring/restore": actions.restore_recurring,
    "/flow/retry": flows.retry,
    "/flow/cancel": flows.cancel,
    "/job/cancel": jobs.cancel,
    **{f"/job/{name}": partial(search.act_on_chosen, name) for name in search.PAST_TENSES},
    **{f"/search/{name}": partial(search.act_on_all, name) for name in search.PAST_TENSES},
}


def create_app(
    resque: Resque | None = None,
    *,
    token: str | None = None,
    authorize: Check | None = None,
    read_only: bool = False,
    max_body: int = 1 << 20,
) -> Starlette:
    """A request gets in with `token`, or if `authorize(request)` returns True.

    Given neither, the token is `WEB_TOKEN`. `max_body` is in bytes.
    """
    if token is None and authorize is None:
        token = os.environ.get("WEB_TOKEN")
    token = (token or "").strip()
    if not (token or authorize):
        raise ConfigurationError("The dashboard needs WEB_TOKEN, token= or authorize=.")
    admin = Admin(resque)
    access = Access(token, authorize, Logins(admin.resque.store))

    app = Starlette(
        routes=[
            *(_route("GET", path, handler) for path, handler in _READS.items()),
            *(_route("POST", f"/api{path}", action) for path, action in _ACTIONS.items()),
            _route("POST", "/api/jobs", api.enqueue),
            _route("POST", "/job", jobs.detail),  # with its secrets revealed
            _route("POST", "/api/job/reveal", jobs.detail),
            _route("GET", "/login", login.form, is_public=True),
            _route("POST", "/login", login.log_in, is_public=True),
            _route("POST", "/logout", login.log_out, is_public=True),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        middleware=[Middleware(SecurityHeaders)],
        exception_handlers=dict.fromkeys(
            (HTTPException, PyresqueError, ClientDisconnect, Exception), problems.explain
        ),
    )
    app.state.dashboard = Dashboard(admin, access, read_only, max_body)
    return app


def _route(method: str, path: str, handler: Handler, *, is_public: bool = False) -> Route:
    async def endpoint(request: Request) -> Response:
        context = RequestContext(request)
        dashboard = context.dashboard
        if not is_public and not await dashboard.access.admits(request):
            raise HTTPException(401 if dashboard.access.has_token else 403, "Access denied.")
        if repeated := context.repeated_fields:
            raise HTTPException(400, f"{repeated[0]} is given twice.")
        if method == "POST":
            if not is_same_origin(request):
                raise HTTPException(403, "Changes must come from the dashboard's own pages.")
            if dashboard.read_only and not is_public:
                raise HTTPException(403, "This dashboard is read-only.")
            await context.read_body()
        if handler is login.log_in:  # here, so that waiting takes up no thread
            await dashboard.access.guesses.wait()
        return await run_in_threadpool(handler, context)  # the admin API blocks

    return Route(path, endpoint, methods=[method])
