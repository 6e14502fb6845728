import enum
import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypedDict
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
import pytest

from pyresque.errors import ArgumentError
from pyresque.jobs.arguments.binding import Binder
from pyresque.wire.payload import RetryState, amend, parse


def call(function, args):
    """`args` is the JSON of the payload's field, or None for a payload without one."""
    field = "" if args is None else f',"args":{args}'
    raw = f'{{"class":"X"{field}}}'.encode()
    assert parse(amend(raw, RetryState(retries=1))).args == parse(raw).args  # no second wrapper
    positional, keywords = Binder(function).bind(parse(raw).args)
    return function(*positional, **keywords)


def typed(annotation):
    def function(value):
        return value

    function.__annotations__ = {"value": annotation}
    return function


@pytest.mark.parametrize(
    ("args", "bound"),
    [
        *[(empty, (0, 0)) for empty in (None, "null", "[]", "[null]", "[[]]", "[{}]")],
        *[(both, (1, 2)) for both in ("[[1,2]]", "[1,2]", '[{"b":2,"a":1}]', '[{"1":2,"0":1}]')],
        ('[{"1":2}]', (0, 2)),
        ('[{"0":1,"b":2}]', (1, 2)),
        ('[{"0":1,"a":1,"1":2,"b":2}]', (1, 2)),
        ('[{"00":1,"-1":2}]', (0, 0)),
        ('{"a":1}', (1, 0)),
        ('["x"]', ("x", 0)),
        ('[{"a":1},2]', ({"a": 1}, 2)),
        ('[{"a":1,"other":2,"kernel.debug":true}]', (1, 0)),
    ],
)
def test_every_shape_of_args_binds(args, bound):
    assert call(lambda a=0, b=0: (a, b), args) == bound


def test_nothing_in_a_list_is_cut_off():
    assert call(typed(list[int]), "[[1]]") == [1]
    assert call(lambda first, *rest: (first, rest), "[1,2,3]") == (1, (2, 3))
    assert call(lambda **named: named, "[[7,8]]") == {"0": 7, "1": 8}
    with pytest.raises(ArgumentError, match="Got 3 arguments for a, b"):
        call(lambda a, b: None, "[1,2,3]")


def test_every_kind_of_parameter_takes_its_argument():
    def function(a, /, b, *, c, **rest):
        return a, b, c, rest

    assert call(function, '[{"z":4,"c":3,"b":2,"a":1}]') == (1, 2, 3, {"z": 4})


def test_one_parameter_annotated_as_a_map_takes_them_all():
    assert call(typed(dict[str, int]), '[{"a":"1"}]') == {"a": 1}
    assert call(typed(Point), '[{"x":1,"label":2}]') == Point(1, "2")


def test_one_parameter_annotated_as_a_model_takes_them_all():
    class Model(dict):
        @classmethod
        def model_validate(cls, value):
            return cls(value)

    assert type(call(typed(Model), '[{"a":1}]')) is Model


def test_a_missing_argument_is_named():
    with pytest.raises(ArgumentError, match="'user_id' is missing"):
        call(lambda user_id: None, "[null]")
    with pytest.raises(ArgumentError, match=r"'user_id' is missing\. No parameter is named 'uid'"):
        call(lambda user_id: None, '[{"uid":1}]')


def purge(user_id=None, dry_run=False):
    return user_id, dry_run


@pytest.mark.parametrize("keys", ["userId dryRun", "UserID DRY_RUN", "user-id dry.run"])
def test_keys_find_their_parameters_whatever_their_case_and_separators(keys):
    args = json.dumps([dict(zip(keys.split(), (7, True), strict=True))])
    assert call(purge, args) == (7, True)
    assert call(lambda user_id=0, **rest: (user_id, list(rest)), args) == (7, keys.split()[1:])


def test_a_trailing_underscore_is_a_separator_and_a_leading_one_is_not():
    assert call(lambda from_=0, token=0: (from_, token), '[{"from":1,"_token":2}]') == (1, 0)


def test_parameters_that_differ_only_in_spelling_take_only_their_own():
    assert call(lambda x, X: (x, X), '[{"X":2,"x":1,"y":3}]') == (1, 2)
    with pytest.raises(ArgumentError, match="'aB' could mean 'a_b' or 'ab'"):
        call(lambda a_b=0, ab=0: None, '[{"aB":1}]')


@pytest.mark.parametrize("other", ["userId", "0"])
def test_two_keys_for_one_parameter_are_an_error(other):
    with pytest.raises(ArgumentError, match=f"'user_id' and '{other}' both mean 'user_id'"):
        call(purge, f'[{{"user_id":7,"{other}":8}}]')


def test_numbered_keys_bind_by_index_beside_other_keys():
    def run(method, *rest):
        return method, rest

    assert call(run, '[{"0":"a","1":"b","s_time":1}]') == ("a", ("b",))
    assert call(run, '[{"5":"c","0":"a","2":"b"}]') == ("a", ("b", "c"))
    assert call(lambda a=0, *rest: (a, rest), '[{"1":"b"}]') == (0, ("b",))
    assert call(typed(list[int]), '[{"0":7,"s_time":1}]') == [7]
    assert call(lambda a, **rest: (a, rest), '[{"a":1,"0":2}]') == (1, {"0": 2})


