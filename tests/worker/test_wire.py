"""What a worker leaves in Redis, as PHP would read it."""

import base64
import json
import re
import signal
import socket
from datetime import datetime

import pytest

from pyresque import current_job, job
from tests.support.marks import mark, wait_at
from tests.support.processes import title
from tests.support.waiting import eventually


def test_a_tracked_job_goes_from_running_to_complete(site):
    token = site.push("Wait", {"value": "a/é"})
    started = site.status(token)["started"]
    worker = site.worker()
    site.marked(1)
    worker_id = f"{socket.gethostname()}:{worker.pid}:q"

    assert site.status(token)["status"] == 2
    assert site.redis.ttl(f"resque:job:{token}:status") == -1
    assert site.redis.smembers("resque:workers") == {worker_id.encode()}
    assert [int(site.redis.get(f"resque:job:{token}:pid"))] == worker.children()
    shown = json.loads(site.redis.get(f"resque:worker:{worker_id}"))
    assert (shown["queue"], shown["payload"]["id"]) == ("q", token)
    assert datetime.fromisoformat(shown["run_at"]).tzinfo
    assert datetime.fromisoformat(site.redis.get(f"resque:worker:{worker_id}:started").decode())

    site.open_gate()
    site.reaches(token, 4)
    status = site.redis.get(f"resque:job:{token}:status").decode()
    assert re.fullmatch(
        rf'{{"status":4,"updated":\d+,"started":{started},"result":"a\\/\\u00e9"}}', status
    )
    assert 86000 < site.redis.ttl(f"resque:job:{token}:status") <= 86400
    assert site.stat("processed") == site.stat(f"processed:{worker_id}") == 1
    assert not site.redis.exists(f"resque:worker:{worker_id}", f"resque:job:{token}:pid")


def test_a_large_payload_is_shown_whole(site):
    site.push("Wait", {"unused": "x" * 100_000})
    [payload] = site.resque.items("q")
    site.worker()
    site.marked(1)
    [worker_id] = site.redis.smembers("resque:workers")
    assert json.loads(site.redis.get(b"resque:worker:" + worker_id))["payload"] == json.loads(
        payload
    )


def test_a_failure_is_recorded_with_the_bytes_of_its_payload(site):
    payload = b'{"class":"Fail","args":[{"n":12345678901234567890, "f":1.0}],"id":"a","x":{}}'
    site.track("a")
    site.push_raw(payload)
    worker = site.drain()

    [failure] = site.failures()
    assert payload in site.redis.lindex("resque:failed", 0)
    assert list(failure) == [
        *("failed_at", "payload", "exception", "error", "backtrace", "worker", "queue")
    ]
    assert (failure["exception"], failure["error"], failure["queue"]) == ("ValueError", "boom", "q")
    assert any("raise ValueError(message)" in line for line in failure["backtrace"])
    assert (site.stat("processed"), site.stat("failed"), site.status("a")["status"]) == (1, 1, 3)
    assert "raise ValueError(message)" in worker.output


def test_an_unknown_class_fails_as_in_php_and_imports_nothing(site):
    @site.module("payloaded.py")
    def _():
        from samples import mark

        mark("imported")

        def run(): ...

    site.push("payloaded.run")
    site.drain()
    [failure] = site.failures()
    assert failure["exception"] == "Resque_Exception"
    assert failure["error"] == "Could not find job class payloaded.run."
    assert site.marks() == []


def test_a_stopped_worker_leaves_only_counters_and_history(site):
    site.push("Mark", track=False)
    site.drain()
    kept = (
        "stat:processed",
        "queues",
        "pyresque:1:(history|classes|timings:Mark|trend:.*|late:.*)",
    )
    assert site.marks() == [None]
    assert [k for k in site.keys("*") if not re.fullmatch(f"resque:({'|'.join(kept)})", k)] == []


