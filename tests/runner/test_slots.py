"""A runner's bookkeeping, with no process and no Redis."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyresque.lifecycle import Claim, Outcome, Verdict
from pyresque.runner.shared import Orders, RunnerState
from pyresque.runner.slots import MOST_BYTES, Slots


class Books:
    def __init__(self, concurrency, max_jobs=0):
        self.orders, self.state = Orders(slots=concurrency), RunnerState()
        self.slots = Slots(self.orders, self.state, concurrency, max_jobs)
        self._numbers = itertools.count(1)

    def fetch(self, raw=b"{}"):
        """From a queue that never runs dry."""
        self.slots.begin_fetch()
        claims = [Claim(next(self._numbers), b"q", raw) for _ in range(self.slots.want())]
        self.slots.end_fetch(claims)
        return claims

    def complete(self, claim, result=b"null"):
        self.slots.end(Outcome(claim, Verdict.DONE, result), is_plain=True)


def test_a_slot_is_free_for_the_fetch_that_reports_its_job():
    books = Books(1)
    [first] = books.fetch()
    assert books.fetch() == []
    books.complete(first)
    assert (books.slots.want(), books.state.held, books.state.unreported) == (0, 1, 1)
    [second] = books.fetch()
    assert (books.state.held, books.state.unreported) == (1, 0)
    assert books.state.last_claim == second.number


def test_half_of_the_slots_are_filled_at_a_time():
    books = Books(8)
    assert [len(books.fetch()) for _ in range(3)] == [4, 4, 0]


def test_large_payloads_are_claimed_a_few_at_a_time():
    books = Books(1000)
    assert [len(books.fetch(b"x" * (MOST_BYTES // 2))) for _ in range(2)] == [10, 2]


def test_large_results_take_several_fetches_and_keep_their_slots_until_then():
    books = Books(4)
    for claim in books.fetch() + books.fetch():
        books.complete(claim, b"x" * MOST_BYTES)
    assert [(len(books.fetch()), books.state.unreported) for _ in range(4)] == [
        (1, left) for left in (3, 2, 1, 0)
    ]


def test_a_job_that_ends_during_a_fetch_goes_with_the_next():
    books = Books(4)
    first, second = books.fetch()
    books.complete(first)
    books.slots.begin_fetch()
    books.complete(second)
    assert [one.claim for one in books.slots.reporting.completed] == [first]
    assert books.slots.in_hand() == [first, second]
    books.slots.end_fetch([])
    assert books.slots.in_hand() == [second]


def test_max_jobs_counts_a_batch_once_and_a_job_that_was_given_back_not_at_all():
    books = Books(8, max_jobs=3)
    _leader, _member, stranger = books.fetch()
    assert books.slots.want() == 0
    books.slots.join_batch()
    books.slots.give_back(stranger)
    assert (len(books.fetch()), books.state.slots_used) == (2, 3)


@pytest.mark.parametrize("change", ["slots", "should_drain", "is_closed"])
def test_a_paused_or_draining_runner_wants_nothing(change):
    books = Books(4)
    setattr(books.slots if change == "is_closed" else books.orders, change, change != "slots")
    assert books.fetch() == []


@given(st.integers(1, 9), st.lists(st.sampled_from(["fetch", "end", "drop", "give_back"])))
def test_the_counts_always_agree_with_the_claims_in_hand(concurrency, steps):
    books = Books(concurrency)
    actions = {"end": books.complete, "drop": books.slots.drop, "give_back": books.slots.give_back}
    for step in steps:
        if step == "fetch":
            books.fetch()
        elif running := [claim for claim, _ in books.slots.running.values()]:
            actions[step](running[0])
        assert books.state.held == len(books.slots.in_hand()) <= concurrency
        assert books.state.unreported == len(books.slots.unreported())
