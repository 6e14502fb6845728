"""Who sends the alerts to a URL, and what it has sent. `alerts/sender.py` explains both."""

from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script

_TAKE_SEAT = Script("alerts/take_seat")
_SAVE_LEDGER = Script("alerts/save_ledger")


def take_seat(store: Store, group: str, holder: str, seats: int, seconds: int) -> int | None:
    """The lowest that is free or is the holder's already. None if there is none."""
    keys = [store.keys.alert_seat(f"{group}:{number}") for number in range(seats)]
    seat: int | None = store.run(_TAKE_SEAT, holder=holder, seconds=seconds, seats=keys)
    return seat


def read_ledger(store: Store, group: str) -> bytes | None:
    ledger: bytes | None = store.call("GET", store.keys.alert_ledger(group))
    return ledger


def save_ledger(store: Store, group: str, holder: str, ledger: bytes) -> None:
    seat = store.keys.alert_seat(f"{group}:0")
    store.run(_SAVE_LEDGER, group=group, seat=seat, holder=holder, ledger=ledger)
