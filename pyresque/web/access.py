"""Who gets in, and whether a change was really theirs."""

import hashlib
import hmac
import inspect
import time
from collections.abc import Awaitable, Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

Check = Callable[[Request], bool | Awaitable[bool]]

SESSION_COOKIE = "pyresque_session"
SESSION_SECONDS = 7 * 86400


class Access:
    def __init__(self, token: str, check: Check | None) -> None:
        self.has_token = bool(token)
        self._key = _digest(token)
        self._check = check

    async def admits(self, request: Request) -> bool:
        if self.is_token(_bearer(request)) or self.has_session(request):
            return True
        if self._check is None:
            return False
        verdict = await run_in_threadpool(self._check, request)
        # Only True will do: a redirect or a method that was never called is truthy too.
        return (await verdict if inspect.isawaitable(verdict) else verdict) is True

    def is_token(self, offered: str) -> bool:
        return self.has_token and hmac.compare_digest(_digest(offered.strip()), self._key)

    def new_session(self) -> str:
        """Signed rather than stored, so it holds on every process that has the token."""
        return self._signed(str(int(time.time()) + SESSION_SECONDS))

    def has_session(self, request: Request) -> bool:
        session = request.cookies.get(SESSION_COOKIE, "")
        ends = session.partition(".")[0]
        is_signed = hmac.compare_digest(_digest(session), _digest(self._signed(ends)))
        return self.has_token and is_signed and int(ends) > time.time()

    def _signed(self, ends: str) -> str:
        return f"{ends}.{hmac.new(self._key, _digest(ends), 'sha256').hexdigest()}"


def is_same_origin(request: Request) -> bool:
    """Goes by headers that no page can forge, so it also covers a host app's cookies.

    SameSite alone would not do: to a cookie, another port or subdomain is the same site.
    """
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    if origin := headers.get("origin"):  # over plain HTTP, browsers send only this
        return origin.partition("://")[2] == headers.get("host")
    return "cookie" not in headers or bool(_bearer(request))


def _bearer(request: Request) -> str:
    scheme, _, offered = request.headers.get("authorization", "").partition(" ")
    is_bearer = scheme.lower() == "bearer"
    return offered.encode("latin-1").decode(errors="surrogateescape") if is_bearer else ""


def _digest(text: str) -> bytes:
    """Digests are all of one length, so comparing them does not give away the token's."""
    return hashlib.sha256(text.encode(errors="surrogateescape")).digest()
