"""ASGI and WSGI middleware that defers each request's enqueues until it has succeeded."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, MutableMapping
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from pyresque.client.deferred import Outbox, deferred

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
AsgiApp = Callable[[Message, Receive, Send], Awaitable[None]]

_LONGEST_HOLD = 1
"""Seconds that a response waits for its app to return, which background work may put off."""


class AsgiMiddleware:
    """Sends a request's jobs when its app returns, if it has answered and not with a 5xx.

    The response waits for that, so that a client is not told of jobs that were never stored. The
    jobs cannot go any earlier, as an app may commit after it has answered, as FastAPI does.
    """

    def __init__(self, app: AsgiApp) -> None:
        self._app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        status, response = 0, _HeldResponse(send)

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            response.messages.append(message)
            if outbox.has_jobs and status < 500 and not message.get("more_body"):
                response.release_later()
            else:
                await response.release()

        try:
            async with deferred() as outbox:
                await self._app(scope, receive, watch)
                await response.stop_timer()
                # Django cancels the view of a client that hangs up, and returns without an answer.
                if not 0 < status < 500:
                    outbox.discard()
        finally:
            await response.stop_timer()
        await response.release()


class _HeldResponse:
    def __init__(self, send: Send) -> None:
        self.messages: list[Message] = []
        self._send = send
        self._sending = asyncio.Lock()
        self._timer: asyncio.Task[None] | None = None

    async def release(self) -> None:
        async with self._sending:
            while self.messages:
                await self._send(self.messages.pop(0))

    def release_later(self) -> None:
        async def later() -> None:
            await asyncio.sleep(_LONGEST_HOLD)
            await self.release()

        if self._timer is None or self._timer.done():
            self._timer = asyncio.create_task(later())

    async def stop_timer(self) -> None:
        if self._timer:
            async with self._sending:  # not in the middle of a message
                self._timer.cancel()


class WsgiMiddleware:
    """Sends a request's jobs as its response starts, unless that is an exception or a 5xx."""

    def __init__(self, app: WSGIApplication) -> None:
        self._app = app

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return _Response(self._app, environ, start_response)


class _Response:
    def __init__(
        self, app: WSGIApplication, environ: WSGIEnvironment, start: StartResponse
    ) -> None:
        self._outbox = Outbox()
        self._has_failed = False

        def watch(status: str, *rest: Any, **named: Any) -> Callable[[bytes], object]:
            self._has_failed = status.startswith("5")
            return start(status, *rest, **named)

        with self._outbox.collecting():
            self._body = app(environ, watch)

    def __iter__(self) -> Iterator[bytes]:
        chunks, has_started = iter(self._body), False
        while True:
            try:
                with self._outbox.collecting():  # a streamed body runs the app's code too
                    chunk = next(chunks, None)
            except Exception:
                self._has_failed = True
                raise
            # Until it has a chunk, the server can still answer with an error.
            if not (has_started or self._has_failed):
                self._outbox.flush()
            has_started = True
            if chunk is None:
                return
            yield chunk

    def close(self) -> None:
        """The server calls this last, even if the client hung up."""
        try:
            if hasattr(self._body, "close"):
                self._body.close()
        finally:
            self._outbox.close(send=not self._has_failed)
