"""The runner's process title, which `ps` shows as it does php-resque's."""

import time
from collections.abc import Sequence

from pyresque.lifecycle import Claim
from pyresque.process.identity import set_title
from pyresque.wire.records import to_text


class Title:
    def __init__(self, queues: Sequence[str]) -> None:
        self._role = ",".join(queues)
        self._shown: tuple[bytes, int] | None = None

    def show(self, claim: Claim | None) -> None:
        title = (claim.queue, int(time.time())) if claim else (b"", 0)
        if title != self._shown:
            self._shown, since = title, time.strftime("%F %T")
            doing = f"Processing {to_text(claim.queue)} since {since}" if claim else "Idle"
            set_title(self._role, doing)
