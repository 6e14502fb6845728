"""PHP and Python producers and workers on one Redis, with each version of php-resque."""

import contextlib
import os
import signal
import socket

import pytest

from compat.support.php import PhpSide
from pyresque import JobFailed, State
from tests.support.waiting import eventually

ARGS = {"url": "a/b", "name": "é😀", "big": 9007199254740993, "ratio": 0.1, "list": [1, None]}


def registered_pids(site):
    return {int(worker.split(b":")[1]) for worker in site.redis.smembers("resque:workers")}


def test_python_performs_what_php_enqueued(site, php):
    done = php.enqueue(r"Compat\Sign", ARGS)
    failed = php.enqueue(r"Compat\Fail", {"message": "no"})
    untracked = php.enqueue(r"Compat\Mirror", track=False)
    assert site.resque.status(done).state is State.WAITING
    site.drain()

    assert site.marks() == [["python", ARGS]]
    assert [php("status", "get", token) for token in (done, failed, untracked)] == [4, 3, False]
    assert [php("Resque_Stat::get", name) for name in ("processed", "failed")] == [3, 1]


def test_php_performs_what_python_enqueued(site, php):
    done = site.resque.enqueue("q", r"Compat\Sign", ARGS, track=True)
    failed = site.resque.enqueue("q", r"Compat\Fail", {"message": "no"}, track=True)
    site.resque.enqueue("q", r"Compat\Sign", retry=[1])
    assert (php("Resque::queues"), php("Resque::size", "q")) == (["q"], 3)
    assert php("status", "get", done) == 1
    php.drain()

    assert site.marks() == [["php", ARGS], ["php", None]]
    assert site.resque.status(done).state is State.COMPLETE
    with pytest.raises(JobFailed):
        site.resque.wait(failed)


def test_a_mixed_fleet_runs_each_job_once(site, php):
    # With a job in each worker's hand, both are sure to take part.
    tokens = [php.enqueue(r"Compat\Hold") for _ in range(2)]
    php.worker()
    site.worker()
    site.marked(2)
    assert {worker["job"]["payload"]["id"] for worker in php("workers")} == set(tokens)

    for n in range(0, 60, 2):
        tokens.append(php.enqueue(r"Compat\Sign", {"n": n}))
        tokens.append(site.resque.enqueue("q", r"Compat\Sign", {"n": n + 1}, track=True))
    site.open_gate()
    eventually(lambda: sum(worker["processed"] for worker in php("workers")) == len(tokens))

    assert sorted(args["n"] for _, args in site.marks()[2:]) == list(range(60))
    assert {php("status", "get", token) for token in tokens} == {4}
    assert (site.stat("processed"), site.failures()) == (len(tokens), [])


def test_neither_kind_of_worker_prunes_the_other(site, php):
    def start(side):
        dead = f"{socket.gethostname()}:99999999:q"
        site.redis.sadd("resque:workers", dead)
        worker = side.idle_worker()
        eventually(lambda: not site.redis.sismember("resque:workers", dead))
        return worker

    ours = start(site)
    ours.send_signal(signal.SIGSTOP)  # or it would register again, and hide having been pruned
    theirs = start(php)
    assert registered_pids(site) == {ours.pid, theirs.pid}
    ours.send_signal(signal.SIGCONT)
    another = start(site)
    assert registered_pids(site) == {ours.pid, theirs.pid, another.pid}


def test_python_records_the_job_of_a_php_worker_that_was_killed(site, php):
    token = php.enqueue(r"Compat\Hold")
    worker = php.worker()
    site.marked(1)
    [child] = worker.children()
    worker.kill()
    worker.wait()
    os.kill(child, signal.SIGKILL)
    site.drain()

    [failure] = site.failures()
    assert failure["payload"]["id"] == token
    assert failure["exception"] == "Resque_Job_DirtyExitException"
    assert (php("status", "get", token), php("workers")) == (3, [])


def test_both_sides_agree_on_a_prefix(site, installation):
    with contextlib.closing(PhpSide(site, installation, PREFIX="app")) as php:
        token = php.enqueue(r"Compat\Mirror")
        site.drain(PREFIX="app")
        assert php("status", "get", token) == 4
    assert site.keys("resque:*") == []
