"""The annotation that fits every value seen."""

from typing import Any

_DEEPEST = 3


class Shape:
    def __init__(self, depth: int = 0) -> None:
        self.count = 0
        self._depth = depth
        self._kinds: set[str] = set()
        self._inner: dict[str, Shape] = {}

    def add(self, value: Any) -> None:
        self.count += 1
        kind = "None" if value is None else type(value).__name__
        if kind == "dict" and value.keys() == {"date", "timezone_type", "timezone"}:
            kind = "datetime"
        self._kinds.add(kind)
        if kind in ("list", "dict") and self._depth < _DEEPEST:
            for item in value.values() if kind == "dict" else value:
                self._inner.setdefault(kind, Shape(self._depth + 1)).add(item)

    def annotation(self, *, is_optional: bool = False) -> str:
        kinds = self._kinds - {"None"}
        if "float" in kinds:
            kinds.discard("int")
        if "dict" in kinds and "list" not in self._inner and self._depth < _DEEPEST:
            kinds.discard("list")  # PHP's empty map
        if not kinds or ("datetime" in kinds and len(kinds) > 1):
            return "Any"
        names = [self._spelled(kind) for kind in sorted(kinds)]
        return " | ".join(names + ["None"] * (is_optional or "None" in self._kinds))

    def _spelled(self, kind: str) -> str:
        inner = self._inner[kind].annotation() if kind in self._inner else "Any"
        return {"list": f"list[{inner}]", "dict": f"dict[str, {inner}]"}.get(kind, kind)
