"""The operator's side of pausing a queue."""

import socket

import pytest

from pyresque.admin import Admin, health
from pyresque.admin.pauses import UnknownQueue
from pyresque.checks import examine
from pyresque.errors import PyresqueError
from pyresque.migration.handback import hand_back
from pyresque.web.metrics import exposition
from tests.support.waiting import eventually


def test_a_pause_is_plain_to_see_with_the_php_workers_that_will_not_obey(site):
    admin = Admin(site.resque)
    site.push("Mark", queue="mail")
    site.push("Mark", queue="other")
    serving = ["web1:7:*", "web1:8:low,mail"]
    dead = f"{socket.gethostname()}:99999999:mail"
    site.redis.sadd("resque:workers", *serving, dead, "web1:10:other", "web1:9:ma*")

    said = site.cli("queues", "pause", " mail\n")
    assert said.startswith("Paused mail. PHP workers do not obey")
    [pause] = admin.pauses.all()
    assert (pause.queue, pause.php_workers) == ("mail", serving)
    assert site.redis.hgetall("resque:pyresque:1:paused") == {b"mail": b"%d" % pause.since}

    stats = site.cli("stats")
    assert (stats.count("paused for"), stats.count(serving[1])) == (1, 1)
    findings = " ".join(one.text for one in examine(admin) if one.level == "warning")
    assert "mail is paused" in findings and "do not obey" in findings
    assert set(exposition(admin).decode().splitlines()) >= {
        'pyresque_queue_paused{queue="mail"} 1.0',
        'pyresque_queue_paused{queue="other"} 0.0',
        'pyresque_queue_paused_php_workers{queue="mail"} 2.0',
    }

    assert site.cli("queues", "resume", "mail") == "Resumed mail.\n"
    assert [queue.paused_since for queue in admin.queues()] == [None, None]
    assert "no queue named" in site.cli("queues", "resume", "mial", code=1)


def test_a_pause_keeps_its_time_and_works_on_a_full_redis_and_before_any_job(site):
    admin = Admin(site.resque)
    site.resque.store.check_server()
    site.redis.hset("resque:pyresque:1:paused", "old", 1000)
    site.redis.config_set("maxmemory", 1)
    assert (admin.pauses.pause("old"), admin.pauses.pause("new")) == (False, True)
    assert [(q.name, q.paused_since > 1000) for q in admin.queues()] == [
        ("new", True),
        ("old", False),
    ]
    assert (admin.pauses.resume("new"), admin.pauses.resume("new")) == (True, False)


def test_a_name_that_can_only_be_a_slip_pauses_nothing(site):
    site.push("Mark", queue="mail")
    pauses = Admin(site.resque).pauses
    for typed in (" ", "Mail", "ma*", "mail,low"):
        with pytest.raises(UnknownQueue):
            pauses.pause(typed)
    assert pauses.all() == []


def test_neither_the_router_nor_a_handback_lets_paused_jobs_out(site):
    pauses = Admin(site.resque).pauses
    site.push("Mark")
    site.push("Mark", queue="free")
    pauses.pause("q")
    with pytest.raises(PyresqueError, match="resume` these: q"):
        hand_back(site.resque.store)

    site.start("pyresque", "route", "*=sorted", QUEUE="q,free")
    eventually(lambda: site.resque.size("sorted"))
    assert site.resque.size("q") == 1
    pauses.resume("q")
    eventually(lambda: site.resque.size("sorted") == 2)


def test_a_worker_of_a_paused_queue_is_ready_and_says_so(site):
    Admin(site.resque).pauses.pause("q")
    worker = site.idle_worker()
    eventually(lambda: health.check(site.resque.store, pid=worker.pid).ready)
    assert health.check(site.resque.store, pid=worker.pid).reason.endswith("Paused queues: q.")
