"""A flow goes on for as long as it likes, in memory that is in proportion to its own data."""

import functools
import itertools

import pytest

from pyresque import Call, JobFailed, StoreError, chain, group, hooks, job
from pyresque.flows import staging
from tests.flows.tools import build, counts, flow_jobs, flow_keys
from tests.support.marks import mark
from tests.support.records import OWN
from tests.support.source import paste
from tests.support.waiting import eventually

MB = 1 << 20


def fields(site):
    return sum(site.redis.hlen(key) for key in site.keys(OWN + "flow:*"))


@pytest.mark.parametrize(
    "rest",
    [
        "page.prepare(n + 1)",
        "chain(row.prepare(n), group([row.prepare(n)]), page.prepare(n + 1))",
        "chain(row.prepare(n), page.prepare(n + 1)).on_failure(told.prepare('once'))",
    ],
)
def test_a_job_may_return_its_own_continuation_for_ever(site, rest):
    site.jobs(flow_jobs)

    @site.more_jobs
    def _():
        from pathlib import Path

        @job("Page", queue="q")
        def page(n: int):
            return paste(rest) if n < 200 else len(Path("mended").read_text())

    token = site.push("Page", {"n": 1})
    site.drain()
    assert (site.status(token)["status"], len(site.marks())) == (3, int("on_failure" in rest))
    assert fields(site) < 30
    site.write("mended", "abc")
    site.cli("flows", "retry", token, "--yes")
    site.drain()
    assert (site.resque.wait(token), flow_keys(site)) == (3, [])


def test_real_nesting_has_a_limit_which_no_retry_meets_again(site):
    site.jobs(flow_jobs)

    @site.more_jobs
    def _():
        from jobs import row

        @job("Deeper", queue="q", retry=[0, 0])
        def deeper():
            mark("ran")
            return chain(deeper.prepare(), row.prepare(1))

    token = site.push("Deeper")
    site.drain()
    with pytest.raises(JobFailed, match="nest 50 deep"):
        site.resque.wait(token)
    assert len(site.marks()) == 51


def test_a_chain_that_a_loop_has_built_is_flat_and_forgets_its_past_steps(site):
    site.jobs(flow_jobs)
    steps = [*[Call("q", "Add", {"n": 1})] * 1500, Call("later", "Previous")]
    token = functools.reduce(chain, steps).enqueue(client=site.resque)
    site.drain()
    assert fields(site) < 50
    site.drain(QUEUE="later")
    assert site.resque.wait(token) == 1500


def test_any_number_of_steps_in_a_row_may_be_vetoed(site):
    site.jobs(flow_jobs)

    @site.more_jobs
    def _():
        hooks.before_enqueue(lambda new: new.class_name == "Vetoed" and exec("raise DontCreate"))

    token = build(site, "chain(row.prepare(1), *[Call('q', 'Vetoed')] * 25_000, row.prepare(2))")
    site.drain()
    assert (site.resque.wait(token, 0), flow_keys(site)) == (2, [])


@pytest.mark.parametrize("ending", ["raise KeyError", "os._exit(9)", "time.sleep(60)"])
def test_nothing_stays_of_a_flow_that_was_only_half_written(site, ending):
    site.jobs(flow_jobs)

    @site.more_jobs
    def _():
        from jobs import row

        @job("Half", queue="q", timeout=1)
        def half():
            def rows():
                yield from map(row.prepare, range(2000))
                paste(ending)

            return group(rows())

    site.worker(CONCURRENCY=2)
    site.reaches(site.push("Half"), 3)  # first, as its exit would interrupt a job beside it
    site.reaches(build(site, "chain(half.prepare(), row.prepare(1))"), 3)
    eventually(lambda: not site.keys(OWN + "flows:staged"))
    assert (len(site.keys(OWN + "flow:*")), fields(site) < 30) == (1, True)
    assert site.redis.hexists(site.keys(OWN + "flow:*")[0], "c1x0-2")


def test_an_endless_group_is_refused(site, monkeypatch):
    monkeypatch.setattr(staging, "MOST_PARTS", 2000)
    with pytest.raises(ValueError, match="2,000 parts at most"):
        group(itertools.repeat(Call("q", "A"))).enqueue(client=site.resque)
    assert site.keys() == []


def test_a_flow_that_redis_has_no_room_for_is_refused_before_it_is_full(site):
    site.redis.config_set("maxmemory", 20 * MB)
    with pytest.raises(StoreError, match="maxmemory"):
        group([Call("q", "A", ["x" * 10_000])] * 3000).enqueue(client=site.resque)
    assert (site.keys(), site.redis.info()["used_memory_peak"] < 16 * MB) == ([], True)


@pytest.mark.parametrize(("maxmemory", "most"), [(0, 30 * MB), (14 * MB, 14 * MB)])
def test_a_large_result_is_copied_only_for_the_members_that_redis_has_room_for(
    site, maxmemory, most
):
    site.jobs(flow_jobs)

    @site.more_jobs
    def _():
        job("Large")(lambda: "x" * 200_000)
        size = job("Size", queue="later")(lambda previous=None: len(previous))  # noqa: F841

    site.redis.config_set("maxmemory", maxmemory)
    members = "[size.prepare(), chain(size.prepare()), group([size.prepare()])] * 150"
    token = build(site, f"chain(Call('q', 'Large'), group({members}, collect=True))")
    site.worker()
    eventually(lambda: site.resque.size("later") and not site.keys(OWN + "flows:launching"))
    assert 10 < site.resque.size("later") < 100
    assert site.redis.info()["used_memory"] < most
    site.drain(QUEUE="later")
    assert site.resque.wait(token)["results"] == [200_000, 200_000, counts(1, 1)] * 150
