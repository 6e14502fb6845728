"""Making a runner's fetches: from which queues, and with what in `worker:WID`."""

import time
from collections.abc import Callable, Sequence, Set

from pyresque.lifecycle import Claim
from pyresque.runner.queue_order import order_for
from pyresque.runner.session import Session
from pyresque.runner.slots import Slots
from pyresque.settings import Settings
from pyresque.store.constants import FetchCode
from pyresque.store.fetch import Fetched
from pyresque.store.redis.scripts import Request
from pyresque.wire import records

# Looking up an enum's member costs as much as a call, which counts on the hot path.
_DRAINED, _QUEUES_CHANGED = FetchCode.DRAINED, FetchCode.QUEUES_CHANGED


class Fetcher:
    """A fetch is `prepare`, then `send` and `receive` or else `fetch_with_retry`, then `accept`."""

    def __init__(
        self, settings: Settings, session: Session, slots: Slots, skipped_queues: Set[bytes]
    ) -> None:
        self.order = order_for(settings, skipped_queues)
        self.is_drained = False
        self.only_queue: bytes | None = None
        """Set for one fetch that fills up a batch."""
        self.paused: Sequence[bytes] = ()
        """The queues whose jobs the last fetch passed over."""
        self.connection = session.scripts.connection
        self._session, self._scripts, self._slots = session, session.scripts, slots
        self._skipped_queues = skipped_queues
        self._working: bytes | None = None
        self._shown: int | None = None

    def prepare(self) -> None:
        """`worker:WID` shows the oldest job that runs, or else the first one that is claimed."""
        self._slots.begin_fetch()
        self._working = None
        for oldest, since in self._slots.running.values():
            is_shown, self._shown = oldest.number == self._shown, oldest.number
            self._working = b"" if is_shown else records.working(oldest.queue, since, oldest.raw)
            break

    @property
    def is_connected(self) -> bool:
        """Whether `send` and `receive` will do, with no connecting or catching up first."""
        is_behind = self._session.may_have_lost_data or self.order.is_stale
        return self.connection.is_open and not is_behind

    def send(self, want: int) -> None:
        self.connection.send_scripts(self._requests(want))

    def receive(self) -> Fetched:
        return self._scripts.parse(self.connection.receive())

    def fetch_with_retry(self, want: Callable[[], int]) -> Fetched:
        """Fetch, however long Redis takes. Each try asks anew how many jobs are wanted."""

        def attempt() -> Fetched:
            if self.order.is_stale:
                self.order.refresh(self._session.store)
            return self._scripts.run(self._requests(want()))

        if not self.connection.is_open and self._scripts.request > 1:
            self._session.may_have_lost_data = True
        return self._session.retrying(attempt)

    def accept(self, fetched: Fetched) -> Sequence[Claim]:
        code, warning, claims, self.paused = fetched
        self._slots.end_fetch(claims)
        is_drained, self.only_queue = code == _DRAINED and not self.only_queue, None
        self.order.served(claims, is_drained)
        self.is_drained = is_drained and not self.order.is_partial
        if code == _QUEUES_CHANGED:
            self.order.invalidate()
        if warning:
            self._session.outage.warn(warning)
        return claims

    def queues_to_watch(self) -> Sequence[bytes]:
        left_out = {*self._skipped_queues, *self.paused}
        names = self.order.names
        return [queue for queue in names if queue not in left_out] if left_out else names

    def _requests(self, want: int) -> list[Request]:
        return self._scripts.requests(
            self._slots.reporting,
            want,
            [self.only_queue] if self.only_queue else self.order.choose(),
            self.order.known,
            records.date(int(time.time())),
            self._working,
        )
