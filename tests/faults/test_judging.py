"""Who may give a worker up, and what that may touch."""

import pytest

from pyresque.errors import StoreError
from pyresque.process.outage import Outage
from pyresque.store import chores, lives
from pyresque.store.exchange import Exchange
from pyresque.upkeep import recovery
from pyresque.upkeep.chores import Chores, Vigil
from tests.faults.tools import demoted


def watching(*stretches):
    vigil = Vigil()
    for first, last in stretches:
        for second in range(first, last + 1):
            vigil.observe(second)
    return vigil


@pytest.mark.parametrize(
    ("stretches", "may_judge"),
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
def test_a_process_judges_only_after_a_whole_lease_of_answers(stretches, may_judge):
    assert watching(*stretches).has_watched(30) == may_judge


def test_time_in_which_no_lease_could_be_renewed_does_not_count_as_watching(site, store):
    with demoted(site), pytest.raises(StoreError):
        chores.survey(store)


def test_a_worker_that_renewed_at_the_last_moment_is_not_given_up(store):
    lives.register(store, lives.Life("token", "host:1:q", 3600, "today"), {})
    assert not recovery.give_up(store, "token", is_known_dead=False)


def test_many_dead_workers_are_given_up_in_steps_with_no_pause_between(store):
    for token in "abc":
        lives.register(store, lives.Life(token, f"host:1:{token}", 0, "today"), {})
    step = Chores(store, Outage()).step
    after_each = [(step() > 0, len(lives.all_lives(store))) for _ in range(3)]
    assert after_each == [(False, 2), (False, 1), (True, 0)]


def test_recording_a_containers_last_life_spares_the_next_with_the_same_id(site, store):
    jobs = {}
    for token in ("last", "next"):
        jobs[token] = site.push("Wait")
        lives.register(store, lives.Life(token, "host:1:q", 3600, "today"), {})
        lives.fence(store, token, 0)
        exchange = Exchange(store, token, "host:1:q", 2, forwarding=False)
        exchange.run(1, exchange.request(1, [], 1, [b"q"], None, "today", b""))
        exchange.link.close()

    assert [recovery.give_up(store, "last", is_known_dead=True) for _ in "12"] == [True, False]
    assert [failure["payload"]["id"] for failure in site.failures()] == [jobs["last"]]
    assert site.redis.smembers("resque:workers") == {b"host:1:q"}
    assert jobs["next"].encode() in site.redis.get("resque:worker:host:1:q")
    assert site.stat("failed:host:1:q") == 0
