"""The process that runs the checks. Each URL has a thread, so that none holds up another."""

import contextlib
import fcntl
import logging
import os
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from pyresque.admin import Admin
from pyresque.admin.api import configured_masker
from pyresque.alerts.notifier import Notifier
from pyresque.alerts.sender import Examination, Sender
from pyresque.checks import Finding, examine
from pyresque.client.resque import Resque
from pyresque.display import printable
from pyresque.process.identity import set_title
from pyresque.process.signals import STOPS, Signals
from pyresque.wire.records import digest, to_bytes

log = logging.getLogger("pyresque")

_STEP, _EXAMINE_EVERY = 1, 5
_REST_PER_SECOND_OF_CHECKS = 4
"""However large Redis is, the checks take no more than a fifth of one connection's time."""
_LONGEST_TEXT = 600


class Watcher:
    def __init__(self, notify: str) -> None:
        self._admin, self._masker = Admin(Resque(timeout=2)), configured_masker()
        self.senders = [Sender(self._admin.resque.store, one) for one in Notifier.all_in(notify)]
        self._examination: Examination | None = None

    def run(self, signals: Signals, is_wanted: Callable[[], bool] = lambda: True) -> NoReturn:
        set_title("alerts", "Watching")
        for sender in self.senders:
            threading.Thread(target=self._keep_sending, args=(sender,), daemon=True).start()
        examine_at = 0.0
        while set(signals.wait(0.5)).isdisjoint(STOPS) and is_wanted():
            if not any(sender.is_in_charge for sender in self.senders):
                self._examination = None
            elif (began := time.monotonic()) >= examine_at:
                self._examination, took = self.examine(), time.monotonic() - began
                examine_at = began + max(_EXAMINE_EVERY, took + took * _REST_PER_SECOND_OF_CHECKS)
        os._exit(0)  # Python would wait for a thread of Apprise's that hangs

    def examine(self) -> Examination:
        by_topic, is_complete = defaultdict[str, list[Finding]](list), True
        try:
            for finding in examine(self._admin):
                if finding.level == "problem":
                    by_topic[f"{finding.subject} {finding.topic}"].append(finding)
        except Exception as error:
            text = f"The checks cannot be finished: {error}"
            by_topic["checks"], is_complete = [Finding("problem", "checks", text)], False
        return Examination(
            {digest(to_bytes(topic)): self._text(found) for topic, found in by_topic.items()},
            is_complete,
        )

    def _text(self, alike: list[Finding]) -> str:
        """What is wrong, and on a second line what to do."""
        text, cure = (
            printable(self._masker.value(part))[:_LONGEST_TEXT]
            for part in (alike[0].text, alike[0].cure)
        )
        more = f" There are {len(alike) - 1:,} more like it." if alike[1:] else ""
        return f"{text}{more}\n{cure}".strip()

    def _keep_sending(self, sender: Sender) -> NoReturn:
        store = self._admin.resque.store
        _wait_to_act_for_host(f"{store.backend} {store.namespace!r} {sender.notifier.digest}")
        while True:
            try:
                sender.step(self._examination, time.time())
            except Exception:
                log.exception("Alerts to %s have failed", sender.notifier.name)
            time.sleep(_STEP)


def _wait_to_act_for_host(name: str) -> None:
    """One process for each host, even while Redis is down. The lock lasts until it ends."""
    with contextlib.suppress(OSError):  # with no folder to write to, each acts as a host
        path = Path(tempfile.gettempdir(), f"pyresque-alerts-{digest(to_bytes(name))}")
        lock = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        if os.fstat(lock).st_uid == os.geteuid():
            fcntl.flock(lock, fcntl.LOCK_EX)
