"""A master, its replica and a Sentinel, each with a password."""

import contextlib

import pytest
import redis

from pyresque import Resque
from pyresque.errors import RedisUnavailable
from tests.faults.tools import assert_completed_once, assert_serves
from tests.support.waiting import eventually

SERVER = ("--requirepass", "sesame", "--masterauth", "sesame", "--repl-diskless-sync-delay", "0")


@pytest.fixture
def start_sentinel(start_redis, tmp_path):
    def start(master, name):
        config = tmp_path / f"{name}.conf"
        config.write_text(
            "requirepass watch\n"
            f"sentinel monitor {name} 127.0.0.1 {master.port} 1\n"
            f"sentinel auth-pass {name} sesame\n"
            f"sentinel failover-timeout {name} 2000\n"
        )
        return start_redis(str(config), "--sentinel")

    return start


def test_worker_and_client_follow_a_failover_with_a_job_in_hand(
    start_redis, start_sentinel, site_on
):
    master = start_redis(*SERVER)
    replica = start_redis(*SERVER, "--replicaof", "127.0.0.1", str(master.port))
    site = site_on(master, "", password="sesame", db=2)
    eventually(lambda: site.redis.info().get("slave0", {}).get("state") == "online")
    dead, stranger = start_redis(), start_sentinel(start_redis(*SERVER), "other")
    sentinel = start_sentinel(master, "main")
    dead.stop()
    hosts = ",".join(server.address for server in (dead, stranger, sentinel))
    backend = f"redis+sentinel://:sesame@{hosts}/main/2?sentinel-password=watch"
    site.worker(REDIS_BACKEND=backend)

    with contextlib.closing(Resque(backend)) as resque:
        token = resque.enqueue("q", "Wait", track=True)
        site.marked(1)
        site.redis = redis.Redis("127.0.0.1", replica.port, 2, "sesame", protocol=2)
        site.reaches(token, 2)
        with redis.Redis("127.0.0.1", sentinel.port, password="watch", protocol=2) as watcher:
            eventually(lambda: watcher.sentinel_slaves("main"))
            master.stop()
            # Only now, or a slow machine could bring the failover on too early.
            watcher.execute_command("SENTINEL", "SET", "main", "down-after-milliseconds", 1000)
        site.open_gate()
        assert_completed_once(site, token)
        assert resque.wait(token) == "waiting"
    assert_serves(site)


def test_a_wrong_sentinel_password_or_master_is_named(site, start_sentinel):
    backend = f"redis+sentinel://{start_sentinel(site.server, 'main').address}/typo"
    worker = site.worker(REDIS_BACKEND=f"{backend}?sentinel-password=guess")
    assert worker.finish() == 2
    assert "Check sentinel-password=" in worker.output
    with pytest.raises(RedisUnavailable, match="none knows that master"):
        Resque(f"{backend}?sentinel-password=watch").queues()
