"""`fair=`, with workers. `test_fair_machine.py` has the scripts by themselves."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from pyresque.admin import Admin, Query
from pyresque.checks import examine
from pyresque.errors import ConfigurationError
from pyresque.jobs.definition import Definition
from pyresque.migration.handback import hand_back
from pyresque.store import turns
from tests.support.site import both_modes
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def fair_app(site):
    shutil.copy(Path(__file__).with_name("fair_app.py"), site.folder / "jobs.py")
    site.redis.script_load(turns.DEAL.source)  # or a fetch is repeated, and deals one job more


def push(site, tenant, numbers, name="Export", **fields):
    return [site.push(name, {"tenant": tenant, "n": n}, **fields) for n in numbers]


def numbers_of(marks, tenant):
    return [int(mark[1:]) for mark in marks if mark[0] == tenant]


def sorted_backlog(site, **env):
    """A worker that has sorted what the test has pushed, and is held up by its second job."""
    backlog = site.redis.lrange("resque:queue:q", 0, -1)
    site.redis.delete("resque:queue:q")
    site.push("Export", {"tenant": "x", "n": 0})
    site.push("Export", {"tenant": "x", "n": 1, "gate": "gate"})
    site.push_raw(*backlog)
    worker = site.worker(**env)
    site.marked(2)
    assert site.resque.size("q") == 1
    return worker


def end(site, worker):
    """The worker finishes the job at the gate, and takes no other."""
    worker.send_signal(signal.SIGQUIT)
    eventually(lambda: "Shutting down" in worker.output)
    site.open_gate()
    assert worker.finish() == 0


def test_keys_take_turns_across_classes_and_ahead_of_a_lower_queue(site):
    site.push("Mark", {"value": "low"}, queue="low")
    push(site, "a", range(3))
    push(site, "a", range(3, 6), "Import")
    push(site, "b", range(2), "Import")
    site.push("Export", {"n": 0})
    push(site, None, [1])
    for n in range(2):
        site.push("Mark", {"value": f"m{n}"})
    site.push_raw("no job")
    site.drain(QUEUE="q,low")
    assert " ".join(site.marks()) == "a0 a1 b0 -0 m0 a2 b1 -1 m1 a3 a4 a5 low"
    assert len(site.failures()) == 1
    assert site.keys("*turns*") + site.keys("*:line:*") + site.keys("*:aside") == []


def test_workers_share_the_turns(site):
    push(site, "a", range(400), "Import", track=False)
    push(site, "b", range(400), "Import", track=False)
    site.drain(COUNT=2, CONCURRENCY=3)
    marks = site.marks()
    assert sorted(numbers_of(marks, "a")) == sorted(numbers_of(marks, "b")) == list(range(400))
    assert marks.index("b100") < marks.index("a399")


@both_modes
def test_without_a_backlog_no_job_leaves_the_list(site, concurrency):
    site.idle_worker(CONCURRENCY=concurrency)
    for n in range(5):
        site.reaches(*push(site, "a", [n]), 4)
    assert site.calls("rpush") == 5  # our own


def test_an_operator_finds_the_jobs_as_queued_ones_and_acts_on_them(site):
    tokens = push(site, "a", range(5)) + push(site, "b", range(2), queue_time=1)
    site.push("Secret", {"api_key": "hunter2hunter2"})
    push(site, "c" * 100_000, [0])
    renewed = site.resque.enqueue("q", "Unique", {"tenant": "u", "n": 0}, unique=True)
    sorted_backlog(site)
    admin = Admin(site.resque)

    [queue] = admin.queues()
    assert (queue.size, queue.blocked, queue.fair_keys, admin.blocked_keys()) == (10, 0, 5, [])
    assert [(share.key, share.jobs) for share in queue.largest_keys[:2]] == [("a", 4), ("b", 2)]
    assert queue.age == queue.largest_keys[1].age > 1e9
    output = site.cli("queues")
    assert "Largest fair keys" in output and "hunter2" not in output and len(output) < 2000
    eventually(lambda: admin.workers.all()[0].state == "working")  # it tells at its next heartbeat
    job = admin.show(tokens[3])
    assert (job.state, job.waits_for) == ("queued", "its fair turn, with 2 of its key ahead of it")
    assert len(list(admin.search.find(Query(states=["queued"])))) == len(admin.peek("q")) == 10
    assert not list(admin.search.find(Query(states=["blocked"])))

    assert site.resque.enqueue("q", "Unique", {"tenant": "u", "n": 0}, unique=True) == renewed
    assert admin.cancel(tokens[0]) and admin.cancel(tokens[2])
    assert site.resque.dequeue("q", id=tokens[5]) == 1
    site.resque.enqueue("q", "Export", {"tenant": "a", "n": 9}, front=True)
    admin.pauses.pause("q")
    site.open_gate()
    eventually(lambda: site.stat("processed") == 2)
    assert (len(site.marks()), admin.queues()[0].size) == (2, 8)
    admin.pauses.resume("q")
    eventually(lambda: site.stat("processed") == 10)
    assert [mark[:2] for mark in site.marks()[2:]] == ["a9", "b1", "cc", "u0", "a1", "a3", "a4"]


def test_clearing_a_queue_ends_its_turns(site):
    push(site, "a", range(5))
    sorted_backlog(site)
    assert site.resque.dequeue("q") == 5
    assert site.keys("*turns*") + site.keys("*:gate*") + site.keys("*:ahead:*") == []


def test_the_shares_outlast_a_kill_and_a_deploy_without_fair(site):
    push(site, "a", range(3))
    push(site, "b", range(2))
    sorted_backlog(site).kill()
    push(site, "a", [3])
    site.drain(UNFAIR=1)
    assert site.marks()[2:] == ["a0", "b0", "a1", "b1", "a2", "a3"]


def test_a_worker_of_many_queues_finds_the_shares_after_php_has_emptied_the_list(site):
    push(site, "a", range(3))
    end(site, sorted_backlog(site))
    site.redis.lpop("resque:queue:q")
    site.redis.sadd("resque:queues", *range(20))
    site.worker(QUEUE="*")
    assert site.marked(4)[2:] == ["a1", "a2"]


def test_a_handback_keeps_the_order_of_each_key(site):
    push(site, "a", range(3))
    push(site, "b", range(3))
    end(site, sorted_backlog(site))
    push(site, "a", [3])
    hand_back(site.resque.store)
    jobs = [json.loads(raw)["args"][0] for raw in site.resque.items("q")]
    marks = [f"{job['tenant']}{job['n']}" for job in jobs]
    assert (numbers_of(marks, "a"), numbers_of(marks, "b")) == ([0, 1, 2, 3], [0, 1, 2])
    assert site.keys("resque:pyresque:*") == []


def test_a_class_that_is_left_to_php_holds_up_no_share(site):
    site.redis.sadd("resque:workers", "elsewhere:1:q")
    push(site, "a", range(3))
    theirs = site.push("OnlyInPhp")
    push(site, "b", range(2))
    site.worker()
    assert site.marked(5) == ["a0", "a1", "b0", "a2", "b1"]
    eventually(lambda: site.queued_ids() == [theirs])


@both_modes
def test_each_key_keeps_its_order_through_its_lock_and_its_rate(site, concurrency):
    push(site, "a", range(100), "Locked", track=False)
    push(site, "b", range(100), "Locked", track=False)
    site.worker(CONCURRENCY=concurrency)
    marks = site.marked(200)
    assert numbers_of(marks, "a") == numbers_of(marks, "b") == list(range(100))
    eventually(lambda: site.keys("*turns*") + site.keys("*:gate*") == [])


def test_batches_are_full_and_filled_in_turn(site):
    push(site, "x", [0])
    push(site, "a", range(140), "Rows", track=False)
    push(site, "b", range(5), "Rows", track=False)
    site.drain()
    _, first, second = site.marks()
    assert (len(first), first[:4]) == (120, ["a0", "b0", "a1", "b1"])
    assert numbers_of(first + second, "a") == list(range(140))


@pytest.mark.parametrize("key", ["tenant", "{}", "{0}", "{tenant", "{tenant!x}", "{who}", "", True])
def test_a_wrong_key_is_refused_in_one_line(key):
    with pytest.raises(ConfigurationError, match=r"\AJob Export: .*(fair|key).*\Z"):
        Definition("Export", lambda tenant: None, fair=key).check()


def test_phps_own_spelling_of_a_variable_is_refused():
    with pytest.raises(ConfigurationError, match=r'has a PHP variable. Write "\{tenant}"'):
        Definition("Export", lambda **args: None, fair="{$tenant}")


def test_doctor_tells_of_a_key_that_jobs_lack_and_of_a_backlog_that_php_cannot_see(site):
    push(site, None, range(5))
    end(site, sorted_backlog(site))
    site.redis.sadd("resque:workers", "elsewhere:1:q")
    found = [one for one in examine(Admin(site.resque)) if one.subject == "queues"]
    assert [one.level for one in found] == ["problem", "warning"]
    assert "handback" in found[0].cure and "lack the argument" in found[1].text


def test_no_two_queues_have_a_share_in_common():
    assert turns.share(b"a:b", "c") != turns.share(b"a", "b:c")
    assert turns.key_of(turns.share(b"a:b", "c:\ud800").decode()) == r"c:\ud800"
