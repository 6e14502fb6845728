"""Going on without Redis where that is harmless, but never in silence."""

import contextlib
import logging
import time
from collections.abc import Iterator

from pyresque.errors import StoreError

log = logging.getLogger("pyresque")

_WARN_AGAIN_AFTER = 300
_quiet_until: dict[str, float] = {}


@contextlib.contextmanager
def best_effort(task: str) -> Iterator[None]:
    """Logs a `StoreError` in place of raising it, so that one which comes each time is seen."""
    try:
        yield
    except StoreError as error:
        warn(task, error)


def warn(task: str, error: StoreError) -> None:
    if (now := time.monotonic()) >= _quiet_until.get(task, 0):
        _quiet_until[task] = now + _WARN_AGAIN_AFTER
        log.warning("Could not %s: %s", task, error)
