"""Python workers whose pids mean nothing here. compat/ has the same for PHP workers."""

import pytest

from pyresque.admin import Admin, workers
from pyresque.process.php_processes import Unreachable
from tests.support.hosts import NAME, second_host
from tests.support.waiting import eventually


@pytest.fixture
def host(site):
    with second_host(site) as host:
        yield host


def test_a_worker_of_another_host_is_seen_steered_and_never_pruned_alive(site, host):
    admin, token = Admin(site.resque), site.push("Wait")
    worker = host.start("pyresque-worker")
    site.marked(1)
    eventually(lambda: admin.workers.all()[0].state == "working")
    [listed] = admin.workers.all()
    assert (listed.host, listed.is_local, listed.jobs[0].id) == (NAME, False, token)
    assert (admin.workers.prune(), admin.workers.forget(listed.id)) == ([], False)

    assert admin.cancel(token) == 1
    [attempt] = eventually(lambda: admin.history.attempts(token))
    assert (attempt.outcome, attempt.worker) == ("cancelled", listed.id)

    admin.workers.tell(listed.id, "pause")
    eventually(lambda: admin.workers.all()[0].state == "paused")
    assert "paused" in host.cli("health", code=1)
    admin.workers.tell(listed.id, "resume")
    site.reaches(site.push("Pid"), 4)
    admin.workers.tell(listed.id, "stop")
    assert (worker.finish(), admin.workers.all()) == (0, [])


def test_the_worker_of_a_host_that_is_gone_is_pruned_once_its_lease_ends(site, host, monkeypatch):
    admin, token = Admin(site.resque), site.push("Wait")
    host.start("pyresque-worker", LEASE=2)
    site.marked(1)
    host.power_off()
    [listed] = admin.workers.all()
    monkeypatch.setattr(workers, "_TIME_TO_ANSWER", 0.3)
    with pytest.raises(Unreachable):
        admin.workers.tell(listed.id, "stop")

    eventually(lambda: admin.workers.all()[0].state == "silent")
    assert admin.stats().workers == 0
    assert admin.workers.forget(listed.id)
    assert (site.status(token)["status"], admin.workers.all()) == (3, [])
    assert [failure["worker"] for failure in site.failures()] == [listed.id]
