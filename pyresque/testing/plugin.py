"""The pytest plugin."""

from collections.abc import Iterator

import pytest

from pyresque.testing.sandbox import Sandbox


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "resque_sandbox(lifespan): options for that fixture")


@pytest.fixture
def resque_sandbox(request: pytest.FixtureRequest) -> Iterator[Sandbox]:
    """An empty in-memory Redis that every client uses, and a clock that stands still."""
    marker = request.node.get_closest_marker("resque_sandbox")
    with Sandbox(**marker.kwargs if marker else {}) as sandbox:
        yield sandbox
