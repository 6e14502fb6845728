import contextlib

import pytest
import redis

from chaos.proxy import Proxy
from pyresque.settings import Settings
from pyresque.store.base import Store
from tests.support.site import Site


@pytest.fixture(autouse=True)
def own_servers(start_redis):
    """These tests break their Redis, so a shared one in a container will not do."""


@pytest.fixture(params=[1, 4], ids=["serial", "concurrent"])
def both_modes(request, site):
    site.env["CONCURRENCY"] = request.param


@pytest.fixture
def proxy(site):
    """A process goes through it if given `REDIS_BACKEND=proxy.address`."""
    with contextlib.closing(Proxy(site.server.port)) as proxy:
        yield proxy


@pytest.fixture
def store(site):
    with contextlib.closing(Store(Settings(redis_backend=site.server.address))) as store:
        yield store


@pytest.fixture
def site_on(tmp_path, forks):
    """A site whose processes use `backend`, while the test reaches `server` with `options`."""
    with contextlib.ExitStack() as stack:

        def make(server, backend, **options):
            site = stack.enter_context(contextlib.closing(Site(tmp_path, server.address, forks)))
            site.redis = redis.Redis("127.0.0.1", server.port, protocol=2, **options)
            site.server, site.env["REDIS_BACKEND"] = server, backend
            return site

        yield make
