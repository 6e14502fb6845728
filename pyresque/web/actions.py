"""What the buttons do. Each reports what really happened."""

from starlette.exceptions import HTTPException

from pyresque.admin.recurring import WouldOverlap
from pyresque.display import counted
from pyresque.web.context import RequestContext
from pyresque.web.reports import Report, refusal


def clear_queue(context: RequestContext) -> Report:
    removed = context.admin.resque.dequeue(context.required("name"))
    return Report(f"Deleted {counted(removed, 'job')}.", removed)


def remove_queue(context: RequestContext) -> Report:
    removed = context.admin.resque.remove_queue(context.required("name"))
    return Report(f"Deleted the queue and {counted(removed, 'job')}.", removed)


def pause_queue(context: RequestContext) -> Report:
    pauses = context.admin.pauses
    name = pauses.checked_name(context.required("name"))
    if not pauses.pause(name):
        return refusal(f"{name} was already paused.")
    return Report(f"Paused {name}.{pauses.remark(name)}")


def resume_queue(context: RequestContext) -> Report:
    was_paused = context.admin.pauses.resume(name := context.required("name"))
    return Report(f"Resumed {name}.") if was_paused else refusal(f"{name} was not paused.")


def tell_worker(context: RequestContext) -> Report:
    worker = context.required("id")
    match context.required("command"):
        case "stop" | "pause" | "resume" as command:
            context.admin.workers.tell(worker, command)
            return Report(f"Told {worker} to {command}.")
    raise HTTPException(400, "The command must be stop, pause or resume.")


def prune_workers(context: RequestContext) -> Report:
    if (worker := context.query.get("id")) is not None:
        if context.admin.workers.forget(worker):
            return Report(f"Pruned {worker}.")
        return refusal(f"{worker} was not pruned: it is alive, or has already gone.")
    count = len(context.admin.workers.prune())
    return Report(f"Pruned {counted(count, 'dead worker')}.", count)


def run_recurring(context: RequestContext) -> Report:
    try:
        job_id = context.admin.cron.run_now(context.required("name"), overlap=context.flag("force"))
    except WouldOverlap as error:
        return refusal(str(error), question="Start another run beside it?")
    return Report(f"Queued job {job_id}.") if job_id else refusal("A hook vetoed the job.")


def remove_recurring(context: RequestContext) -> Report:
    if context.admin.cron.remove(name := context.required("name")):
        return Report(f"{name} is skipped until it is restored.")
    return refusal(f"{name} was already removed.")


def restore_recurring(context: RequestContext) -> Report:
    was_removed = context.admin.cron.restore(name := context.required("name"))
    return Report(f"Restored {name}.") if was_removed else refusal(f"{name} was not removed.")


def cancel_job(context: RequestContext) -> Report:
    if not (job_id := context.required("id")):
        raise HTTPException(400, "The id is empty.")
    if context.admin.cancel(job_id):
        return Report("Cancelled the job.")
    return refusal(context.admin.why_not_cancelled(job_id))
