"""USR2 pauses a process, and CONT resumes it."""

import logging
from signal import SIGCONT, SIGUSR2

log = logging.getLogger("pyresque")


class Pause:
    def __init__(self) -> None:
        self.is_on = False

    def hear(self, number: int) -> bool:
        """Returns whether the signal changed anything."""
        return number in (SIGUSR2, SIGCONT) and self.set(number == SIGUSR2)

    def set(self, is_on: bool) -> bool:
        if has_changed := is_on != self.is_on:
            log.info("Paused" if is_on else "Resumed")
        self.is_on = is_on
        return has_changed
