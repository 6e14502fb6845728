"""The sentences that the commands and the dashboard share."""

from collections.abc import Mapping

from pyresque import display
from pyresque.admin.jobs import JobInfo
from pyresque.lifecycle import JobState

_IDS_SHOWN, _WORKERS_SHOWN = 5, 3


def by_state(counts: Mapping[JobState, int]) -> str:
    """Such as "13 jobs (8 queued, 5 failed)"."""
    found, total = {state: count for state, count in counts.items() if count}, sum(counts.values())
    if len(found) == 1:
        return display.counted(total, f"{next(iter(found))} job")
    each = ", ".join(f"{count:,} {state}" for state, count in found.items())
    return f"{display.counted(total, 'job')} ({each})"


def flow_warning(count: int) -> str:
    """To follow a question whether to delete."""
    needed = display.counted(count, "failed job")
    return f" That takes {needed} from a flow, which can then never complete." if count else ""


def running_warning(jobs: list[JobInfo]) -> str:
    ids = display.first_few([job.id or "(no id)" for job in jobs], _IDS_SHOWN)
    advice = "To stop one, use `pyresque cancel ID`."
    if any(job.flow for job in jobs):
        advice += " A flow goes on to its next steps unless you use `pyresque flows cancel ID`."
    return f"Left out {display.counted(len(jobs), 'matching job')} still running: {ids}. {advice}"


def php_warning(queue: str, workers: list[str]) -> str:
    shown = display.first_few(workers, _WORKERS_SHOWN)
    return f"PHP workers do not obey a pause, and {queue} is also served by {shown}."
