"""For how long each thing has been true, as far as the worker has seen."""

import time


class Timers:
    def __init__(self) -> None:
        self._first_seen: dict[str, float] = {}

    def since(self, what: str, is_so: object = True) -> float:
        if not is_so:
            self._first_seen.pop(what, None)
            return 0
        now = time.monotonic()
        return now - self._first_seen.setdefault(what, now)

    def is_new(self, what: str, is_so: object) -> bool:
        was_so = what in self._first_seen
        self.since(what, is_so)
        return bool(is_so) and not was_so
