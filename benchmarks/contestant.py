"""What the workloads need to know about a contestant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto


class Mode(Enum):
    """The kinds of work that a worker is tuned for."""

    SERIAL = auto()  # one job at a time
    CONCURRENT = auto()  # short jobs, as many at once as suits it
    IO = auto()  # jobs that wait, as many at once as suits it
    LARGE = auto()  # one large payload at a time
    TWO_CORES = auto()
    WAKE = auto()  # idle until a job comes
    FORK = auto()  # a new process for each job
    EIGHT = auto()  # eight PHP jobs at once


@dataclass(frozen=True)
class Setup:
    options: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    copies: int = 1
    pace: float = 1000  # a guess in jobs/s, which only sizes the first run


@dataclass(frozen=True)
class Contestant:
    name: str
    label: str
    worker: Sequence[str]
    producer: Sequence[str]
    setups: Mapping[Mode, Setup]
    scheduler: Sequence[str] = ()
    reads_php: bool = False  # takes jobs in php-resque's format
    missing: str = ""  # why it cannot run here
