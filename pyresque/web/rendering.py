"""Turning values into pages, so that a job's text is only ever text."""

import contextlib
import json
import time
from datetime import UTC, datetime

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse, Response

from pyresque import display
from pyresque.admin import Stats
from pyresque.admin.wording import by_state, flow_warning, php_warning
from pyresque.version import __version__
from pyresque.web.context import RequestContext

_LONGEST_LINE, _LONGEST_BLOCK = 300, 200_000


def page(
    context: RequestContext, template: str, stats: Stats | None = None, /, **values: object
) -> Response:
    """A page under the navigation and the totals."""
    stats = stats or context.admin.stats()
    return render(context, template, 200, stats=stats, now=time.time(), **values)


def render(context: RequestContext, template: str, code: int, **values: object) -> Response:
    html = _templates.get_template(f"{template}.html").render(
        context=context, url=context.url, read_only=context.dashboard.read_only, **values
    )
    return HTMLResponse(html, code)


def as_json(value: object, code: int = 200) -> Response:
    # Starlette's JSONResponse fails on a queue's name that is not UTF-8.
    body = json.dumps(msgspec.to_builtins(value)) + "\n"
    return Response(body, code, media_type="application/json")


def report(message: str, count: int = 1, **more: object) -> Response:
    """An action has happened, and has changed `count` things."""
    return as_json({"message": message, "count": count, **more})


def refusal(message: str, **more: object) -> Response:
    """An action has not happened. After a yes to its `question`, it is sent again with `force`."""
    return as_json({"error": message, **more}, 409)


def _shown(value: object) -> object:
    """Applied to all that a template prints, before it is escaped."""
    if value is None:
        return "\N{EN DASH}"
    if type(value) is int:
        return f"{value:,}"
    return display.printable(value) if type(value) is str else value


def _clip(text: str, most: int = _LONGEST_LINE) -> str:
    return text if len(text) <= most else text[:most] + "…"


def _lines(text: str) -> Markup:
    lines = _clip(text, _LONGEST_BLOCK).expandtabs(4).replace("\r\n", "\n").split("\n")
    return Markup("\n").join(map(display.printable, lines))


def _pretty(value: object) -> Markup:
    return _lines(json.dumps(value, indent=2, ensure_ascii=False))


def _with_code(text: str) -> Markup:
    parts = enumerate(display.printable(text).split("`"))
    return Markup().join(Markup("<code>%s</code>") % part if at % 2 else part for at, part in parts)


def _duration(seconds: float | None) -> str | None:
    return None if seconds is None else display.duration(seconds)


def _when(moment: float | None, *, exact: bool = False) -> Markup | None:
    """How long ago or from now. times.js adds the local time, on hover or if `exact` below it."""
    if moment is None:
        return None
    with contextlib.suppress(ValueError, OverflowError, OSError):
        utc, ahead = datetime.fromtimestamp(moment, UTC), moment - time.time()
        span = display.duration(abs(ahead))
        words = "just now" if abs(ahead) < 1 else f"in {span}" if ahead > 0 else f"{span} ago"
        element = '<time datetime="{0:%FT%TZ}" title="{0:%F %T} UTC">{1}</time>'
        if exact:
            element += ' <time class="under exact" datetime="{0:%FT%TZ}">{0:%F %T} UTC</time>'
        return Markup(element).format(utc, words)
    return None


_templates = Environment(
    loader=PackageLoader("pyresque.web"),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {
    "flow_warning": flow_warning,
    "php_warning": php_warning,
    "version": __version__,
}
_templates.filters |= {
    "by_state": by_state,
    "clip": _clip,
    "compact": display.compact,
    "counted": display.counted,
    "duration": _duration,
    "lines": _lines,
    "pretty": _pretty,
    "when": _when,
    "with_code": _with_code,
}
