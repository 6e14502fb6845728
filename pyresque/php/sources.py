"""Guessing an app's job classes from its files, as PHP cannot list what it could autoload."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_NOT_THE_APPS = {"vendor", "node_modules", "var", "tests"}
_DECLARATION = re.compile(
    r"\bnamespace\s+(?P<namespace>[\w\\]*)\s*[;{]"
    r"|(?P<abstract>abstract\s+)?\bclass\s+(?P<name>\w+)(?:\s+extends\s+[\w\\]*?(?P<parent>\w+)\b(?!\\))?",
    re.IGNORECASE,
)
_PERFORM = re.compile(r"\bfunction\s+perform\s*\(", re.IGNORECASE)


def likely_jobs(folders: Iterable[Path]) -> list[str]:
    """Classes in a file with a `perform`, or named like a job, and their descendants."""
    jobs: list[str] = []
    abstract: set[str] = set()
    children: dict[str, list[str]] = {}
    for path in {path for folder in folders for path in _php_files(folder)}:
        text, namespace = path.read_text(errors="replace"), ""
        has_perform = _PERFORM.search(text)
        for found in _DECLARATION.finditer(text):
            if not found["name"]:
                namespace = found["namespace"]
                continue
            name, parent = f"{namespace}\\{found['name']}".lstrip("\\"), found["parent"] or ""
            children.setdefault(parent, []).append(name)
            if found["abstract"]:
                abstract.add(name)
            if has_perform or "Job" in name + parent:
                jobs.append(name)
    for name in jobs:  # the list grows meanwhile
        jobs += children.pop(name.rpartition("\\")[2], [])
    return sorted(set(jobs) - abstract)


def _php_files(top: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(top):
        inner[:] = [name for name in inner if name not in _NOT_THE_APPS and name[0] != "."]
        paths = (Path(folder, name) for name in files if name.endswith(".php"))
        yield from (path for path in paths if os.access(path, os.R_OK))
