"""The chaos run's checker names each harm in evidence that is sound but for that harm."""

from dataclasses import replace

import pytest

from chaos.checker import check
from chaos.checker.history import DIRTY_EXIT
from chaos.evidence import (
    CANCEL,
    DEQUEUE,
    PHP_DEQUEUE,
    RETRY,
    Absence,
    ApiOutage,
    Deploy,
    Evidence,
    Operation,
    Pause,
    Reading,
    Rush,
)
from chaos.ledger import DEFERRED, RETURNED, STOPPED, Run
from chaos.plan import FAIR, FLOW, HELD, HIGH, KINDS, LIMITED, LOCKS, PLAIN, REPEATED, UNIQUE, Order


def failure(exception=DIRTY_EXIT):
    return {"payload": {"args": [{"n": 0}], "queue_time": 0}, "exception": exception}


def kinds(evidence):
    return {problem.partition(":")[0] for problem in check(evidence).problems}


def reading(status, result=None, **more):
    return {"t": {"status": status, "result": result, **more}}


def after(name, answer=1, **more):
    return {0: Operation(name, start=4, end=5, answer=answer, **more)}


def late(seconds):
    return [Order(PLAIN, token="t", status_delay=seconds)]


def read(evidence, state, at):
    return replace(evidence, readings=[Reading(0, state, at)])


def rush(small_after=50, front_after=50, reversed_jobs=0, sizes=(16, 2)):
    starts = [*reversed(range(reversed_jobs)), *range(reversed_jobs, 300)]
    starts += [small_after] * 3 + [front_after] * 3
    runs = [Run(n, 1, 7, start, start, RETURNED) for n, start in enumerate(starts)]
    rushes = [Rush(range(300), range(300, 303), range(303, 306), *sizes)]
    return Evidence([Order(FAIR)] * 306, runs, [], {}, 306, 0, rushes=rushes)


RUN = Run(0, attempt=1, worker=7, start=1, last_seen=3, ending=RETURNED, queued_at=1)
STOPPED_RUN = replace(RUN, ending=STOPPED)
LATER_RUN = replace(RUN, start=4, last_seen=5)
DONE = Evidence([Order(PLAIN, token="t")], [RUN], [], reading(4, 0), 1, 0)
FAILED = replace(DONE, runs=[], failures=[failure()], statuses=reading(3), failed=1)
CANCELLED = replace(
    FAILED,
    runs=[STOPPED_RUN],
    failures=[failure("pyresque.JobCancelled")],
    statuses=reading(3, cancelled=True),
    cancelled={0},
    operations=after(CANCEL),
)
DEQUEUED = replace(DONE, runs=[], statuses={}, processed=0, operations=after(DEQUEUE))
DEQUEUED_BY_PHP = replace(DEQUEUED, statuses=reading(1), operations=after(PHP_DEQUEUE))
RETRIED = replace(
    DONE,
    runs=[STOPPED_RUN, replace(LATER_RUN, queued_at=4)],
    processed=2,
    failed=1,
    operations=after(RETRY, failure=failure()),
)
STEPS = [
    replace(RUN, n=1, step=step, start=start, last_seen=start + 1)
    for step, start in enumerate((0, 1, 2, 2, 2, 3))
]
FLOWN = Evidence(
    [Order(PLAIN, is_sure=False), Order(FLOW, token="t")], STEPS, [], reading(4, 1), 6, 0
)
SECOND_TRY = replace(
    DONE,
    orders=[Order(KINDS["Retried"], token="t")],
    runs=[STOPPED_RUN, replace(LATER_RUN, attempt=2)],
    processed=2,
)
OVERLAPPING = [replace(STOPPED_RUN, last_seen=4.1), SECOND_TRY.runs[1]]
OVERTAKEN = Evidence(
    [Order(REPEATED, token="t")] * 2, [LATER_RUN, replace(RUN, n=1)], [], reading(4, 1), 2, 0
)
SENT_TWICE = replace(
    DONE,
    orders=[Order(UNIQUE, token="t", twin_token="u")],
    statuses=dict.fromkeys("tu", DONE.statuses["t"]),
)
HELD_RUNS = [replace(RUN, ending=DEFERRED), LATER_RUN]
HELD_FOR_API = Evidence(
    [Order(HELD)] * 2,
    [*HELD_RUNS, replace(RUN, n=1, start=3.6, last_seen=3.7)],
    [],
    {},
    3,
    0,
    api_outages=[ApiOutage(0, 3.8)],
)
AWAY = [Absence(7, 2, 9)]


