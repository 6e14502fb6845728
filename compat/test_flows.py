"""Flows, cancels and replies with an unchanged php-resque on the other side."""

import pytest

from compat.support.php import PhpError
from pyresque import Call, JobFailed, chain, group, job
from pyresque.admin import Admin
from tests.support.waiting import eventually


def test_php_runs_steps_and_members_and_reads_what_came_before(site, php):
    members = group(Call("php", r"Compat\Sign", [n]) for n in range(3))
    flow = chain(Call("q", r"Compat\Mirror", {"a": "é/"}), members, Call("q", r"Compat\Mirror"))
    token = flow.enqueue(client=site.resque)
    site.worker()
    php.worker(QUEUE="php")
    assert site.resque.wait(token, 45) == {"previous": {"total": 3, "complete": 3, "failed": 0}}
    assert site.marks() == [["php", {"0": n, "previous": {"a": "é/"}}] for n in range(3)]
    assert php("status", "get", token) == 4


def test_a_failure_in_php_stops_the_chain_and_its_retry_carries_it_on(site, php):
    fails = Call("php", r"Compat\Fail", {"message": "no"})
    token = chain(fails, Call("q", r"Compat\Sign")).enqueue(client=site.resque)
    site.worker()
    php.drain(QUEUE="php")
    with pytest.raises(JobFailed, match=r"Its job Compat\\Fail \(flow-\S+\) failed: Exception: no"):
        site.resque.wait(token, 45)

    @site.jobs
    def _():
        job(r"Compat\Fail")(lambda message: "mended")

    site.cli("failed", "retry", "--all", "--yes")
    site.drain(QUEUE="php")
    site.reaches(token, 4)
    assert site.marks() == [["python", {"previous": "mended"}]]


@pytest.mark.needs("results")
def test_php_is_told_that_its_step_returned_what_it_could_not_encode(site, php):
    flow = chain(Call("php", r"Compat\NotANumber")).on_failure(Call("php", r"Compat\Sign"))
    token = flow.enqueue(client=site.resque)
    site.worker()
    php.worker(QUEUE="php")
    [[_, told]] = site.marked(1)
    assert "could not encode" in told["previous"]
    assert (php("status", "get", token), len(site.failures())) == (3, 1)


def test_a_cancel_stops_the_job_that_a_php_worker_runs(site, php):
    token = chain(Call("php", r"Compat\Hold"), Call("q", "Mark")).enqueue(client=site.resque)
    php.worker(QUEUE="php")
    site.marked(1)
    assert Admin(site.resque).cancel(token) == 1
    assert (php("status", "get", token), site.resque.size("q")) == (3, 0)
    eventually(lambda: not site.keys("resque:worker:*:php"))


@pytest.mark.needs("blocking pop")
def test_a_stub_enqueues_and_waits_for_the_reply(site, php):
    @site.jobs
    def _():
        @job(r"Python\Ask", queue="q", reply=True)
        def ask(n: int):
            return {"half": 1 / n}

    site.cli("stubs", "php", "--class", r"Python\Ask", "-o", "stubs.php")
    php("load", "stubs.php")
    site.worker()
    assert php(r"Python\Ask::enqueueAndWait", 2) == {"half": 0.5}
    with pytest.raises(PhpError, match="ZeroDivisionError"):
        php(r"Python\Ask::enqueueAndWait", 0)