def test_payloads_of_every_version_and_every_kind_of_id_run(site):
    ids = {
        '"v12"': "v12",
        '"v2017","queue_time":1.5': "v2017",
        '"p","prefix":"0","queue_time":1.5': "p",
        '"t","prefix":"x"': "x_t",
        "9007199254740993": "9007199254740993",
        r'"a\/\u00e9"': "a/é",
    }
    for tail, name in ids.items():
        site.track(name)
        site.push_raw(f'{{"class":"Mark","args":[{{"id":"inner"}}],"id":{tail}}}')
    site.track("inner")
    site.push_raw('{"class":"Mark","args":[{"a":1,"id":"inner"}]}')
    site.drain()

    assert site.stat("processed") == len(ids) + 1
    assert [site.status(name)["status"] for name in ids.values()] == [4] * len(ids)
    assert site.status("inner")["status"] == 1
    assert site.keys("*:pid") == []


@pytest.mark.parametrize("prefix", ["app", "app:"])
def test_prefixes_apply_as_in_php(site, prefix):
    site.redis.set("app:job:t_ID:status", '{"status":1,"updated":5}')
    site.redis.rpush("app:queue:q", '{"class":"Wait","args":[null],"id":"ID","prefix":"t"}')
    site.worker(PREFIX=prefix)
    site.marked(1)
    assert json.loads(site.redis.get("app:job:t_ID:status"))["status"] == 2
    assert site.redis.exists("app:job:ID:pid")
    assert site.keys("resque:*") == []


def test_a_class_is_found_however_php_spells_it(site):
    @site.jobs
    def _():
        @job(r"App\Mail")
        def mail():
            mark("sent")

    for name in (r"App\Mail", r"\App\Mail", r"app\mail"):
        site.push(name)
    site.drain()
    assert site.marks() == ["sent"] * 3


@pytest.mark.parametrize("concurrency", [1, 8])
def test_what_is_not_a_job_is_kept_in_a_record_that_php_can_read(site, concurrency):
    def nested(levels):
        return b'{"class":"Fail","args":%b}' % (b"[" * levels + b"]" * levels)

    bad = [b"", b"null", b"[]", b'{"class":', b"\xff", b'{"class":"Mark","x":NaN}', b'{"class":7}']
    bad += [b'{"class":"Mark","x":"\\ud800"}', nested(510), nested(511), nested(100_000)]
    site.push_raw(*bad)
    good = site.push("Mark")
    site.drain(CONCURRENCY=concurrency)

    kept = [base64.b64decode(f["payload"]["args"][0]["raw_base64"]) for f in site.failures()]
    assert sorted(kept) == sorted(bad)
    assert site.status(good)["status"] == 4


def test_a_payload_past_the_limit_fails_and_is_kept(site):
    token = site.push("Mark", {"value": "x" * 2000})
    raw = site.redis.lindex("resque:queue:q", 0)
    site.drain(MAX_PAYLOAD="1K")
    [failure] = site.failures()
    assert "MAX_PAYLOAD" in failure["error"]
    assert base64.b64decode(failure["payload"]["args"][0]["raw_base64"]) == raw
    assert (site.marks(), site.status(token)["status"]) == ([], 3)


def test_what_php_could_not_read_never_reaches_a_record(site):
    @site.jobs
    def _():
        @job("Odd")
        def odd(which):
            return {"nan": float("nan"), "bytes": b"x", "object": object()}[which]

        @job("Surrogate")
        def surrogate():
            raise OSError("bad \udcff name")

    tokens = [site.push("Odd", {"which": which}) for which in ("nan", "bytes", "object")]
    site.push("Surrogate")
    worker = site.drain()

    assert [(s["status"], s["result"]) for s in map(site.status, tokens)] == [(3, None)] * 3
    assert worker.output.count("result cannot be stored") == 3
    assert [failure["error"] for failure in site.failures()] == [r"bad \udcff name"]


@pytest.mark.cold_start
def test_the_title_suits_php_and_ruby(site):
    worker = site.idle_worker(QUEUE="high,low")
    assert re.fullmatch(r"pyresque-\d\S* \(high,low\): Waiting", title(worker.pid))


def test_a_worker_that_someone_unregistered_registers_again(site):
    site.push("Wait")
    site.worker()
    site.marked(1)
    before = site.keys("resque:worker*")
    site.redis.delete(*before)
    eventually(lambda: site.keys("resque:worker*") == before)


