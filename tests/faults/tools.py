"""What the tests of faults share."""

import contextlib
import re
import socket
from pathlib import Path

from pyresque.store import fetch
from tests.support.records import OWN
from tests.support.waiting import eventually

COMPLAINT, RELIEF = "Trying again until it works", "Redis serves again"
FETCH = fetch.FETCH.sha
REDIS_PAGE = (Path(__file__).parents[2] / "docs/reference/redis.md").read_text()
ACL_LINES = {
    line.split()[2]: line.split() for line in re.findall("^ACL SETUSER .*", REDIS_PAGE, re.M)
}

AOF = ("--appendonly", "yes", "--appendfsync", "no")


@contextlib.contextmanager
def demoted(site):
    with socket.socket() as deaf_master:
        deaf_master.bind(("127.0.0.1", 0))
        site.redis.execute_command("REPLICAOF", *deaf_master.getsockname())
        yield
        site.redis.execute_command("REPLICAOF", "NO", "ONE")


def leases(site):
    return dict(site.redis.zrange(OWN + "leases", 0, -1, withscores=True))


def outlast(site, seconds):
    """Wait until a worker renews its lease `seconds` from now."""
    token, expiry = min(leases(site).items())
    eventually(lambda: leases(site).get(token, 0) > expiry + seconds * 1000)


def assert_completed_once(site, token):
    """For a site whose only job has left one mark."""
    site.reaches(token, 4)
    assert (len(site.marks()), site.stat("processed"), site.failures()) == (1, 1, [])
    assert (site.stat("failed"), site.keys("*:pid")) == (0, [])


def assert_serves(site):
    assert site.reaches(site.push("Echo", {"is": "served"}), 4) == {"is": "served"}
