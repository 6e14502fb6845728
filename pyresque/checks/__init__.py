"""The one list of checks, for `doctor` and the dashboard. They only read."""

from collections.abc import Iterator

from pyresque.admin import Admin
from pyresque.checks import fleet, other_formats, server
from pyresque.checks.finding import Finding
from pyresque.store.server import info

__all__ = ["Finding", "examine"]


def examine(admin: Admin, *, looks_elsewhere: bool = False) -> Iterator[Finding]:
    """Looking for jobs under other prefixes and databases takes a scan of Redis's keys."""
    store = admin.resque.store
    facts = info(store)
    yield from server.health(store, facts)
    if looks_elsewhere:
        yield from server.other_places(store, facts)
    if refusal := server.scripts(store):
        yield refusal
        return
    yield from fleet.findings(admin)
    yield from other_formats.findings(admin)
