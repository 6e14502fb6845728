"""Hiding passwords, tokens and keys in what is shown. What is stored is never changed."""

import base64
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pyresque.masking.names import SecretNames
from pyresque.masking.text import MASK, Repeats, labelled_secrets, spellings, without
from pyresque.wire import phpjson

__all__ = ["MASK", "REVEALING", "Masker"]

_DEEPEST = 100
"""What is nested deeper is hidden whole, which keeps the walk within Python's stack."""


class Masker:
    def __init__(self, names: Iterable[str] = (), show: Iterable[str] = ()) -> None:
        self.names = SecretNames(names, show)

    def value(self, value: Any) -> Any:
        """A copy of decoded JSON, or of a text, with the mask in place of each named secret."""
        return self.hiding(set())(value)

    def secrets_in(self, source: object) -> set[str]:
        """Each secret of some arguments or a raw payload, in each spelling that it may have."""
        found: list[str] = []
        value = _decoded(source) if isinstance(source, bytes) else source
        self._walk(value, Repeats(set()), found, _DEEPEST)
        return spellings(found)

    def unnamed(
        self, args: Any, parameters: Sequence[str], previous_has_secret: bool = False
    ) -> tuple[Any, set[str]]:
        """Hides the secret arguments that no key gives away.

        Those go by position to a parameter with a secret's name, or are a flow's `previous`.
        Returns what is left of `args`, and the spellings of what it hid.
        """
        secret = {str(at) for at, name in enumerate(parameters) if name in self.names}
        if previous_has_secret:
            secret.add("previous")
        if not (secret and isinstance(args, list | dict)):
            return args, set()
        masked, found = args.copy(), list[str]()
        for key in args if isinstance(args, dict) else range(len(args)):
            if str(key) in secret:
                masked[key] = _hide(args[key], found)
        return masked, spellings(found)

    def hiding(self, secrets: set[str]) -> Callable[[Any], Any]:
        """Like `value`, and it also hides `secrets` wherever a text repeats them."""
        repeated = Repeats(secrets)
        return lambda value: self._walk(value, repeated, [], _DEEPEST)

    def would_show(self, value: Any, secrets: set[str]) -> bool:
        """Whether `value`, masked by names alone, still has one of `secrets` in a text or a key."""
        repeated = Repeats(secrets)
        return any(any(repeated.spans_in(text)) for text in _texts(self.value(value)))

    def _walk(self, value: Any, repeated: Repeats, found: list[str], depth: int) -> Any:
        """Returns the masked copy, and adds what it hid by name to `found`."""
        if isinstance(value, str):
            labelled = list(labelled_secrets(value, self.names))
            found += (value[start:end] for start, end in labelled)
            return without(value, [*labelled, *repeated.spans_in(value)])
        if not isinstance(value, dict | list | tuple):
            return value
        if depth == 0:
            return _hide(value, found)
        if not isinstance(value, dict):
            return [self._walk(item, repeated, found, depth - 1) for item in value]
        return {
            name: _hide(item, found)
            if self._is_secret(name, item, value)
            else self._walk(item, repeated, found, depth - 1)
            for name, item in value.items()
        }

    def _is_secret(self, name: object, item: object, siblings: dict[Any, Any]) -> bool:
        if name == "value":  # a header or a form's field, as {"name": "password", "value": ...}
            return siblings.get("name") in self.names
        if name == "raw_base64" and isinstance(item, str):  # a damaged payload in the failed list
            with contextlib.suppress(ValueError):
                text = base64.b64decode(item).decode(errors="replace")
                return any(labelled_secrets(text, self.names))
        return name in self.names


class _Revealing(Masker):
    def secrets_in(self, source: object) -> set[str]:
        return set()

    def unnamed(
        self, args: Any, parameters: Sequence[str], previous_has_secret: bool = False
    ) -> tuple[Any, set[str]]:
        return args, set()

    def hiding(self, secrets: set[str]) -> Callable[[Any], Any]:
        return lambda value: value


REVEALING: Masker = _Revealing()
"""Hides nothing. It stands in for the masker when an operator asks to see secrets."""


def _decoded(raw: bytes) -> object:
    try:
        return phpjson.decode(raw)
    except ValueError:
        return raw.decode(errors="replace")


def _hide(value: object, found: list[str]) -> object:
    """That a password is null or empty is no secret, and may be why the job failed."""
    if value is None or type(value) is bool or (type(value) in (str, list, dict) and not value):
        return value
    found += _leaves(value)
    return MASK


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(part)


def _leaves(value: object) -> Iterator[str]:
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list | tuple):
            if id(item) not in seen:  # a job may have made its arguments into a cycle
                seen.add(id(item))
                pending += item.values() if isinstance(item, dict) else item
        elif isinstance(item, str) or type(item) in (int, float):
            yield str(item)
