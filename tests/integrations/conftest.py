import os

import pytest


@pytest.fixture(autouse=True)
def no_inherited_collector(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OTEL_", "SENTRY_"))]:
        monkeypatch.delenv(name)
