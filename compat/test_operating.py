"""An operator's view of real PHP workers, on this host and on a second one."""

import psutil
import pytest

from compat.support.php import PHP, PROGRAMS
from pyresque.admin import Admin, CancelUnconfirmed
from pyresque.process.php_processes import Unreachable
from tests.support.hosts import NAME, second_host
from tests.support.waiting import eventually


@pytest.fixture
def host(site, php):
    with second_host(site) as host:
        yield host


def holding_on(host, site, php):
    """Starts a PHP worker there, and returns its id and that of the job that it runs."""
    token = php.enqueue(r"Compat\Hold")
    host.start(*PHP, PROGRAMS / "resque-worker.php", **php.env)
    site.marked(1)
    [listed] = Admin(site.resque).workers.all()
    assert (listed.host, listed.language, listed.state) == (NAME, "php", "working")
    return listed.id, token


def test_a_worker_of_this_host_reads_paused_and_then_dead(site, php):
    workers, process = Admin(site.resque).workers, php.idle_worker()
    [listed] = workers.all()
    assert not workers.forget(listed.id)
    workers.tell(listed.id, "pause")
    if php.version != "1.2":  # which sets no process title
        eventually(lambda: workers.all()[0].state == "paused")
    process.kill()
    process.wait()
    assert (workers.all()[0].state, Admin(site.resque).stats().workers) == ("dead", 0)
    assert workers.prune() == [listed.id]


def test_a_python_worker_records_the_job_of_a_php_worker_that_is_killed(site, php):
    site.idle_worker(QUEUE="other")
    token, worker = php.enqueue(r"Compat\Hold"), php.worker()
    site.marked(1)
    polls = site.calls("scard")
    eventually(lambda: site.calls("scard") > polls + 1)
    for process in (psutil.Process(worker.pid), *psutil.Process(worker.pid).children()):
        process.kill()
    site.reaches(token, 3)
    assert [failure["payload"]["id"] for failure in site.failures()] == [token]


def test_a_job_on_another_host_is_cancelled_only_from_there(site, php, host):
    admin = Admin(site.resque)
    worker, token = holding_on(host, site, php)
    with pytest.raises((Unreachable, CancelUnconfirmed), match=NAME):
        admin.cancel(token)
    with pytest.raises(Unreachable, match=f"run this on {NAME}"):
        admin.workers.tell(worker, "stop")
    assert (admin.workers.prune(), php("status", "get", token)) == ([], 2)
    assert admin.pauses.php_workers("q") == [worker]

    host.cli("cancel", token, "--yes")
    assert php("status", "get", token) == 3
    host.cli("workers", "stop", worker, "--yes")
    eventually(lambda: admin.workers.all() == [])


def test_the_worker_of_a_host_that_is_gone_is_pruned_by_its_id(site, php, host):
    worker, token = holding_on(host, site, php)
    host.power_off()
    assert Admin(site.resque).workers.prune() == []
    assert site.json("workers", "prune", worker, "--yes") == {"pruned": [worker]}
    assert (php("status", "get", token), php("workers")) == (3, [])
    assert [failure["payload"]["id"] for failure in site.failures()] == [token]
