"""A runner's side of the store: reporting finished jobs and claiming more."""

from collections.abc import Iterable, Sequence
from itertools import count
from math import ceil
from typing import Any

from pyresque.errors import StoreError
from pyresque.store.gateway import Store
from pyresque.store.link import Argument
from pyresque.store.scripts import Script
from pyresque.wire.claims import Claim, Outcome, Verdict
from pyresque.wire.records import to_bytes

_EXCHANGE = Script("exchange", "claim_all")
_FORWARDING_EXCHANGE = Script("exchange", "forwarding")
_RESTORE = Script("restore")
_PROGRESS = Script("progress")
_WITHDRAW = Script("withdraw")

SHOW_FIRST_CLAIM = b""
SHOW_SAME = b"="

# Plain names, since looking up an enum's member costs as much as a function call.
DRAINED, MORE, QUEUES_CHANGED, FENCED, FORGOTTEN = range(5)
_DONE = Verdict.DONE


class Forgotten(StoreError):
    """Redis no longer knows this worker, although nobody gave it up."""


class GivenUp(Exception):
    """Another process took this worker for dead and recorded its jobs."""


Reply = tuple[int, bytes | None, list[Claim]]
"""A code, a warning and the new claims."""


class Exchange:
    def __init__(self, store: Store, token: str, worker: str, pid: int, forwarding: bool) -> None:
        self.link = store.link()
        self._store = store
        self._script = _FORWARDING_EXCHANGE if forwarding else _EXCHANGE
        self._token, self._worker, self._pid = token.encode(), to_bytes(worker), b"%d" % pid

    def request(
        self,
        seq: int,
        outcomes: Sequence[Outcome],
        want: int,
        queues: Sequence[bytes],
        known_queues: int | None,
        run_at: str,
        showing: bytes,
    ) -> list[Argument]:
        """Completed jobs go in columns, which the script hands to Redis whole."""
        numbers: list[Argument] = []
        pid_keys: list[Argument] = []
        status_keys: list[Argument] = []
        results: list[Argument] = []
        others: list[Argument] = []
        for outcome in outcomes:
            if outcome.verdict is _DONE:
                claim = outcome.claim
                numbers.append(claim.number)
                pid_keys.append(claim.pid_key)
                if claim.tracking:
                    status_keys.append(claim.status_key)
                    results.append(outcome.data)
            else:
                others += spelled(outcome)
        return [
            self._token, self._worker, seq, want, self._pid, run_at, showing,
            b"" if known_queues is None else known_queues, len(queues), len(numbers), len(results),
            *queues, *numbers, *pid_keys, *status_keys, *results, *others,
        ]  # fmt: skip

    def send(self, request: Sequence[Argument]) -> None:
        self.link.send_script(self._script, request)

    def receive(self, seq: int) -> Reply:
        return _read(seq, self.link.receive())

    def run(self, seq: int, request: Sequence[Argument]) -> Reply:
        """Safe to repeat: the same `seq` gives the same claims and counts nothing again."""
        return _read(seq, self.link.run(self._script, request))

    def restore(self, seq: int, last_seq: int, claims: Iterable[Claim]) -> list[Claim]:
        """Hold `claims` again if Redis forgot them. Returns those whose report it forgot."""
        held = [value for claim in claims for value in (claim.number, claim.queue, claim.raw)]
        strays = self.link.run(_RESTORE, (self._token, seq, last_seq, *held))
        return [Claim(*values) for values in strays]

    def progress(self, claim: Claim, value: bytes) -> None:
        self._store.run(_PROGRESS, self._token, claim.number, claim.status_key, value)

    def withdraw(self, outcomes: Iterable[Outcome]) -> None:
        done = [outcome for outcome in outcomes if outcome.verdict is Verdict.DONE]
        self._store.run(_WITHDRAW, self._token, *(v for outcome in done for v in spelled(outcome)))


def spelled(outcome: Outcome) -> tuple[Argument, ...]:
    """An outcome as `settle` in `parts/settling.lua` reads it."""
    claim, delay = outcome.claim, ceil(outcome.delay * 1000)
    verdict = outcome.verdict.value
    return claim.number, verdict, claim.queue, outcome.data, delay, claim.pid_key, claim.status_key


def _read(seq: int, reply: list[Any]) -> Reply:
    code, warning, *values = reply
    if code >= FENCED:
        raise GivenUp if code == FENCED else Forgotten("Redis has forgotten this worker.")
    each = iter(values)
    return code, warning, list(map(Claim, count(seq), each, each, each, each, each))
