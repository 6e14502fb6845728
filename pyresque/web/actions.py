"""What the buttons do. Each reports what really happened."""

from starlette.exceptions import HTTPException

from pyresque.display import counted
from pyresque.web.context import RequestContext
from pyresque.web.reports import Report, refusal

_GONE = refusal("That job is no longer delayed.")


def clear_queue(context: RequestContext) -> Report:
    removed = context.admin.resque.dequeue(context.required("name"))
    return Report(f"Deleted {counted(removed, 'job')}.", removed)


def remove_queue(context: RequestContext) -> Report:
    removed = context.admin.resque.remove_queue(context.required("name"))
    return Report(f"Deleted the queue and {counted(removed, 'job')}.", removed)


def tell_worker(context: RequestContext) -> Report:
    worker = context.required("id")
    match context.required("command"):
        case "stop" | "pause" | "resume" as command:
            context.admin.workers.tell(worker, command)
            return Report(f"Told {worker} to {command}.")
    raise HTTPException(400, "The command must be stop, pause or resume.")


def prune_workers(context: RequestContext) -> Report:
    count = len(context.admin.workers.prune())
    return Report(f"Pruned {counted(count, 'dead worker')}.", count)


def run_delayed(context: RequestContext) -> Report:
    was_there = context.admin.delayed.run_now(context.required("ref"))
    return Report("Queued the job.") if was_there else _GONE


def delete_delayed(context: RequestContext) -> Report:
    was_there = context.admin.delayed.remove(context.required("ref"))
    return Report("Deleted the job.") if was_there else _GONE


def run_recurring(context: RequestContext) -> Report:
    job_id = context.admin.cron.run_now(context.required("name"))
    return Report(f"Queued job {job_id}.") if job_id else refusal("A hook vetoed the job.")


def remove_recurring(context: RequestContext) -> Report:
    context.admin.cron.remove(name := context.required("name"))
    return Report(f"{name} is skipped until it is restored.")


def restore_recurring(context: RequestContext) -> Report:
    context.admin.cron.restore(name := context.required("name"))
    return Report(f"Restored {name}.")


def cancel_job(context: RequestContext) -> Report:
    if not (job_id := context.required("id")):
        raise HTTPException(400, "The id is empty.")
    if context.admin.cancel(job_id):
        return Report("Cancelled the job.")
    return refusal(context.admin.why_not_cancelled(job_id))
