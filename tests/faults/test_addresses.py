"""Choosing among several Sentinels, or several nodes of a cluster."""

import contextlib
import socket

import pytest

from pyresque import Resque
from pyresque.errors import AccessDenied
from tests.faults.sentinels import Deployment, client
from tests.faults.tools import ACL_LINES, REDIS_PAGE, assert_serves
from tests.support.versions import needs_redis
from tests.support.waiting import PATIENCE


def connections_to(listener):
    listener.setblocking(False)
    count = 0
    with contextlib.suppress(BlockingIOError):
        while True:
            listener.accept()[0].close()
            count += 1
    return count


@pytest.mark.parametrize("scheme", ["sentinel", "cluster"])
def test_a_silent_first_address_is_given_up_soon_and_tried_only_once(start_redis, tmp_path, scheme):
    servers = Deployment(start_redis, tmp_path, 0, 1)
    rest = (
        f"{servers.sentinels[0].address}/main" if scheme == "sentinel" else servers.master.address
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        backend = f"redis+{scheme}://127.0.0.1:{silent.getsockname()[1]},{rest}"
        # The test would time out if the silent one had the client's whole timeout.
        with contextlib.closing(Resque(backend, timeout=1000)) as resque:
            assert resque.enqueue("q", "Mark")
        assert connections_to(silent) == 1
        with contextlib.closing(Resque(backend)) as resque:
            assert resque.size("q") == 1
        assert connections_to(silent) == 0


def test_a_sentinel_that_names_a_replica_is_passed_over(start_redis, tmp_path):
    servers = Deployment(start_redis, tmp_path, 1, 1)
    config = tmp_path / "outdated.conf"
    config.write_text(f"sentinel monitor main 127.0.0.1 {servers.replicas[0].port} 2\n")
    outdated = start_redis(str(config), "--sentinel")
    backend = servers.backend.replace("//", f"//{outdated.address},")
    with contextlib.closing(Resque(backend, timeout=PATIENCE)) as resque:
        assert resque.enqueue("q", "Mark")
    assert client(servers.replicas[0]).llen("resque:queue:q") == 1


@needs_redis(6, 0, "ACL")
def test_with_sentinel_a_user_needs_the_rights_that_the_page_adds(start_redis, site_on, tmp_path):
    servers = Deployment(start_redis, tmp_path, 0, 1)
    site = site_on(servers.master, servers.backend.replace("//", "//worker:secret@"))
    site.redis.execute_command(*(word for word in ACL_LINES["worker"] if word != "+blmove"))
    with pytest.raises(AccessDenied, match=r"needs \+role \+info \+wait\.") as refusal:
        Resque(site.env["REDIS_BACKEND"]).enqueue("q", "Mark")
    assert site.keys() == []

    rights = str(refusal.value).partition("needs ")[2].rstrip(".")
    assert f"`{rights}`" in REDIS_PAGE
    site.redis.execute_command("ACL", "SETUSER", "worker", *rights.split())
    site.worker()
    assert_serves(site)


def test_without_sentinel_nothing_waits_for_replicas(site):
    site.resque.enqueue("q", "Mark")
    site.drain()
    assert site.marks() == [None]
    assert {"cmdstat_wait", "cmdstat_role"}.isdisjoint(site.redis.info("commandstats"))
