"""Pydantic models get the same leniency, and the same refusals, as dataclasses."""

from datetime import UTC, datetime
from typing import Annotated, Literal

import pydantic
import pytest

from pyresque.errors import ArgumentError
from pyresque.jobs.arguments.binding import Binder


def bound(model, args, ignored=None):
    def function(value: model): ...

    return Binder(function).named(args, ignored)["value"]


class Line(pydantic.BaseModel):
    kind: Literal["line"] = "line"
    sku: str = ""
    parts: list["Line"] = []


class Discount(pydantic.BaseModel):
    kind: Literal["discount"]
    sku: int


class Order(pydantic.BaseModel):
    user_id: int = 0
    code: str = pydantic.Field("", alias="couponCode")
    tags: dict[str, str] = {}
    lines: list[Line | Discount] = []
    total: float = 0
    at: datetime | None = None
    paid_at: pydantic.AwareDatetime | None = None


def test_a_model_takes_what_php_sends():
    date = {"date": "2026-07-01 12:00:00.000000", "timezone_type": 2, "timezone": "CEST"}
    lines = {"1": {"parts": [{"SKU": 42}]}, "4": {"kind": "discount", "sku": "07"}}
    sent = {"userId": "007", "coupon_code": 42, "tags": [], "lines": lines, "at": date, "uid": 1}
    ignored = []
    assert bound(Order, sent, ignored) == Order(
        user_id=7,
        couponCode="42",
        lines=[Line(parts=[Line(sku="42")]), Discount(kind="discount", sku=7)],
        at=datetime(2026, 7, 1, 10, tzinfo=UTC),
    )
    assert ignored == ["value.uid"]
    assert bound(Order, {}) == Order()
    assert bound(pydantic.RootModel[list[str]], [1, 2]).root == ["1", "2"]


@pytest.mark.parametrize(
    "sent", [{"at": "20240701"}, {"paid_at": "20240701"}, {"total": "nan"}, {"user_id": "1_0"}]
)
def test_a_model_is_not_left_to_guess(sent):
    with pytest.raises(ArgumentError, match=rf"at `\$\.{next(iter(sent))}`"):
        bound(Order, sent)


def test_a_validator_that_reads_the_input_gets_it_as_sent():
    class Fields(pydantic.BaseModel):
        ids: list[int]
        size: Annotated[int, pydantic.BeforeValidator(len)]
        split = pydantic.field_validator("ids", mode="before")(lambda text: text.split(","))

    class Whole(pydantic.BaseModel):
        size: int
        count = pydantic.model_validator(mode="before")(lambda sent: {"size": len(sent["size"])})

    assert bound(Fields, {"IDs": "1,2", "size": "abc"}).model_dump() == {"ids": [1, 2], "size": 3}
    assert bound(Whole, {"size": "abc"}).size == 3


def test_a_model_decides_about_keys_that_it_does_not_name():
    class Open(pydantic.BaseModel, extra="allow"): ...

    class Closed(pydantic.BaseModel, extra="forbid"): ...

    ignored = []
    assert (bound(Open, {"a": 1}, ignored).a, ignored) == (1, [])
    with pytest.raises(ArgumentError, match="Extra inputs"):
        bound(Closed, {"a": 1})
