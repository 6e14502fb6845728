"""Enqueueing only once the work around it has succeeded."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable, Iterator, MutableMapping, Sequence
from itertools import groupby
from typing import Any, Self
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from pyresque.jobs import sending
from pyresque.jobs.sending import Sender
from pyresque.wire.outgoing import NewJob

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
AsgiApp = Callable[[Message, Receive, Send], Awaitable[None]]


class Outbox:
    def __init__(self) -> None:
        self._jobs: list[tuple[Sender, NewJob]] = []
        self._outer = sending.diversion.get()
        self._is_closed = False
        self._stack = contextlib.ExitStack()

    def collecting(self) -> contextlib.AbstractContextManager[None]:
        return sending.diverted(self._collect)

    def discard(self) -> None:
        """Drop the jobs collected so far."""
        self._jobs.clear()

    def close(self, *, send: bool) -> None:
        jobs, self._jobs, self._is_closed = self._jobs, [], True
        with sending.diverted(self._outer):
            for sender, group in groupby(jobs if send else (), lambda pair: pair[0]):
                sender.send([job for _, job in group])

    def __enter__(self) -> Self:
        self._stack.enter_context(self.collecting())
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._stack.close()
        self.close(send=error is None)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._stack.close()
        if self._jobs and error is None:
            await asyncio.to_thread(self.close, send=True)
        else:
            self.close(send=False)

    def _collect(self, sender: Sender, jobs: Sequence[NewJob]) -> None:
        self._jobs += [(sender, job) for job in jobs]
        if self._is_closed:  # from a task that began in the block and outlived it
            self.close(send=True)


def deferred() -> Outbox:
    """Collect the enqueues of a `with` or `async with` block, and send them if it succeeds."""
    return Outbox()


class AsgiMiddleware:
    """Sends a request's jobs after its response, unless that is an exception or a 5xx."""

    def __init__(self, app: AsgiApp) -> None:
        self._app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        status = 0

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        async with deferred() as outbox:
            await self._app(scope, receive, watch)
            if status >= 500:
                outbox.discard()


class WsgiMiddleware:
    """Sends a request's jobs after its response, unless that is an exception or a 5xx."""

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
        chunks = iter(self._body)
        while True:
            try:
                with self._outbox.collecting():  # a streamed body runs the app's code too
                    chunk = next(chunks, None)
            except Exception:
                self._has_failed = True
                raise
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
