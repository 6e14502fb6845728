"""The name by which an action finds one stored job again, even if it has no id."""

import re
from typing import Self
from urllib.parse import quote, unquote_to_bytes

from msgspec import Struct

from pyresque.store.places import Place
from pyresque.wire import records

_REF = re.compile(r"(?:([dsbq])(.*)\.)?([0-9]{1,17})-([0-9a-f]{16})")


class Ref(Struct, frozen=True):
    """It names a record by its content, so it never comes to mean another job."""

    place: Place
    name: bytes
    hint: int
    """Where to look first: an index, or for a scheduled job the millisecond at which it is due."""
    fingerprint: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not (found := _REF.fullmatch(text.strip())):
            return None
        place = Place(found[1] or Place.FAILED)
        return cls(
            place, unquote_to_bytes(records.to_bytes(found[2] or "")), int(found[3]), found[4]
        )

    def __str__(self) -> str:
        where = "" if self.place is Place.FAILED else f"{self.place}{quote(self.name, safe='')}."
        return f"{where}{self.hint}-{self.fingerprint}"


def fingerprint(entry: bytes) -> str:
    return records.digest(entry)[:16]
