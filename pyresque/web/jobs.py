"""One job, in whatever state it is. Its secrets are shown only in answer to a POST.

No link, redirect or other site can send one of those, and a read-only dashboard refuses them all.
"""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pyresque.admin import Admin, JobDetail
from pyresque.masking import MASK
from pyresque.web.context import RequestContext
from pyresque.web.rendering import as_json, page


def detail(context: RequestContext) -> Response:
    job_id, job = context.query.get("id", "").strip(), _find(context)
    if job is None and context.wants_json and job_id:
        raise HTTPException(404, context.admin.why_not_found(job_id))
    if job is None and (context.wants_json or "ref" in context.query):
        raise HTTPException(404, "That job is not there now. It may have been run or deleted.")
    if context.wants_json:
        return as_json(job)
    attempts = job.attempts if job else context.admin.attempts(job_id) if job_id else []
    return page(
        context,
        "job",
        id=job.id if job else job_id,
        job=job,
        attempts=attempts,
        why_gone=context.admin.why_not_found(job_id) if attempts and not job else None,
        status=context.admin.status(job_id) if job_id and not job else None,
        is_revealed=_is_revealing(context),
        has_secrets=MASK in repr(job),
    )


def _find(context: RequestContext) -> JobDetail | None:
    admin: Admin = context.admin.revealing() if _is_revealing(context) else context.admin
    if "ref" in context.query:
        return admin.search.detail(context.query["ref"])
    job_id = context.query.get("id", "").strip()
    return admin.show(job_id, prefix=context.query.get("prefix", "")) if job_id else None


def _is_revealing(context: RequestContext) -> bool:
    return context.request.method == "POST"
