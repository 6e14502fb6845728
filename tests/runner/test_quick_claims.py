"""After a run of short jobs, a runner claims without reading. Nobody must be able to tell."""

import json
import os
import signal
import time

import pytest

from chaos.proxy import Proxy
from pyresque.admin import Admin
from pyresque.store.keys import OWN
from tests.support.versions import needs_redis
from tests.support.waiting import eventually

QUICK = f"resque:{OWN}quick"


@pytest.fixture
def site(site):
    site.jobs("""
        from pyresque.lifecycle import Tracking
        from pyresque.runner import fetcher

        fetcher._SHORT_JOB = 5  # however busy this machine is

        @job("Short")
        def short(n=0):
            mark(n)

        def is_quick():
            return current_job().claim.tracking == Tracking.UNREAD

        @job("Long", retry=[0])
        def long(then="return"):
            if current_job().attempt == 1:
                mark(is_quick())
                if then == "die":
                    os.kill(os.getpid(), 9)
                current_job().progress("half")
                current_job().checkpoint(7)
                wait_at()
            return current_job().last_checkpoint

        @job("Locked", lock="one", reply=True)
        def locked():
            return is_quick()

        @job("Thaw")
        def thaw():
            os.kill(os.getppid(), 19)
            mark(is_quick())
            wait_at()
            return "done"

        @job("Freeze")
        def freeze():
            if is_quick():
                mark("frozen")
                os.kill(os.getppid(), 19)
                time.sleep(600)
    """)
    return site


def push_short(site, numbers, queue="q"):
    now = time.time()
    jobs = (
        {"class": "Short", "args": [{"n": n}], "id": f"j{n}", "queue_time": now} for n in numbers
    )
    site.push_raw(*map(json.dumps, jobs), queue=queue)


def commands(site, name):
    return site.redis.info("commandstats").get(f"cmdstat_{name}", {}).get("calls", 0)


def test_order_counters_and_late_statuses_are_as_ever(site):
    push_short(site, range(300), "q")
    push_short(site, range(300, 600), "low")
    push_short(site, [-1], "paused")
    Admin(site.resque).pauses.pause("paused")
    site.worker(QUEUE="paused,q,low")
    assert site.marked(600) == list(range(600))
    eventually(lambda: site.stat("processed") == 600)
    assert commands(site, "sort") > 200
    assert site.keys(f"{QUICK}*") + site.keys("*:pid") == []
    site.track("j450")
    site.reaches("j450", 4)


def test_a_job_that_needs_more_gets_it(site):
    push_short(site, range(150))
    locked = site.push("Locked")
    push_short(site, range(150))
    site.push("Fail", track=False)
    push_short(site, range(150))
    long = site.push("Long")
    site.worker()
    assert site.reaches(locked, 4) is True
    assert site.marked(451)[-1] is True
    eventually(lambda: site.status(long)["result"] == "half")
    eventually(lambda: site.keys("*:pid") == [f"resque:job:{long}:pid"])
    assert Admin(site.resque).cancel(long) == 1
    assert site.keys("*:cancelling*") == []  # which would keep quick claims off
    assert [one["payload"]["class"] for one in site.failures()] == ["Fail", "Long"]
    assert site.stat("processed") == 453
    assert site.redis.llen(f"resque:pyresque:reply:{locked}") == 1


def test_a_killed_job_is_retried(site):
    push_short(site, range(150))
    token = site.push("Long", {"then": "die"})
    site.worker()
    site.reaches(token, 4)
    assert site.marks() == [*range(150), True]


@pytest.mark.parametrize("is_recovered_by_0_1_0", [False, True])
def test_the_job_of_a_dead_worker_is_recorded(site, is_recovered_by_0_1_0):
    push_short(site, range(150))
    token = site.push("Freeze")
    worker = site.worker(LEASE=1)
    assert site.marked(151)[-1] == "frozen"
    runner = worker.children()[0]
    worker.kill()
    eventually(lambda: not os.path.exists(f"/proc/{runner}/fd/0"))  # noqa: PTH110
    if is_recovered_by_0_1_0 and site.redis.exists(QUICK):
        site.redis.delete(
            *(k for kind in ("leases", "life:*", "held:*") for k in site.keys(f"*:{kind}"))
        )
    site.worker(LEASE=1)
    site.reaches(token, 3)
    assert [one["payload"]["id"] for one in site.failures()] == [token]
    assert site.keys(f"{QUICK}*") == []


def test_a_job_that_0_1_0_left_behind_keeps_its_retry_policy(site):
    site.jobs("job('Again', retry=[0])(mark_value)")
    token = site.push("Again")
    site.redis.rpush(f"{QUICK}:gone", site.redis.lpop("resque:queue:q"), "q", 1)
    site.redis.hset(QUICK, "gone", "far:1:q")
    site.worker()
    eventually(lambda: site.status(token)["status"] > 2)
    assert (site.status(token)["status"], site.failures()) == (4, [])


@pytest.mark.parametrize("fault", ["lose_reply", "hold_request"])
def test_a_bad_network_neither_loses_nor_repeats_a_job(site, fault):
    proxy = Proxy(site.server.port)
    traps = [getattr(proxy, fault)(b"job:j%d:status\r\n$4\r\nnull\r\n$0" % n) for n in (150, 400)]
    traps.append(getattr(proxy, fault)(b"nosort"))
    push_short(site, range(900))
    worker = site.worker(REDIS_BACKEND=proxy.address)
    site.marked(700)
    for trap in traps:
        trap.released.set()
    eventually(lambda: site.stat("processed") >= 900)
    worker.send_signal(signal.SIGQUIT)
    assert worker.finish() == 0
    proxy.close()
    assert sum(trap.sprung.is_set() for trap in traps) >= 2
    assert (site.marks(), site.stat("processed"), site.failures()) == (list(range(900)), 900, [])


@needs_redis(6, 0, "ACL")
def test_a_server_that_refuses_sort_is_served_the_ordinary_way(site):
    site.redis.execute_command("ACL", "SETUSER", "default", "-sort")
    push_short(site, range(400))
    site.drain()
    assert (site.marks(), site.stat("processed")) == (list(range(400)), 400)


def test_a_job_that_completes_after_a_freeze_withdraws_its_failure(site):
    push_short(site, range(150))
    token = site.push("Thaw")
    worker = site.worker(LEASE=1)
    assert site.marked(151)[-1] is True
    site.scheduler().said("is gone, and held 1 job(s)")
    site.open_gate()
    eventually(lambda: site.status(token)["result"] == "done")
    worker.send_signal(signal.SIGCONT)
    assert (site.status(token)["status"], site.failures()) == (4, [])
