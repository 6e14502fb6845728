"""What becomes of the value that a job has returned."""

import logging
from types import CoroutineType, GeneratorType

from pyresque.client.call import Call
from pyresque.errors import InvalidResult
from pyresque.flows.shapes import Shape
from pyresque.flows.staging import Staged, is_result_used
from pyresque.jobs import secrets
from pyresque.jobs.context import RESULT_DEPTH, JobRun
from pyresque.jobs.policies import summary
from pyresque.lifecycle import Outcome, Verdict
from pyresque.wire import phpjson, records

log = logging.getLogger("pyresque")

FLOWS = (Call, Shape)
DONE = Verdict.DONE


def outcome_with_result(job: JobRun) -> Outcome:
    """Raises an error if the job is to fail for what it has returned."""
    if type(job.result) is Staged:
        return Outcome(job.claim, Verdict.FLOW, job.result.encode())
    try:
        result = phpjson.encode(job.result, "result", depth=RESULT_DEPTH)
    except Exception as error:
        why = f"Its result cannot be stored. {records.message(error)}"
    else:
        return Outcome(job.claim, DONE, result, has_secret=secrets.is_repeated_in(result, job))
    _refuse_work_left_undone(job.result)
    # A flow that no worker has staged is a result as it stands, for `pyresque run`.
    is_flow = isinstance(job.result, FLOWS)
    if is_result_used(job.id) and not is_flow:
        raise InvalidResult(why)
    if is_flow or not job.claim.status_key:
        return Outcome(job.claim, DONE, b"null")
    # Only Redis can tell whether the job is tracked, as PHP may have yet to write its status.
    log.warning("%s has done its work, but any token of it reads failed. %s", job, why)
    return Outcome(job.claim, DONE, b"null", error=summary(why, job))


def _refuse_work_left_undone(result: object) -> None:
    if type(result) is CoroutineType:
        result.close()
        raise TypeError("The job returned a coroutine that never ran. Make it an async def.")
    if isinstance(result, GeneratorType | map):
        raise InvalidResult(
            "The job returned a generator that never ran. Return a list, or group(...) for jobs."
        )
    items = list(result.values()) if isinstance(result, dict) else result
    if isinstance(items, list | tuple | set) and any(isinstance(item, FLOWS) for item in items):
        raise InvalidResult(
            f"The job returned a {type(result).__name__} of jobs, which does not start them. "
            "Return group([...]) or chain(...)."
        )
