"""Polling for what no Python worker reports: members that PHP has run, or that have vanished."""

import re
import time
from collections.abc import Iterator

from pyresque.flows import unreported
from pyresque.store import flows
from pyresque.store.base import Store
from pyresque.store.constants import Format
from pyresque.store.places import WAITING, Place, Walk
from pyresque.wire.payload import FLOW_PREFIX

STALLED_AFTER = 120
"""Seconds without an ending, after which a flow's jobs are searched for."""

_PAGE = int(Format.WATCHED_PAGE)  # hiredis packs no enum
_CHECK_PHP_EVERY = 0.1
_SEARCH_AGAIN_AFTER = 3
_FLOW_OR_DEBOUNCE_TOKEN = re.compile(rf'(?:"{FLOW_PREFIX}|"debounced":")([0-9a-f]+)'.encode())


class Monitor:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._next_page: dict[bytes, int] = {}
        self._searching: Iterator[float] = iter(())

    def step(self) -> float:
        """Do a bounded amount. Returns the seconds until the next step."""
        waits = [
            self._check_queue(queue) for queue in flows.queues_with_watched_members(self._store)
        ]
        flows.show_in_late_statuses(self._store)
        if flows.discard_abandoned(self._store):
            waits.append(0)
        if flows.launch(self._store) or 0 in waits:  # until then, jobs may only seem to be gone
            return 0
        if (wait := next(self._searching, None)) is None:
            self._searching = self._search_for_stalled()
            wait = next(self._searching, STALLED_AFTER)
        return min([wait, *waits])

    def _check_queue(self, queue: bytes) -> float:
        """The oldest end first. The rest are checked in rotation, in case those are held up."""
        ended, left = self._check_page(queue, 0)
        first = self._next_page.pop(queue, _PAGE)
        if first < left:
            more, _ = self._check_page(queue, first)
            self._next_page[queue] = first + _PAGE - more
            ended += more
        return 0 if ended > _PAGE / 2 else _CHECK_PHP_EVERY

    def _check_page(self, queue: bytes, first: int) -> tuple[int, int]:
        """Returns how many of its members have ended, and how many of the queue's are left."""
        ended, left, failed = flows.check_watched(self._store, queue, first)
        if failed:
            unreported.fail_as_php_did(self._store, failed)
        return ended + len(failed), left - len(failed)

    def _search_for_stalled(self) -> Iterator[float]:
        """A job can move to where we have already looked, so it takes three searches to be sure."""
        stalled, searched_at = flows.stalled(self._store, STALLED_AFTER)
        if not (missing := set(stalled)):
            return
        for _ in range(3):
            for page in Walk(self._store, [*WAITING, Place.RUNNING]):
                for flow in _FLOW_OR_DEBOUNCE_TOKEN.findall(b" ".join(page.entries)):
                    missing.discard(flow.decode())
                if not missing:
                    return
                yield 0
            resume_at = time.monotonic() + _SEARCH_AGAIN_AFTER
            while (left := resume_at - time.monotonic()) > 0:
                yield left
        for flow in missing:
            for job_id in flows.vanished_members(self._store, flow, searched_at):
                unreported.fail_vanished(self._store, job_id)
                yield 0
