"""Sending to one URL, in agreement with the other hosts that have it.

The first few hosts each hold a numbered seat in Redis. The one in seat 0 sends, and keeps its
ledger there for whoever follows it. Without Redis they cannot agree, so each tells of an outage
only when it has lasted as long as its seat says. That gives reminders, and survives a lost host.
"""

import contextlib
import logging
import math
import secrets
import socket

import msgspec
from msgspec import Struct

from pyresque.alerts.ledger import SETTLES_AFTER, Alert, Ledger, body_of
from pyresque.alerts.notifier import LONGEST_SEND, Kind, NotDelivered, Notifier
from pyresque.display import counted
from pyresque.errors import PyresqueError
from pyresque.store import alerts
from pyresque.store.base import Store
from pyresque.wire.records import to_text

log = logging.getLogger("pyresque")

_LEASE = 5
_SPEAKS_AFTER = (SETTLES_AFTER, 5 * 60, 30 * 60, 2 * 3600, 8 * 3600)
"""For each seat, in seconds."""
_NEWCOMER_SPEAKS_AFTER = 60
"""For a host that has never reached Redis, and may be the only one."""
_SAME_OUTAGE_WITHIN = 60


class Examination(Struct, frozen=True):
    problems: dict[str, str]
    is_complete: bool = True


class Sender:
    def __init__(self, store: Store, notifier: Notifier) -> None:
        self.is_in_charge = False
        self.notifier = notifier
        self._store = store
        self._name = secrets.token_hex(8)
        self._ledger, self._outages = Ledger(), Ledger()
        self._last_examination: Examination | None = None
        self._speaks_after: float = _NEWCOMER_SPEAKS_AFTER

    def step(self, examination: Examination | None, now: float) -> None:
        try:
            self._with_redis(examination, now)
        except PyresqueError as error:
            self.is_in_charge = False
            self._outages.update({"redis": f"{socket.gethostname()} says: {error}"}, now)
        else:
            self._outages.update({}, now)
        if (due := self._outages.due(now)) and self._is_ours_to_tell(due[0], now):
            self._send(self._outages, now)

    def _with_redis(self, examination: Examination | None, now: float) -> None:
        seat = self._take_seat(_LEASE)
        # The seats are dealt anew each time Redis comes back, which in one outage may be often.
        if not any(outage.is_open for outage in self._outages.alerts.values()):
            self._speaks_after = math.inf if seat is None else _SPEAKS_AFTER[seat]
        self.is_in_charge = seat == 0
        if not self.is_in_charge:
            return
        stored = alerts.read_ledger(self._store, self.notifier.digest)
        with contextlib.suppress(msgspec.DecodeError):  # if Redis has lost it, our copy stands
            self._ledger = msgspec.json.decode(stored or b"", type=Ledger)
        if examination and examination is not self._last_examination:
            self._ledger.update(examination.problems, now, examination.is_complete)
            self._last_examination = examination
            self._save()  # before sending, in case this process dies meanwhile
        if self._ledger.due(now) and self._take_seat(LONGEST_SEND + _LEASE) == 0:
            self._send(self._ledger, now)
            self._save()

    def _take_seat(self, seconds: int) -> int | None:
        seats = len(_SPEAKS_AFTER)
        return alerts.take_seat(self._store, self.notifier.digest, self._name, seats, seconds)

    def _save(self) -> None:
        ledger = msgspec.json.encode(self._ledger)
        alerts.save_ledger(self._store, self.notifier.digest, self._name, ledger)

    def _is_ours_to_tell(self, outage: Alert, now: float) -> bool:
        if outage.is_open:
            return outage.gone_since is None and now - outage.began >= self._speaks_after
        # Its end is for the first host that asks, as the one that told of it may be gone.
        ending = f"{self.notifier.digest}:back"
        try:
            seat = alerts.take_seat(self._store, ending, self._name, 1, _SAME_OUTAGE_WITHIN)
        except PyresqueError:
            return False
        outage.is_news = seat is not None
        return outage.is_news

    def _send(self, ledger: Ledger, now: float) -> None:
        news = ledger.due(now)
        opened = sum(alert.is_open for alert in news)
        what = counted(opened, "problem") if opened else f"{counted(len(news), 'problem')} over"
        kind: Kind = "failure" if opened else "success"
        try:
            self.notifier.send(title(self._store, what), body_of(news), kind)
        except NotDelivered as error:
            ledger.not_delivered(now)
            log.warning("%s Trying again in %.0f s", error, ledger.retry_at - now)
        else:
            ledger.delivered(news, now)
            log.info("Sent an alert to %s: %s", self.notifier.name, what)


def title(store: Store, what: str) -> str:
    return f"pyresque: {what} at {store.backend}, prefix {to_text(store.namespace)[:-1]}"
