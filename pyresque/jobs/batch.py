"""`@job(batch=N)`: a handler that takes the arguments of many jobs in one call."""

import collections.abc
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Unpack, get_args, get_origin

from pyresque.errors import ArgumentError, ConfigurationError
from pyresque.jobs.arguments import kinds
from pyresque.jobs.arguments.binding import Binder, annotation_of, signature_of
from pyresque.jobs.arguments.loosening import Ignored
from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.jobs.limits import Limit
from pyresque.jobs.options import JobOptions, check_types
from pyresque.timing import Duration, seconds
from pyresque.wire import phpjson
from pyresque.wire.payload import Arguments, Payload
from pyresque.wire.trace_context import without_trace

LARGEST_BATCH = 1000
LONGEST_LINGER = 60

_LISTS = (list, collections.abc.Sequence, collections.abc.Collection, collections.abc.Iterable)


class BatchDefinition(Definition):
    """Each job's arguments bind to one item of the list that the function takes."""

    def __init__(
        self,
        name: str,
        target: Any,
        batch: int,
        linger: Duration = 0,
        **options: Unpack[JobOptions],
    ) -> None:
        super().__init__(name, target, **options)
        try:
            check_types({"batch": batch, "linger": linger})
            self.batch_size, self.linger = batch, seconds(linger)
            if not 1 <= batch <= LARGEST_BATCH:
                raise ValueError(f"batch must be from 1 to {LARGEST_BATCH}, not {batch!r}.")
            if not 0 <= self.linger <= LONGEST_LINGER:
                raise ValueError(f"linger must be from 0 to {LONGEST_LINGER} seconds.")
            if isinstance(target, type):
                raise ValueError("batch= needs a function, as a Job class serves one job.")
            if self.recurring:
                raise ValueError("batch= does not go with cron= or every=, which send no item.")
        except (ValueError, TypeError) as error:
            raise ConfigurationError(f"Job {name}: {error}") from None

    @property
    def rate(self) -> Limit | None:
        return next((limit for limit in self.limits if limit.period), None)

    @property
    def signature(self) -> str:
        return f"{signature_of(self.target)}, in batches of {self.batch_size}"

    def arguments(self, payload: Payload) -> Arguments:
        """A flow's `previous` goes only to an item that has room for it, or that has no other."""
        args = payload.args
        if isinstance(args, dict) and "previous" in args and payload.is_in_flow:
            others = {key: value for key, value in args.items() if key != "previous"}
            if self._fields is None:
                return others if others and self._is_one_value else args
            return args if "previous" in self._fields else others
        return args

    def item_of(self, job: JobRun) -> Any:
        return self.binder.bind(self._as_item(self.arguments(job.payload)))[1]["item"]

    def named(self, args: Arguments, ignored: Ignored | None = None) -> dict[str, Any]:
        item = self.binder.named(self._as_item(args), ignored)["item"]
        if self._fields is None or isinstance(item, dict):
            return item if isinstance(item, dict) else args if isinstance(args, dict) else {}
        return {name: getattr(item, name) for name in self._fields}

    def unbind(self, positional: Sequence[Any], keywords: dict[str, Any]) -> Arguments:
        if len(positional) + bool(keywords) > 1:
            raise TypeError(f"{self.name} takes one item for each job, or that item's fields.")
        if self._fields is not None and (unknown := keywords.keys() - self._fields):
            raise TypeError(f"An item of {self.name} has no field {min(unknown)!r}.")
        item = phpjson.decode(phpjson.encode(positional[0] if positional else keywords, "args"))
        return item if isinstance(item, dict | list) else [item]

    def results_of(self, returned: object, count: int) -> list[Any]:
        """One for each item. A function that returns nothing has completed them all."""
        if returned is None:
            return [None] * count
        if not isinstance(returned, Iterable) or isinstance(returned, str | bytes | Mapping | set):
            kind = type(returned).__name__
            raise TypeError(f"{self.name} must return a list with each job's result, not {kind}.")
        if len(results := list(returned)) != count:
            raise ValueError(
                f"{self.name} returned {len(results)} result(s) for a batch of {count} job(s). "
                "It must return one for each, in their order."
            )
        return results

    def _new_binder(self) -> Binder:
        """The binder is that of a function which takes one item."""
        try:
            signature = signature_of(self.target)
            [first] = [signature.parameters[name] for name in signature.bind([]).arguments]
        except TypeError:
            raise ConfigurationError(
                f"Job {self.name}: with batch=, the function takes one list of items."
            ) from None
        annotation = list if first.annotation is first.empty else annotation_of(self.target, first)
        if (get_origin(annotation) or annotation) not in _LISTS:
            raise ConfigurationError(
                f"Job {self.name}: with batch=, annotate {first.name!r} as a list of items."
            )

        def take(item: Any) -> None: ...

        take.__annotations__ = {"item": next(iter(get_args(annotation)), Any)}
        return Binder(take, self._log_ignored)

    def _key_names(self) -> Iterable[str] | None:
        return self._fields

    @cached_property
    def _fields(self) -> tuple[str, ...] | None:
        """None unless an item is a record, such as a dataclass or a Pydantic model."""
        kind: Any = self.binder.coercions["item"].kind
        if isinstance(kind, kinds.RECORDS):
            return tuple(field.name for field in kind.fields)
        return tuple(kind.cls.model_fields) if kinds.is_model(kind) else None

    @cached_property
    def _is_one_value(self) -> bool:
        item = self.binder.coercions["item"]
        return not (item.takes_map or item.takes_list or item.kind == kinds.ANY)

    def _as_item(self, args: Arguments) -> dict[str, Any]:
        """PHP can only send an array, so a single value comes inside one."""
        args = without_trace(args, self.binder.takes_key)
        values = list(args.values()) if isinstance(args, dict) else args
        if self._is_one_value:
            if len(values) != 1:
                raise ArgumentError(f"An item is one value, but the job has {len(values)}.")
            return {"item": values[0]}
        is_wrapped = self._fields is not None and isinstance(args, list) and len(args) == 1
        return {"item": values[0] if is_wrapped else args}
