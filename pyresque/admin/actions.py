"""Running, retrying and deleting stored jobs, a page at a time."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Literal

from msgspec import Struct, structs

from pyresque.admin.query import Query
from pyresque.admin.refs import Ref, fingerprint
from pyresque.admin.stored import STATES, Reader, StoredJob
from pyresque.client import enqueue_path
from pyresque.errors import BadRequest, InvalidPayload, PyresqueError
from pyresque.lifecycle import JobState, Verdict
from pyresque.scheduler.promotion import BEFORE_PROMOTION
from pyresque.store import delayed, failed, places, scheduled
from pyresque.store.delayed import DelayedItem
from pyresque.store.enqueue import NOT_WRITTEN, Receipt
from pyresque.store.places import Place, Position, Walk
from pyresque.store.scheduled import ScheduledJob
from pyresque.wire.delayed import promoted
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import queued_now
from pyresque.wire.records import digest

Action = Literal["run", "retry", "delete"]

ACTION_STATES: dict[str, tuple[JobState, ...]] = {
    "run": (JobState.SCHEDULED,),
    "retry": STATES[Place.FAILED],
    "delete": (JobState.SCHEDULED, JobState.BLOCKED, JobState.QUEUED, *STATES[Place.FAILED]),
}
MOST_PASSES = 3
"""A job can move to where a walk has been already, so a walk may be repeated."""

_LONGEST_LIST = 2**32
"""Redis allows no more, and a ref may have been typed with any index."""


class Vetoed(PyresqueError):
    """An enqueue hook has refused to let a delayed job be queued."""


class Effect(Struct, frozen=True):
    done: Sequence[StoredJob]
    missed: int
    """How many were no longer where they had been read."""


def states_for(action: Action) -> tuple[JobState, ...]:
    if action not in ACTION_STATES:
        raise BadRequest(f"The action must be one of {', '.join(ACTION_STATES)}.")
    return ACTION_STATES[action]


def narrowed(action: Action, query: Query) -> Query:
    """The matches that `action` applies to. Cancelled jobs are retried only if they are named."""
    if action == "retry" and not (query.states or query.ids):
        return structs.replace(query, states=[JobState.FAILED])
    states = [state for state in states_for(action) if not query.states or state in query.states]
    if not states:
        raise BadRequest(f"Only {' or '.join(states_for(action))} jobs allow {action}.")
    return structs.replace(query, states=states)


def is_forward(action: Action) -> bool:
    """Jobs are queued in the order in which they failed, or are due."""
    return action != "delete"


def apply(action: Action, walk: Walk, jobs: Sequence[StoredJob]) -> Effect:
    """Act on `jobs`, which are of the page that `walk` has just read."""
    store, page = jobs[0].reader.store, jobs[0].page
    if page.place is Place.FAILED:
        effect = _take_failures(action, jobs)
    elif action == "delete":
        count = places.remove(store, page, [job.at for job in jobs], Verdict.REMOVED)
        effect = Effect(jobs[:count], len(jobs) - count)  # Redis says how many, but not which
    else:
        outcomes: dict[bool, list[StoredJob]] = {True: [], False: []}
        for job in jobs:
            with contextlib.suppress(Vetoed, InvalidPayload):
                outcomes[run_now(job)].append(job)
        effect = Effect(outcomes[True], len(outcomes[False]))
    walk.note_removed(len(effect.done), effect.missed)
    return effect


def apply_to_refs(reader: Reader, action: Action, refs: Iterable[str]) -> int:
    lists: dict[tuple[Place, bytes], list[Ref]] = defaultdict(list)
    for ref in filter(None, map(Ref.parse, refs)):
        if STATES[ref.place][0] in states_for(action):
            lists[ref.place, ref.name].append(ref)
    in_order = sorted(lists, key=lambda one: (list(Place).index(one[0]), one[1]))
    return sum(_apply_in_list(reader, action, lists[one]) for one in in_order)


def find_by_ref(reader: Reader, text: str) -> StoredJob | None:
    if ref := Ref.parse(text):
        for walk in islice(_walks(reader, [ref], forward=False), 2):
            for jobs in _with_fingerprints(reader, walk, Counter([ref.fingerprint])):
                return jobs[0]
    return None


def run_now(job: StoredJob) -> bool:
    """Returns whether the delayed job was still there."""
    store, page = job.reader.store, job.page
    if page.place is Place.SCHEDULED:
        queue, raw = page.job(job.at)
        member = ScheduledJob(page.due(job.at), job.entry, queue, raw)
        return scheduled.release_now(store, member, job.queue, queued_now(raw))

    def write(new: Sequence[NewJob]) -> list[Receipt]:
        if not new:
            raise Vetoed("A hook vetoed the job, so it stays delayed.")
        item = DelayedItem(page.due(job.at), page.name, job.entry)
        return [Receipt(new[0].id) if delayed.promote_now(store, item, new[0]) else NOT_WRITTEN]

    made = promoted(job.entry, lambda raw: delayed.has_index(store, raw))
    [receipt] = enqueue_path.submit([made], write, before=BEFORE_PROMOTION)
    return bool(receipt.state)


def _take_failures(action: Action, jobs: Sequence[StoredJob]) -> Effect:
    page, wanted, by_digest = jobs[0].page, [], {}
    for job in jobs:
        if replacement := job.for_retry() if action == "retry" else ("", b""):
            wanted.append((name := digest(job.entry), *replacement))
            by_digest[name] = job
    last = page.first + len(page.entries) - 1
    taken = failed.take(jobs[0].reader.store, page.first, last, wanted)
    return Effect([by_digest[name] for name in taken], len(wanted) - len(taken))


def _apply_in_list(reader: Reader, action: Action, refs: list[Ref]) -> int:
    wanted, passes_without_effect = Counter(ref.fingerprint for ref in refs), 0
    # Waiting jobs are deleted one by one, so that it is known which have been missed.
    is_bulk = action != "delete" or refs[0].place is Place.FAILED
    for number, walk in enumerate(_walks(reader, refs, is_forward(action))):
        before, missed = wanted.total(), 0
        for jobs in _with_fingerprints(reader, walk, wanted):
            for some in [jobs] if is_bulk else [[job] for job in reversed(jobs)]:
                effect = apply(action, walk, some)
                for name in (fingerprint(job.entry) for job in effect.done):
                    wanted[name] -= 1
                    if not wanted[name]:
                        del wanted[name]
                missed += effect.missed
        passes_without_effect += wanted.total() == before
        has_seen_whole_list = number > 0 and not missed
        if not wanted or has_seen_whole_list or passes_without_effect > MOST_PASSES:
            break
    return len(refs) - wanted.total()


def _walks(reader: Reader, refs: list[Ref], forward: bool) -> Iterator[Walk]:
    """Walks of the list that holds `refs`: one from where they were last seen, then whole ones."""
    store, place, name = reader.store, refs[0].place, refs[0].name
    hint = (min if forward else max)(ref.hint for ref in refs)
    if place is Place.SCHEDULED:
        hint = scheduled.count_before(store, hint + (not forward))
    start = None if place is Place.DELAYED else Position(place, name, min(hint, _LONGEST_LIST))
    for position in chain([start], repeat(None)):
        yield Walk(store, [place], only=[name], is_forward=forward, start=position)


def _with_fingerprints(
    reader: Reader, walk: Walk, wanted: Counter[str]
) -> Iterator[list[StoredJob]]:
    for page in walk:
        jobs, used = [], Counter[str]()
        for at, name in enumerate(map(fingerprint, page.entries)):
            if used[name] < wanted[name]:
                used[name] += 1
                jobs.append(StoredJob(reader, page, at))
        if jobs:
            yield jobs
        if not wanted:
            return
