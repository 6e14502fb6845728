"""What is said of workers is true, and so is what is said of commands to them."""

import json
import socket

import pytest

from pyresque.admin import Admin, workers
from pyresque.process.outage import Outage
from pyresque.process.php_processes import Unreachable
from pyresque.worker.maintenance import Maintenance
from tests.support.processes import frozen, title
from tests.support.waiting import eventually

HERE = socket.gethostname()


def test_dead_workers_read_dead_take_no_commands_and_are_pruned_one_by_one(site):
    admin = Admin(site.resque)
    site.push("Wait")
    worker = site.worker()
    site.marked(1)
    worker.kill()
    worker.wait()
    python, php = f"{HERE}:{worker.pid}:q", f"{HERE}:99999999:q"
    site.redis.sadd("resque:workers", php, "far:7:q")

    assert {one.id: one.state for one in admin.workers.all()} == {
        **dict.fromkeys((python, php), "dead"),
        "far:7:q": "idle",
    }
    assert (admin.stats().workers, admin.stats().working) == (1, 0)
    said = site.cli("workers", "stop", python, php, "-y", code=1)
    assert (said.count("is dead. Prune it."), "Told" in said) == (2, False)

    assert (admin.workers.forget(python), admin.workers.forget(python)) == (True, False)
    assert {one.id for one in admin.workers.all()} == {php, "far:7:q"}
    assert len(site.failures()) == 1


def test_a_live_worker_is_not_pruned_and_a_frozen_one_is_not_said_to_be_told(site, monkeypatch):
    admin, worker = Admin(site.resque), site.idle_worker()
    [listed] = admin.workers.all()
    assert not admin.workers.forget(listed.id)
    monkeypatch.setattr(workers, "_TIME_TO_ANSWER", 0.3)
    with frozen(worker.pid), pytest.raises(Unreachable, match="has not answered"):
        admin.workers.tell(listed.id, "stop")  # the SIGCONT that thaws it could undo a pause
    assert worker.finish() == 0


def test_a_php_worker_whose_pid_has_passed_to_another_program_is_pruned_by_id(site):
    reused = f"{HERE}:{site.start('sleep', '60').pid}:q"
    site.redis.sadd("resque:workers", reused)
    assert Admin(site.resque).workers.forget(reused)


def test_the_job_of_a_php_worker_that_dies_beside_us_is_recorded(site):
    stand_in = site.start("python", "-c", "import time; time.sleep(60)", "resque-1.3")
    eventually(lambda: "resque" in title(stand_in.pid))
    host = socket.gethostname()
    seen, unseen = f"{host}:{stand_in.pid}:q", f"{host}:99999999:q"  # that one is in a container
    for worker, token in ((seen, "a"), (unseen, "b")):
        site.redis.sadd("resque:workers", worker)
        site.redis.set(f"resque:job:{token}:status", '{"status":2}')
        working = {"queue": "q", "payload": {"class": "A", "id": token}}
        site.redis.set(f"resque:worker:{worker}", json.dumps(working))
    maintenance = Maintenance(site.resque.store, Outage())
    maintenance.step()
    assert site.failures() == []
    stand_in.kill()
    stand_in.wait()
    maintenance.step()
    assert [site.status(token)["status"] for token in "ab"] == [3, 2]
    assert [failure["worker"] for failure in site.failures()] == [seen]
