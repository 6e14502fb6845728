"""Enqueueing and following jobs over HTTP, and the metrics."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pyresque import DontCreate, OutcomeUnknown, hooks
from pyresque.web import create_app
from tests.support.waiting import PATIENCE
from tests.web.tools import MARKUP, PAGES, TOKEN, mounted


def test_a_job_is_followed_to_its_result_and_keeps_big_integers(site, serve):
    web = serve(*mounted(create_app(site.resque, token=TOKEN)))
    value = [2**53 + 1, -(2**63), 2**70, "é/"]
    reply = web.enqueue(args={"value": value})
    path = f"/api/jobs/{reply.json['id']}"
    assert (reply.status, reply.headers["Location"]) == (201, web.root + path)
    assert web.get(path).json["state"] == "waiting"
    site.drain()
    status = web.get(path).json
    assert (status["state"], status["status"], status["result"]) == ("complete", 4, value)
    assert web.get("/api/stats").json["processed"] == 1


def test_an_untracked_job_has_an_id_but_no_status(site, web):
    job_id = web.enqueue(track=False, **{"class": r"\App\Mailer::send"}).json["id"]
    assert json.loads(site.resque.items("q")[0])["id"] == job_id
    reply = web.get(f"/api/jobs/{job_id}")
    assert (reply.status, "not tracked" in reply.json["error"]) == (404, True)


def test_a_delayed_job_has_an_id_or_the_reply_says_why_not(site, web):
    job_id = web.enqueue(delay=3600).json["id"]
    assert web.get(f"/api/jobs/{job_id}").json["state"] == "waiting"
    plain = web.enqueue(delay=3600, track=False).json
    assert plain["id"] is None and "when it is due" in plain["note"]
    assert (site.resque.size("q"), web.get("/api/stats").json["delayed"]) == (0, 2)


def test_a_job_that_a_hook_cancels_is_not_reported_as_created(web, monkeypatch):
    def refuse(_job):
        raise DontCreate

    monkeypatch.setattr(hooks.before_enqueue, "listeners", [refuse])
    reply = web.enqueue()
    assert (reply.status, "hook" in reply.json["error"]) == (409, True)


def test_bad_input_gets_400_with_its_cause_and_writes_nothing(site, web):
    wrong = {
        "queue": ["", "a,b", "*", "a b", "q\n", "q" * 201, 7, None],
        "class": ["", MARKUP, "A\x00", "A" * 256, ["A"]],
        "args": ["text", 1],
        "delay": [-1, "soon", 1e18, True],
        "track": ["yes"],
        "dealy": [5],
    }
    replies = [(key, web.enqueue(**{key: value})) for key in wrong for value in wrong[key]]
    with_args = b'{"queue":"q","class":"A","args":[%b]}'
    bodies = [
        ("truncated", b""),
        ("object", b"[]"),
        ("class", b'{"queue":"q"}'),
        ("malformed", with_args % b"NaN"),
        ("range", with_args % b"1e999"),
        ("utf-8", with_args % b'"\xff"'),
        ("surrogate", with_args % rb'"\ud800 is alone"'),
        ("nested", with_args % (b"[" * 600 + b"]" * 600)),
        ("not a job", with_args % (b"[" * 100_000)),
    ]
    replies += [(cause, web.post("/api/jobs", body)) for cause, body in bodies]
    for cause, reply in replies:
        assert reply.status == 400 and cause in reply.json["error"].lower(), reply.text
    assert site.keys() == []


def test_an_oversized_body_gets_413_even_in_chunks(site, serve):
    web = serve(create_app(site.resque, token=TOKEN, max_body=100))
    fits = b'{"queue":"q","class":"A"}'.ljust(100)
    for body in (fits + b" ", iter([fits, b" "])):
        reply = web.post("/api/jobs", body)
        assert (reply.status, "100 bytes" in reply.json["error"]) == (413, True)
    assert web.post("/login", fits + b" ", token=None).status == 413
    assert site.keys() == []
    assert web.post("/api/jobs", iter([fits[:9], fits[9:]])).status == 201


def test_a_lost_reply_is_told_apart_from_an_outage(site, web, monkeypatch):
    def lose(_jobs):
        raise OutcomeUnknown("It may have happened.")

    monkeypatch.setattr(site.resque, "submit", lose)
    assert web.enqueue().status == 504


@pytest.mark.usefixtures("start_redis")
def test_redis_being_down_is_a_plain_503_until_it_is_back(site, web):
    site.server.stop()
    for reply in map(web.get, PAGES):
        assert reply.status == 503
        assert "Cannot use Redis" in reply.text and "Traceback" not in reply.text
    for reply in (web.enqueue(), web.get("/api/jobs/1"), web.get("/metrics")):
        assert (reply.status, "Redis" in reply.json["error"]) == (503, True)
    site.server.start()
    assert web.get("/").status == 200


def test_a_request_that_waits_for_redis_holds_up_no_other(site, web, monkeypatch):
    has_begun, may_end = threading.Event(), threading.Event()

    def stall(*_, **__):
        has_begun.set()
        may_end.wait(2 * PATIENCE)

    monkeypatch.setattr(site.resque, "status", stall)
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(web.get, "/api/jobs/1")
        assert has_begun.wait(PATIENCE)
        assert web.get("/").status == 200 and not stalled.done()
        may_end.set()


def test_metrics_cover_queues_workers_failures_and_durations(site, web):
    for name in ("Mark", "Mark", "Fail"):
        site.push(name)
    site.drain()
    site.push("Mark", queue=MARKUP, queue_time=1_000_000_000)
    site.redis.sadd("resque:workers", "web1:7:q")
    samples = {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(web.get("/metrics").text)
        for sample in family.samples
    }
    assert all(name.startswith("pyresque_") for name, *_ in samples)
    assert samples["pyresque_queue_age_seconds", MARKUP] > 86400
    assert samples.items() >= {
        (("pyresque_processed_total",), 3),
        (("pyresque_failed_total",), 1),
        (("pyresque_queue_depth", MARKUP), 1),
        (("pyresque_queue_age_seconds", "q"), 0),
        (("pyresque_workers", "idle", "php"), 1),
        (("pyresque_workers", "idle", "python"), 0),
        (("pyresque_runs_total", "Fail", "failed"), 1),
        (("pyresque_run_duration_seconds_bucket", "4294.967296", "Mark"), 2),
        (("pyresque_run_duration_seconds_count", "Mark"), 2),
    }
