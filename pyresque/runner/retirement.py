"""When a runner stops taking jobs, so that the next one can take over."""

import psutil

from pyresque.runner.shared import Replacement, RunnerConfig, wake_worker
from pyresque.runner.slots import Slots

MOST_FAILURES_IN_A_ROW = 10
QUICK_STARTUP = 0.5
"""If lifespan takes longer, a runner that is to be replaced works on until the next is ready."""


class Retirement:
    def __init__(self, config: RunnerConfig, slots: Slots) -> None:
        self._settings, self._orders, self._state = config.settings, config.orders, config.state
        self._slots = slots
        self._process = psutil.Process() if config.settings.max_memory else None
        if self._has_too_much_memory():
            self._process, self._state.exceeds_max_memory_at_start = None, True

    def after_job(self, failures_in_a_row: int) -> None:
        if failures_in_a_row >= MOST_FAILURES_IN_A_ROW and self._orders.may_replace_for_failures:
            self._ask_for_replacement(Replacement.FAILURES)
        if self._process and self._has_too_much_memory():
            self._ask_for_replacement(Replacement.MEMORY)

    def after_stop(self) -> None:
        """At once, however long the next runner takes: this one may be in any state."""
        self._slots.is_closed = True
        if self._state.replacement != Replacement.STOP:
            self._state.replacement = Replacement.STOP
            wake_worker()

    def between_fetches(self, is_gathering: bool) -> None:
        """Once it is draining, the worker gives the next runner each slot that this one frees."""
        has_had_enough = 0 < self._settings.max_jobs <= self._state.claimed and not is_gathering
        if has_had_enough or not self._slots.may_claim:
            self._slots.is_closed = self._state.is_draining = True
            wake_worker()

    def _has_too_much_memory(self) -> bool:
        return bool(self._process and self._process.memory_info().rss > self._settings.max_memory)

    def _ask_for_replacement(self, reason: Replacement) -> None:
        if not self._state.replacement:
            self._state.replacement = reason
            self._slots.is_closed |= self._state.startup_time < QUICK_STARTUP
            wake_worker()