def test_a_starting_worker_prunes_only_dead_workers_of_its_host(site):
    ended = site.start("true")
    ended.finish()
    host, running = socket.gethostname(), site.start("sleep", "60")
    dead, kept = f"{host}:{ended.pid}:a:b", {f"{host}:{running.pid}:q", f"far:{ended.pid}:q", "odd"}
    site.redis.sadd("resque:workers", dead, *kept)
    site.track("x")
    site.redis.set(
        f"resque:worker:{dead}", '{"queue":"a:b","run_at":"","payload":{"class":"A","id":"x"}}'
    )
    site.drain()

    assert {member.decode() for member in site.redis.smembers("resque:workers")} == kept
    [failure] = site.failures()
    assert (failure["payload"], failure["worker"]) == ({"class": "A", "id": "x"}, dead)
    assert (failure["queue"], site.status("x")["status"]) == ("a:b", 3)
    assert site.keys("resque:worker:*") == []


class TestTheStatusThatPhpWritesAfterItsPush:
    @pytest.mark.parametrize("fields", [{}, {"queue_time": 1000.5}, {"queue_time": 9e9}])
    def test_gets_the_result_of_a_job_that_has_finished(self, site, fields):
        site.idle_worker()
        token = site.push("Mark", {"value": 7}, track=False, **fields)
        eventually(lambda: site.stat("processed"))
        site.track(token)
        assert site.reaches(token, 4) == 7
        assert site.redis.ttl(f"resque:job:{token}:status") > 0

    def test_shows_the_progress_of_a_job_that_is_running(self, site):
        @site.jobs
        def _():
            @job("Slow")
            def slow():
                current_job().progress({"done": 1})
                mark(1)
                wait_at()

        site.worker()
        token = site.push("Slow", track=False)
        site.marked(1)
        site.track(token)
        assert site.reaches(token, 2) == {"done": 1}

    def test_is_put_right_by_the_next_worker_after_a_crash(self, site):
        worker = site.idle_worker()
        token = site.push("Fail", track=False)
        eventually(site.failures)
        worker.send_signal(signal.SIGKILL)
        worker.finish()
        site.track(token)
        site.drain()
        assert site.status(token)["status"] == 3

    @pytest.mark.parametrize("concurrency", [1, 20])
    def test_ends_up_right_in_every_race(self, site, concurrency):
        site.idle_worker(CONCURRENCY=concurrency)
        tokens = []
        for number in range(700):
            tokens.append(site.push("Echo", [number], track=False))
            site.track(tokens[-1])
        assert [site.reaches(token, 4) for token in tokens] == [[n] for n in range(700)]

    def test_is_never_created_by_a_worker(self, site):
        site.push("Mark", track=False)
        site.push("Fail", track=False)
        site.drain()
        assert (site.stat("processed"), site.keys("resque:job:*")) == (2, [])

    def test_costs_an_old_backlog_no_notes(self, site):
        old = '{"class":"Pid","args":[null],"id":"j%d","prefix":"","queue_time":1000.5}'
        site.push_raw(*(old % number for number in range(500)))
        site.push("Wait", queue_time=1000.5)
        site.push_raw(*(old % number for number in range(1000)))
        site.worker()
        site.marked(1)
        assert site.keys("*late:*") == []


def test_a_long_job_after_many_short_ones_still_shows_its_pid_and_its_worker(site):
    site.push_raw(*(json.dumps({"class": "Pid", "id": str(n + 1)}) for n in range(3000)))
    token = site.push("Wait")
    worker = site.worker()
    site.marked(1)
    eventually(lambda: site.keys("*:pid") == [f"resque:job:{token}:pid"])
    assert [int(site.redis.get(f"resque:job:{token}:pid"))] == worker.children()
    [shown] = site.keys("resque:worker:*:q")
    assert json.loads(site.redis.get(shown))["payload"]["id"] == token

    site.open_gate()
    site.reaches(token, 4)
    assert site.keys("*:pid") + site.keys("resque:worker:*:q") == []
