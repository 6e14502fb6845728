"""What php-resque's worker never gave a PHP job."""

import os
import signal

import psutil
import pytest

from pyresque import Call, chain, group, job
from pyresque.admin import Admin
from tests.support.processes import is_alive, stop, title
from tests.support.site import both_modes
from tests.support.waiting import eventually

WAITS = r"App\Waits"


def pid_marks(site, count):
    def marks():
        return [mark for mark in site.marks() if isinstance(mark, list)]

    eventually(lambda: len(marks()) >= count)
    return marks()


def test_options_apply_by_pattern_and_exceptions_by_their_php_names(site):
    site.write(
        "pyresque.toml",
        r"""
        [php.'*']
        retry = [0, 0]
        no_retry_on = ['\arithmeticerror']

        [php.'App\Th*']
        retry = [0]
        retry_on = ['LogicException']

        [php.'App\Echoes']
        expires = "1m"
        """,
    )

    @site.jobs
    def _():
        job("Python")(lambda: 1 / 0)

    site.push(r"App\Throws", {"message": "Refused hunter2hunter2", "password": "hunter2hunter2"})
    site.push(r"App\Ends", {"by": "exit", "code": 1})
    site.push(r"App\Ends", {"by": "error"})
    site.push("Python")
    expired = site.push(r"App\Echoes", queue_time=1000)
    worker = site.drain(APP_INCLUDE="app.php,jobs.py")
    retries = {
        one["exception"]: one["payload"].get("pyresque", {}).get("retries", 0)
        for one in site.failures()
    }
    assert retries == {
        r"App\Declined": 1,
        "Resque_Job_DirtyExitException": 2,
        "DivisionByZeroError": 0,
        "ZeroDivisionError": 0,
    }
    assert site.status(expired)["status"] == 3
    assert r"App\Declined: Refused [hidden]" in worker.output and "hunter2" not in worker.output
    assert {one.class_name for one in Admin(site.resque).history.classes()} >= {r"App\Throws"}


def test_slots_run_at_once_from_one_loaded_app_and_a_lock_holds_one_back(site):
    site.write("pyresque.toml", f"[php.'{WAITS}']\nlock = 'account:{{account}}'")
    ids = [site.push(WAITS, {"account": number}) for number in (1, 1, 2, 3)]
    worker = site.worker(CONCURRENCY=4)
    running = pid_marks(site, 3)
    assert len({psutil.Process(slot).ppid() for _, slot in running}) == 1
    assert not any("account" in title(pid) for pids in running for pid in pids)
    eventually(lambda: sorted(site.status(one)["status"] for one in ids) == [1, 2, 2, 2])
    assert site.status(ids[3])["result"] == "halfway"
    site.open_gate()
    assert [site.reaches(one, 4) for one in ids] == ["through"] * 4
    stop(worker)
    assert not any(is_alive(pid) for pids in running for pid in pids)


@both_modes
def test_a_timeout_and_a_cancel_kill_all_of_the_job_and_cost_no_runner(site, concurrency):
    site.write("pyresque.toml", f"[php.'{WAITS}']\nfork = {str(concurrency == 1).lower()}")
    worker = site.idle_worker(CONCURRENCY=concurrency, TIMEOUT=1.5, MARK_EVENTS=1)
    runners = worker.children()
    cancelled = site.push(WAITS, {"spawn": True, "detach": True})
    [pids] = pid_marks(site, 1)
    assert Admin(site.resque).cancel(cancelled) == 1
    assert not any(map(is_alive, pids))

    site.reaches(site.push(WAITS, {"spawn": True}), 3)
    assert not any(map(is_alive, pid_marks(site, 2)[1]))
    assert site.failures()[-1]["exception"] == "pyresque.JobTimeout"
    assert "The job was at" not in f"{site.failures()} {worker.output}"
    assert site.marks().count("onFailure DirtyExit") == 2
    assert site.reaches(site.push(r"App\Echoes", [1]), 4) == [1]
    assert worker.children() == runners and site.marks().count("beforeFirstFork") == 1


