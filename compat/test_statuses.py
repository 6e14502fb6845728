"""PHP's `Resque_Job_Status` and `Resque_Job_PID` read what our worker writes."""

import pytest

from compat.support.scenario import RICH
from tests.support.waiting import eventually


def test_a_status_that_php_writes_after_its_push_ends_up_complete(site, php):
    site.idle_worker()
    tokens = php("enqueue_tracked", "q", r"Compat\Mirror", 400)
    eventually(lambda: all(php("status", "get", token) == 4 for token in tokens))
    assert [site.status(token)["result"] for token in tokens] == [{"n": n} for n in range(400)]
    assert site.stat("processed") == 400


def test_so_does_one_that_php_writes_after_the_job_has_ended(site, php):
    site.idle_worker()
    token = php.enqueue(r"Compat\Fail", {"message": "early"}, track=False)
    eventually(site.failures)
    php("Resque_Job_Status::create", token)
    eventually(lambda: php("status", "get", token) == 3)
    assert site.redis.ttl(f"resque:job:{token}:status") > 0


@pytest.mark.needs("results")
@pytest.mark.parametrize("prefix", ["", "tenant"])
def test_php_follows_a_job_through_its_progress_to_its_result(site, php, prefix):
    def seen():
        status = [php("status", part, token, prefix) for part in ("get", "result", "started")]
        return *status, php("Resque_Job_PID::get", token)

    token = php.enqueue(r"Compat\Hold", {"progress": RICH}, prefix=prefix)
    started = php("status", "started", token, prefix)
    assert seen() == (1, None, started, 0)
    worker = site.worker()
    eventually(lambda: php("status", "result", token, prefix))
    assert seen() == (2, RICH, started, *worker.children())

    site.open_gate()
    eventually(lambda: php("status", "get", token, prefix) == 4)
    assert seen() == (4, "released", started, 0)


@pytest.mark.needs("results")
def test_python_gets_the_result_of_a_php_job(site, php):
    token = site.resque.enqueue("q", r"Compat\Mirror", RICH, track=True, status_prefix="tenant")
    php.drain()
    assert site.resque.wait(token, 0, prefix="tenant") == RICH


def test_tracking_that_php_stops_midway_stays_stopped(site, php):
    token = php.enqueue(r"Compat\Hold")
    worker = site.worker(BURST=1)
    site.marked(1)
    php("status", "stop", token)
    site.open_gate()
    assert worker.finish() == 0
    assert php("status", "isTracking", token) is False


def test_php_sees_that_python_stopped_tracking(site, php):
    token = php.enqueue(r"Compat\Mirror")
    site.resque.stop_tracking(token)
    assert php("status", "get", token) is False


def test_a_job_that_php_recreates_runs_and_is_tracked(site, php):
    site.resque.enqueue("q", r"Compat\Sign", {"a": 1}, track=True)
    token = php("recreate", "q")
    site.drain()
    # 1.2 wraps the arguments once more, for its own worker too.
    assert site.marks() == [["python", [{"a": 1}] if php.version == "1.2" else {"a": 1}]]
    assert php("status", "get", token) == 4
