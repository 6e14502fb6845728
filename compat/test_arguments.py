"""A job gets the value that PHP meant, or an error. This needs PHP, but no php-resque."""

import shutil
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from compat.support.php import Interpreter
from pyresque.errors import ArgumentError
from pyresque.jobs.arguments.binding import Binder
from pyresque.wire.payload import parse

pytestmark = pytest.mark.skipif(not shutil.which("php"), reason="needs php on the PATH")

REFUSED = "refused"
seconds = st.integers(1_000_000_000, 1_735_689_599)  # in the past, where all zone databases agree


@pytest.fixture(scope="module")
def php():
    interpreter = Interpreter("arguments.php")
    yield interpreter
    interpreter.close()


@pytest.fixture(scope="module")
def zones(php):
    return php("zones")


def run(function, payload):
    try:
        positional, keywords = Binder(function).bind(parse(payload.encode()).args)
    except ArgumentError:
        return REFUSED
    return function(*positional, **keywords)


def received(annotation, payload):
    def function(value: annotation):
        return value

    return run(function, payload)


@given(st.lists(st.integers(0, 4), unique=True))
def test_numbered_keys_in_any_order_bind_as_php_indexes_them(php, keys):
    sent = php("numbered", keys)
    first_three = run(lambda a=None, b=None, c=None: [a, b, c], sent["whole"])
    assert first_three == (sent["by_index"] if max(keys, default=0) < 3 else REFUSED)
    assert run(lambda a=None, b=None, c=None, *_: [a, b, c], sent["whole"]) == sent["by_index"]

    is_triple = sorted(keys) == [0, 1, 2]
    for payload in (sent["whole"], sent["named"]):
        as_list = received(list[str], payload)
        assert as_list == (sent["foreach"] if keys == sorted(keys) else REFUSED)
        as_tuple = received(tuple[str, str, str], payload)
        assert as_tuple == (tuple(sent["by_index"]) if is_triple else REFUSED)


@given(seconds, st.sampled_from("+-"), st.integers(0, 14), st.sampled_from([0, 30, 45]))
def test_a_date_time_with_an_offset_is_its_moment(php, second, sign, hours, minutes):
    sent = php("moment", second, f"{sign}{hours:02}:{minutes:02}", None)
    assert received(datetime, sent["payload"]).timestamp() == second
    assert received(date, sent["payload"]).isoformat() == sent["day"]


@pytest.mark.parametrize("second", [1_704_110_400, 1_719_835_200], ids=["January", "July"])
def test_a_date_time_with_any_abbreviation_is_its_moment_or_refused(php, zones, second):
    read = set()
    for name in zones["abbreviations"]:
        moment = received(datetime, php("moment", second, name, None)["payload"])
        if moment != REFUSED:
            assert moment.timestamp() == second, name
            read.add(name)
    assert read >= {"cet", "cest", "est", "edt", "pst", "bst", "ist", "gmt", "jst", "z"}


@settings(max_examples=300)
@given(data=st.data(), near=st.integers(-8, 8).map(lambda quarters: 900 * quarters))
def test_a_date_time_in_a_named_zone_is_its_moment_unless_the_clocks_repeat(php, zones, data, near):
    zone = data.draw(st.just("Europe/Berlin") | st.sampled_from(zones["names"]))
    second = php("last_change", zone) + near
    sent = php("moment", second, zone, None)
    moment = received(datetime, sent["payload"])
    assert moment == REFUSED if sent["is_repeated"] else moment.timestamp() == second
    assert received(date, sent["payload"]).isoformat() == sent["day"]


@given(st.data(), seconds, st.sampled_from(["c", "U", r"Y-m-d\TH:i:sO", r"Y-m-d H:i:s.uP"]))
def test_a_formatted_moment_is_that_moment(php, zones, data, second, layout):
    sent = php("moment", second, data.draw(st.sampled_from(zones["names"])), layout)
    assert received(datetime, sent["payload"]).timestamp() == second


@given(seconds, st.sampled_from(["Ymd", "ymd", "Y", "YmdHis", "YmdHi", "Uv", "d/m/Y"]))
def test_a_formatted_date_is_never_taken_for_a_unix_time(php, second, layout):
    assert received(datetime, php("moment", second, "UTC", layout)["payload"]) == REFUSED


PIECES = [*"0019.+- \n_,x٣", "e1", "E-2", "nan", "inf", "null", "true", "On", "no"]
texts = st.lists(st.sampled_from(PIECES), max_size=4).map("".join) | st.from_regex(
    r" ?[+-]?[0-9]{1,20}(\.[05]{0,2})?(e-?[0-9])?", fullmatch=True
)


@settings(max_examples=500)
@given(texts)
@example("9007199254740993.0")
@example("1e999")
def test_text_is_a_number_or_a_boolean_only_where_it_is_to_php(php, text):
    sent = php("text", text)
    as_float, as_int, as_decimal, as_bool = (
        received(kind | None, sent["payload"]) for kind in (float, int, Decimal, bool)
    )
    assert as_bool == (REFUSED if sent["bool"] is None or text != text.strip() else sent["bool"])
    if sent["number"] is None:
        assert as_float == REFUSED
        assert text == "1e999" or as_int == as_decimal == REFUSED
    else:
        exact = Fraction(text.strip())
        assert (as_float, as_decimal) == (float(sent["number"]), exact)
        assert as_int == (exact if exact.denominator == 1 else REFUSED)
        assert not sent["is_int"] or as_int == sent["number"]
