"""Signs of mjphaynes/php-resque, which shares php-resque's keys but not its payloads."""

from collections.abc import Iterator

from pyresque.admin import Admin
from pyresque.checks.finding import Finding
from pyresque.errors import InvalidPayload
from pyresque.wire.payload import OTHER_FORMAT, parse

_SUBJECT, _CURE = "mjphaynes/php-resque", "Give that library its own queues."
_JOBS_READ = 20


def findings(admin: Admin) -> Iterator[Finding]:
    """Reads the head of each queue, and the latest failures: a worker soon moves them there."""
    for queue in admin.queues():
        head = admin.resque.items(queue.name, 0, _JOBS_READ - 1) if queue.size else []
        if any(map(_is_other_format, head)):
            text = f"A job in {queue.name} will fail. {OTHER_FORMAT}"
            yield Finding("problem", _SUBJECT, text, _CURE)
    failures = admin.failed.latest(_JOBS_READ)
    for name, at in {one.queue: one.ended for one in failures if one.error == OTHER_FORMAT}.items():
        text = f"A job from {name} has failed. {OTHER_FORMAT}"
        yield Finding("warning", _SUBJECT, text, _CURE, at)


def _is_other_format(raw: bytes) -> bool:
    try:
        parse(raw)
    except InvalidPayload as error:
        return str(error) == OTHER_FORMAT
    return False
