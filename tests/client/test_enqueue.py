import asyncio
import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from pyresque import (
    AsyncResque,
    DontCreate,
    JobFailed,
    NotTracked,
    RedisUnavailable,
    Resque,
    State,
    UnreadableValue,
    hooks,
    job,
)
from pyresque.store.redis.local import free_port
from tests.support.waiting import eventually

LATER = 4_000_000_000


def queued(site, queue="q"):
    return [json.loads(item) for item in site.resque.items(queue)]


def test_a_tracked_job_has_phps_bytes_and_takes_one_command(site):
    site.resque.enqueue("warm", "Up")
    site.redis.config_resetstat()
    token = site.resque.enqueue("q", r"App\X", {"p": "a/é"}, track=True, status_prefix="t")

    assert site.calls("evalsha") == 1
    assert re.fullmatch(
        re.escape(r'{"class":"App\\X","args":[{"p":"a\/\u00e9"}],')
        + rf'"id":"{token}","prefix":"t","queue_time":\d+\.\d+}}',
        site.resque.items("q")[0].decode(),
    )
    assert (site.resque.queues(), site.resque.size("q")) == (["q", "warm"], 1)
    assert site.resque.status(token) is None
    assert site.resque.status(token, prefix="t").state is State.WAITING
    site.resque.stop_tracking(token, prefix="t")
    assert site.keys("resque:job:*") == []


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (float("nan"), "JSON has no nan"),
        ("\ud800", "lone surrogate"),
        (b"x", "JSON has no bytes"),
        (object(), "no form for object"),
        ({(1, 2): 3}, "a key must be"),
        (nested(507), "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_value_that_php_could_not_read_is_named_and_nothing_is_written(site, value, words):
    with pytest.raises(UnreadableValue, match=rf"args\['a'\]\[1\].*{words}"):
        site.resque.enqueue_many("q", "X", [{}, {"a": [0, value]}], track=True)
    assert site.keys() == []


def test_subclasses_paths_and_models_are_sent_as_plain_values(site):
    class Model:
        def model_dump(self, mode, by_alias):
            return {"x": 1}

    text, real, whole = (type("Sub", (type(v),), {})(v) for v in ("a", 1.5, 2))
    site.resque.enqueue("q", "X", {text: [text, real, whole, Path("p"), Model()]})
    assert b'"args":[{"a":["a",1.5,2,"p",{"x":1}]}]' in site.resque.items("q")[0]


def test_enqueue_many_keeps_the_order_across_batches(site):
    ids = site.resque.enqueue_many("q", "X", ([n] for n in range(2500)), track=True)
    assert [(job["id"], job["args"]) for job in queued(site)] == [
        (job_id, [[n]]) for n, job_id in enumerate(ids)
    ]
    assert len(site.keys("*:status")) == 2500


def test_a_time_is_a_number_an_aware_datetime_or_a_timedelta(site):
    resque = site.resque
    assert resque.enqueue_at(LATER, "q", "X", {"p": "a/b"}) is None
    resque.enqueue_at(datetime.fromtimestamp(LATER, UTC), "q", "X")
    before = time.time()
    resque.enqueue_in(timedelta(hours=1), "q", "X")

    assert site.redis.lrange(f"resque:delayed:{LATER}", 0, -1) == [
        rb'{"class":"X","args":[{"p":"a\/b"}],"queue":"q"}',
        b'{"class":"X","args":[[]],"queue":"q"}',
    ]
    (member, soon), later = site.redis.zrange(
        "resque:delayed_queue_schedule", 0, -1, withscores=True
    )
    assert before + 3599.99 <= soon == int(member) <= time.time() + 3601
    assert later == (b"%d" % LATER, LATER)
    for wrong in (datetime(2030, 1, 1), LATER * 1000, float("nan")):
        with pytest.raises(ValueError, match=r"time zone|out of range"):
            resque.enqueue_at(wrong, "q", "X")


def test_a_job_that_is_already_due_goes_straight_to_its_queue(site):
    ids = [site.resque.enqueue_at(1000, "q", "X"), site.resque.enqueue_in(0, "q", "X")]
    assert [job["id"] for job in queued(site)] == ids
    assert site.keys("*delayed*") == []


def test_remove_delayed_takes_equal_jobs_from_one_timestamp_or_all(site):
    for second in range(250):
        site.resque.enqueue_at(LATER + second, "q", "X", {"a": 1})
    site.resque.enqueue_at(LATER, "q", "X", {"a": 2})
    assert site.resque.remove_delayed("q", "X", {"a": 1}, at=LATER + 1) == 1
    assert site.resque.remove_delayed("q", "X", {"a": 1}) == 249
    assert site.redis.zrange("resque:delayed_queue_schedule", 0, -1) == [b"%d" % LATER]


def test_the_bundles_form_wraps_the_class_and_carries_the_strategy(site):
    site.resque.enqueue("q", r"\App\X", {"a": 1}, bundle={"kernel.debug": False}, retry=[0, 5])
    [job] = queued(site)
    assert job["class"] == r"ResqueBundle\Resque\Job"
    assert list(job["args"][0].items()) == [
        *[("a", 1), ("kernel.debug", False)],
        *[("resque.retry_strategy", [0, 5]), ("resque.jobclass", r"App\X")],
    ]


def test_dequeue_takes_only_what_matches_and_its_status(site):
    jobs = [("A", {"x": 1, "y": 2}), ("B", None), ("A", {"x": 1}), ("C", None), ("B", [1])]
    ids = [site.resque.enqueue("q", *job, track=True) for job in jobs]
    site.push_raw(b"\xff")
    assert site.resque.dequeue("q", "a", args={"y": 2, "x": 1}) == 1
    assert site.resque.dequeue("q", "A", id=ids[3]) == 0
    assert site.resque.dequeue("q", "B") == 2
    assert site.resque.dequeue("q", id=ids[3]) == 1
    assert [site.resque.status(job_id) is not None for job_id in ids] == [0, 0, 1, 0, 0]
    assert (site.resque.dequeue("q"), site.resque.queues()) == (2, ["q"])
    assert (site.resque.remove_queue("q"), site.keys()) == (0, [])


def test_beside_a_worker_a_job_is_dequeued_or_run_and_the_order_holds(site):
    @site.jobs
    def _():
        from samples import mark_value

        job("Other")(mark_value)

    for start in range(0, 12_000, 20):
        site.resque.enqueue_many("q", "Mark", ([n] for n in range(start, start + 10)))
        site.resque.enqueue_many("q", "Other", ([n] for n in range(start + 10, start + 20)))
    worker = site.worker(BURST=1)
    site.marked(1)
    removed = site.resque.dequeue("q", "Other")
    assert not any(job["class"] == "Other" for job in queued(site))
    assert worker.finish() == 0
    marks = site.marks()
    assert (marks, len(marks) + removed) == (sorted(set(marks)), 12_000)
    assert sum(n % 20 < 10 for n in marks) == 6000


def test_wait_gives_the_result_or_says_why_not(site):
    done, failing = (site.resque.enqueue("q", name, [[7]], track=True) for name in ("Mark", "Fail"))
    with pytest.raises(TimeoutError):
        site.resque.wait(done, 0.01)
    site.worker()
    assert site.resque.wait(done, 60) == [7]
    with pytest.raises(JobFailed):
        site.resque.wait(failing, 60)
    with pytest.raises(NotTracked):
        site.resque.wait("nobody")


def test_the_asyncio_client_does_the_same(site):
    async def square(resque, n):
        return await resque.wait(await resque.enqueue("q", "Mark", [n * n], track=True), 60)

    async def main():
        resque = AsyncResque(site.env["REDIS_BACKEND"])
        return await asyncio.gather(*(square(resque, n) for n in range(50)))

    site.worker()
    assert asyncio.run(main()) == [n * n for n in range(50)]


def test_an_async_job_can_enqueue_another_by_its_handler(site):
    @site.jobs
    def _():
        from samples import mark_value

        @job("Chain")
        async def chain():
            await mark_value.using(queue="q").enqueue_async("next")

    site.push("Chain")
    site.drain()
    assert site.marks() == ["next"]


def test_hooks_see_each_enqueue_and_may_cancel_it(site, monkeypatch):
    seen = []

    def veto(job):
        if job.args == ["no"]:
            raise DontCreate

    monkeypatch.setattr(hooks.before_enqueue, "listeners", [veto])
    monkeypatch.setattr(hooks.after_enqueue, "listeners", [lambda job: seen.append(job.id)])
    monkeypatch.setattr(hooks.after_schedule, "listeners", [lambda job: seen.append(job.at)])
    refused, accepted = site.resque.enqueue_many("q", "X", [["no"], ["yes"]])
    site.resque.enqueue_at(LATER, "q", "X")
    assert (refused, seen, site.resque.size("q")) == (None, [accepted, LATER], 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_one_client_serves_threads_and_forks(site):
    def enqueue_and_check(_):
        for _ in range(100):
            assert site.resque.status(site.resque.enqueue("q", "X", track=True)).state == 1
            assert site.resque.size("empty") == 0

    site.resque.queues()
    if (child := os.fork()) == 0:
        try:
            enqueue_and_check(0)
        finally:
            os._exit(0)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(enqueue_and_check, range(4)))
    os.waitpid(child, 0)
    assert len({job["id"] for job in queued(site)}) == 500


def test_a_connection_that_redis_closed_is_replaced_and_no_redis_is_an_error(site):
    site.resque.enqueue("q", "X")
    site.redis.client_kill_filter(_type="normal", skipme=True)
    eventually(lambda: len(site.redis.client_list()) == 1)
    site.resque.enqueue("q", "X")
    assert site.resque.size("q") == 2
    with pytest.raises(RedisUnavailable):
        Resque(f"127.0.0.1:{free_port()}").enqueue("q", "X")


def test_a_handler_enqueues_itself_with_options_apart_from_arguments(site, pytestconfig):
    script = site.start("python", pytestconfig.rootpath / "tests/release/typed_app.py")
    assert script.finish() == 1
    assert "TypeError: missing a required argument: 'path'" in script.output
    assert [job["args"] for job in queued(site, "images")] == [[{"path": "a.png", "delay": 5}]]
    assert [job["args"] for job in queued(site)] == [[{"path": "b.png"}], [{"user_id": 1}]]
    assert len(site.keys("*:status")) == len(site.keys("resque:delayed:*")) == 1
