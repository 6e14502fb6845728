"""Masking a job's secrets in each log record as it is made, before any handler can see them."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any

from pyresque.jobs import secrets
from pyresque.jobs.context import JobRun
from pyresque.settings import Settings

_FORMATTER = logging.Formatter()


class _MaskingFactory:
    def __init__(self, make_record: Callable[..., logging.LogRecord]) -> None:
        self._make_record = make_record

    def __call__(self, *args: Any, **kwargs: Any) -> logging.LogRecord:
        record = self._make_record(*args, **kwargs)
        # A record that cannot be formatted is for its handler to report, and must not fail the job.
        with contextlib.suppress(Exception):
            _mask(record)
        return record


def install() -> None:
    if not isinstance(factory := logging.getLogRecordFactory(), _MaskingFactory):
        logging.setLogRecordFactory(_MaskingFactory(factory))


def shown_arguments(job: JobRun, settings: Settings) -> Any:
    return job.args if settings.log_secrets else secrets.masked_arguments(job)


def _mask(record: logging.LogRecord) -> None:
    """A record with no secret is left as it is. The app's own lose only its job's secrets."""
    named = next((one for one in record.args or () if isinstance(one, JobRun)), None)
    hidden = secrets.of(named) if named else secrets.in_context()
    if record.name != "pyresque" and not hidden:
        return
    mask = hidden.masked if record.name == "pyresque" else hidden.without_repeats
    if (masked := mask(message := record.getMessage())) != message:
        record.msg, record.args = masked, ()
    if record.exc_info:
        traceback = _FORMATTER.formatException(record.exc_info)
        if (masked := mask(traceback)) != traceback:
            record.exc_info, record.exc_text = None, masked
