"""The secrets of a running job, for whatever reports on it: the log, a trace or Sentry."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from pyresque.jobs.context import BatchRun, JobRun, current_owner
from pyresque.jobs.registry import registry
from pyresque.masking import Masker
from pyresque.masking.text import Repeats, without
from pyresque.wire import phpjson
from pyresque.wire.outgoing import NewJob
from pyresque.wire.payload import Payload
from pyresque.wire.records import INVALID_CLASS

_masker = Masker()


def use(masker: Masker) -> None:
    """Take the names from pyresque.toml, for this process and its forks."""
    global _masker
    _masker = masker


class Secrets:
    """The secrets of a job, or of its whole batch, as an error there may repeat any job's."""

    def __init__(self, owner: JobRun | None, new_jobs: Sequence[NewJob] = ()) -> None:
        self.owner = owner
        jobs = owner.members if isinstance(owner, BatchRun) else [owner] if owner else []
        texts = {text for job in jobs for text in _secrets_of(job)}
        texts |= {text for job in new_jobs for text in _secrets_of_new(job)}
        self._repeats, self._hide = Repeats(texts), _masker.hiding(texts)

    def __bool__(self) -> bool:
        return bool(self._repeats.secrets)

    def masked(self, value: Any) -> Any:
        """A copy without what is named like a secret, and without what repeats one of these."""
        return self._hide(value)

    def without_repeats(self, text: str) -> str:
        return without(text, self._repeats.spans_in(text))


_of_this_job: ContextVar[Secrets] = ContextVar("pyresque.secrets")
_of_last_batch = Secrets(None)
"""Each job of a batch has its own context, and would otherwise search the whole batch again."""
_of_enqueue: ContextVar[Callable[[], Secrets]] = ContextVar("pyresque.enqueued_secrets")


def of(job: JobRun | None) -> Secrets:
    """They are looked for when first needed, once for each job or batch."""
    global _of_last_batch
    owner = job.runs_on if job and isinstance(job.runs_on, BatchRun) else job
    for known in (_of_this_job.get(None), _of_last_batch):
        if known is not None and known.owner is owner:
            return known
    _of_this_job.set(found := Secrets(owner))
    if isinstance(owner, BatchRun):
        _of_last_batch = found
    return found


def in_context() -> Secrets:
    """Those of the running job, and of the jobs that are passing the enqueue hooks."""
    return find() if (find := _of_enqueue.get(None)) else of(current_owner())


@contextlib.contextmanager
def enqueueing(jobs: Sequence[NewJob]) -> Iterator[None]:
    find: Callable[[], Secrets] = functools.partial(Secrets, current_owner(), jobs)
    token = _of_enqueue.set(functools.cache(find))
    try:
        yield
    finally:
        _of_enqueue.reset(token)


def masked_arguments(job: JobRun) -> Any:
    args, _ = _unnamed(job.payload)
    return of(job).masked(args)


def is_repeated_in(result: bytes, job: JobRun) -> bool:
    """Whether a job's result has one of its secrets where no name gives that away."""
    if b'"' not in result or not (known := _secrets_of(job)):
        return False
    return _masker.would_show(phpjson.decode(result), known)


def parameters_of(class_name: str) -> Sequence[str]:
    """The names of a handler's positional parameters, if any of them is that of a secret."""
    handler = registry.registered(class_name)
    if handler is None or isinstance(handler.target, type):
        return ()
    names = handler.binder.position_names
    return names if any(name in _masker.names for name in names) else ()


def _secrets_of(job: JobRun) -> set[str]:
    """From the raw payload, as the job may have taken a secret out of its arguments."""
    if job.class_name == INVALID_CLASS:  # no code of the app's has seen it, and it may be huge
        return set()
    _, unnamed = _unnamed(job.payload)
    return _masker.secrets_in(job.claim.raw) | unnamed


def _secrets_of_new(job: NewJob) -> set[str]:
    _, unnamed = _masker.unnamed(job.args, parameters_of(job.class_name))
    return _masker.secrets_in(job.encoded_args) | unnamed


def _unnamed(payload: Payload) -> tuple[Any, set[str]]:
    parameters = parameters_of(payload.class_name)
    return _masker.unnamed(payload.args, parameters, payload.previous_has_secret)
