"""Every value that both Python and Lua use. A script writes `Verdict.DONE`, as Python does."""

from enum import Enum, IntEnum, StrEnum

from pyresque.lifecycle import JobState, Verdict
from pyresque.wire.records import State


class FetchCode(IntEnum):
    DRAINED = 0
    MORE = 1
    QUEUES_CHANGED = 2
    TURNS = 3
    """It stopped at a queue that takes turns, of which it claims only the jobs that were dealt."""
    # With any of the following, the fetch has done nothing.
    REPEATED = 4
    UNREPORTED = 5
    """The report that was sent ahead of it has failed."""
    EXPIRED = 6
    UNKNOWN_SESSION = 7


class LeaseState(StrEnum):
    ALIVE = "alive"
    UNKNOWN = "unknown"
    """Redis has no such session: it is new, or Redis has lost data."""
    EXPIRED = "expired"
    """Another process took the session for dead, and recorded its jobs."""


class Admission(IntEnum):
    TAKEN_BACK = 0
    """The job is now blocked or cancelled."""
    ADMITTED = 1
    UNKNOWN_SESSION = 2
    FIRST = 3
    """Admitted, to go first after a hold."""


class TickResult(StrEnum):
    FIRED = "fired"
    TAKEN = "taken"
    """Another scheduler has dealt with this tick, or an operator has removed the entry."""
    OVERLAPS = "overlaps"


class NodeKind(StrEnum):
    CHAIN = "c"
    GROUP = "g"
    COLLECTING_GROUP = "k"


class SlotKind(StrEnum):
    """What a slot of a flow starts."""

    JOB = "j"
    WATCHED = "w"
    """A job that a PHP worker may run."""
    DETACHED = "d"
    """An ordinary job, which the flow does not wait for."""
    NODE = "n"
    SKIPPED = "s"
    """Nothing, as a hook has vetoed the job."""


class StageResult(IntEnum):
    WRITTEN = 0
    GONE = 1
    """The flow has expired, or was cancelled."""
    NO_ROOM = 2


class Format(IntEnum):
    """Lengths, times and the sizes of steps."""

    FLOW_ID_LENGTH = 20
    KEEP_STAGED = 3600
    """Seconds that a flow which has not started is kept."""
    EARLIER_STEPS = 20
    """The steps of a chain whose arguments are kept, as a later step's may repeat their secrets."""
    WATCHED_PAGE = 200
    """Statuses of a flow's jobs that one script checks."""
    SERIAL_LENGTH = 16
    """The digits before a scheduled job, which keep equal jobs apart and in order."""
    LATE_WINDOW = 60
    """Seconds for which a status may still turn up after its job was pushed."""
    LONGEST_INLINE_RESULT = 256
    """A pending status keeps a longer result in a key of its own."""
    PENDING_BATCH = 500
    """Pending statuses that one script checks."""
    MOST_SORTED = 150
    """Jobs that one script moves to their shares."""
    MOST_DEALT = 100
    """Jobs that one script takes from their shares."""
    KEEP_MARK_OF_THE_DEAD = 60
    """Seconds. The mark of an expired session that only fell silent stays for a day."""
    BIGGEST_CLOCK_SLIP = 5
    """Seconds. If Redis's clock goes back further, the times stored before that were wrong."""


_SHARED: list[type[Enum]] = [
    *(JobState, Verdict, State),
    *(FetchCode, LeaseState, Admission, TickResult, NodeKind, SlotKind, StageResult, Format),
]

LUA_VALUES = {
    # A State is text in Lua, where it is matched in and joined into JSON.
    f"{kind.__name__}.{name}": repr(str(member.value) if kind is State else member.value)
    for kind in _SHARED
    for name, member in kind.__members__.items()  # also those with equal values
}
