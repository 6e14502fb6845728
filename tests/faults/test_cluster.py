"""Redis Cluster: the namespace's slot is on one node, and may move to another."""

import contextlib
import socket

import pytest
import redis

from pyresque import Resque
from pyresque.errors import RedisUnavailable
from pyresque.store.redis.local import free_port
from tests.faults.tools import COMPLAINT
from tests.support.waiting import PATIENCE, eventually

PREFIX = "{resque}"


class Node:
    def __init__(self, start_redis):
        self.server = start_redis(
            *("--cluster-enabled", "yes", "--repl-diskless-sync-delay", "0"), port=port_with_bus()
        )
        self.redis = redis.Redis("127.0.0.1", self.server.port, protocol=2)
        self.id = self.cluster("MYID").decode()

    def cluster(self, *words):
        return self.redis.execute_command("CLUSTER", *words)

    def wait_to_know(self, other):
        eventually(lambda: other.id.encode() in self.cluster("NODES"))
        eventually(lambda: b"cluster_state:ok" in self.cluster("INFO"))


def port_with_bus():
    """A node also listens 10,000 ports higher, which must be free and not ephemeral."""
    while True:
        if (bus := free_port()) > 20_000:
            with socket.socket() as probe, contextlib.suppress(OSError):
                probe.bind(("127.0.0.1", bus - 10_000))
                return bus - 10_000


@pytest.fixture
def nodes(start_redis):
    """The first owns every slot, and the second none."""
    owner, other = Node(start_redis), Node(start_redis)
    owner.cluster("SET-CONFIG-EPOCH", 1)
    owner.cluster("ADDSLOTS", *range(16384))
    other.cluster("MEET", "127.0.0.1", owner.server.port)
    owner.wait_to_know(other)
    other.wait_to_know(owner)
    return owner, other


def start_job(site, backend):
    """Returns a client, the worker, and the token of the job that it is running."""
    resque = Resque(backend, prefix=PREFIX)
    worker = site.worker(REDIS_BACKEND=backend, PREFIX=PREFIX, SCHEDULER=1, CONCURRENCY=4)
    token = resque.enqueue("q", "Wait", track=True)
    site.marked(1)
    return resque, worker, token


def assert_goes_on(site, resque, token, owner):
    assert resque.wait(token, PATIENCE) == "waiting"
    resque.enqueue_in(0.01, "q", "Mark", {"value": "delayed"})
    assert site.marked(2) == ["waiting", "delayed"]
    eventually(lambda: owner.redis.get(f"{PREFIX}:stat:processed") == b"2")
    assert not owner.redis.exists(f"{PREFIX}:failed")


def test_a_worker_finds_the_owner_and_follows_the_slot_when_it_migrates(site, nodes):
    source, target = nodes
    refused = site.worker(REDIS_BACKEND=source.server.address)
    assert refused.finish() == 2
    assert "PREFIX={resque}" in refused.output

    resque, worker, token = start_job(site, target.server.address)
    slot = source.cluster("KEYSLOT", PREFIX)
    target.cluster("SETSLOT", slot, "IMPORTING", source.id)
    source.cluster("SETSLOT", slot, "MIGRATING", target.id)
    site.open_gate()
    with pytest.raises(RedisUnavailable):
        resque.enqueue("q", "Mark")
    worker.said(COMPLAINT)
    keys = source.cluster("GETKEYSINSLOT", slot, 1000)
    source.redis.migrate("127.0.0.1", target.server.port, keys, 0, PATIENCE * 1000)
    for node in (target, source):
        node.cluster("SETSLOT", slot, "NODE", target.id)
    assert_goes_on(site, resque, token, target)


def test_a_worker_follows_a_failover_of_the_first_node_that_it_was_given(site, nodes):
    master, replica = nodes
    replica.cluster("REPLICATE", master.id)
    backend = f"redis+cluster://{master.server.address},{replica.server.address}"
    resque, _, token = start_job(site, backend)
    written = master.redis.info()["master_repl_offset"]
    eventually(
        lambda: (
            (info := replica.redis.info())["master_link_status"] == "up"
            and info["slave_repl_offset"] >= written
        )
    )
    master.server.stop()
    site.open_gate()
    replica.cluster("FAILOVER", "TAKEOVER")
    eventually(lambda: replica.redis.info()["role"] == "master")
    eventually(lambda: b"cluster_state:ok" in replica.cluster("INFO"))
    assert_goes_on(site, resque, token, replica)
