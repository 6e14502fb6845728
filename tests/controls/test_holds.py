"""`Retry(hold=True)`. Each hold is for an hour, and a test says when that is up."""

import re
import signal
import time
from datetime import timedelta
from pathlib import Path

import pytest

from pyresque import Call, Retry, chain
from pyresque.admin import Admin
from pyresque.store import limits
from tests.support.processes import stop
from tests.support.waiting import eventually

OWN = "resque:pyresque:1:"


@pytest.fixture
def site(site):
    site.write("jobs.py", Path(__file__).with_name("flaky_api.py").read_text())
    site.write("down", "")
    return site


def blocked(site, count):
    eventually(lambda: Admin(site.resque).stats().blocked == count)


def time_is_up(site, key, *, is_down=False):
    if not is_down:
        (site.folder / "down").unlink(missing_ok=True)
    site.redis.hset(f"{OWN}gate:hold:{key}", "until", int(time.time() * 1000))
    site.redis.zadd(f"{OWN}gates", {f"hold:{key}": 0})


def waits_for(site, token):
    return Admin(site.resque).show(token).waits_for


def assert_all_complete(site, tokens):
    for token in tokens:
        site.reaches(token, 4)
    names = ("gate", "line", "users", "passes", "blocked", "aside", "holds")
    eventually(lambda: not any(site.keys(f"{OWN}{name}*") for name in names))


def test_a_hold_tells_its_cause(site):
    token = site.push("Plain", {"n": 1})
    output = site.drain().output
    assert "asked for a hold of 3600 s, after ConnectionError: refused" in output
    assert [one.error for one in Admin(site.resque).show(token).attempts] == [
        "ConnectionError: refused"
    ]
    assert site.status(token)["status"] == 1
    assert "reason" not in site.status(token)


def test_a_class_is_held_on_all_workers_until_the_job_that_goes_first_does_not_hold(site):
    site.worker(CONCURRENCY=2)
    site.worker()
    tokens = [site.push("Plain", {"n": n, "gate": "gate"}) for n in range(3)]
    site.marked(3)
    site.open_gate()  # all three hold at once
    blocked(site, 3)
    tokens += [site.push("plain", {"n": n}) for n in range(3, 300)]
    site.reaches(site.push("Pid"), 4)
    blocked(site, 300)
    assert "the hold on Plain, which lets one job go first in " in waits_for(site, tokens[0])
    assert {site.status(token)["status"] for token in tokens} == {1}

    time_is_up(site, "Plain", is_down=True)
    site.marked(4)
    blocked(site, 300)

    (site.folder / "gate").unlink()
    time_is_up(site, "Plain")
    first = tokens[site.marked(5)[-1]]
    tokens.append(site.push("Plain", {"n": 300}))
    blocked(site, 300)
    assert waits_for(site, tokens[-1]) == f"the hold on Plain, until job {first} has gone first"
    assert len(site.marks()) == 5
    site.open_gate()
    assert_all_complete(site, tokens)
    assert (sorted(site.marks()[4:]), site.failures()) == (list(range(301)), [])


def test_the_next_job_goes_first_after_a_cancel_or_a_kill_and_all_follow_a_failure(site):
    worker = site.worker(CONCURRENCY=4)
    tokens = [site.push("Plain", {"n": 0, "gate": "gate"})]
    site.open_gate()
    blocked(site, 1)
    tokens += [site.push("Plain", {"n": n, "gate": "gate", "fails": n == 3}) for n in range(1, 6)]
    blocked(site, 6)
    (site.folder / "gate").unlink()
    time_is_up(site, "Plain")
    site.marked(2)

    assert Admin(site.resque).cancel(tokens[1]) == 1  # while it is held
    assert Admin(site.resque).cancel(tokens[0]) == 1
    assert site.marked(3) == [0, 0, 2]
    blocked(site, 3)
    worker.send_signal(signal.SIGUSR1)
    assert site.marked(4) == [0, 0, 2, 3]
    blocked(site, 2)
    site.open_gate()
    assert_all_complete(site, tokens[4:])


def test_a_hold_that_is_lifted_too_soon_keeps_the_order_of_the_others(site):
    tokens = [site.push("Plain", {"n": n}) for n in range(20)]
    site.worker()
    blocked(site, 20)
    assert Admin(site.resque).lift_hold("plain")
    site.marked(2)
    blocked(site, 20)
    time_is_up(site, "Plain")
    assert_all_complete(site, tokens)
    assert site.marks() == [*range(20), 0, 1]


def test_jobs_that_time_out_go_one_at_a_time(site):
    site.worker(CONCURRENCY=4)
    token = site.push("Timed", {"n": 0})
    blocked(site, 1)
    Admin(site.resque).cancel(token)
    for n in (1, 2):
        site.push("Timed", {"n": n, "gate": "never"})
    last = site.push("Timed", {"n": 3})
    blocked(site, 3)
    time_is_up(site, "Timed")
    site.marked(4)
    assert len(site.failures()) == 2
    assert_all_complete(site, [last])