@pytest.mark.parametrize(
    ("sound", "change", "kind"),
    [
        (DONE, {"runs": [replace(RUN, ending=None)]}, "lost"),
        (DONE, {"runs": [RUN, LATER_RUN]}, "ran twice"),
        (DONE, {"runs": [RUN, replace(LATER_RUN, attempt=2)], "processed": 2}, "ran twice"),
        (DONE, {"statuses": {}}, "wrong status"),
        (DONE, {"statuses": reading(1)}, "wrong status"),
        (DONE, {"statuses": reading(4, 9)}, "wrong status"),
        (DONE, {"processed": 2}, "wrong counter"),
        (DONE, {"failed": 1}, "wrong counter"),
        (DONE, {"other_keys": ["resque:job:t:pid"]}, "left over"),
        (DONE, {"orders": [Order(PLAIN)]}, "left over"),
        (DONE, {"pauses": [Pause(HIGH, 0, 2)]}, "ran while paused"),
        (replace(DONE, orders=late(61), statuses=reading(1)), {"orders": late(59)}, "late status"),
        (replace(DONE, orders=late(61), statuses=reading(1)), {"orders": late(1)}, "wrong status"),
        (FAILED, {"statuses": DONE.statuses}, "wrong status"),
        (FAILED, {"failures": [failure()] * 2, "failed": 2}, "wrong failure"),
        (FAILED, {"failures": [failure("TypeError")]}, "wrong failure"),
        (FAILED, {"failures": CANCELLED.failures}, "wrong failure"),
        (FAILED, {"orders": [Order(KINDS["Retried"], token="t")]}, "wrong failure"),
        (CANCELLED, {"runs": [replace(STOPPED_RUN, last_seen=6)]}, "worked after cancel"),
        (
            replace(CANCELLED, runs=[replace(STOPPED_RUN, last_seen=6)], absences=AWAY),
            {"absences": [Absence(99, 2, 9)]},
            "worked after cancel",
        ),
        (CANCELLED, {"statuses": reading(3)}, "wrong status"),
        (CANCELLED, {"operations": after(CANCEL, answer=0)}, "wrong answer"),
        (DONE, {"operations": after(CANCEL)}, "wrong answer"),
        (DEQUEUED, {"runs": [replace(RUN, last_seen=6)], "processed": 1}, "worked after dequeue"),
        (DEQUEUED, {"statuses": reading(1)}, "wrong status"),
        (DEQUEUED, {"processed": 1}, "wrong counter"),
        (DEQUEUED_BY_PHP, {"statuses": reading(4, 0)}, "wrong status"),
        (RETRIED, {"runs": [STOPPED_RUN], "processed": 1}, "retry lost"),
        (RETRIED, {"failed": 0}, "wrong counter"),
        (FLOWN, {"runs": [*STEPS, replace(LATER_RUN, n=1, step=5)]}, "step ran twice"),
        (FLOWN, {"runs": [*STEPS[:-1], replace(STEPS[-1], start=2.5)]}, "step ran early"),
        (SECOND_TRY, {"runs": OVERLAPPING}, "worked beside its retry"),
        (
            replace(SECOND_TRY, runs=OVERLAPPING, absences=AWAY),
            {"absences": []},
            "worked beside its retry",
        ),
        (OVERTAKEN, {"statuses": reading(4, 0)}, "wrong status"),
        (OVERTAKEN, {"statuses": reading(1)}, "wrong status"),
        (OVERTAKEN, {"runs": OVERTAKEN.runs[1:], "processed": 1}, "lost"),
        (
            replace(DONE, orders=[Order(PLAIN, token="t", due=1)]),
            {"orders": [Order(PLAIN, token="t", due=2)]},
            "ran early",
        ),
        (SENT_TWICE, {"runs": [RUN, LATER_RUN]}, "ran twice"),
        (SENT_TWICE, {"statuses": DONE.statuses}, "wrong status"),
        (read(DONE, "complete", 4), {"readings": [Reading(0, "complete", 2)]}, "wrong state"),
        (read(DONE, "running", 2), {"readings": [Reading(0, "failed", 4)]}, "wrong state"),
        (read(FAILED, "failed", 4), {"readings": [Reading(0, "cancelled", 4)]}, "wrong state"),
        (read(DONE, "waiting", 0), {"readings": [Reading(0, None, 0)]}, "wrong state"),
        (
            read(CANCELLED, "cancelled", 6),
            {"readings": [Reading(0, "running", 6, is_after_cancel=True)]},
            "wrong state",
        ),
        (
            HELD_FOR_API,
            {"runs": [*HELD_RUNS, replace(RUN, n=1, start=3.1, last_seen=3.2)]},
            "ran while held",
        ),
        (
            HELD_FOR_API,
            {"runs": [HELD_RUNS[0], replace(LATER_RUN, start=3.1), HELD_FOR_API.runs[2]]},
            "ran while held",
        ),
        (HELD_FOR_API, {"processed": 2}, "wrong counter"),
        (rush(), {"runs": rush(small_after=150).runs}, "waited its turn too long"),
        (rush(), {"runs": rush(front_after=150).runs}, "waited its turn too long"),
        (rush(reversed_jobs=16), {"runs": rush(reversed_jobs=17).runs}, "out of order"),
        (rush(), {"rushes": rush(sizes=(2, 2)).rushes}, "wrong size of pool"),
        (rush(), {"rushes": rush(sizes=(17, 2)).rushes}, "wrong size of pool"),
        (rush(), {"rushes": rush(sizes=(16, 3)).rushes}, "wrong size of pool"),
        (FLOWN, {"runs": STEPS[:-1], "processed": 5}, "lost"),
    ],
)
def test_the_checker_names_each_harm(sound, change, kind):
    assert (kinds(sound), kinds(replace(sound, **change))) == (set(), {kind})


@pytest.mark.parametrize(
    ("start", "absences", "found"),
    [
        (3, [], set()),
        (2, [], {"overlap"}),
        (2, [Absence(7, 1.5, 9)], set()),
        (2, [Absence(7, 5, 9), Absence(99, 0, 9)], {"overlap"}),
    ],
)
def test_jobs_of_one_lock_may_overlap_only_where_a_worker_was_away(start, absences, found):
    unsent = Order(KINDS["Locked"], is_sure=False)
    runs = [RUN, replace(RUN, n=LOCKS, worker=8, start=start, last_seen=4)]
    assert kinds(Evidence([unsent] * (LOCKS + 1), runs, [], {}, 2, 0, absences=absences)) == found


@pytest.mark.parametrize(("deploy_ended", "found"), [(0, set()), (-9, {"over the limit"})])
def test_a_lower_limit_holds_soon_after_its_deploy(deploy_ended, found):
    runs, deploys = [RUN, replace(RUN, n=1)], [Deploy(1, -10, deploy_ended)]
    assert kinds(Evidence([Order(LIMITED)] * 2, runs, [], {}, 2, 0, deploys=deploys)) == found
