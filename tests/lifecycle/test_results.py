"""A token never reads complete with a result that was dropped."""

import json

import pytest

from pyresque import JobFailed, job
from tests.support.marks import mark
from tests.support.records import OWN
from tests.support.waiting import eventually


def app_jobs():
    mark_later = job("Later", queue="q")(lambda: mark("later"))  # noqa: F841
    for name, options in {"Return": {}, "Ask": {"reply": True}, "Calm": {"debounce": 0.1}}.items():
        job(name, retry=[0], **options)(lambda source: mark("ran") or eval(source))
    job("Many", batch=5, retry=[0])(lambda items: [mark("ran") or eval(x["source"]) for x in items])


NAN = {"source": "{'a': 1, 'b': float('nan')}"}


@pytest.fixture
def site(site):
    site.jobs(app_jobs)
    return site


def test_whoever_would_read_such_a_result_is_told_why_there_is_none(site):
    tokens = [site.push(name, NAN) for name in ("Return", "Many", "Calm", "Calm")]
    late, ask = site.push("Return", NAN, track=False), site.push("Ask", NAN, track=False)
    site.worker()
    site.marked(5)
    eventually(lambda: site.stat("processed") == 5)
    site.track(late)
    for token in (*tokens, late):
        with pytest.raises(JobFailed, match=r"result cannot be stored.*\bb\b"):
            site.resque.wait(token, 45)
    reply = json.loads(site.redis.lpop(f"resque:pyresque:reply:{ask}"))
    assert (reply["status"], "cannot be stored" in reply["reason"]) == (3, True)
    assert (len(site.marks()), site.failures()) == (5, [])


def test_a_result_that_was_dropped_while_it_waited_for_its_status_reads_failed(site):
    token = site.push("Return", {"source": "'x' * 1000"}, track=False)
    site.drain()
    site.redis.delete(*site.keys(OWN + "late:result:*"))
    site.track(token)
    site.worker()
    with pytest.raises(JobFailed, match="dropped"):
        site.resque.wait(token, 45)


def test_jobs_that_are_returned_in_a_list_fail_it_once_and_name_group(site):
    sources = ["[mark_later.prepare()] * 2", "{1: mark_later.prepare()}"]
    sources += ["(mark_later.prepare() for _ in 'ab')", "map(lambda _: mark_later.prepare(), 'ab')"]
    for source in sources:
        site.push("Return", {"source": source}, track=False)
    site.push("Many", {"source": sources[0]}, track=False)
    site.drain()
    failures = [(one["exception"], "group(" in one["error"]) for one in site.failures()]
    assert (failures, site.marks()) == ([("pyresque.InvalidResult", True)] * 5, ["ran"] * 5)