def test_jobs_that_have_expired_meanwhile_pass_their_turn_on_at_once(site):
    site.worker()
    site.push("Expiring", {"n": 0})
    blocked(site, 1)
    tokens = [site.push("Expiring", {"n": n}) for n in range(1, 50)]
    blocked(site, 50)
    line = OWN + "line:hold:Expiring"
    for at, entry in enumerate(site.redis.lrange(line, 0, -2)):
        site.redis.lset(line, at, re.sub(rb'(queue_time|first_queued)":[\d.]+', rb'\1":1', entry))
    time_is_up(site, "Expiring")
    assert_all_complete(site, tokens[-1:])
    assert site.marks() == [0, 49]


def test_a_rate_key_is_held_across_classes_and_in_a_batch_that_has_lingered(site):
    site.worker(CONCURRENCY=3)
    tokens = [site.push("Bulk", {"n": 10})]
    site.reaches(tokens[0], 2)
    tokens.append(site.push("Read", {"n": 0, "tenant": "a"}))
    blocked(site, 1)
    (site.folder / "down").unlink()
    tokens.append(site.push("Write", {"n": 1, "tenant": "a"}))
    site.reaches(site.push("Read", {"n": 2, "tenant": "b"}), 4)
    site.commands[0].send_signal(signal.SIGUSR2)  # which ends the lingering
    site.reaches(tokens[0], 1)
    site.commands[0].send_signal(signal.SIGCONT)
    blocked(site, 3)
    assert site.marks() == [0, 2]

    assert "Lifted the hold on api:a." in site.cli("queues", "lift", "hold:api:a")
    assert not Admin(site.resque).lift_hold("api:a")
    tokens += [site.push("Bulk", {"n": n}) for n in (11, 12)]
    for token in tokens:
        site.reaches(token, 4)


def test_a_held_job_keeps_no_lock_and_one_that_a_lock_blocks_lets_another_go_first(site):
    site.worker(CONCURRENCY=4)
    tokens = [site.push("Locked", {"n": n, "account": 1}) for n in range(20)]
    eventually(lambda: site.redis.llen(OWN + "line:hold:Locked") == 20)
    site.reaches(site.push("Other", {"account": 1}), 2)
    free = site.push("Locked", {"n": 20, "account": 2})
    blocked(site, 21)
    time_is_up(site, "Locked")
    site.reaches(free, 4)
    site.open_gate()
    assert_all_complete(site, tokens)
    assert len(site.marks()) == 22


def test_a_hold_outlasts_a_deploy_and_a_pause_and_a_flow_waits_for_it(site):
    worker = site.worker()
    token = chain(Call("q", "Plain", {"n": 0}), Call("q", "Mark")).enqueue(client=site.resque)
    blocked(site, 1)
    stop(worker)
    site.write("jobs.py", (site.folder / "jobs.py").read_text().replace("1000/s", "999/s"))
    site.worker()
    eventually(lambda: site.redis.hget(OWN + "gate:hold:Plain", "rules").count(b"@") == 2)
    assert [one.length for one in limits.wait_lists(site.resque.store)] == [1]

    Admin(site.resque).pauses.pause("q")
    time_is_up(site, "Plain")
    eventually(lambda: site.resque.size("q") == 1)
    assert site.marks() == [0]
    Admin(site.resque).pauses.resume("q")
    assert_all_complete(site, [token])


def test_a_job_that_was_put_back_too_often_fails_but_holds_and_handback_returns_the_rest(site):
    site.push("Plain", {"n": 0}, pyresque={"deferrals": 1000})
    tokens = [site.push("Plain", {"n": n}) for n in (1, 2, 3)]
    site.drain()
    assert (site.marks(), len(site.failures())) == ([0], 1)
    site.cli("handback", "--yes")
    assert (site.queued_ids(), site.keys(OWN + "*")) == (tokens, [])


def test_in_the_sandbox_a_hold_follows_the_clock(site):
    program = Path(__file__).with_name("held_in_sandbox.py")
    assert site.start("python", program, PYTHONPATH=".").finish() == 0


@pytest.mark.parametrize(
    ("after", "seconds"), [(" 30 ", 30), (timedelta(minutes=1), 60), (0, 1), (-5, 1)]
)
def test_how_long_a_hold_lasts(after, seconds):
    assert Retry(after, hold=True).after == seconds


@pytest.mark.parametrize(
    ("after", "hold", "message"),
    [(1.8e9, True, "at most 31 days"), ("soon", True, "a duration"), (0, 30, "True or False")],
)
def test_a_hold_that_makes_no_sense_is_refused(after, hold, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Retry(after, hold=hold)
