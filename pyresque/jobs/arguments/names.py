"""Which parameter or field a key of a PHP array means."""

import re
from collections import defaultdict
from collections.abc import Iterable

_SEPARATORS = re.compile(r"[-_. ]")
_INDEX = re.compile(r"0|[1-9][0-9]{0,18}")


class NameClash(ValueError):
    pass


def is_index(key: str) -> bool:
    """PHP keeps `"007"` as a string key, and makes a number only of `"7"`."""
    return _INDEX.fullmatch(key) is not None


def folded(name: str) -> str:
    """Equal for `user_id`, `userId` and `USER-ID`. A form's `_token` is not its `token`."""
    return ("_" if name.startswith("_") else "") + _SEPARATORS.sub("", name).lower()


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self.exact = set(names)
        self._by_folded = defaultdict(list)
        for name in sorted(self.exact):
            self._by_folded[folded(name)].append(name)

    def __contains__(self, key: str) -> bool:
        return folded(key) in self._by_folded

    def find(self, key: str) -> str | None:
        if key in self.exact:
            return key
        found = self._by_folded.get(folded(key), ())
        if len(found) > 1:
            raise NameClash(f"{key!r} could mean {found[0]!r} or {found[1]!r}")
        return found[0] if found else None

    def keys_for(self, keys: Iterable[str]) -> dict[str, str]:
        """For each name that one of `keys` means, that key."""
        chosen: dict[str, str] = {}
        for key in keys:
            if (name := self.find(key)) is not None and chosen.setdefault(name, key) != key:
                raise NameClash(f"The keys {chosen[name]!r} and {key!r} both mean {name!r}")
        return chosen
