"""The figure to scale by, which must be above 0 whenever a worker is needed."""

import json
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from pyresque import Call, chain, job
from pyresque.admin import Admin, Runnable
from tests.support.waiting import eventually

OWN = "resque:pyresque:1:"
DEPLOY = Path(__file__).parents[2] / "examples/deploy"


def runnable(site, *queues):
    return Admin(site.resque).runnable(*queues)


def make_due(site, key):
    site.redis.zadd(OWN + key, dict.fromkeys(site.redis.zrange(OWN + key, 0, -1), 1))


def delay_in_php(site, second, *queues):
    site.redis.zadd("resque:delayed_queue_schedule", {second: second})
    items = (json.dumps({"class": "Pid", "args": [], "queue": queue}) for queue in queues)
    site.redis.rpush(f"resque:delayed:{second}", *items)


def test_the_api_the_metrics_and_the_keda_example_agree(site, web):
    for queue in ("notification", "notification", "mail-1", "mail-2", "paused"):
        site.push("Pid", queue=queue)
    Admin(site.resque).pauses.pause("paused")
    each = {"mail-1": 1, "mail-2": 1, "notification": 2, "paused": 0}
    assert web.get("/api/runnable").json == {"total": 4, "queues": each, "upkeep": 0}
    some = web.get("/api/runnable?queue=mail-*,%20new").json
    assert (some["total"], some["queues"]) == (2, {"mail-1": 1, "mail-2": 1, "new": 0})
    for queue, jobs in each.items():
        assert f'pyresque_queue_runnable{{queue="{queue}"}} {jobs}.0' in web.get("/metrics").text

    [trigger] = next(yaml.safe_load_all((DEPLOY / "keda.yaml").read_text()))["spec"]["triggers"]
    url = urlsplit(trigger["metadata"]["url"])
    assert web.get(f"{url.path}?{url.query}").json[trigger["metadata"]["valueLocation"]] == 2


def test_delayed_jobs_and_retries_count_once_they_are_due(site):
    site.resque.enqueue_in(3600, "a", "Pid", track=True)
    delay_in_php(site, 2**32, "a")
    assert runnable(site).total == 0
    make_due(site, "waiting")
    delay_in_php(site, 1000, "a", "b", "paused")
    Admin(site.resque).pauses.pause("paused")
    assert runnable(site) == Runnable(3, {"a": 2, "b": 1, "paused": 0}, 0)

    delay_in_php(site, 1001, *["a"] * 600, "hidden")
    assert runnable(site, "hidden") == Runnable(1, {"hidden": 0}, 1)


def test_blocked_jobs_count_when_it_is_their_turn_and_running_ones_until_they_are_recorded(site):
    @site.jobs
    def _():
        job("Rated", rate="1/h")(lambda: None)

    for name in ("Rated", "Rated", "Rated", "Wait"):
        site.push(name)
    worker = site.worker()
    site.marked(1)
    assert runnable(site).queues == {"q": 1}

    worker.kill()
    worker.wait()
    make_due(site, "leases")
    assert runnable(site).queues == {"q": 1}
    make_due(site, "gates")
    assert runnable(site).queues == {"q": 2}
    site.worker()
    eventually(lambda: runnable(site).total == 0)
    assert (len(site.failures()), Admin(site.resque).stats().blocked) == (1, 2)


def test_a_flow_whose_step_is_in_the_hands_of_php_needs_a_worker(site):
    chain(Call("php", r"App\Step"), Call("q", "Pid")).enqueue(client=site.resque)
    assert runnable(site, "q") == Runnable(1, {"q": 0}, 1)


def test_a_request_from_php_needs_a_worker(site):
    site.redis.rpush("resque:pyresque:requests", "{}")
    assert runnable(site) == Runnable(1, {}, 1)