def test_a_gap_moves_no_value_into_another_parameter():
    with pytest.raises(ArgumentError, match="'source' is missing"):
        call(lambda source, target=0: None, '[{"1":20}]')
    with pytest.raises(ArgumentError, match="Got the index 3 for a, b"):
        call(lambda a=0, b=0: None, '[{"1":1,"3":2}]')


def test_a_keyword_only_parameter_takes_nothing_by_position():
    with pytest.raises(ArgumentError, match="Got 2 arguments for ids"):
        call(lambda ids, *, force=False: None, "[[7,8]]")


@pytest.mark.parametrize("args", ["[[7,8]]", "[[7]]", "[[]]", "[7,8]", '[{"1":7}]'])
def test_a_list_for_one_unannotated_parameter_asks_for_the_annotation(args):
    with pytest.raises(ArgumentError, match="Annotate it as a list"):
        call(lambda ids: ids, args)


def test_one_value_by_position_binds_where_it_can_mean_nothing_else():
    assert call(lambda number: number, "[7]") == 7
    assert call(typed(int), "[[7]]") == call(typed(int | dict[str, int]), "[[7]]") == 7
    assert call(typed(list[int]), "[[[7,8]]]") == [7, 8]
    assert call(typed(Point), '[[{"x":1}]]') == Point(1)


@pytest.mark.parametrize("length", range(3))
@pytest.mark.parametrize(("kind", "item"), [(int, 7), (list[int], [7]), (dict[str, int], {"a": 7})])
def test_one_parameter_annotated_as_a_list_has_one_shape_at_any_length(length, kind, item):
    function, args = typed(list[kind]), json.dumps([[item] * length])
    assert call(function, args) == [item] * length
    function.__defaults__ = ([],)
    assert call(function, args) == [item] * length


def test_a_list_of_one_list_that_fits_both_ways_is_an_error():
    with pytest.raises(ArgumentError, match="Annotate the type of its items"):
        call(typed(list), "[[[1,2]]]")


def test_an_optional_map_takes_them_all_or_keeps_its_default():
    function = typed(dict[str, int] | None)
    function.__defaults__ = (None,)
    assert (call(function, '[{"a":1}]'), call(function, "[[]]")) == ({"a": 1}, None)


def test_keys_that_nothing_takes_are_reported_at_any_depth():
    def function(points: list[Point], name: str = ""): ...

    ignored = []
    Binder(function, ignored.extend).bind({"points": [{"X": 1, "z": 2}], "uid": 7})
    Binder(lambda: None, ignored.extend).bind(["a"])
    assert ignored == ["points.*.z", "uid", "0"]


@dataclass
class Point:
    x: int = 0
    label: str = ""


class Size(enum.Enum):
    SMALL = 1


class Pair(NamedTuple):
    number: int
    name: str


class Owner(TypedDict):
    user_id: int


class Created(msgspec.Struct, tag=True):
    id: str


class Deleted(msgspec.Struct, tag=True):
    id: int


@dataclass
class Circle:
    radius: int = 0


class Money:
    def __init__(self, amount, currency="EUR"): ...


class Count(int): ...


def php_date(zone, kind=3, clock="2026-07-01 12:00:00"):
    return f'{{"date":"{clock}.000000","timezone_type":{kind},"timezone":"{zone}"}}'


