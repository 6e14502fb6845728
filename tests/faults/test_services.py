"""Managed and Redis-compatible services, and servers with limits of their own."""

import asyncio
import contextlib
import json

import pytest

from pyresque import Call, Resque, chain, job
from pyresque.admin import Admin
from pyresque.checks import examine
from pyresque.errors import ConfigurationError, OutcomeUnknown, StoreError
from tests.faults import services
from tests.faults.sentinels import client
from tests.faults.tools import assert_serves
from tests.support.marks import await_at, mark
from tests.support.waiting import PATIENCE, eventually


def assert_refused(site, service, advice):
    site.env["REDIS_BACKEND"] = service.address
    for command in (site.worker(), site.scheduler()):
        assert command.finish() == 2
        assert advice in command.output
    with pytest.raises(ConfigurationError, match=advice):
        Resque(service.address).enqueue("q", "Mark")
    last = json.loads(site.cli("doctor", "--json", code=1))[-1]
    assert (last["level"], last["subject"], advice in last["text"]) == ("problem", "scripts", True)


def test_a_namespace_that_would_be_split_over_shards_is_refused(site, start_redis):
    other = start_redis()
    with services.ShardedEnterprise(site.server, other) as service:
        assert_refused(site, service, "PREFIX={resque}")
        assert site.keys() == client(other).keys() == []

        site.worker(PREFIX="{resque}")
        with contextlib.closing(Resque(service.address, prefix="{resque}")) as resque:
            assert resque.wait(resque.enqueue("q", "Echo", [1], track=True), PATIENCE) == [1]


def test_a_server_that_refuses_undeclared_keys_is_refused(site):
    with services.Dragonfly(site.server) as service:
        assert_refused(site, service, "does not support Dragonfly")


def test_a_full_server_that_evicts_is_not_taken_for_shards(site):
    site.redis.config_set("maxmemory-policy", "volatile-random")
    site.push("Mark")
    site.redis.config_set("maxmemory", 1)
    site.drain()
    assert site.marks() == [None]


@pytest.fixture
def serverless(site):
    with services.ElastiCacheServerless(site.server) as service:
        site.env["REDIS_BACKEND"] = service.address
        yield service
        assert service.refusals == 0


def test_a_burst_of_failures_and_a_reconnection_stay_within_the_argument_limit(site, serverless):
    @site.jobs
    def _():
        everyone = asyncio.Barrier(1401)

        @job("Together")
        async def together():
            await everyone.wait()
            raise ValueError

        @job("Last")
        async def last():
            mark("held")
            await await_at()
            await everyone.wait()

    Resque(serverless.address).enqueue_many("q", "Together", [None] * 1400, track=True)
    site.push("Last")
    site.worker(CONCURRENCY=1500)
    site.marked(1)
    site.redis.client_kill_filter(_type="normal")  # the runner then names every job that it holds
    site.open_gate()
    eventually(lambda: site.stat("processed") == 1401)
    assert [failure["exception"] for failure in site.failures()] == ["ValueError"] * 1400


def test_thousands_of_queues_jobs_and_workers_stay_within_the_argument_limit(site, serverless):
    resque, odd = Resque(serverless.address), "z\r\n$1\r\né"
    site.redis.sadd("resque:queues", *(f"q{number}" for number in range(4100)))
    site.redis.sadd("resque:workers", *(f"web:{number}:php" for number in range(4100)))
    site.push("Mark", {"value": odd}, queue=odd)
    site.drain(QUEUE="*")
    assert site.marks() == [odd]
    assert len(Admin(resque).workers.all()) == 4100

    item = json.dumps({"class": "Mark", "args": [None, True], "queue": "q"})
    site.redis.rpush("resque:delayed:1", *[item] * 4100)
    site.redis.zadd("resque:delayed_queue_schedule", {1: 1})
    assert site.scheduler(BURST=1).finish() == 0
    resque.enqueue_many("q", "Mark", [None] * 4100, track=True)
    assert resque.dequeue("q", "Mark") == 8200


@pytest.mark.usefixtures("both_modes")
@pytest.mark.parametrize("size", [1_100_000, 30_000_000])
def test_a_value_that_the_server_will_never_take_is_not_sent_for_ever(site, size):
    site.redis.config_set("proto-max-bulk-len", "1mb")
    with pytest.raises(StoreError, match="too large") as refusal:
        site.resque.enqueue("q", "Mark", {"value": "." * size})
    assert not isinstance(refusal.value, OutcomeUnknown)

    @site.jobs
    def _():
        job("Large")(lambda: "." * size)

    worker = site.worker()
    tokens = [site.push("Large"), chain(Call("q", "Large")).enqueue(client=site.resque)]
    for token in tokens:
        site.reaches(token, 3)
        assert "too large for Redis" in site.status(token)["reason"]
    assert ("result was dropped" in worker.output, len(site.failures())) == (True, 1)
    assert_serves(site)


@pytest.mark.parametrize(
    ("hidden", "subject", "said"),
    [
        (b"maxmemory_policy", "eviction", "cannot tell"),
        (b"maxmemory:", "eviction", "Redis deletes results"),
        (b"aof_", "persistence", "cannot tell"),
        (b"role", "connection", "cannot tell"),
    ],
)
def test_doctor_does_not_pass_what_it_could_not_see(site, hidden, subject, said):
    site.redis.config_set("maxmemory-policy", "volatile-lru")
    with services.Secretive(site.server) as service:
        service.hidden = hidden
        found = {one.subject: one for one in examine(Admin(Resque(service.address)))}
    assert found[subject].level == "warning"
    assert said in found[subject].text
