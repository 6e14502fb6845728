"""What the buttons do. Each goes back to its page and says what happened."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pyresque.display import counted
from pyresque.web.visit import Visit

_GONE = "That job is no longer delayed."


def clear_queue(visit: Visit) -> Response:
    removed = visit.admin.resque.dequeue(visit.required("name"))
    return visit.go_back(f"Deleted {counted(removed, 'job')}.")


def remove_queue(visit: Visit) -> Response:
    removed = visit.admin.resque.remove_queue(visit.required("name"))
    return visit.go_back(f"Deleted the queue and {counted(removed, 'job')}.")


def tell_worker(visit: Visit) -> Response:
    worker = visit.required("id")
    match visit.required("order"):
        case "stop" | "pause" | "resume" as order:
            visit.admin.workers.tell(worker, order)
            return visit.go_back(f"Told {worker} to {order}.")
    raise HTTPException(400, "The order must be stop, pause or resume.")


def prune_workers(visit: Visit) -> Response:
    return visit.go_back(f"Pruned {counted(len(visit.admin.workers.prune()), 'dead worker')}.")


def run_delayed(visit: Visit) -> Response:
    was_there = visit.admin.delayed.run_now(visit.required("ref"))
    return visit.go_back("Queued the job." if was_there else _GONE)


def delete_delayed(visit: Visit) -> Response:
    was_there = visit.admin.delayed.remove(visit.required("ref"))
    return visit.go_back("Deleted the job." if was_there else _GONE)


def run_recurring(visit: Visit) -> Response:
    job_id = visit.admin.cron.run_now(visit.required("name"))
    return visit.go_back(f"Queued job {job_id}." if job_id else "A hook cancelled the job.")


def remove_recurring(visit: Visit) -> Response:
    visit.admin.cron.remove(name := visit.required("name"))
    return visit.go_back(f"{name} is skipped until it is restored.")


def restore_recurring(visit: Visit) -> Response:
    visit.admin.cron.restore(name := visit.required("name"))
    return visit.go_back(f"Restored {name}.")


def cancel_job(visit: Visit) -> Response:
    was_there = visit.admin.cancel(visit.required("id"))
    return visit.go_back("Cancelled the job." if was_there else "That job is not pending.")
