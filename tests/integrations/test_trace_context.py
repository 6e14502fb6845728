"""A `traceparent` among the arguments changes nothing, also where tracing is off."""

from dataclasses import dataclass

import pydantic
import pytest

from pyresque import job
from pyresque.jobs.arguments.binding import Binder
from tests.integrations.collectors import traceparent
from tests.support.waiting import eventually

CONTEXT = {"traceparent": traceparent(), "tracestate": "a=1", "baggage": "tenant=acme"}


class Strict(pydantic.BaseModel, extra="forbid"):
    id: int


@dataclass
class Traced:
    traceparent: str


def by_name(id: int): ...
def any_names(**counts: int): ...
def whole_map(counts: dict[str, int]): ...
def model(order: Strict): ...
def whole_list(ids: list[int]): ...
def by_position(a, b): ...


@pytest.mark.parametrize(
    ("function", "args"),
    [
        *((function, {"id": "7"}) for function in (by_name, any_names, whole_map, model)),
        *((function, [7, 8]) for function in (whole_list, by_position)),
        (whole_list, []),
    ],
)
def test_arguments_bind_as_they_do_without_it(function, args):
    ignored = []
    binder = Binder(function, ignored.extend)
    as_map = args if isinstance(args, dict) else {str(at): one for at, one in enumerate(args)}
    assert binder.bind(as_map | CONTEXT) == binder.bind(args)
    assert ignored == []


def test_a_parameter_or_a_field_of_that_name_gets_it():
    def record(item: Traced): ...

    assert Binder(lambda traceparent: None).named(CONTEXT) == {"traceparent": traceparent()}
    assert Binder(record).named(CONTEXT) == {"item": Traced(traceparent())}
    flight = {"traceparent": traceparent(), "baggage": "2 bags"}
    assert Binder(lambda **rest: None).bind(flight)[1] == {"baggage": "2 bags"}


def test_the_migration_commands_take_it_for_no_argument(site):
    site.push("Mark", {"value": 7, **CONTEXT})
    assert "trace" not in site.cli("check", "q")
    site.push("Unwritten", {"order": 7, **CONTEXT})
    stubs = site.cli("stubs", "python", "q")
    assert "order: int" in stubs and "trace" not in stubs


def test_jobs_that_differ_only_in_their_trace_are_equal(site):
    @site.jobs
    def _():
        from samples import mark_value

        job("Reindex", debounce=60)(mark_value)

    each_args = [{"value": 7, "traceparent": traceparent(digit * 32)} for digit in "12"]
    assert len({site.resque.enqueue("q", "Mark", args, unique=True) for args in each_args}) == 1
    assert site.resque.dequeue("q", "Mark", args={"value": 7}) == 1

    for args in (*each_args, {"value": 8}):
        site.push("Reindex", args)
    site.worker()
    site.reaches(site.push("Pid"), 4)
    eventually(lambda: site.redis.zcard(site.resque.store.keys.scheduled) == 2)
