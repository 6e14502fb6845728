"""Backing off while Redis cannot serve, and saying so once."""

import logging
import time

from pyresque.errors import AccessDenied, ConfigurationError, StoreError

log = logging.getLogger("pyresque")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
_WARN_AGAIN_AFTER = 300


class Outage:
    def __init__(self, *, has_connected: bool = False) -> None:
        self.pause = 0.0
        """0 while all is well."""
        self._has_connected = has_connected
        self._announced_at: float | None = None
        self._warned_at: dict[bytes, float] = {}

    def failed(self, error: StoreError, *, quietly: bool = False) -> float:
        """Returns how long to wait. A password that never worked is not waited for."""
        if isinstance(error, AccessDenied) and not self._has_connected:
            raise ConfigurationError(str(error))
        if self._announced_at is None and not quietly:
            self._announced_at = time.monotonic()
            log.warning("%s. Trying again until it works.", str(error).rstrip("."))
        self.pause = min(self.pause * 2 or _FIRST_PAUSE, _LONGEST_PAUSE)
        return self.pause

    def succeeded(self) -> None:
        if self._announced_at is not None:
            log.info("Redis serves again after %.1f s", time.monotonic() - self._announced_at)
        self.pause, self._has_connected, self._announced_at = 0, True, None

    def warn(self, warning: bytes | None) -> None:
        """For a key that a script had to pass over."""
        now = time.monotonic()
        if warning and now >= self._warned_at.get(warning, 0):
            self._warned_at[warning] = now + _WARN_AGAIN_AFTER
            log.warning("Passing over the key %s", warning.decode(errors="replace"))
