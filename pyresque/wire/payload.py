"""Reading a job's payload, and amending it for another run."""

import re
import string
import time
from typing import Any

import msgspec
from msgspec import Struct

from pyresque.errors import InvalidPayload
from pyresque.wire import phpjson
from pyresque.wire.retry import RetrySchedule, delays

BUNDLE_CLASS = r"ResqueBundle\Resque\Job"
BUNDLE_PREFIXES = ("resque.", "bcc_resque.", "kernel.")

FLOW_PREFIX = "flow-"
"""The id of a job in a flow is this, the flow's id, and its slot."""

_FLOW_SLOT = re.compile(rf"{FLOW_PREFIX}[0-9a-f]{{20}}-(\w+-\d+)")
_RANDOM_ID = re.compile(r"[0-9a-fA-F]{32}")
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

OTHER_FORMAT = (
    'The payload has "data" in place of "args". That is the format of mjphaynes/php-resque, '
    "which pyresque does not serve."
)

Arguments = dict[str, Any] | list[Any]


class Positional(list[Any]):
    """One value that Ruby or Node sent by position. PHP's list of one may mean the list."""


class RetryState(Struct, frozen=True, omit_defaults=True):
    """The payload's `pyresque` field, which PHP ignores."""

    retries: int = 0
    deferrals: int = 0
    """How often the job has raised `Retry`."""
    retry: RetrySchedule | None = None
    front: bool = False
    """It goes to the head of its queue when it is due, but not on a retry."""
    first_queued: float | None = None
    """When its work was first due, if not at `queue_time`: for a retry, or a renewed unique job."""
    checkpoint: Any = None
    is_revived: bool = False
    """An operator has retried it, so its `queue_time` does not say how new its arguments are."""
    debounced: str | None = None
    """The token that its followers are kept under. Lua relies on its coming last."""


_FIRST_RUN = RetryState()


class Payload(Struct, frozen=True, gc=False):
    class_name: str
    args: Arguments
    bundle: dict[str, Any] | None
    """The arguments that ResqueBundle added."""
    fields: dict[str, Any]

    @property
    def id(self) -> str | None:
        job_id = self.fields.get("id")
        return str(job_id) if type(job_id) in (str, int, float) and job_id != "" else None

    @property
    def meta(self) -> dict[str, Any]:
        meta = self.fields.get("meta")
        return meta if type(meta) is dict else {}

    @property
    def status_prefix(self) -> str:
        return str(self.fields.get("prefix") or "")

    @property
    def queued_at(self) -> float | None:
        since = self.fields.get("queue_time")
        return since if isinstance(since, int | float) and 0 < since < 1e11 else None

    @property
    def first_queued_at(self) -> float | None:
        return self.retry_state.first_queued or self.queued_at

    @property
    def asked_at(self) -> float | None:
        """When a delayed job was enqueued. Its `queue_time` is when it is due."""
        at = self.fields.get("asked_at")
        return at if type(at) is float else None

    @property
    def has_chosen_id(self) -> bool:
        """Whether another job may have the same. See `may_repeat` in Lua."""
        return bool(self.id and not _RANDOM_ID.fullmatch(self.id) and not self.is_in_flow)

    @property
    def is_in_flow(self) -> bool:
        return flow_slot(self.id) is not None

    @property
    def previous_has_secret(self) -> bool:
        """An earlier result in its flow has repeated a secret, and so its `previous` may too."""
        return "previous_has_secret" in self.fields

    def concerns_others(self, may_have_status: bool) -> bool:
        """Whether its end may concern a flow, followers, or a later job with the same id."""
        job_id = self.fields.get("id")
        if "pyresque" in self.fields:
            return True
        if type(job_id) is str and len(job_id) == 32 and job_id.isalnum():  # a random one
            return False
        return may_have_status or self.is_in_flow

    @property
    def has_run(self) -> bool:
        """Whether this is a retry."""
        return bool(self.retries or self.retry_state.deferrals)

    @property
    def retry_state(self) -> RetryState:
        try:
            return msgspec.convert(self.fields["pyresque"], RetryState)
        except (KeyError, msgspec.ValidationError):
            return _FIRST_RUN

    @property
    def bundle_name(self) -> str | None:
        """Which bundle's retry strategy the arguments carry, if any."""
        for name in ("resque", "bcc_resque"):
            if self.bundle and f"{name}.retry_strategy" in self.bundle:
                return name
        return None

    @property
    def strategy(self) -> tuple[float, ...]:
        return delays(self._bundle_arg("retry_strategy"))

    @property
    def retries(self) -> int:
        """Failed attempts so far, whether PHP or Python made them."""
        if self.bundle is None and "pyresque" not in self.fields:
            return 0
        by_php = str(self._bundle_arg("retry_attempt"))[:9]  # int() refuses thousands of digits
        return max(self.retry_state.retries, int(by_php) if by_php.isdecimal() else 0)

    def _bundle_arg(self, name: str) -> object:
        return (self.bundle or {}).get(f"{self.bundle_name}.{name}")


