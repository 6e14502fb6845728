"""Turning php-resque-scheduler's delayed items into jobs."""

from collections.abc import Callable

import msgspec
from msgspec import Raw, Struct

from pyresque.errors import InvalidPayload
from pyresque.wire import phpjson
from pyresque.wire.outgoing import NewJob, new_id

_NO_ARGUMENTS = Raw(b"[null]")


class _Arguments(Struct, gc=False):
    args: Raw = _NO_ARGUMENTS


_decode_arguments = msgspec.json.Decoder(_Arguments).decode


def promoted(item: bytes, is_positional: Callable[[bytes], bool] = lambda _: False) -> NewJob:
    """The job that `item`'s own scheduler would enqueue, with the bytes of its arguments kept.

    `is_positional` says whether Ruby or Node filed it, and is asked only where that matters.
    """
    try:
        fields = phpjson.decode(item)
    except ValueError as error:
        raise InvalidPayload(f"The delayed item is not JSON that PHP can read: {error}.") from None
    if type(fields) is not dict:
        raise InvalidPayload("The delayed item is not an object.")
    queue, name, args = fields.get("queue"), fields.get("class"), fields.get("args")
    if type(queue) is int:
        queue = str(queue)
    if not (queue and name and type(queue) is str and type(name) is str):
        raise InvalidPayload('The delayed item needs a "class" and a "queue".')
    if args is None:
        return NewJob(queue, name, None, bytes(_NO_ARGUMENTS), new_id())

    encoded = bytes(_decode_arguments(item).args)
    if type(args) is not list or not args or not (args[0] is None or type(args[0]) in (dict, list)):
        return NewJob(queue, name, args, encoded, new_id())
    match args:
        # PHP spreads the list over enqueue($queue, $class, $args, $trackStatus, $prefix).
        case [first]:
            return NewJob(queue, name, first, encoded, new_id())
        case [first, None | int() | "" | "0" | "1" as flag, *rest] if _is_prefix(
            rest
        ) and not is_positional(item):
            only_first = b"[%b]" % bytes(phpjson.raw_elements(encoded)[0])
            prefix = str(rest[0] or "") if rest else ""
            track = bool(flag) and flag != "0"
            return NewJob(queue, name, first, only_first, new_id(), track, prefix)
        case _:
            return NewJob(queue, name, args, encoded, new_id())


def _is_prefix(rest: list[object]) -> bool:
    return not rest or (len(rest) == 1 and isinstance(rest[0], str | int | None))
