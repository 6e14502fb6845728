"""Serving the app by itself."""

import os
import re
import secrets
import socket

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

from pyresque.errors import ConfigurationError
from pyresque.web.app import create_app


def serve(host: str, port: int, *, read_only: bool, path: str = "/") -> None:
    given = os.environ.get("WEB_TOKEN", "").strip()
    token = given or secrets.token_urlsafe(24)
    app = create_app(token=token, read_only=read_only)
    if root := _root(path):
        app = Starlette(routes=[Mount(root, app)])
    with _listen(host, port) as listener:
        port = listener.getsockname()[1]
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}{root}"
        if given:
            print(f"The dashboard is at {address}/ (log in with WEB_TOKEN).", flush=True)
        else:
            # A browser never sends the fragment, so no proxy on the way can log it.
            link = f"{address}/login#token={token}"
            print(f"WEB_TOKEN is not set, so this run has its own. Open:\n{link}", flush=True)
        config = uvicorn.Config(app, log_level="warning", access_log=False, server_header=False)
        uvicorn.Server(config).run([listener])


def _root(path: str) -> str:
    """`jobs`, `/jobs` and `/jobs/` are all `/jobs`, and `/` is empty."""
    parts = [part for part in path.strip().split("/") if part]
    if not all(re.fullmatch(r"[\w~-][\w.~-]*", part, re.ASCII) for part in parts):
        raise ConfigurationError(f"--path must be a plain path such as /jobs, not {path!r}.")
    return "".join(f"/{part}" for part in parts)


def _listen(host: str, port: int) -> socket.socket:
    """Before the link is printed, so that it works at once and can name a port of 0."""
    if not host:  # to a socket, that means every address
        raise ConfigurationError("--host is empty. Name an address, such as 127.0.0.1.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigurationError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