@pytest.mark.parametrize(
    ("annotation", "sent", "received"),
    [
        (str, "42", "42"),
        (str | None, "42", "42"),
        (int | str, '"007"', "007"),
        (int, '"007"', 7),
        (int, '" 7 "', 7),
        (int, "12345678901234567890", 12345678901234567890),
        (int | None, '"007"', 7),
        (float, '"01.50"', 1.5),
        (float, "2", 2.0),
        (bool, '"1"', True),
        (bool, '""', False),
        (Decimal, '"1.10"', Decimal("1.10")),
        (dict[str, int], "[]", {}),
        (dict[int, str], '["a",2]', {0: "a", 1: "2"}),
        (list[str], '{"1":"a","3":4}', ["a", "4"]),
        (tuple[int, str], '["01",2]', (1, "2")),
        (list[Point], '[[],{"x":"01"}]', [Point(), Point(1)]),
        (Size, '"1"', Size.SMALL),
        (Literal["1", "2"], "2", "2"),
        (Path, '"a/b"', Path("a/b")),
        (list["Point"], '[{"x":"01"}]', [Point(1)]),
        (Iterable[int], '["01"]', [1]),
        (Pair, '["01",2]', Pair(1, "2")),
        (Path | str, '"a/b"', "a/b"),
        (Path | int | None, "null", None),
        (date | datetime, '"2026-07-01 12:00:00Z"', datetime(2026, 7, 1, 12, tzinfo=UTC)),
        (Point | dict[str, int], '{"x":1}', Point(1)),
        (bytes, '"YWI="', b"ab"),
        ("list[int]", '["01"]', [1]),
        (datetime, php_date("Europe/Berlin"), datetime(2026, 7, 1, 12, tzinfo=ZoneInfo("CET"))),
        (datetime, php_date("+02:00"), datetime(2026, 7, 1, 10, tzinfo=UTC)),
        (date, php_date("UTC"), date(2026, 7, 1)),
        (datetime, php_date("CET", 2), datetime(2026, 7, 1, 11, tzinfo=UTC)),
        (datetime, php_date("CEST", 2), datetime(2026, 7, 1, 10, tzinfo=UTC)),
        (datetime, '"2026-03-01"', datetime(2026, 3, 1)),
        (datetime, '"2026-03-01T09:30"', datetime(2026, 3, 1, 9, 30)),
        (datetime, '"2026-03-01T09:30:00+0100"', datetime(2026, 3, 1, 8, 30, tzinfo=UTC)),
        (datetime, '"1782907200"', datetime(2026, 7, 1, 12, tzinfo=UTC)),
        (datetime, '"@86400"', datetime(1970, 1, 2, tzinfo=UTC)),
        (date, '"20240701"', date(2024, 7, 1)),
        (date | datetime, php_date("UTC"), datetime(2026, 7, 1, 12, tzinfo=UTC)),
        (datetime | date, '"2026-07-01"', date(2026, 7, 1)),
        (date | int, '"2026-07-01"', date(2026, 7, 1)),
        (time, '"09:30"', time(9, 30)),
        (timedelta, '"90"', timedelta(seconds=90)),
        (timedelta | None, '"P1D"', timedelta(days=1)),
        (int, '"9007199254740993.0"', 9007199254740993),
        (int, '"1e3"', 1000),
        (int, "7.0", 7),
        (float | int, '"9007199254740993"', 9007199254740993),
        (int | float, '"1.5"', 1.5),
        (UUID | int, '"5"', 5),
        (Literal["all"] | int, '"05"', 5),
        (Annotated[int, msgspec.Meta(title="n")], '"05"', 5),
        (str, "1.0e+25", "1.0e+25"),
        (bool, '"on"', True),
        (bool, '"Off"', False),
        (Decimal, "1.1", Decimal("1.1")),
        (Count, '"05"', Count(5)),
        (set[int], '{"3":1,"1":2}', {1, 2}),
        (tuple[int, int], '{"1":20,"0":10}', (10, 20)),
        (Owner, '{"userId":"7"}', {"user_id": 7}),
        (Point | Circle, '{"radius":2}', Circle(2)),
        (Created | Deleted, '{"type":"Deleted","id":"7"}', Deleted(7)),
    ],
)
def test_what_php_sends_every_day_gets_its_annotated_type(annotation, sent, received):
    value = call(typed(annotation), f'[{{"value":{sent}}}]')
    assert (value, type(value)) == (received, type(received))


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        (int, '"wide"'),
        (int, "1.5"),
        (int, "null"),
        (str, "true"),
        (str, "[1]"),
        (Path, "7"),
        (Path | str, "[1]"),
        (list[int], '{"a":1}'),
        (datetime, php_date("../../etc")),
        (datetime, php_date("Europe/Berlin", clock="2026-10-25 02:30:00")),
        (datetime, php_date("UTC", clock="-0001-11-30 00:00:00")),
        *[(datetime, sent) for sent in ('"20240701"', "20240701", "1782907200000", '"nan"', '""')],
        (datetime, '"0000-00-00 00:00:00"'),
        (int | None, '"null"'),
        (bool | None, '"NULL"'),
        (int, '"1_000"'),
        (int, "9007199254740993.0"),
        (int, '"9007199254740992.5"'),
        *[(kind, sent) for kind in (float, Decimal) for sent in ('"nan"', '"inf"', '"1_0"')],
        (float, '"1e999"'),
        (list[float], '["nan"]'),
        (bool, "2"),
        (Count, "1.5"),
        (Path, '""'),
        (Money, '{"amount":5,"currency":"USD"}'),
        (Money, "null"),
        (list[int], '{"1":20,"0":10}'),
        (tuple[int, int], '{"0":10,"2":20}'),
        (dict[int, str], '{"1":"a","01":"b"}'),
        (Owner, '{"userId":7,"user_id":8}'),
    ],
)
def test_a_real_mismatch_names_the_argument(annotation, sent):
    with pytest.raises(ArgumentError, match="'value' does not fit"):
        call(typed(annotation), f'[{{"value":{sent}}}]')


def test_a_mismatch_names_its_place_and_not_its_value():
    with pytest.raises(ArgumentError, match=r"got `str` - at `\$\[1\]\.x`\.$"):
        call(typed(list[Point]), '[{"value":[[],{"x":"secret"}]}]')


def test_a_union_of_a_list_and_a_map_is_loosened_as_the_one_that_was_sent():
    assert call(typed(dict[str, int] | list[str]), '[{"value":[1]}]') == ["1"]
    assert call(typed(list[int] | dict[str, str]), '[{"value":{"3":1}}]') == {"3": "1"}


def test_a_parameter_that_defaults_to_none_takes_null():
    function = typed(int)
    function.__defaults__ = (None,)
    assert call(function, '[{"value":null}]') is None
