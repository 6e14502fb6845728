"""Failing the jobs of a flow that PHP has failed or lost, which no worker of ours reports."""

import logging
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from pyresque.errors import DirtyExit, InvalidResult
from pyresque.jobs.context import JobRun, NoHost
from pyresque.jobs.policies import summary
from pyresque.lifecycle import Claim
from pyresque.store import flows
from pyresque.store.base import Store
from pyresque.store.flows import Member
from pyresque.store.places import Place, Walk
from pyresque.wire import records
from pyresque.wire.payload import parse
from pyresque.wire.records import State

log = logging.getLogger("pyresque")

_NO_RESULT = InvalidResult("PHP could not encode its result, which may hold NAN or invalid UTF-8.")
_VANISHED = DirtyExit("Job has vanished. PHP dequeued it, or its PHP worker was killed.")


class _Id(Struct):
    id: str


class _Failure(Struct):
    payload: _Id
    exception: str
    error: str


def fail_as_php_did(store: Store, ids: Sequence[str]) -> None:
    """Their statuses read failed, or are empty."""
    newest = next(iter(Walk(store, [Place.FAILED])), None)
    errors = dict(filter(None, map(_error_in, newest.entries if newest else ())))
    for job_id in ids:
        member = flows.member(store, job_id)
        if member.status == b"":
            _fail_with_record(store, member, _NO_RESULT)
        elif (status := records.status(member.status or b"")) and status.state is State.FAILED:
            flows.fail_member(store, member, _masked(member, errors.get(job_id, "")))


def fail_vanished(store: Store, job_id: str) -> None:
    _fail_with_record(store, flows.member(store, job_id), _VANISHED)


def _fail_with_record(store: Store, member: Member, error: Exception) -> None:
    log.error("The flow's job %s has failed: %s", member.id, error)
    record = records.failure(member.raw, error, "(php)", member.queue) if member.raw else b""
    flows.fail_member(store, member, str(error), record)


def _error_in(record: bytes) -> tuple[str, str] | None:
    try:
        failure = msgspec.json.decode(record, type=_Failure)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    return failure.payload.id, f"{failure.exception}: {failure.error}"


def _masked(member: Member, error: str) -> str:
    """Without the payload, there is no telling which secrets the error repeats."""
    if not (member.raw and error):
        return ""
    return summary(error, JobRun(Claim(0, member.queue, member.raw), parse(member.raw), NoHost()))
