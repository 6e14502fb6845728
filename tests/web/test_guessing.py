"""Many wrong tokens slow down every try of a token, and lock nobody out."""

from types import SimpleNamespace

import pytest

from pyresque.web import access, create_app
from tests.web.tools import TOKEN


@pytest.fixture
def waits(monkeypatch):
    """The clock stands still, and each wait is noted instead."""
    noted = []

    async def sleep(seconds):
        noted.append(round(seconds, 3))

    monkeypatch.setattr(access, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(access, "time", SimpleNamespace(time=lambda: 1, monotonic=lambda: 1))
    monkeypatch.setattr(access, "FREE_GUESSES", 1)
    monkeypatch.setattr(access, "GUESSES_A_SECOND", 0.5)
    return noted


def test_each_wrong_token_lengthens_the_wait_up_to_a_limit(web, waits):
    session = web.log_in()
    for _ in range(3):
        assert web.get("/api/stats", token="wrong").status == 401
        assert web.post("/login", "token=wrong", token=None).status == 403
    assert waits == [2, 4, 5, 5]
    waits.clear()
    assert (web.get("/api/stats", token=None, Cookie=session).status, waits) == (200, [])
    assert (web.get("/api/stats").status, waits) == (200, [5])


def test_a_bearer_token_that_the_host_app_accepts_is_no_guess(site, serve, waits):
    web = serve(create_app(site.resque, token=TOKEN, authorize=lambda _: True))
    assert [web.get("/api/stats", token="the-hosts").status for _ in range(4)] == [200] * 4
    assert waits == []
