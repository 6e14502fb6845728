"""What a Python worker would make of a queue's payloads."""

import functools
from collections.abc import Iterable

from msgspec import Struct

from pyresque.display import counted
from pyresque.errors import ArgumentError, ConfigurationError
from pyresque.jobs.arguments.loosening import Ignored
from pyresque.jobs.definition import MOST_IGNORED_KEYS, Definition
from pyresque.jobs.limits import key_for
from pyresque.jobs.policies import Policies
from pyresque.jobs.registry import registry
from pyresque.migration.samples import Sample
from pyresque.timing import Backoff
from pyresque.wire import records
from pyresque.wire.payload import Payload, class_key

_MOST_KINDS = 10


class Misfit(Struct):
    error: str
    example: str | None
    """The id of one such job."""
    jobs: int = 0


class ClassReport(Struct):
    class_name: str
    handler: str | None
    waiting: int = 0
    delayed: int = 0
    failed: int = 0
    retry: list[str] = []
    """The policies in force, each with its source. Payloads may differ in theirs."""
    misfits: list[Misfit] = []


class Check(Struct, frozen=True):
    classes: list[ClassReport]
    not_jobs: int
    other_format: int
    """How many of `not_jobs` are jobs of mjphaynes/php-resque."""
    ignored: dict[str, list[str]]
    """For each class that has any, the keys that no parameter takes."""


def check(samples: Iterable[Sample], policies: Policies) -> Check:
    reports: dict[str, ClassReport] = {}
    ignored: dict[str, list[str]] = {}
    not_jobs = other_format = 0
    find = functools.cache(registry.find)  # PHP would be asked for each job of a missing class
    for sample in samples:
        if (payload := sample.payload) is None:
            not_jobs += 1
            other_format += sample.is_other_format
            continue
        definition = find(payload.class_name)
        report = reports.setdefault(
            class_key(payload.class_name),
            ClassReport(payload.class_name, definition.origin if definition else None),
        )
        setattr(report, sample.place, getattr(report, sample.place) + 1)
        policy = _policy(policies, payload)
        if policy not in report.retry and len(report.retry) < _MOST_KINDS:
            report.retry.append(policy)
        unused: Ignored = []
        if definition and (error := _binding_error(definition, payload, unused)):
            _add_misfit(report.misfits, error, payload.id if sample.place != "delayed" else None)
        if unused:
            keys = [*ignored.get(report.class_name, ()), *(key[:100] for key in unused)]
            ignored[report.class_name] = list(dict.fromkeys(keys))[:MOST_IGNORED_KEYS]
    return Check([reports[key] for key in sorted(reports)], not_jobs, other_format, ignored)


def _policy(policies: Policies, payload: Payload) -> str:
    plan, source = policies.schedule(payload)
    if isinstance(plan, Backoff):
        return f"{counted(plan.retries, 'time')}, backing off from {plan.first:g} s ({source})"
    if plan:
        return f"after {', '.join(f'{wait:g}' for wait in plan)} s ({source})"
    return "none" if source == "payload" else f"none ({source})"


def _binding_error(definition: Definition, payload: Payload, ignored: Ignored) -> str | None:
    try:
        definition.check()
        arguments = definition.named(definition.arguments(payload), ignored)
        for key in definition.keys:
            key_for(key, arguments)
    except (ArgumentError, ConfigurationError) as error:
        return records.message(error)
    except Exception as error:  # an annotation's own constructor may raise anything
        return f"{type(error).__name__}: {records.message(error)}"
    return None


def _add_misfit(misfits: list[Misfit], error: str, job_id: str | None) -> None:
    known = {misfit.error: misfit for misfit in misfits}
    if error not in known and len(known) >= _MOST_KINDS:
        error = "Other errors."
    if error not in known:
        misfits.append(known.setdefault(error, Misfit(error, job_id)))
    known[error].jobs += 1
