"""The buttons of queues, workers and recurring jobs. Each reports what really happened."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pyresque.admin.recurring import WouldOverlap
from pyresque.display import counted
from pyresque.web.context import RequestContext
from pyresque.web.rendering import refusal, report


def clear_queue(context: RequestContext) -> Response:
    removed = context.admin.resque.dequeue(context.required("name"))
    return report(f"Deleted {counted(removed, 'job')}.", removed)


def remove_queue(context: RequestContext) -> Response:
    removed = context.admin.resque.remove_queue(context.required("name"))
    return report(f"Deleted the queue and {counted(removed, 'job')}.", removed)


def pause_queue(context: RequestContext) -> Response:
    pauses = context.admin.pauses
    name = pauses.checked_name(context.required("name"))
    if not pauses.pause(name):
        return refusal(f"{name} was already paused.")
    return report(f"Paused {name}.{pauses.remark(name)}")


def resume_queue(context: RequestContext) -> Response:
    was_paused = context.admin.pauses.resume(name := context.required("name"))
    return report(f"Resumed {name}.") if was_paused else refusal(f"{name} was not paused.")


def tell_worker(context: RequestContext) -> Response:
    worker = context.required("id")
    match context.required("command"):
        case "stop" | "pause" | "resume" as command:
            context.admin.workers.tell(worker, command)
            return report(f"Told {worker} to {command}.")
    raise HTTPException(400, "The command must be stop, pause or resume.")


def prune_workers(context: RequestContext) -> Response:
    if (worker := context.query.get("id")) is not None:
        if context.admin.workers.forget(worker):
            return report(f"Pruned {worker}.")
        return refusal(f"{worker} was not pruned: it is alive, or has already gone.")
    count = len(context.admin.workers.prune())
    return report(f"Pruned {counted(count, 'dead worker')}.", count)


def run_recurring(context: RequestContext) -> Response:
    try:
        job_id = context.admin.cron.run_now(context.required("name"), overlap=context.flag("force"))
    except WouldOverlap as error:
        return refusal(str(error), question="Start another run beside it?")
    return report(f"Queued job {job_id}.") if job_id else refusal("A hook vetoed the job.")


def remove_recurring(context: RequestContext) -> Response:
    if context.admin.cron.remove(name := context.required("name")):
        return report(f"{name} is skipped until it is restored.")
    return refusal(f"{name} was already removed.")


def restore_recurring(context: RequestContext) -> Response:
    was_removed = context.admin.cron.restore(name := context.required("name"))
    return report(f"Restored {name}.") if was_removed else refusal(f"{name} was not removed.")
