"""`dequeue` on the cases of php-resque's own tests, with live PHP to confirm each outcome."""

import json
from typing import NamedTuple

import pytest

JOBS = [
    ("A", None),
    ("A", {"x": 1, "y": 2}),
    ("B", None),
    ("A", {"x": 1, "y": 2}),
    ("A", {"x": 1, "y": 3}),
    ("C", None),
]


class Case(NamedTuple):
    php: list | dict
    python: list[dict]
    left: str
    """The ids that remain. A job's id is its place in JOBS."""


CASES = {
    "all": Case([], [{}], ""),
    "class": Case(["A"], [{"class_name": "A"}], "25"),
    "classes": Case(["B", "C"], [{"class_name": "B"}, {"class_name": "C"}], "0134"),
    "absent class": Case(["D"], [{"class_name": "D"}], "012345"),
    "one absent of two": Case(["D", "B"], [{"class_name": "D"}, {"class_name": "B"}], "01345"),
    "id": Case({"A": "3"}, [{"class_name": "A", "id": "3"}], "01245"),
    "absent id": Case({"A": "9"}, [{"class_name": "A", "id": "9"}], "012345"),
    "id of another class": Case({"B": "3"}, [{"class_name": "B", "id": "3"}], "012345"),
    **{
        name: Case({"A": args}, [{"class_name": "A", "args": args}], left)
        for name, args, left in [
            ("arguments", {"x": 1, "y": 3}, "01235"),
            ("equal arguments", {"x": 1, "y": 2}, "0245"),
            ("reordered arguments", {"y": 2, "x": 1}, "0245"),
            ("other arguments", {"x": 2, "y": 3}, "012345"),
        ]
    },
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@pytest.fixture(autouse=True)
def queues(site):
    for place, (class_name, args) in enumerate(JOBS):
        for queue in ("q", "other"):
            site.push(class_name, args, queue, track=False, id=str(place))


def ids(site, queue):
    return "".join(json.loads(item)["id"] for item in site.resque.items(queue))


def assert_outcome(site, removed, left):
    assert (removed, ids(site, "q"), ids(site, "other")) == (len(JOBS) - len(left), left, "012345")


@each_case
def test_ours_removes_what_matches_and_keeps_the_order(site, case):
    assert_outcome(site, sum(site.resque.dequeue("q", **call) for call in case.python), case.left)


@pytest.mark.needs("dequeue")
@each_case
def test_phps_does_the_same(site, php, case):
    assert_outcome(site, php("Resque::dequeue", "q", case.php), case.left)


@pytest.mark.needs("dequeue")
def test_only_phps_ignores_the_names_of_arguments(site, php):
    swapped = {"x": 3, "y": 1}
    assert site.resque.dequeue("q", "A", args=swapped) == 0
    assert_outcome(site, php("Resque::dequeue", "q", {"A": swapped}), "01235")
