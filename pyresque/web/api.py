"""JSON for programs: enqueue a job, and follow it."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from starlette.exceptions import HTTPException
from starlette.responses import Response

from pyresque.client.new_job import Options, new_job
from pyresque.errors import ArgumentError
from pyresque.jobs.limits import is_plain_key
from pyresque.web.context import RequestContext
from pyresque.web.rendering import as_json

# No commas, stars or spaces: a worker's QUEUE could not name such a queue.
_QUEUE = re.compile(r"\w[\w.:/@+-]{0,199}")
_CLASS = re.compile(r"\\?\w[\w\\.:/@+-]{0,254}")
_TEN_YEARS = 3653 * 86400


class _NewJobBody(Struct, forbid_unknown_fields=True):
    queue: str
    class_name: str = msgspec.field(name="class")
    args: dict[str, Any] | list[Any] | None = None
    delay: Annotated[float, Meta(ge=0, le=_TEN_YEARS)] = 0
    track: bool = True
    unique: bool = False
    unique_key: Annotated[str, Meta(max_length=1000)] | None = None
    front: bool = False

    def __post_init__(self) -> None:
        if not _QUEUE.fullmatch(self.queue):
            raise ValueError(
                "queue must be up to 200 letters, digits and _ . : / @ + -, "
                "and start with a letter, a digit or _"
            )
        if self.unique_key is not None and not is_plain_key(self.unique_key):
            raise ValueError("unique_key may only name arguments, as in {shop}")
        if not _CLASS.fullmatch(self.class_name):
            raise ValueError(r"class must be a name of up to 255 characters, such as App\Jobs\Mail")


def enqueue(context: RequestContext) -> Response:
    try:
        body = msgspec.json.decode(context.body, type=_NewJobBody)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise HTTPException(400, f"The body is not a job: {error}.") from None
    options = Options(track=body.track, unique=body.unique, front=body.front)
    if body.unique_key is not None:
        options["unique_key"] = body.unique_key
    try:
        job = new_job(body.queue, body.class_name, body.args, delay=body.delay or None, **options)
    except (ValueError, ArgumentError) as error:
        raise HTTPException(400, str(error)) from None
    [receipt] = context.admin.resque.submit([job])
    if receipt.state is None and receipt.id is None:
        raise HTTPException(409, "A before_enqueue hook vetoed the job.")

    if (job_id := receipt.id) is not None:
        response = as_json({"id": job_id}, 201 if receipt.state else 200)  # or it found a twin
        if job.track:
            response.headers["Location"] = context.url(f"/api/jobs/{job_id}")
        return response
    note = 'An untracked delayed job gets its id when it is due. Send "track": true for one now.'
    return as_json({"id": None, "note": note}, 201)


def status(context: RequestContext) -> Response:
    job_id = context.request.path_params["id"]
    # A program needs its result whole. Whoever may only read is never shown a secret.
    source = context.admin if context.dashboard.read_only else context.admin.resque
    found = source.status(job_id, prefix=context.query.get("prefix", ""))
    if found is None:
        raise HTTPException(404, "No status: the job is not tracked, or ended over a day ago.")
    return as_json({"id": job_id, **found.to_json()})
