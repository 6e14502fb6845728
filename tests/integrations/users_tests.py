"""Tests as a user would write them. test_sandbox.py runs them in a pytest of their own."""

import time

import pytest

from pyresque import Resque, State, current_job, job

client = Resque()  # made before any sandbox, as apps do
client.size("mail")  # and already connected
ran = []


@job("Greet", queue="mail", retry=[60])
async def greet(name: str):
    ran.append(name)
    if (name == "flaky" and current_job().attempt == 1) or name == "broken":
        raise KeyError(name)
    return name.upper()


@job("Nightly", cron="@daily", rate="1/h")
def nightly():
    ran.append("nightly")


@pytest.fixture(autouse=True)
def forget():
    ran.clear()


def test_enqueued_and_drain(resque_sandbox):
    token = client.enqueue("mail", "Greet", {"name": "a"}, track=True)
    greet.enqueue("b")
    assert [j.args for j in resque_sandbox.enqueued("greet")] == [{"name": "a"}, {"name": "b"}]
    assert [run.result for run in resque_sandbox.drain()] == ["A", "B"]
    assert client.status(token).state is State.COMPLETE


def test_delays_and_retries(resque_sandbox):
    assert client.queues() == []
    greet.using(delay=10).enqueue("flaky")
    assert [one.due for one in resque_sandbox.delayed()] == [time.time() + 10]
    for seconds, runs in ((9, 0), (1, 1), (59, 1), (1, 2)):
        resque_sandbox.advance(seconds)
        resque_sandbox.drain("mail")
        assert len(ran) == runs


def test_cron_and_rates(resque_sandbox):
    resque_sandbox.advance(86400)
    nightly.enqueue()
    resque_sandbox.drain()
    assert ran == ["nightly"]
    resque_sandbox.advance(3600)
    resque_sandbox.drain()
    assert ran == ["nightly"] * 2


def test_a_failure_is_raised(resque_sandbox):
    greet.using(retry=[]).enqueue("broken")
    with pytest.raises(KeyError):
        resque_sandbox.drain()
    assert resque_sandbox.admin.failed.count() == 1


def test_raw_payloads(resque_sandbox):
    assert resque_sandbox.perform('{"class":"\\\\greet","args":[{"name":42}]}') == "42"
    with pytest.raises(KeyError):
        resque_sandbox.perform('{"class":"Greet","args":["broken"]}')
