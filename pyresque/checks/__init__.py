"""The one list of checks, for `doctor`, the dashboard and the alerts. They only read."""

from collections.abc import Iterator

from pyresque.admin import Admin
from pyresque.checks import elsewhere, fleet, other_formats, server
from pyresque.checks.finding import Finding
from pyresque.store.server import info

__all__ = ["Finding", "examine"]


def examine(admin: Admin, *, is_thorough: bool = False) -> Iterator[Finding]:
    """If it `is_thorough`, it also scans Redis's keys and reads payloads, which takes a while."""
    store = admin.resque.store
    facts = info(store)
    yield from server.health(store, facts)
    if is_thorough:
        yield from elsewhere.findings(store, facts)
        if refusal := server.scripts(store):
            yield refusal
            return
        yield from other_formats.findings(admin)
    yield from fleet.findings(admin)
