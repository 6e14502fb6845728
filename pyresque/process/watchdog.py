"""Keeping a supervising process responsive while a hook, a log handler or Redis holds it up."""

import contextlib
import logging
import signal
import time
import traceback
from collections.abc import Callable, Iterator
from types import FrameType

from pyresque.jobs import hooks
from pyresque.process import logs

log = logging.getLogger("pyresque")

HUNG_AFTER = 10
"""Seconds after which a hook, a lifespan or the output counts as hung."""

_TICK = 0.2
_PATIENCE_WHEN_STOPPING = 2
_WRITING = ("logging", "logging.handlers", logs.__name__)


class Abandoned(BaseException):
    """Raised inside a hook or a log handler that holds the process up."""


class Watchdog:
    """A timer signal runs `on_tick` on top of whatever is taking so long."""

    def __init__(
        self, is_stopping: Callable[[], bool], on_tick: Callable[[bool], None] = lambda _: None
    ) -> None:
        """`on_tick` is told whether the app's code is the cause. It must not log."""
        self.is_hung = False
        self._is_stopping = is_stopping
        self._on_tick = on_tick
        self._call: FrameType | None = None
        self._since = self._stopping_since = 0.0
        self._depth = 0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        signal.signal(signal.SIGALRM, self._tick)
        signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
        try:
            yield
        except Abandoned:
            log.warning("Gave up on a hook or a log handler")
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._call, self.is_hung = None, False

    def _tick(self, _number: int, frame: FrameType | None) -> None:
        self._depth += 1
        try:
            call = _call_into_app(frame) if self._depth == 1 else None
            if self._depth <= 2:
                self._on_tick(call is not None)
            if call:
                self._watch(call, frame)
        finally:
            self._depth -= 1

    def _watch(self, call: FrameType, frame: FrameType | None) -> None:
        now, is_writing = time.monotonic(), call.f_globals["__name__"] in _WRITING
        if call is not self._call:
            self._call, self._since, self.is_hung = call, now, False
        if not self.is_hung and now - self._since > HUNG_AFTER:
            self.is_hung = True
            stack = "".join(traceback.format_stack(frame)[-10:])
            if is_writing or logs.is_output_blocked():
                logs.write_if_possible(f"pyresque: The log cannot be written:\n{stack}")
            else:
                log.error("A hook has not returned for %d s:\n%s", HUNG_AFTER, stack.rstrip())
            if call.f_code is hooks.Event.notify.__code__:  # it is only being told, and jobs wait
                raise Abandoned
        if self._is_stopping():
            self._stopping_since = self._stopping_since or now
            if now - max(self._since, self._stopping_since) > _PATIENCE_WHEN_STOPPING:
                if logs.discard_blocked_output():
                    self._since = now
                    return
                if is_writing:
                    logging.disable()
                raise Abandoned


def _call_into_app(frame: FrameType | None) -> FrameType | None:
    """The outermost frame that runs a hook or writes output, if there is one."""
    found = None
    while frame:
        if frame.f_globals.get("__name__") in (*_WRITING, hooks.__name__):
            found = frame
        frame = frame.f_back
    return found
