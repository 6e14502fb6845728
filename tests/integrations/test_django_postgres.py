"""Django's connections, on a real PostgreSQL that is restarted under the worker."""

import pytest

from tests.integrations.postgres import Postgres, programs
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(not programs(), reason="needs PostgreSQL's pg_ctl and initdb")

POOL = {"OPTIONS": {"pool": {"min_size": 1, "max_size": 1, "timeout": 20}}}
PERSISTENT = {"CONN_MAX_AGE": None}
UNCHECKED = {"CONN_HEALTH_CHECKS": False}


def app_jobs():
    import os
    import signal
    import threading

    from asgiref.sync import sync_to_async
    from django.db import connection
    from samples import await_at, mark

    from pyresque import hooks, job

    @job("Query")
    def query():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_backend_pid()")
            return cursor.fetchone()[0]

    @job("AsyncQuery")
    async def query_async():
        return await sync_to_async(query)()

    @job("Long")
    async def long():
        mark(await sync_to_async(query)())
        await await_at()
        return await sync_to_async(query)()

    job("Crash")(lambda: os.kill(os.getpid(), signal.SIGKILL))

    together = threading.Barrier(2)
    job("FailTogether")(lambda: together.wait() / 0)

    @hooks.on_failure
    def record(error, job):
        if job.class_name in ("Crash", "FailTogether"):
            mark(query())

    hooks.before_delayed_enqueue(lambda job: query())

    query()  # as an app may do at import


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def configure(site, postgres):
    site.write("shop/__init__.py", "")
    site.write("shop/jobs.py", app_jobs)
    site.env |= {"DJANGO_SETTINGS_MODULE": "settings", "APP_INCLUDE": "pyresque.django.setup"}

    def write_settings(options):
        database = {"ENGINE": "django.db.backends.postgresql", "HOST": postgres.folder}
        database |= {"NAME": "postgres", "USER": "shop", **options}

        @site.module("settings.py")
        def _():
            INSTALLED_APPS = ["shop"]  # noqa: F841
            DATABASES = {"default": database}  # noqa: F841

    return write_settings


def status_of(site, class_name):
    token = site.push(class_name)
    eventually(lambda: site.status(token)["status"] > 2)
    return site.status(token)["status"]


def assert_recovers(site, class_name, options):
    """Without health checks, Django learns of a dead connection from the query that fails."""
    if "CONN_HEALTH_CHECKS" in options:
        assert status_of(site, class_name) == 3
    assert [status_of(site, class_name) for _ in range(3)] == [4, 4, 4]


@pytest.mark.parametrize("options", [POOL, POOL | UNCHECKED], ids=["pool", "unchecked pool"])
def test_jobs_recover_after_the_worker_itself_used_the_pool(site, postgres, configure, options):
    configure(options)
    site.worker()
    site.push("Crash")
    [workers_backend] = site.marked(1)
    assert site.reaches(site.push("Query"), 4) != workers_backend
    postgres.restart()
    assert_recovers(site, "Query", options)
    site.push("Crash")
    assert len(site.marked(2)) == 2


@pytest.mark.parametrize(
    "options", [{}, POOL, POOL | UNCHECKED], ids=["default", "pool", "unchecked pool"]
)
def test_async_jobs_recover_beside_a_long_one(site, postgres, configure, options):
    configure(options)
    site.worker(CONCURRENCY=4)
    long = site.push("Long")
    [backend] = site.marked(1)
    assert site.reaches(site.push("AsyncQuery"), 4) == backend
    postgres.restart()
    assert_recovers(site, "AsyncQuery", options)
    site.open_gate()
    assert site.reaches(long, 4) != backend


def test_failure_hooks_on_threads_give_their_connections_back(site, configure):
    configure(POOL)
    site.worker(CONCURRENCY=2)
    for token in [site.push("FailTogether") for _ in range(2)]:
        site.reaches(token, 3)
    assert (len(site.marks()), status_of(site, "AsyncQuery")) == (2, 4)


@pytest.mark.parametrize("options", [PERSISTENT, POOL], ids=["persistent", "pool"])
def test_a_schedulers_hooks_recover(site, postgres, configure, options):
    configure(options)
    site.worker(QUEUE="other", SCHEDULER=1)
    for count in (1, 2):
        site.resque.enqueue_in(0.01, "q", "Query")
        eventually(lambda count=count: site.resque.size("q") + len(site.failures()) == count)
        postgres.restart()
    assert site.failures() == []
