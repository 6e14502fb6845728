"""What a PHP job, its listeners and its caller see."""

import os
import signal
import socket

import pytest

from pyresque import job
from tests.support import php_app
from tests.support.processes import is_alive

DIRTY_EXIT = "Resque_Job_DirtyExitException"


def outcomes(site, ids):
    """For each job its result, or its exception and message."""
    failures = {one["payload"]["id"]: (one["exception"], one["error"]) for one in site.failures()}
    assert [site.status(one)["status"] for one in ids] == [3 if i in failures else 4 for i in ids]
    return [failures.get(one) or site.status(one)["result"] for one in ids]


def test_listeners_fire_once_each_in_order_and_each_failure_has_one_record(site, app):
    ids = php_app.push_scenario(site)
    site.drain(MARK_EVENTS=1)
    assert site.marks() == php_app.EVENTS
    assert outcomes(site, ids) == [
        {"url": "a/b", "list": [1, 2.5, None]},
        False,
        None,
        (DIRTY_EXIT, "Job exited with exit code 3"),
        "done",
        (r"App\Declined", "No é"),
    ]
    assert (len(site.failures()), site.stat("failed"), site.stat("processed")) == (3, 3, 7)
    assert r"App\Throws->perform()" in site.failures()[1]["backtrace"][0]
    assert php_app.queued(site, "other") == [{"from": "a job"}]


@pytest.mark.parametrize("fork", ["true", "false"])
def test_a_job_sees_its_queue_worker_and_globals_and_may_print(site, app, fork):
    site.write("pyresque.toml", f"[php.'*']\nfork = {fork}")
    ids = [site.push(name) for name in (r"App\Looks", r"\app\LOOKS")]
    large = site.push(r"App\Echoes", {"text": "é\n" * 500_000})
    site.push_raw('{\n"class": "App\\\\Enqueues",\n"args": [null]\n}')
    worker = site.drain()
    seen = outcomes(site, ids)
    assert len({one.pop("pid") for one in seen}) == (2 if fork == "true" else 1)
    same = {"queue": "q", "worker": f"{socket.gethostname()}:{worker.pid}:q"}
    assert seen == [same | {"id": one, "global": "a global", "stdin": ""} for one in ids]
    assert worker.output.count("printed by PHP") == 2 and "host.php" not in worker.output
    assert outcomes(site, [large]) == [{"text": "é\n" * 500_000}]
    assert site.stat("processed") == 4 and not site.failures()


def test_each_way_of_ending(site, app):
    def ends(by, **more):
        return site.push(r"App\Ends", {"by": by, **more})

    ids = [
        *(ends("exit", code=0), ends("signal"), ends("fork")),
        *(ends("shutdown"), ends("shutdown", code=4), ends("destructor", code=5)),
        *(ends("fatal"), ends("error"), ends("daemon")),
    ]
    no_json = ends("nan")
    site.drain()
    assert site.status(no_json)["status"] == (4 if app == "2017" else 3)
    assert app == "2017" or "Inf and NaN cannot be JSON encoded" in site.status(no_json)["reason"]
    *plain, fatal, error, daemon = outcomes(site, ids)
    assert is_alive(daemon)  # as under php-resque
    os.kill(daemon, signal.SIGKILL)
    assert plain == [
        *(None, (DIRTY_EXIT, "Job exited abnormally (Killed)"), "the job", "done"),
        *((DIRTY_EXIT, f"Job exited with exit code {code}") for code in (4, 5)),
    ]
    assert fatal[1].startswith("Job exited with exit code 255: Allowed memory size of 8388608")
    assert error == ("DivisionByZeroError", "Division by zero")


def test_without_a_fork_a_dirty_exit_is_heard_and_the_next_job_runs(site, app):
    site.write("pyresque.toml", "[php.'*']\nfork = false")
    site.push(r"App\Tidies")
    ids = [
        site.push(r"App\Throws"),
        site.push(r"App\Ends", {"by": "fatal"}),
        site.push(r"App\Echoes", [1]),
    ]
    site.drain(MARK_EVENTS=1)
    thrown, fatal, result = outcomes(site, ids)
    assert (thrown[0], fatal[0], result) == (r"App\Declined", DIRTY_EXIT, [1])
    assert "Allowed memory size" in fatal[1]
    events = [*php_app.THROWN, *php_app.AROUND, *php_app.DIRTY, *php_app.COMPLETE]
    first = ["beforeFirstFork", *php_app.AROUND, "afterPerform", "destructor"]
    assert site.marks() == [*first, *events]


