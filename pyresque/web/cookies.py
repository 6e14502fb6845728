"""The login cookie, which belongs to one dashboard even when several share a host."""

import hashlib
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response


def root_of(request: Request) -> str:
    """The path under which the dashboard is mounted, without a final slash."""
    return str(request.scope.get("root_path", "")).rstrip("/")


class Cookie:
    def __init__(self, request: Request) -> None:
        # A browser sends a host's cookies to all of its ports, so only the name keeps them apart.
        address = request.headers.get("host", "") + quote(root_of(request))
        self.name = f"pyresque_login_{hashlib.sha256(address.encode()).hexdigest()[:8]}"
        self.value = request.cookies.get(self.name, "")
        self._request = request

    def set(self, response: Response, value: str, seconds: int) -> None:
        response.set_cookie(
            self.name,
            value,
            max_age=seconds,
            path=quote(root_of(self._request)) or "/",
            secure=self._request.scope["scheme"] == "https",
            httponly=True,
            samesite="lax",  # so that a link from a chat or an alert opens its page
        )
