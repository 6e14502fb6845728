"""The W3C trace context that a producer may put in a job's arguments or its `meta`."""

from collections.abc import Callable
from typing import Any

KEYS = ("traceparent", "tracestate", "baggage")


def trace_keys(args: object) -> list[str]:
    """`baggage` is also an ordinary word, so it counts only in W3C's form."""
    if not isinstance(args, dict) or "traceparent" not in args:
        return []
    has_baggage = type(baggage := args.get("baggage")) is str and "=" in baggage
    return [key for key in KEYS if key in args and (key != "baggage" or has_baggage)]


def without_trace(args: Any, is_wanted: Callable[[str], bool] = lambda _: False) -> Any:
    """The arguments as PHP would have sent them without the trace, but for the wanted keys."""
    if not (dropped := [key for key in trace_keys(args) if not is_wanted(key)]):
        return args
    own = {key: value for key, value in args.items() if key not in dropped}
    is_list = own and all(key == str(at) for at, key in enumerate(own))
    return list(own.values()) if is_list else own


def carrier_of(meta: dict[str, Any], args: Any) -> dict[str, str]:
    """A job's trace context. Python's, in `meta`, is newer than any in arguments passed on."""
    source = meta if "traceparent" in meta else args
    return {key: source[key] for key in trace_keys(source) if type(source[key]) is str}
