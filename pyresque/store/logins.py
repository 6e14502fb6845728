"""Dashboard logins that were ended early. A login is a signed cookie, so no other is stored."""

from pyresque.store.base import Store
from pyresque.store.redis.scripts import Script

_END = Script("logins/end")


def end(store: Store, login: str, seconds_left: int) -> None:
    store.run(_END, login=login, seconds=seconds_left)


def has_ended(store: Store, login: str) -> bool:
    return bool(store.call("EXISTS", store.keys.logged_out(login)))
