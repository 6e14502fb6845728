"""A Pydantic dataclass is validated as a model is, wherever it stands."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import pydantic
import pytest

from pyresque.errors import ArgumentError
from tests.unit.test_models import bound

T = TypeVar("T")


@pydantic.dataclasses.dataclass
class Line:
    sku: str = pydantic.Field(alias="itemCode")
    count: int = pydantic.Field(1, gt=0)
    tags: list[str] = pydantic.Field(default_factory=list)

    split = pydantic.field_validator("tags", mode="before")(lambda text: text.split(","))
    mark = pydantic.field_validator("sku")(lambda sku: f"#{sku}")


@dataclass
class Plain:
    line: Line | None


class Model(pydantic.BaseModel):
    line: Line


@pydantic.dataclasses.dataclass
class Box(Generic[T]):
    line: T


@pytest.mark.parametrize(
    ("annotation", "wrap", "unwrap"),
    [
        (Line, lambda line: line, lambda line: line),
        (list[Line], lambda line: [line, line], lambda lines: lines[1]),
        (Plain, lambda line: {"line": line}, lambda outer: outer.line),
        (Model, lambda line: {"line": line}, lambda outer: outer.line),
        (Box[Line], lambda line: {"line": line}, lambda outer: outer.line),
    ],
)
def test_its_validators_run_once_and_may_refuse(annotation, wrap, unwrap):
    line = unwrap(bound(annotation, wrap({"item_code": 42, "tags": "a,b"})))
    assert (type(line), line.sku, line.count, line.tags) == (Line, "#42", 1, ["a", "b"])
    with pytest.raises(ArgumentError, match="greater than 0"):
        bound(annotation, wrap({"item_code": 42, "count": "0"}))
