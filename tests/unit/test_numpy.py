from dataclasses import dataclass

import numpy as np
import pytest

from pyresque.errors import ArgumentError, UnreadableValue
from pyresque.jobs.arguments.binding import Binder
from pyresque.wire import phpjson


@dataclass
class Prediction:
    scores: object


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ({"score": np.float32(0.75)}, b'{"score":0.75}'),
        (np.float32(0.9), b"0.8999999761581421"),
        ([np.int64(2**62 + 1), np.bool_(True), np.str_("a")], b'[4611686018427387905,true,"a"]'),
        (np.arange(4, dtype="uint8").reshape(2, 2).T, b"[[0,2],[1,3]]"),
        (np.array(1.5, dtype=np.longdouble), b"1.5"),
        ({np.int32(5): np.array([])}, b'{"5":[]}'),
        (Prediction(np.array([0.5], dtype="float16")), b'{"scores":[0.5]}'),
        (np.ma.array([1.0, 2.0], mask=[False, True]), b"[1,null]"),
        (np.datetime64("2026-07-01T12:00", "ns"), b'"2026-07-01T12:00:00"'),
        (np.array(["2026-07-01"], dtype="datetime64[D]"), b'["2026-07-01"]'),
        (np.timedelta64(90 * 10**9, "ns"), b'"PT90S"'),
    ],
)
def test_numpy_values_are_written_as_their_numbers(value, written):
    assert phpjson.encode(value) == written


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (np.array([1, np.nan], dtype="float32"), r"result\[1\]: JSON has no nan"),
        (np.clongdouble(1j), "JSON has no form"),
        ({np.int64(5): "a", "5": "b"}, "two of its keys are the same"),
    ],
)
def test_what_json_cannot_hold_is_refused_with_its_reason(value, reason):
    with pytest.raises(UnreadableValue, match=reason):
        phpjson.encode(value, "result")


def test_a_list_is_never_taken_for_the_shape_of_an_array():
    def function(values: np.ndarray): ...

    with pytest.raises(ArgumentError, match="Annotate a Python type"):
        Binder(function).bind({"values": [2, 3]})
