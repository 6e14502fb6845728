"""Hearing of a job's end without polling."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from pyresque import AsyncResque, job
from pyresque.admin import Admin
from pyresque.client import waiting
from pyresque.timing import Delays
from tests.support.versions import needs_redis
from tests.support.waiting import eventually


def replies(site, token):
    records = map(json.loads, site.redis.lrange(f"resque:pyresque:reply:{token}", 0, -1))
    return [(record["status"], record["result"]) for record in records]


@pytest.mark.parametrize("concurrency", [1, 4])
def test_only_the_final_status_is_pushed_however_the_job_ends(site, concurrency):
    @site.jobs
    def _():
        job("Ask", reply=True, retry=[0])(lambda source: eval(source))
        job("Calm", reply=True, debounce=0.1)(lambda: "calm")

    site.worker(CONCURRENCY=concurrency)
    endings = {
        "7": (4, 7),
        "1 / 0": (3, None),
        "os._exit(9)": (3, None),
        "1 // (current_job().attempt - 1)": (4, 1),
        "Call('q', 'Mark', ['flow'])": (4, "flow"),
    }
    for source, ending in endings.items():
        token = site.push("Ask", {"source": source}, track=False)
        eventually(lambda token=token: replies(site, token))
        assert replies(site, token) == [ending]
        assert 0 < site.redis.ttl(f"resque:pyresque:reply:{token}") <= 60

    calm, plain, idle = (
        [site.push("Calm"), site.push("Calm")],
        site.push("Mark"),
        site.push("Ask", queue="idle"),
    )
    Admin(site.resque).cancel(idle)
    for token in (*calm, plain):
        site.reaches(token, 4)
    assert [replies(site, token) for token in (*calm, plain, idle)] == [[(4, "calm")]] * 2 + [
        [],
        [(3, None)],
    ]


@needs_redis(6, 2, "BLMOVE")
def test_every_waiter_is_woken_and_need_not_poll(site, monkeypatch):
    monkeypatch.setattr(waiting, "Delays", lambda *_, **__: Delays(600, 600))
    token = site.push("Wait")
    site.worker(QUEUE="q")
    site.marked(1)
    blocked = site.redis.info("clients")["blocked_clients"]
    with ThreadPoolExecutor() as pool:
        waits = [
            pool.submit(site.resque.wait, token, 60),
            pool.submit(site.resque.wait, token, 60),
            pool.submit(asyncio.run, AsyncResque(site.env["REDIS_BACKEND"]).wait(token, 60)),
        ]
        eventually(lambda: site.redis.info("clients")["blocked_clients"] >= blocked + 3)
        site.open_gate()
        assert [wait.result(30) for wait in waits] == ["waiting"] * 3