def test_python_wins_and_only_real_allowed_jobs_are_constructed(site):
    @site.jobs
    def _():
        job(r"App\Echoes")(lambda: "python")
        job(r"App\Ported")(lambda: "python")

    site.env["APP_INCLUDE"] = "jobs.py"
    site.cli("stubs", "php", "--class", r"App\Ported", "-o", "stubs.php")

    @site.jobs
    def _():
        job(r"App\Echoes")(lambda: "python")

    site.write("pyresque.toml", r"[php]" "\n" r"only = ['App\E*', 'App\NoJob', 'App\Ported', 'X']")
    unknown = [r"App\Ported", r"App\NoJob", r"App\Throws", "X"]
    ids = [site.push(name) for name in (r"App\Echoes", *unknown)]
    ids.append(site.push(r"App\Throws", {"resque.jobclass": r"App\Enqueues"}))
    site.drain(APP_INCLUDE="app.php, stubs.php, jobs.py")
    assert outcomes(site, ids) == [
        "python",
        *(("Resque_Exception", f"Could not find job class {n}.") for n in (*unknown, unknown[2])),
    ]
    assert site.marks() == []


def test_a_class_whose_file_is_broken_fails_with_phps_error(site):
    site.write("Broken.php", "<?php class Broken { syntax")
    loader = "fn ($class) => $class === 'Broken' && require 'Broken.php'"
    site.write("app.php", f"<?php spl_autoload_register({loader});")
    ids = [site.push("Broken")]
    site.drain()
    assert outcomes(site, ids)[0][0] == "ParseError"


def test_only_unknown_classes_are_forwarded(site):
    ids = [site.push(name, [1]) for name in ("Missing", r"App\Echoes", "Missing")]
    site.drain(FORWARD_UNKNOWN="elsewhere")
    assert (site.queued_ids("elsewhere"), site.status(ids[1])["result"]) == (ids[::2], [1])


def test_a_worker_without_php_leaves_its_classes_and_two_with_it_fail_a_missing_one(site):
    site.idle_worker()
    site.idle_worker()
    site.idle_worker(APP_INCLUDE="jobs.py")
    ids = [site.push(r"App\Echoes", [number]) for number in range(6)]
    assert [site.reaches(one, 4) for one in ids] == [[number] for number in range(6)]
    site.reaches(site.push("Missing"), 3)
    assert not any("does not take" in worker.output for worker in site.commands)


def test_the_example_answers_in_both_languages(site):
    shop = php_app.TESTS.parent / "examples" / "shop"
    ids = [
        site.push(r"Shop\SendReceipt", {"order": 7}),
        site.push(r"Shop\Recommend", {"customer": 3}),
    ]
    site.drain(APP_INCLUDE=f"{shop / 'bootstrap.php'},{shop / 'jobs.py'}")
    assert [result.split()[0] for result in outcomes(site, ids)] == ["PHP", "Python"]


def test_a_class_runs_as_soon_as_its_file_is_there(site):
    site.write("app.php", '<?php spl_autoload_register(fn ($c) => @include "$c.php");')
    site.worker()
    site.reaches(site.push("Later"), 3)
    members = "public $args, $queue, $job; function perform() { return 'new'; }"
    site.write("Later.php", f"<?php class Later {{ {members} }}")
    assert site.reaches(site.push("Later"), 4) == "new"


def test_an_error_is_recorded_and_masked_and_so_is_a_listeners(site, app):
    site.write(
        "more.php",
        r"""<?php
        class Login extends App\Base {
            function perform() { throw new TypeError("Bad login {$this->args['password']}"); }
        }
        Library\Resque_Event::listen('onFailure', function ($error) {
            throw new Exception("Not sent: {$error->getMessage()}");
        });
        """,
    )
    ids = [site.push("Login", {"password": "hunter2hunter2"})]
    output = site.drain(APP_INCLUDE="app.php,more.php", MARK_EVENTS=1).output
    assert outcomes(site, ids)[0][0] == "TypeError"
    assert "failed: TypeError: Bad login [hidden]" in output and "hunter2" not in output
    assert "Exception: Not sent: " in output
    assert site.marks()[-1] == f"onFailure {'DirtyExit' if app == '2017' else 'TypeError'}"
