"""The pytest plugin."""

from collections.abc import Iterator

import pytest

from pyresque.testing.sandbox import Sandbox


@pytest.fixture
def resque_sandbox() -> Iterator[Sandbox]:
    """An empty in-memory Redis that every client uses, and a clock that stands still."""
    with Sandbox() as sandbox:
        yield sandbox