@pytest.mark.parametrize("victim", ["slot", "host", "runner", "worker"])
def test_whatever_is_killed_the_job_dies_too_and_is_heard_of_and_retried(site, victim):
    site.write("pyresque.toml", "[php.'App*']\nretry = [0]")
    site.env["MARK_EVENTS"] = 1
    worker, job = site.worker(), site.push(WAITS, {"spawn": True})
    [pids] = pid_marks(site, 1)
    ancestors = psutil.Process(pids[0]).parents()
    ancestors[["slot", "host", "runner", "worker"].index(victim)].kill()
    eventually(lambda: not any(map(is_alive, pids)))
    if victim == "worker":
        worker.wait()
        site.worker()
    os.kill(pid_marks(site, 2)[1][2], signal.SIGKILL)
    site.open_gate()
    assert site.reaches(job, 4) == "through" and not site.failures()
    eventually(lambda: site.marks().count("onFailure DirtyExit") == 1)


def test_term_to_every_process_lets_the_job_finish(site):
    worker, job = site.worker(), site.push(WAITS)
    pid_marks(site, 1)
    for process in (worker, *psutil.Process(worker.pid).children(recursive=True)):
        process.send_signal(signal.SIGTERM)
    worker.said("Shutting down")
    site.open_gate()
    assert (worker.finish(), site.status(job)["result"]) == (0, "through")


def test_a_shutdown_that_cuts_a_job_off_kills_it_and_may_requeue_it(site):
    site.write("pyresque.toml", "[php.'*']\non_shutdown = 'requeue'")
    worker, job = site.worker(SHUTDOWN_TIMEOUT=0.1), site.push(WAITS, {"spawn": True})
    [pids] = pid_marks(site, 1)
    worker.terminate()
    assert worker.finish() == 0
    assert site.queued_ids() == [job] and not any(map(is_alive, pids))


def test_jobs_wait_while_the_app_cannot_be_loaded_again(site):
    worker = site.idle_worker()
    site.reaches(site.push(r"App\Echoes"), 4)
    site.write("app.php", "<?php syntax error")
    host, slot = psutil.Process(worker.children()[0]).children(recursive=True)[:2]
    host.kill()
    eventually(lambda: not is_alive(slot.pid))
    job = site.push(r"App\Echoes")
    worker.said("failed to load: syntax error")
    site.reaches(job, 1)
    assert not site.failures()


def test_debouncing_rates_and_replies(site):
    options = "debounce = 0.2\ndebounce_key = '{page}'\nrate = '5/s'\nreply = true"
    site.write("pyresque.toml", f"[php.'App\\Echoes']\n{options}")
    ids = [site.push(r"App\Echoes", {"page": 1, "version": number}) for number in range(3)]
    site.worker(MARK_EVENTS=1)
    assert [site.reaches(one, 4) for one in ids] == [{"page": 1, "version": 2}] * 3
    assert site.marks().count("perform") == 1 and site.keys("*repl*")
    assert [worker.runs_php for worker in Admin(site.resque).workers.all()] == [True]


def test_php_steps_take_part_in_a_flow(site):
    steps = group(Call("q", r"App\Echoes", {"n": number}) for number in range(2))
    token = chain(steps, Call("q", r"App\Echoes")).enqueue(client=site.resque)
    site.drain(CONCURRENCY=2)
    assert site.status(token)["result"] == {"previous": {"total": 2, "complete": 2, "failed": 0}}


def test_a_paused_queue_holds_a_php_job(site):
    (pauses := Admin(site.resque).pauses).pause("q")
    held = site.push(r"App\Echoes", ["held"])
    site.worker(QUEUE="q,later")
    site.reaches(site.push(r"App\Echoes", queue="later"), 4)
    assert site.queued_ids() == [held]
    pauses.resume("q")
    assert site.reaches(held, 4) == ["held"]


def test_a_rate_holds_php_jobs_back(site):
    site.write("pyresque.toml", "[php.'App\\Echoes']\nrate = '1/h'")
    ids = [site.push(r"App\Echoes", [number]) for number in range(3)]
    site.worker()
    site.reaches(site.push(r"App\Tidies"), 4)
    assert [site.status(one)["status"] for one in ids] == [4, 1, 1]


def test_the_tenants_of_a_php_class_take_turns(site):
    site.write("pyresque.toml", "[php.'App\\*']\nfair = '{tenant_id}'")
    for tenant in (1, 1, 1, 1, 2, "2", None):
        site.push(r"App\Echoes", {"tenantId": tenant})

    @site.jobs
    def _():
        from marks import mark

        from pyresque import hooks

        hooks.before_perform(lambda job: mark(str(job.args["tenantId"])))

    site.drain(APP_INCLUDE="app.php,jobs.py")
    marks = [mark for mark in site.marks() if mark in ("1", "2", "None")]
    assert marks == ["1", "1", "2", "None", "1", "2", "1"]
