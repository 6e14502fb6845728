"""What an action says of itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote, unquote

from pyresque.display import printable
from pyresque.web.context import RequestContext

_LONGEST = 300
"""Characters of a message. Quoted, they still fit in a cookie."""


@dataclass(frozen=True)
class Report:
    message: str
    count: int = 1
    """How many things the action changed."""
    is_refusal: bool = False
    """What was asked for did not happen."""
    question: str = ""
    """With a refusal: if the answer is yes, the action can be sent again with `force`."""
    cursor: str | None = None
    """Where an action that goes in steps is to go on, if it has not finished."""
    share_done: float = 1

    def to_cookie(self) -> str:
        return f"{self.is_refusal:d}{quote(printable(self.message)[:_LONGEST], safe='')}"

    @classmethod
    def from_cookie(cls, value: str) -> Self | None:
        return cls(unquote(value[1:]), is_refusal=value[0] == "1") if value else None


Action = Callable[[RequestContext], Report]


def refusal(message: str, question: str = "") -> Report:
    return Report(message, 0, is_refusal=True, question=question)
