"""What the checker has found, and how many chances it had to."""

from collections import Counter
from dataclasses import dataclass, field

LOST_LEASE = "by a worker that was away for longer than its lease"


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    """Each broken promise, as `kind: detail`."""
    checked: Counter[str] = field(default_factory=Counter)
    apart: Counter[str] = field(default_factory=Counter)
    """What lies outside the promises, by its bound in docs/reference/guarantees.md."""

    def add(self, kind: str, detail: str) -> None:
        self.problems.append(f"{kind}: {detail}")

    def set_apart(self, reason: str, count: int = 1) -> None:
        self.apart[reason] += count
