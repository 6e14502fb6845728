"""What an app builds a flow from."""

from collections.abc import Iterable, Iterator, Sequence

from pyresque.client.call import Call
from pyresque.errors import InvalidFlow


class Shape:
    """A chain or a group, as `staging.py` reads it."""

    failure_step: Call | None = None

    def take_parts(self) -> "Iterator[Call | Shape]":
        raise NotImplementedError


class Steps(Shape):
    def __init__(self, steps: "Sequence[Call | Shape]") -> None:
        if not steps:
            raise ValueError("A chain needs at least one step.")
        self._steps = list(map(checked, steps))

    def take_parts(self) -> "Iterator[Call | Shape]":
        """A chain within a chain is only more steps, however deep a loop has nested it."""
        left = self._steps[::-1]
        while left:
            if isinstance(step := left.pop(), Steps) and not step.failure_step:
                left += reversed(step._steps)
            else:
                yield step


class Members(Shape):
    def __init__(
        self, members: "Iterable[Call | Shape]", allow_failures: bool = False, collect: bool = False
    ) -> None:
        if not isinstance(members, Iterable):
            raise TypeError("group takes one list or generator of members, as in group([a, b]).")
        self._members: Iterable[Call | Shape] | None = members
        self.allows_failures, self.collects = allow_failures, collect

    def take_parts(self) -> "Iterator[Call | Shape]":
        if (members := self._members) is None:
            raise InvalidFlow("This group's generator is used up. Make a new group, or use a list.")
        if isinstance(members, Iterator):
            self._members = None
        return map(checked, members)


class Detached(Members):
    """Ordinary jobs that are enqueued together, and that nothing waits for."""


def checked(part: object) -> Call | Shape:
    if not isinstance(part, Call | Shape):
        raise TypeError(
            f"A flow is made of fn.prepare(...), Call, chain and group, not {type(part).__name__}."
        )
    return part
