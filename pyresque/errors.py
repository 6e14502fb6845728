"""The exceptions that pyresque raises, and those that jobs and hooks raise to steer it."""

from datetime import timedelta

from pyresque.timing import Duration, seconds

_LONGEST_HOLD = 31 * 86400


class PyresqueError(Exception):
    """Base of pyresque's own errors, but not of those that jobs and hooks raise to steer it."""


class ConfigurationError(PyresqueError):
    """A setting, the configuration file or the app is wrong. The message says how to fix it."""


class BadRequest(PyresqueError, ValueError):
    """What an operator has asked for makes no sense. The message says why."""


class UnreadableValue(PyresqueError, ValueError):
    """A value that PHP could not decode. Nothing was written."""


class StoreError(PyresqueError):
    """Redis did not carry out an operation."""


class RedisUnavailable(StoreError):
    """Redis could not be reached, or cannot serve just now. The operation did not happen."""


class AccessDenied(RedisUnavailable):
    """Redis refused the password, the user or the database."""


class OutcomeUnknown(StoreError):
    """The reply was lost, so the operation may have happened. It was not sent again."""


class JobFailed(PyresqueError):
    """The job that was waited for ended in `failed`."""


class NotTracked(PyresqueError, LookupError):
    """The job that was waited for has no status."""


class InvalidPayload(PyresqueError):
    """What stood in a queue or a delayed list is not a job. Never retried."""


class ArgumentError(PyresqueError):
    """A payload's arguments do not fit its handler. Never retried."""


class InvalidResult(PyresqueError):
    """A job has done its work, but what it returned cannot be passed on. Never retried."""


class InvalidFlow(InvalidResult, ValueError):
    """A flow breaks a rule or a limit. Nothing of it was started."""


class UnknownJob(PyresqueError):
    """No handler is registered for a payload's class."""


class ForeignError(Exception):
    """Base of what a PHP job throws. Each has a class of the name that it has there."""

    backtrace = ""


class DirtyExit(PyresqueError):
    """The process that ran a job ended before the job did."""


class JobTimeout(PyresqueError):
    """A job ran past its `timeout`."""


class JobCancelled(JobFailed):
    """The job was cancelled. Never retried."""


class CancelUnconfirmed(PyresqueError):
    """A job that was to be cancelled is still running."""


class DontPerform(Exception):
    """Raise in a `before_perform` hook or in `set_up` to skip a job. It counts as complete."""


class DontCreate(Exception):
    """Raise in a `before_enqueue` hook to veto the enqueue."""


class Retry(Exception):
    """Raise in a job to run it again `after` seconds from now, without spending an attempt.

    With `hold`, no job of its rate key, or else of its class, starts until then. One goes first,
    and the rest follow if it does not hold again.
    """

    def __init__(self, after: Duration = 0, *, hold: bool = False) -> None:
        self.after = seconds(after if isinstance(after, timedelta | str) else float(after))
        if not abs(self.after) < 1e10:
            raise ValueError(f"Retry needs a number of seconds, not {after!r}.")
        if not isinstance(hold, bool):
            raise TypeError(f"hold must be True or False, not {hold!r}. The time goes in `after`.")
        if hold and self.after > _LONGEST_HOLD:
            raise ValueError(f"A hold lasts at most 31 days, not {after!r} seconds from now.")
        if hold and self.after <= 0:  # as from `Retry-After: 0`, which must not become a busy loop
            self.after = 1
        self.hold = hold
        super().__init__(self.after)


def missing_extra(extra: str) -> ConfigurationError:
    return ConfigurationError(
        f"This needs the {extra} extra. In pyresque's checkout, run: pip install '.[{extra}]'"
    )
