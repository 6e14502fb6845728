"""Telling from the notes of past moves which queue a job belongs in."""

from pyresque.admin.jobs import describe
from pyresque.store.routes import Notes
from pyresque.wire.payload import class_key


class Homes:
    def __init__(self, notes: Notes) -> None:
        self._origins = {(target, ""): source for source, target in reversed(notes.routes)}
        self._origins |= notes.origins
        self.targets = sorted({target for _, target in notes.routes})

    def exists_for_routing(self, queue: str) -> bool:
        """As opposed to a queue that producers were using before any job was moved to it."""
        return bool(self._origins.get((queue, "")))

    def of(self, queue: str, raw: bytes) -> str:
        """Where the job was before its first move. `raw` may also be a delayed item."""
        if queue not in self.targets:
            return queue
        name, trail = class_key(describe(raw, queue).class_name), [queue]
        while source := self._origins.get((trail[-1], name)) or self._origins.get((trail[-1], "")):
            if source in trail:  # moves in both directions: always settle on the same end
                circle = trail[trail.index(source) :]
                return min(circle, key=lambda one: (self.exists_for_routing(one), len(one), one))
            trail.append(source)
        return trail[-1]
