"""Carrying out PHP's requests, whatever they hold and whoever dies."""

import json
import time
import uuid

import pytest

from pyresque import Call, State, group
from pyresque.admin import Admin
from pyresque.client.requests import carry_out
from pyresque.migration.handback import hand_back
from pyresque.store import flows, maintenance, requests
from pyresque.store.base import Store
from pyresque.worker.requests import RequestServer
from tests.support.waiting import eventually

REQUESTS = "resque:pyresque:requests"


def ask(site, **fields):
    request = {"asked_at": time.time(), **fields, "id": uuid.uuid4().hex}
    site.redis.rpush(REQUESTS, json.dumps(request, separators=(",", ":")))
    return request["id"]


def ask_to_enqueue(site, **fields):
    token = ask(site, enqueue={"queue": "q", "class": "Mark", **fields})
    if not fields.get("unique"):
        site.track(token)
    return token


def answer(site, request):
    return json.loads(site.redis.lindex(f"resque:pyresque:answer:{request}", 0) or "null")


def serve(site):
    store = site.resque.store
    server = RequestServer(store)
    eventually(lambda: server.step(maintenance.poll_due(store)) and not requests.count(store))


def test_processes_that_compete_or_die_carry_out_each_request_once_and_in_order(site):
    tokens = [ask_to_enqueue(site) for _ in range(120)]
    steady = [carry_out(site.resque.store) for _ in range(2)]
    while site.redis.exists(REQUESTS):
        for process in (*steady, carry_out(site.resque.store)):  # the last dies after one step
            next(process, None)
    assert site.queued_ids() == tokens


def test_a_request_that_redis_has_carried_out_is_not_repeated_when_its_reply_is_lost(
    site, monkeypatch
):
    tokens, run = [ask_to_enqueue(site) for _ in range(2)], Store.run
    monkeypatch.setattr(Store, "run", lambda *a, **k: [run(*a, **k), run(*a, **k)][1])
    serve(site)
    assert site.queued_ids() == tokens


def test_a_delay_and_a_jobs_age_count_from_when_php_asked(site):
    an_hour_ago = time.time() - 3600
    ask(site, asked_at=an_hour_ago, enqueue={"queue": "q", "class": "Mark", "delay": 60})
    serve(site)
    assert json.loads(site.resque.items("q")[0])["queue_time"] == pytest.approx(
        an_hour_ago + 60, 0, 1
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"queue": ""},
        {"class": 7},
        {"args": "text"},
        {"args": json.loads("[" * 520 + "]" * 520)},
        {"delay": 1e300},
        {"retry": [1]},
        {"queue": "taken"},
        {"queue": "taken", "unique": True},
    ],
)
def test_a_refused_request_fails_its_token_and_holds_up_no_other(site, fields):
    site.redis.set("resque:queue:taken", "by another program")
    refused, good = ask_to_enqueue(site, **fields), ask_to_enqueue(site)
    serve(site)
    [failure] = site.failures()
    assert (failure["payload"]["id"], site.queued_ids()) == (refused, [good])
    assert answer(site, refused)["error"] == failure["error"]
    if not fields.get("unique"):
        status = site.resque.status(refused)
        assert (status.state, status.reason) == (State.FAILED, failure["error"])


def test_what_is_no_request_is_recorded_and_does_nothing_else(site):
    flush = {"id": "0" * 32, "asked_at": 1, "clear": "q"}
    garbage = [b"", b"\xff", b"[" * 100_000, b"7", json.dumps(flush), b"x" * (34 << 20)]
    garbage.append(json.dumps({"id": 'a"', "asked_at": 1, "enqueue": {"queue": "q", "class": "A"}}))
    site.redis.rpush(REQUESTS, *garbage)
    good = ask_to_enqueue(site)
    serve(site)
    assert (len(site.failures()), site.queued_ids()) == (len(garbage), [good])


def test_a_requests_key_may_only_name_arguments(site):
    for key, count in (
        ("{shop}", 1),
        ("{shop.__class__}", 2),
        ("{shop:>999999999}", 2),
        ("{x}", 2),
    ):
        site.redis.flushall()
        for n in range(2):
            ask_to_enqueue(site, args={"shop": 1, "n": n}, unique=True, unique_key=key)
        serve(site)
        assert site.resque.size("q") == count


def test_another_process_finishes_the_cancel_of_one_that_died(site):
    store = site.resque.store
    token = group([Call("q", "Mark")]).enqueue(client=site.resque)
    request = ask(site, cancel=token)
    list(carry_out(store))
    [taken] = requests.take_cancels(store, [], 10)
    assert requests.take_cancels(store, [], 10) == []
    flows.cancel(store, flows.id_for_token(token))  # as far as it came

    site.redis.zadd(store.keys.requested_cancels, {taken.member: 0})
    serve(site)
    assert (answer(site, request), site.resque.size("q")) == ({"stopped": True}, 0)


def test_a_cancel_that_cannot_be_confirmed_says_so(site):
    job = {"class": "Slow", "args": [None], "id": "abc"}
    site.redis.sadd("resque:workers", worker := "elsewhere:1:q")
    site.redis.set(f"resque:worker:{worker}", json.dumps({"queue": "q", "payload": job}))
    request = ask(site, cancel="abc")
    serve(site)
    assert "is a PHP worker" in answer(site, request)["error"]


def test_an_operators_cancel_reaches_a_job_that_is_still_a_request(site):
    assert Admin(site.resque).cancel(ask_to_enqueue(site, delay=60)) == 1


def test_a_request_that_waits_is_a_reason_to_start_a_worker(site):
    ask(site, asked_at=time.time() - 60, cancel="abc")
    assert "from PHP has waited for" in site.cli("doctor", code=1)
    assert Admin(site.resque).runnable().total == 1


def test_handback_carries_out_the_requests_first(site):
    kept, cancelled = (ask_to_enqueue(site, front=True) for _ in range(2))
    ask(site, cancel=cancelled)
    ask_to_enqueue(site, delay=3600)
    assert hand_back(site.resque.store, dry_run=True).requests == site.redis.llen(REQUESTS) == 4
    assert hand_back(site.resque.store).delayed == 1
    assert (site.queued_ids(), site.keys("*:pyresque:1:*")) == ([kept], [])


def test_the_doorbell_wakes_one_process(site):
    bells = [requests.Doorbell(site.resque.store) for _ in range(2)]
    for bell in bells:
        bell.listen()
    eventually(lambda: site.redis.info("clients")["blocked_clients"] == 2)
    site.redis.rpush("resque:pyresque:doorbell", "")
    eventually(lambda: any(bell.has_rung() for bell in bells))
    assert site.redis.info("clients")["blocked_clients"] == 1
    for bell in bells:
        bell.close()
