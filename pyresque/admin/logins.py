"""Ending a dashboard login on every process that serves the dashboard."""

import time

from msgspec import Struct

from pyresque.store import logins
from pyresque.store.base import Store


class Login(Struct, frozen=True):
    id: str
    expires: int


class Logins:
    def __init__(self, store: Store) -> None:
        self._store = store

    def end(self, login: Login) -> None:
        """It is remembered for as long as the login would have lasted."""
        logins.end(self._store, login.id, max(login.expires - int(time.time()), 0) + 1)

    def has_ended(self, login: Login) -> bool:
        return logins.has_ended(self._store, login.id)
