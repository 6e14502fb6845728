"""The ACL lines of docs/reference/redis.md, run as they stand."""

import contextlib
import re
from types import SimpleNamespace

import pytest

from pyresque import Call, Resque, chain, current_job, job
from pyresque.store import (
    cancels,
    claims,
    cron,
    delayed,
    enqueue,
    failed,
    fetch,
    flows,
    limits,
    maintenance,
    places,
    queues,
    requests,
    scanning,
    scheduled,
    sessions,
    statuses,
    upgrade,
)
from pyresque.store.history import attempts, runs, timings, trends
from pyresque.store.redis.scripts import Script
from tests.faults.tools import ACL_LINES
from tests.support.versions import needs_redis, server_version
from tests.support.waiting import eventually


@pytest.fixture
def site(start_redis, site_on):
    server = start_redis("--requirepass", "root")
    site = site_on(server, f"redis://worker:secret@{server.address}/1", password="root", db=1)
    for words in ACL_LINES.values():
        site.redis.execute_command(
            *(word for word in words if word != "+blmove" or server_version() >= (6, 2))
        )
    return site


def refusals(site):
    return site.redis.execute_command("ACL", "LOG")


@needs_redis(6, 0, "ACL")
def test_worker_and_scheduler_need_no_more_than_the_page_grants(site):
    @site.jobs
    def _():
        @job("Busy", retry=[0.01], lock="one", rate="100/s")
        def busy():
            current_job().progress(1)
            assert current_job().attempt == 2
            Resque().enqueue_in(0.01, "q", "Mark", {"value": "delayed"})

        job("Often", cron="* * * * *", queue="elsewhere")(lambda: None)

    held = site.push("Wait")
    doomed = site.worker(LEASE=1)
    site.marked(1)
    doomed.kill()
    site.scheduler()
    site.reaches(held, 3)

    tokens = [site.push("Busy") for _ in range(3)]
    site.push("Foreign")
    worker = site.worker(QUEUE="q*", CONCURRENCY=4, FORWARD_UNKNOWN="php")
    site.reaches(site.push("Fail"), 3)
    assert site.marked(4)[1:] == ["delayed"] * 3
    eventually(lambda: all(site.status(token)["status"] == 4 for token in tokens))
    worker.terminate()
    assert (worker.finish(), site.redis.llen("resque:queue:php"), refusals(site)) == (0, 1, [])


@needs_redis(6, 0, "ACL")
def test_the_client_needs_no_more_than_the_page_grants(site):
    with contextlib.closing(Resque(f"redis://client:secret@{site.server.address}/1")) as resque:
        token = resque.enqueue("q", "Mark", unique=True)
        assert resque.enqueue("q", "Mark", unique=True) == token
        assert resque.status(token).state == 1
        resque.enqueue_many("q", "Echo", [[1], [2]], track=True)
        resque.enqueue_in(60, "q", "Echo", track=True)
        resque.enqueue_in(60, "q", "Echo")
        assert (resque.queues(), resque.size("q"), len(resque.items("q"))) == (["q"], 3, 3)
        resque.stop_tracking(token)
        assert (resque.remove_delayed("q", "Echo"), resque.dequeue("q", "Mark")) == (1, 1)
        with pytest.raises(TimeoutError):
            resque.wait(chain(Call("q", "Echo")).enqueue(client=resque), 0.05)
        assert resque.remove_queue("q") == 3
    assert refusals(site) == []


@needs_redis(6, 0, "ACL")
def test_a_prefix_that_the_user_may_not_touch_is_an_error_at_start(site):
    worker = site.worker(PREFIX="other")
    assert worker.finish() == 2
    assert "Check the user's ACL and PREFIX" in worker.output


@pytest.mark.parametrize(
    ("user", "modules"),
    [
        (
            "worker",
            [
                claims,
                cron,
                delayed,
                enqueue,
                failed,
                fetch,
                upgrade,
                flows,
                attempts,
                runs,
                timings,
                trends,
                scanning,
                limits,
                maintenance,
                requests,
                cancels,
                places,
                SimpleNamespace(a=queues._REMOVE, b=queues._SIZES),
                scheduled,
                sessions,
                statuses,
            ],
        ),
        (
            "client",
            [
                enqueue,
                queues,
                SimpleNamespace(
                    a=limits._REMOVE, b=limits._WAIT_LISTS, c=scheduled._REMOVE, d=delayed._REMOVE
                ),
            ],
        ),
    ],
)
def test_the_page_grants_the_commands_of_rare_branches_too(user, modules):
    scripts = [one for module in modules for one in vars(module).values() if type(one) is Script]
    source = b"".join(script.source for script in scripts).decode()
    used = {f"+{name.lower()}" for name in re.findall(r"(?:call|try)\('([A-Z]+)'", source)}
    assert used
    assert used - set(ACL_LINES[user]) == set()
