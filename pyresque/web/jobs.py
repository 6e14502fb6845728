"""One job, in whatever state it is. Its secrets are shown only in answer to a POST.

No link, redirect or other site can send one of those, and a read-only dashboard refuses them all.
"""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pyresque.masking import MASK
from pyresque.web.context import RequestContext
from pyresque.web.rendering import as_json, page, refusal, report


def detail(context: RequestContext) -> Response:
    is_revealing, job_id = context.request.method == "POST", context.query.get("id", "").strip()
    admin = context.admin.revealing() if is_revealing else context.admin
    if "ref" in context.query:
        job = admin.search.detail(context.query["ref"])
    else:
        job = admin.show(job_id, prefix=context.query.get("prefix", "")) if job_id else None
    if job is None and context.wants_json and job_id:
        raise HTTPException(404, context.admin.why_not_found(job_id))
    if job is None and (context.wants_json or "ref" in context.query):
        raise HTTPException(404, "That job is not there now. It may have been run or deleted.")
    if context.wants_json:
        return as_json(job)
    return page(
        context,
        "job",
        id=job.id if job else job_id,
        job=job,
        attempts=job.attempts if job else admin.history.attempts(job_id),
        why_gone=admin.why_not_found(job_id) if job_id and not job else None,
        is_revealed=is_revealing,
        has_secrets=MASK in repr(job),
    )


def cancel(context: RequestContext) -> Response:
    if not (job_id := context.required("id")):
        raise HTTPException(400, "The id is empty.")
    if context.admin.cancel(job_id):
        return report("Cancelled the job.")
    return refusal(context.admin.why_not_cancelled(job_id))
