import compileall
import contextlib
import gc
import os
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pyresque.settings import Settings
from pyresque.store.redis.local import LocalRedis, server_program
from tests.support.forks import ForkServers
from tests.support.site import Site

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_sessionstart():
    """Python could take a job file that changes within a second for the one that it compiled."""
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    # A shell ignores it in a background job, and so would every command that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for package in ("pyresque", "chaos"):
        compileall.compile_dir(Path(__file__).parent / package, quiet=1)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported stays to the end, so the garbage collector need never go through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_unconfigure(config):
    """The last line says what was skipped. Each reason reads "needs ..."."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and (skipped := reporter.stats.get("skipped")):
        needs = Counter(report.longrepr[2].split("needs ", 1)[-1] for report in skipped)
        listed = "; ".join(f"{need} ({count})" for need, count in needs.most_common())
        reporter.write_line(f"To run the skipped tests, provide {listed}.")


@pytest.fixture(autouse=True)
def no_inherited_settings(monkeypatch):
    for name in map(str.upper, Settings.__dataclass_fields__):
        if name in os.environ:
            monkeypatch.delenv(name)


@pytest.fixture
def start_redis():
    """Starts a private Redis with the given options, for a test that needs to control it."""
    if not server_program():
        pytest.skip("needs redis-server or valkey-server on the PATH")
    servers = []

    def start(*options, **keywords):
        servers.append(LocalRedis(*options, **keywords).__enter__())
        return servers[-1]

    yield start
    for server in servers:
        server.__exit__()


@pytest.fixture(scope="session")
def container_address():
    if not shutil.which("docker"):
        pytest.fail("The tests need redis-server, valkey-server or Docker. Run `make test`.")
    from testcontainers.redis import RedisContainer

    with RedisContainer("redis:7") as container:
        yield f"{container.get_container_host_ip()}:{container.get_exposed_port(6379)}"


@pytest.fixture(scope="session")
def fork_servers():
    with contextlib.closing(ForkServers()) as servers:
        yield servers


@pytest.fixture
def forks(request, fork_servers):
    return None if request.node.get_closest_marker("cold_start") else fork_servers


@pytest.fixture
def site(request, tmp_path, forks):
    """An empty Redis and a working directory whose jobs.py has the sample jobs."""
    server = request.getfixturevalue("start_redis")() if server_program() else None
    address = server.address if server else request.getfixturevalue("container_address")
    site = Site(tmp_path, address, forks)
    site.server = server
    site.redis.flushall()
    yield site
    site.close()
