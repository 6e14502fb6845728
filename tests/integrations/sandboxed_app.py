"""An app with a `lifespan` and a PHP step, and its own tests. test_sandbox.py runs them."""

import asyncio
import contextvars
import sqlite3

import pytest

from pyresque import Call, chain, hooks, job
from pyresque.errors import UnknownJob
from pyresque.testing import Sandbox

events, state = [], {}
tenant = contextvars.ContextVar("tenant")


@hooks.lifespan
def open_database():
    state["database"], token = sqlite3.connect(":memory:"), tenant.set("ours")
    yield
    state.pop("database").close()
    tenant.reset(token)


@hooks.lifespan
async def open_client():
    events.append("enter")
    state.update(client="real", loop=asyncio.get_running_loop())
    yield
    events.append("leave")


@job("Fetch")
async def fetch():
    assert asyncio.get_running_loop() is state["loop"]
    return (
        state["database"].execute("select ?", [f"{tenant.get()} {state['client']}"]).fetchone()[0]
    )


@job("Last")
def last(previous=None):
    return previous


@pytest.fixture(autouse=True)
def forget():
    events.clear()
    yield
    assert events in ([], ["enter", "leave"])


def test_a_mock_outlasts_every_drain(resque_sandbox):
    state["client"] = "mock"
    for _ in range(2):
        fetch.enqueue()
        assert [run.result for run in resque_sandbox.drain()] == ["ours mock"]
    assert resque_sandbox.perform('{"class":"Fetch"}') == "ours mock"
    assert events == ["enter"]


def test_the_same_inside_an_event_loop():
    async def test():
        with Sandbox() as sandbox:
            state["client"] = "mock"
            assert sandbox.perform('{"class":"Fetch"}') == "ours mock"
            tenant.set("theirs")
            assert sandbox.perform('{"class":"Fetch"}') == "theirs mock"

    asyncio.run(test())
    assert events == ["enter", "leave"]


@pytest.mark.resque_sandbox(lifespan=False)
def test_no_lifespan(resque_sandbox):
    last.enqueue()
    assert len(resque_sandbox.drain()) == 1
    assert events == []


def test_a_php_step_is_faked(resque_sandbox):
    flaky = resque_sandbox.fake(r"App\Flaky", side_effect=[KeyError(), "published"])
    resque_sandbox.fake("fetch", return_value="fetched")
    token = chain(fetch.prepare(), Call("php", r"App\Flaky", {"id": 7}), last.prepare()).enqueue()
    resque_sandbox.drain()
    flaky.assert_called_once_with({"id": 7, "previous": "fetched"})
    resque_sandbox.advance(5)
    resque_sandbox.drain()
    assert resque_sandbox.resque.wait(token, 0) == "published"


def test_the_fakes_are_gone_again(resque_sandbox):
    assert resque_sandbox.perform('{"class":"Fetch"}') == "ours real"
    resque_sandbox.resque.enqueue("php", r"App\Flaky")
    with pytest.raises(UnknownJob, match=r"call fake\("):
        resque_sandbox.drain()
