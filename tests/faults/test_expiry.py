"""Who may take a worker for dead, and what that may touch."""

import pytest

from pyresque.errors import StoreError
from pyresque.process.outage import Outage
from pyresque.store import maintenance, sessions
from pyresque.store.fetch import FetchScripts, Report
from pyresque.worker import recovery
from pyresque.worker.maintenance import Maintenance, OutageGuard
from tests.faults.tools import demoted


def watching(*stretches):
    guard = OutageGuard()
    for first, last in stretches:
        for second in range(first, last + 1):
            guard.observe(second)
    return guard


def register(store, session, worker="host:1:q", lease=3600):
    sessions.register(store, sessions.Registration(session, worker, lease, "today"), {})


@pytest.mark.parametrize(
    ("stretches", "may_expire"),
    [
        ([(0, 29)], False),
        ([(0, 30)], True),
        ([(0, 100), (105, 106)], True),  # too short a gap to have cost anyone a lease
        ([(0, 100), (140, 169)], False),
        ([(0, 100), (140, 170)], True),
        ([(0, 100), (140, 150), (155, 160)], False),
        ([(1000, 1100), (0, 29)], False),  # the clock was set back
    ],
)
def test_a_process_expires_others_only_after_a_whole_lease_of_answers(stretches, may_expire):
    assert watching(*stretches).may_expire(30) == may_expire


def test_time_in_which_no_lease_could_be_renewed_does_not_count_as_watching(site, store):
    with demoted(site), pytest.raises(StoreError):
        maintenance.poll_due(store)


def test_a_worker_that_renewed_at_the_last_moment_is_not_expired(store):
    register(store, "session")
    assert not recovery.expire_session(store, "session", is_known_dead=False)


def test_many_dead_workers_are_expired_in_steps_with_no_pause_between(store):
    for name in "abc":
        register(store, name, f"host:1:{name}", lease=0)
    step = Maintenance(store, Outage()).step
    after_each = [(step() > 0, len(sessions.all_sessions(store))) for _ in range(4)]
    assert after_each == [(False, 2), (False, 1), (False, 0), (True, 0)]


def test_recovering_a_containers_last_worker_spares_the_next_with_the_same_id(site, store):
    jobs = {}
    for name in ("last", "next"):
        jobs[name] = site.push("Wait")
        register(store, name)
        sessions.open_runner(store, name, f"{name}-runner", 1, is_new=True)
        fetch = FetchScripts(store, f"{name}-runner", "host:1:q", 2, forwarding=None)
        fetch.run(fetch.requests(Report(), 1, [b"q"], None, "today", None))
        fetch.connection.close()

    for name in ("last", "last-runner"):
        expired = [recovery.expire_session(store, name, is_known_dead=True) for _ in "12"]
        assert expired == [True, False]
    assert [failure["payload"]["id"] for failure in site.failures()] == [jobs["last"]]
    assert site.redis.smembers("resque:workers") == {b"host:1:q"}
    assert jobs["next"].encode() in site.redis.get("resque:worker:host:1:q")
    assert site.stat("failed:host:1:q") == 0
