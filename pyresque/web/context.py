"""One request, as the handlers see it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar
from urllib.parse import parse_qs, quote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pyresque.admin import Admin
from pyresque.web.access import Access
from pyresque.web.cookies import root_of

Word = TypeVar("Word", bound=str)

_STEP_FIELDS = ("cursor", "as_of")
"""A search that is come back to starts afresh."""


@dataclass(frozen=True)
class Dashboard:
    admin: Admin
    access: Access
    read_only: bool
    max_body: int


class RequestContext:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.dashboard: Dashboard = request.app.state.dashboard
        self.admin: Admin = self.dashboard.admin
        self.body = bytearray()
        root = root_of(request)
        self._root = quote(root)
        self.path: str = request.scope["path"].removeprefix(root) or "/"

    async def read_body(self) -> None:
        """Counts what arrives, as a chunked body declares no length."""
        most = self.dashboard.max_body
        async for chunk in self.request.stream():
            self.body += chunk
            if len(self.body) > most:
                raise HTTPException(413, f"The body is larger than {most:,} bytes.")

    @cached_property
    def query(self) -> dict[str, str]:
        fields = _fields(self.request.scope["query_string"])
        return {name: values[-1] for name, values in fields.items()}

    @property
    def repeated_fields(self) -> list[str]:
        fields = _fields(self.request.scope["query_string"])
        return [name for name, values in fields.items() if len(values) > 1]

    @cached_property
    def form(self) -> dict[str, list[str]]:
        return _fields(bytes(self.body))

    def required(self, name: str) -> str:
        if name not in self.query:
            raise HTTPException(400, f"The address lacks its {name}.")
        return self.query[name]

    def number(self, name: str, default: int) -> int:
        text = self.query.get(name, str(default))
        if not (text.isdecimal() and len(text) < 12):
            raise HTTPException(400, f"{name} must be a whole number.")
        return int(text)

    def choice(self, name: str, choices: Collection[Word], default: Word) -> Word:
        text = self.query.get(name, "").strip().lower() or default
        for choice in choices:
            if choice == text:
                return choice
        raise HTTPException(400, f"{name} must be one of: {', '.join(choices)}.")

    def flag(self, name: str) -> bool:
        return self.choice(name, ("1", "true", "0", "false"), "0") in ("1", "true")

    def url(self, path: str, /, **query: object) -> str:
        """Names go in the query, where any bytes are safe. A path would lose `..` and `/`."""
        return self._root + _with_query(path, query)

    @property
    def here(self) -> str:
        """This page's address within the dashboard, to come `back` to."""
        query = {name: value for name, value in self.query.items() if name not in _STEP_FIELDS}
        return _with_query(self.path, dict(query))

    @property
    def back(self) -> str:
        """The page that a form or a link came from, as long as it is one of ours."""
        back = self.query.get("back", "/")
        if not back.startswith("/") or back.startswith("//") or ".." in back.partition("?")[0]:
            back = "/"
        return self._root + quote(back, safe="/?&=%+", errors="surrogateescape")

    def go_back(self) -> Response:
        return RedirectResponse(self.back, 303)

    @property
    def wants_json(self) -> bool:
        return self.path.startswith(("/api/", "/metrics"))


Handler = Callable[[RequestContext], Response]


def _fields(encoded: bytes) -> dict[str, list[str]]:
    """Starlette would replace the bytes of a name that is not UTF-8, and so name another."""
    text = encoded.decode(errors="surrogateescape")
    return parse_qs(text, keep_blank_values=True, errors="surrogateescape")


def _with_query(path: str, query: dict[str, object]) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, errors='surrogateescape')}" if given else path
