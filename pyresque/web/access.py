"""Who gets in, and whether a change was really theirs."""

import asyncio
import hashlib
import hmac
import inspect
import secrets
import time
from collections.abc import Awaitable, Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from pyresque.admin.logins import Login, Logins
from pyresque.web.cookies import Cookie

Check = Callable[[Request], bool | Awaitable[bool]]

LOGIN_SECONDS = 7 * 86400
FREE_GUESSES = 300
GUESSES_A_SECOND = 5
LONGEST_WAIT = 5


class Guesses:
    """Wrong tokens, counted over all clients, as an address is easily changed or shared."""

    def __init__(self) -> None:
        self._forgotten_at = 0.0

    def count(self) -> None:
        now = time.monotonic()
        latest = now + FREE_GUESSES / GUESSES_A_SECOND + LONGEST_WAIT
        self._forgotten_at = min(max(self._forgotten_at, now) + 1 / GUESSES_A_SECOND, latest)

    async def wait(self) -> None:
        """The right token must wait too, or a guesser would only look for a quick answer."""
        if (delay := self._forgotten_at - FREE_GUESSES / GUESSES_A_SECOND - time.monotonic()) > 0:
            await asyncio.sleep(delay)


class Access:
    def __init__(self, token: str, check: Check | None, logins: Logins) -> None:
        self.has_token = bool(token)
        self._key = _digest(token)
        self._check = check
        self._logins = logins
        self.guesses = Guesses()

    async def admits(self, request: Request) -> bool:
        if not (self.has_token and (offered := _bearer(request))):
            return await self._admits_without_token(request)
        await self.guesses.wait()
        if self.is_token(offered) or await self._admits_without_token(request):
            return True
        self.guesses.count()
        return False

    async def _admits_without_token(self, request: Request) -> bool:
        login = self.login_of(request)
        if login and not await run_in_threadpool(self._logins.has_ended, login):
            return True
        if self._check is None:
            return False
        verdict = await run_in_threadpool(self._check, request)
        # Only True will do: a redirect or a method that was never called is truthy too.
        return (await verdict if inspect.isawaitable(verdict) else verdict) is True

    def is_token(self, offered: str) -> bool:
        return self.has_token and hmac.compare_digest(_digest(offered.strip()), self._key)

    def log_in(self, request: Request, response: Response) -> None:
        """Signed rather than stored, so it works while Redis is full."""
        cookie = Cookie(request)
        login = f"{secrets.token_hex(16)}.{int(time.time()) + LOGIN_SECONDS}"
        cookie.set(response, f"{login}.{self._signature(cookie, login)}", LOGIN_SECONDS)

    def log_out(self, request: Request) -> None:
        """Every copy of the request's cookie stops working."""
        if login := self.login_of(request):
            self._logins.end(login)

    def login_of(self, request: Request) -> Login | None:
        """The one in its cookie, if that is ours and in date. It may have been logged out."""
        cookie = Cookie(request)
        login, _, signature = cookie.value.rpartition(".")
        expected = self._signature(cookie, login)
        if not (self.has_token and hmac.compare_digest(_digest(signature), _digest(expected))):
            return None
        login_id, expires = login.split(".")
        return Login(login_id, int(expires)) if int(expires) > time.time() else None

    def _signature(self, cookie: Cookie, login: str) -> str:
        return hmac.new(self._key, _digest(f"{cookie.name}={login}"), "sha256").hexdigest()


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
