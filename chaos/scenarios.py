"""Scenes that need several jobs at the right moment. Each method returns whether it took effect."""

import time
from pathlib import Path

from chaos import inspection, php
from chaos.evidence import ApiOutage, Rush
from chaos.fleet import Host, alive
from chaos.handles import Handles
from chaos.operators import Actions, Operators
from chaos.plan import (
    API_IS_DOWN,
    FAIR,
    HELD,
    HIGH,
    HOLD_FOR,
    LEAST_WORKERS,
    LONG_POOLED,
    LOW,
    OVERRUNS_POOLED,
    POOLED,
    TENANTS,
    Phase,
)
from chaos.producers import Producers
from chaos.servers import Servers
from chaos.waiting import came_true

_TIME_TO_RESTART = 5
_TIME_TO_SHRINK = 90
"""A pool takes 30 s, and starts counting again if a fault makes a job wait."""


class Scenarios:
    def __init__(
        self,
        servers: Servers,
        pool: Host,
        producers: Producers,
        operators: Operators,
        handles: Handles,
        folder: Path,
    ) -> None:
        self.api_outages: list[ApiOutage] = []
        self.rushes: list[Rush] = []
        self._servers, self._pool, self._producers = servers, pool, producers
        self._operators, self._handles = operators, handles
        self._api_is_down = folder / API_IS_DOWN

    def teams(self, phase: Phase) -> list[tuple[Actions, float]]:
        stops = {"stop jobs beside others of their pools": self.stop_among_neighbours}
        return [
            *([(stops, 12)] if phase.admits(POOLED) else []),
            ({"take down an API that jobs hold for": self.take_api_down}, 10),
            ({"rush a pool until it grows and shrinks": self.rush}, 45),
        ]

    def stop_among_neighbours(self) -> bool:
        """Two by their timeout, and one by a cancel."""
        self._producers.add(POOLED, HIGH, 4)
        self._producers.add(OVERRUNS_POOLED, HIGH, 2)
        self._producers.add(POOLED, HIGH, 4)
        return self._operators.cancel_at_work(LONG_POOLED, HIGH)

    def take_api_down(self) -> bool:
        """More jobs come once Redis shows the hold, so that none of them was under way."""
        self._api_is_down.touch()
        try:
            self._producers.add(HELD, HIGH, 3)
            if not came_true(
                lambda: inspection.is_held(self._servers.client, HELD.name), within=10
            ):
                return False
            start = time.time()
            self._producers.add(HELD, HIGH, 10)
            self._producers.add(HELD, LOW, 10)
            time.sleep(8 * HOLD_FOR)
            self.api_outages.append(ApiOutage(start, time.time()))
            return True
        finally:
            self._api_is_down.unlink()

    def rush(self) -> bool:
        """One tenant's backlog, and behind it the jobs that must not have to wait for all of it."""
        pool, start = self._pool, time.time()
        backlog = self._producers.add(FAIR, TENANTS, 300, key="large")
        rush = Rush(backlog, self._producers.add(FAIR, TENANTS, 9, key="small"))
        self.rushes.append(rush)
        if php.libraries():
            rush.front = [
                self._handles.enqueue(FAIR, TENANTS, key="large", front=True) for _ in range(3)
            ]

        sizes = []

        def is_served() -> bool:
            sizes.append(len(alive(pool.workers())))
            return not inspection.has_waiting_jobs(self._servers.client, TENANTS)

        came_true(is_served, every=0.5)
        pool.keeps_main = True
        came_true(lambda: is_served() and sizes[-1] <= LEAST_WORKERS, _TIME_TO_SHRINK, every=1)
        pool.keeps_main = False
        if pool.stopped_at > start - _TIME_TO_RESTART:
            return False
        rush.most_workers, rush.last_workers = max(sizes), sizes[-1]
        return rush.last_workers < rush.most_workers
