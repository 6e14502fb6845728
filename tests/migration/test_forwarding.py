"""FORWARD_UNKNOWN."""

import pytest

from tests.support.migration import bundled, payload

FORWARD = {"FORWARD_UNKNOWN": "{queue}_php"}
modes = pytest.mark.parametrize("concurrency", [1, 300])


@modes
def test_unknown_classes_are_passed_on_with_their_bytes_and_order(site, concurrency):
    odd = b'{ "args":[{"n":12345678901234567890,"e":[],"u":"\\u00e9\\/"}], "class":"Odd","x":1}'
    foreign = [odd, bundled(r"App\Mail", 0), *(payload("Other", n) for n in range(450))]
    ours = [payload("\\MARK", "a"), bundled("Mark", "b"), *(payload("Mark", n) for n in range(250))]
    site.track("id7000")
    foreign.append(payload("Other", 7000))
    site.push_raw(*foreign[:2], *ours[:2], *foreign[2:-1], b"\xff", *ours[2:], foreign[-1])
    site.push_raw(payload("Other", "low"), queue="50%")

    site.drain(QUEUE="q,50%", CONCURRENCY=concurrency, **FORWARD)

    assert site.resque.items("q_php") == foreign
    assert site.resque.items("50%_php") == [payload("Other", "low")]
    assert sorted(site.marks(), key=str) == sorted(["a", "b", *range(250)], key=str)
    assert [failure["exception"] for failure in site.failures()] == ["pyresque.InvalidPayload"]
    assert (site.stat("processed"), site.status("id7000")["status"]) == (253, 1)
    assert site.redis.smembers("resque:pyresque:1:routes") == {b"1:qq_php", b"3:50%50%_php"}
    assert "q_php" in site.resque.queues()


@modes
def test_an_idle_worker_wakes_to_pass_a_job_on_even_when_redis_is_full(site, concurrency):
    site.idle_worker(CONCURRENCY=concurrency, **FORWARD)
    with site.redis.pipeline() as both:
        both.rpush("resque:queue:q", payload("Other", 1), payload("Mark", 2))
        both.config_set("maxmemory", 1).execute()
    assert site.marked(1) == [2]
    assert site.resque.items("q_php") == [payload("Other", 1)]


def test_a_job_that_cannot_be_passed_on_fails_and_holds_up_nothing(site):
    site.redis.set("resque:queue:q_php", "no list")
    site.push_raw(payload("Other", 1), payload("Mark", 2))
    assert "queue:q_php: WRONGTYPE" in site.drain(**FORWARD).output
    assert site.marks() == [2]
    assert [failure["payload"]["id"] for failure in site.failures()] == ["id1"]


def test_a_worker_that_would_forward_to_itself_does_not_start(site):
    worker = site.worker(QUEUE="*", **FORWARD)
    assert worker.finish() != 0
    assert "would loop" in worker.output


def test_a_job_that_slips_in_just_before_the_fetch_is_passed_on_too(site):
    @site.jobs
    def _():
        from pyresque.store.fetch import FetchScripts

        forward = FetchScripts._forward
        FetchScripts._forward = lambda self, to, _want, queues: forward(self, to, 0, queues)

    site.track("id1")
    site.push_raw(payload("Other", 1), payload("Mark", 2))
    site.drain(**FORWARD)
    assert (site.resque.items("q_php"), site.marks()) == ([payload("Other", 1)], [2])
    assert (site.status("id1")["status"], site.stat("processed")) == (1, 1)
    assert site.keys("*:pid") == []
