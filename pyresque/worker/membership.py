"""A worker's standing in Redis, through however many lives it takes."""

import logging
import os
import secrets
import socket
import time

import msgspec

from pyresque.jobs.policies import Policies
from pyresque.jobs.registry import registry
from pyresque.process import identity
from pyresque.settings import Settings
from pyresque.store import lives
from pyresque.store.exchange import Forgotten
from pyresque.store.gateway import Store
from pyresque.store.lives import Life, Standing
from pyresque.upkeep import recovery
from pyresque.wire import records
from pyresque.wire.payload import class_key
from pyresque.worker.child import Child

log = logging.getLogger("pyresque")


class Membership:
    life: Life
    is_given_up: bool
    _is_registered: bool
    _orders_seen: int

    def __init__(self, settings: Settings, policies: Policies, store: Store) -> None:
        self.worker = str(records.WorkerId(socket.gethostname(), os.getpid(), settings.queue))
        self._settings = settings
        self._policies = policies
        self._store = store
        self._has_pruned = False
        self._begin()

    def renew(self, state: str) -> list[str]:
        """Returns the new orders."""
        if not self._has_pruned:
            recovery.prune(self._store)
            self._has_pruned = True
        standing, orders = lives.renew(self._store, self.life, state, self._orders_seen)
        if standing is Standing.FORGOTTEN:
            if self._is_registered:
                log.warning("Redis has lost its data. Registering again")
            lives.register(self._store, self.life, self._description())
            self._is_registered, self._orders_seen = True, 0
        elif standing is Standing.GIVEN_UP and not self.is_given_up:
            log.warning("This worker was given up for dead. Starting afresh")
            self.is_given_up = True
        self._orders_seen += len(orders)
        return orders

    def settle(self, ended: Child | None) -> int:
        """Record what a runner left behind. Returns the number at which the next one starts."""
        if self.is_given_up:
            self._begin()
            self.renew("starting")
            ended = None
        fence = ended.fence if ended else 0
        claims = lives.fence(self._store, self.life.token, fence)
        if claims is None:
            self.renew("starting")
            if not self.is_given_up:
                raise Forgotten("Redis has forgotten this worker")
            return self.settle(None)
        if ended and claims:
            token = self.life.token
            recovery.record(self._store, token, self.worker, self._policies, claims, ended.fate)
        return fence + 1

    def retire(self) -> None:
        lives.retire(self._store, self.life.token, self.worker)

    def _begin(self) -> None:
        started = records.date(int(time.time()))
        self.life = Life(secrets.token_hex(8), self.worker, self._settings.lease, started)
        self.is_given_up = False
        self._is_registered = False
        self._orders_seen = 0

    def _description(self) -> dict[str, bytes | str]:
        fields: dict[str, bytes | str] = {
            "place": identity.place(),
            "policies": msgspec.json.encode(self._policies),
        }
        if self._settings.forward_unknown:
            fields["forward"] = self._settings.forward_unknown
            fields |= {f"class:{class_key(definition.name)}": "" for definition in registry}
        return fields
