"""`front` and `unique`, from Python, the command line and the HTTP API."""

import json

from pyresque import Call, group
from pyresque.store import scheduled
from tests.support.waiting import eventually
from tests.web.conftest import serve, web  # noqa: F401


def values(site):
    return [json.loads(raw)["args"][0]["value"] for raw in site.resque.items("q")]


def enqueue(site, value, **options):
    return site.resque.enqueue("q", "Mark", {"value": value}, **options)


def release(site):
    store = site.resque.store
    eventually(lambda: scheduled.release_due(store) or not scheduled.size(store))


def test_a_job_goes_to_the_front_when_it_is_due(site):
    enqueue(site, "plain")
    enqueue(site, "urgent", front=True)
    group([Call("q", "Mark", {"value": "member"}, front=True)]).enqueue(client=site.resque)
    site.resque.enqueue_in(0.01, "q", "Mark", {"value": "later"}, front=True)
    pretender = {"value": "pretender", "pyresque": {"front": True}}
    site.resque.enqueue_in(0.01, "q", "Mark", pretender, track=True)
    release(site)
    assert values(site) == ["later", "member", "urgent", "plain", "pretender"]


def test_a_twin_is_at_the_front_if_either_asked_for_it(site):
    enqueue(site, "plain")
    token = enqueue(site, "queued", unique=True)
    enqueue(site, "last")
    for _ in range(2):
        assert enqueue(site, "queued", unique=True, front=True) == token
        assert values(site) == ["queued", "plain", "last"]
    token = site.resque.enqueue_in(60, "q", "Mark", {"value": "delayed"}, unique=True, front=True)
    assert enqueue(site, "delayed", unique=True) == token
    assert values(site) == ["delayed", "queued", "plain", "last"]


def test_a_retry_goes_to_the_back(site):
    retry = {"class": "Mark", "args": [{"value": "retry"}], "id": "r"}
    retry["pyresque"] = {"retries": 1, "front": True}
    enqueue(site, "plain")
    member = f"{0:016}1:q{json.dumps(retry, separators=(',', ':'))}"
    site.redis.zadd(site.resque.store.keys.scheduled, {member: 0})
    release(site)
    assert values(site) == ["plain", "retry"]


def test_the_command_and_the_api_take_both(site, web):  # noqa: F811
    enqueue(site, "plain")
    token = site.json("enqueue", "q", "Mark", '{"value": "cli"}', "--unique", "--front")["id"]
    mark = {"class": "Mark", "unique": True, "track": False}
    twin = web.enqueue(args={"value": "cli"}, **mark)
    assert (twin.status, twin.json["id"]) == (200, token)
    assert twin.headers["Location"].endswith(token)
    assert web.enqueue(args={"value": "api"}, front=True, **mark).status == 201
    assert values(site) == ["api", "cli", "plain"]


def test_the_command_and_the_api_take_a_unique_key(site, web):  # noqa: F811
    token = site.resque.enqueue("q", "Echo", {"shop": 7}, unique=True, unique_key="{shop}")
    command = ("enqueue", "q", "Echo", '{"shop": "7", "page": 2}', "--unique", "--unique-key")
    assert site.json(*command, "{shop}")["id"] == token
    assert "does not fit" in site.cli(*command, "{shpo}", code=2)
    job = {"class": "Echo", "args": {"shop": 7, "page": 3}, "unique": True}
    assert web.enqueue(unique_key="{shop}", **job).json["id"] == token
    for wrong in ("{shpo}", "{shop.__class__}", "{shop:>999999999}"):
        assert web.enqueue(unique_key=wrong, **job).status == 400
    assert site.resque.size("q") == 1
