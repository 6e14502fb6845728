"""ResqueBundle's own classes and worker, beside pyresque."""

import socket
import time

import pytest

from compat.support.delayed import BUNDLED, KERNEL, STRATEGY
from tests.support.migration import WRAPPER
from tests.support.waiting import eventually

pytestmark = pytest.mark.needs("bundle")


def test_queue_reads_our_jobs_and_enqueue_once_knows_them(site, php):
    site.resque.enqueue("q", "BundledJob", BUNDLED, bundle=KERNEL, retry=STRATEGY)
    php("bundle", "enqueueOnce", [], BUNDLED, KERNEL, STRATEGY)
    args = {**BUNDLED, **KERNEL, "resque.retry_strategy": STRATEGY, "resque.jobclass": "BundledJob"}
    assert php("bundle_queues") == [{"name": "q", "size": 1, "jobs": [[WRAPPER, args]]}]


def test_worker_reads_our_worker_and_stops_it(site, php):
    php.enqueue(r"Compat\Fail", {"message": "no"})
    php.enqueue(r"Compat\Mirror")
    token = php.enqueue(r"Compat\Hold")
    began = int(time.time())
    worker = site.worker(QUEUE="q,mail:low")
    site.marked(1)
    worker_id = f"{socket.gethostname()}:{worker.pid}:q,mail:low"

    php("bundle_service", "pruneDeadWorkers")
    [seen] = php("bundle_workers")
    assert began <= seen.pop("since") <= time.time()
    assert seen == {
        "id": worker_id,
        "queues": ["q", "mail:low"],
        "processed": 2,
        "failed": 1,
        "job": token,
    }

    assert php("bundle_stop_worker", worker_id)
    site.open_gate()
    assert worker.finish() == 0
    assert (php("bundle_workers"), php("status", "get", token)) == ([], 4)


def test_failed_job_reads_every_kind_of_failure_and_the_bundle_retries_them(site, php):
    began = int(time.time())
    php("bundle", "enqueue", [], BUNDLED, KERNEL, [])
    crashed = php.enqueue(r"Compat\Crash")
    site.push_raw(b"\xff")
    worker = site.drain()

    thrown, dirty, garbage = failures = php("bundle_failures")
    for failure in failures:
        assert began <= failure["at"] <= time.time()
        assert failure["worker"] == f"{socket.gethostname()}:{worker.pid}:q"
        assert failure["queue"] == "q"
    assert (thrown["name"], thrown["exception"], thrown["error"]) == (WRAPPER, "Exception", "again")
    assert 'raise Exception("again")' in thrown["backtrace"]
    assert (dirty["id"], dirty["exception"]) == (crashed, "Resque_Job_DirtyExitException")
    assert garbage["args"] == {"raw_base64": "/w=="}

    assert php("bundle_service", "retryFailedJobs") == 3
    site.drain()
    assert site.marks() == [["python", 0]] * 2


@pytest.mark.parametrize("sides", [["php", "python"] * 2, ["python", "php"] * 2], ids="-".join)
def test_a_retry_count_is_carried_from_one_kind_of_worker_to_the_other(site, php, sides):
    site.scheduler()
    php("bundle", "enqueue", [], BUNDLED, KERNEL, [1, 0, 0])
    for attempt, side in enumerate(sides):
        # The job behind it ties each worker up after one attempt, leaving the retry to the next.
        eventually(lambda: site.resque.size("q") == 1)
        site.resque.enqueue("q", r"Compat\Hold")
        php.bundle_worker() if side == "php" else site.worker()
        assert site.marked(2 * attempt + 2)[-2:] == [[side, attempt], "holding"]

    assert (site.resque.size("q"), site.keys("resque:delayed*")) == (0, [])
    # The bundle records each of its failed attempts, and pyresque only a last one.
    recorded = [f["payload"]["args"][0].get("resque.retry_attempt", 0) for f in site.failures()]
    assert recorded == ([0, 2, 3] if sides[0] == "php" else [1, 3])