def flow_slot(job_id: str | None) -> str | None:
    found = _FLOW_SLOT.fullmatch(job_id or "")
    return found[1] if found else None


def class_key(name: str) -> str:
    """PHP finds a class whatever its ASCII letter case, with or without a leading backslash."""
    return name.removeprefix("\\").translate(_LOWER)


def parse(raw: bytes) -> Payload:
    try:
        fields = phpjson.decode(raw)
    except ValueError as error:
        raise InvalidPayload(f"The payload is not JSON that PHP can read: {error}.") from None
    name = fields.get("class") if type(fields) is dict else None
    if not name or type(name) is not str:
        raise InvalidPayload('The payload is not an object with a "class".')

    args = fields.get("args")
    if type(args) is list and len(args) == 1:
        first = args[0]
        if first is None or type(first) is dict or type(first) is list:
            args = first  # PHP's wrapper
        else:
            return Payload(name, Positional(args), None, fields)
    if type(args) is dict:
        for key in args:
            if "." in key and key.startswith(BUNDLE_PREFIXES):
                return _unwrap_bundle(name, args, fields)
    elif args is None or args == []:
        if "args" not in fields and "data" in fields:
            raise InvalidPayload(OTHER_FORMAT)
        args = {}
    elif type(args) is not list:
        args = Positional([args])
    return Payload(name, args, None, fields)


def _unwrap_bundle(name: str, args: dict[str, Any], fields: dict[str, Any]) -> Payload:
    bundle = {key: value for key, value in args.items() if key.startswith(BUNDLE_PREFIXES)}
    own = {key: value for key, value in args.items() if key not in bundle}
    real_name = bundle.get("resque.jobclass")
    return Payload(real_name if real_name and type(real_name) is str else name, own, bundle, fields)


def amend(raw: bytes, retry_state: RetryState, delay: float | None = 0) -> bytes:
    """`raw` as it should next be queued, or with no `delay` at the time that it has.

    Every other field and argument keeps its bytes.
    """
    fields: dict[str, Any] = phpjson.raw_fields(raw)
    if bundle := parse(raw).bundle_name:
        wrapped = bytes(fields["args"]).startswith(b"[")
        args: dict[str, Any] = phpjson.raw_fields(
            phpjson.raw_elements(fields["args"])[0] if wrapped else fields["args"]
        )
        args[f"{bundle}.retry_attempt"] = retry_state.retries
        fields["args"] = [args] if wrapped else args
    if delay is not None:
        _set_queue_time(fields, delay)
    fields.pop("pyresque", None)
    if retry_state != _FIRST_RUN:
        fields["pyresque"] = retry_state
    return msgspec.json.encode(fields)


def with_state(raw: bytes, payload: Payload, **changes: Any) -> bytes:
    """`raw` with those fields of its `RetryState` changed, and nothing else."""
    state = msgspec.structs.replace(payload.retry_state, retries=payload.retries, **changes)
    return amend(raw, state, None)


def queued_now(raw: bytes) -> bytes:
    """For a scheduled job that is queued before its time, and whose age would be wrong."""
    try:
        fields: dict[str, Any] = phpjson.raw_fields(raw)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return raw
    _set_queue_time(fields, 0)
    return msgspec.json.encode(fields)


def _set_queue_time(fields: dict[str, Any], delay: float) -> None:
    if "queue_time" in fields:
        fields["queue_time"] = round(time.time() + delay, 6)
