"""Moving classes to Python and back, with php-resque's and ResqueBundle's own workers."""

import json
import os

import pytest

from compat.support.php import PROGRAMS, Interpreter, PhpError
from pyresque import Resque, current_job, job
from pyresque.store import routing
from tests.support.marks import mark, wait_at
from tests.support.migration import payload
from tests.support.processes import stop
from tests.support.waiting import eventually

pytestmark = pytest.mark.needs("hand-over script")

MAIL, CLASSIFY, SIGN = r"App\Mail", r"App\Classify", r"Compat\Sign"
INCLUDE, PLAIN = PROGRAMS / "migration/include.php", PROGRAMS / "migration/plain.php"


def python_jobs():
    @job(r"App\Classify")
    def classify(n: int, fail: int = 0):
        mark(["python", n])
        if fail >= current_job().attempt:
            raise ValueError("again")


@pytest.fixture(autouse=True)
def short_interval(site):
    site.env["INTERVAL"] = "0.05"


@pytest.fixture
def app(site, php):
    """The PHP side, with ResqueBundle."""
    if reason := php.installation.lacks("bundle"):
        pytest.skip(reason)
    site.jobs(python_jobs)
    php.application.close()
    env = {**os.environ, **site.env, **php.env}
    php.application = Interpreter("migration/application.php", cwd=site.folder, env=env)
    return php


def generate(site, php, *words):
    autoload = php.installation.autoload
    site.cli("handover", *words, "--autoload", autoload, "-o", "resque-handover.php")
    return site.folder / "resque-handover.php"


def plain_script(site, php, *classes):
    """One that runs php-resque's own bin/resque."""
    return generate(site, php, *classes, "--worker", php("worker_program"))


def by(site, side):
    return [n for who, n in site.marks() if who == side]


def test_one_class_moves_to_python_and_back(site, app):
    tokens = [
        app("submit", "enqueue", name, {"n": n}) for n, name in enumerate([MAIL, CLASSIFY] * 2)
    ]
    tokens.append(app("submit", "enqueue", CLASSIFY, {"n": 4, "fail": 1}, [0]))
    app("submit", "enqueue", MAIL, {"n": 5, "fail": 1}, [0])
    assert "jobs.classify" in site.cli("check", "q", "--ignore-unknown")
    assert app("submit", "enqueueOnce", MAIL, {"n": 0}) == tokens[0]
    sent = site.resque.items("q")

    php_worker = app.start(generate(site, app), APP_INCLUDE=INCLUDE)
    eventually(lambda: by(site, "php") == [0, 2, 5, 5])  # the bundle still retries its own
    assert site.resque.items("q_py") == [sent[1], sent[3], sent[4]]
    assert [app("status", "get", token) for token in tokens] == [4, 1, 4, 1, 1]
    assert "Nobody serves q_py" in site.cli("doctor", code=1)

    python_worker = site.worker(QUEUE="q_py")
    site.reaches(tokens[4], 4)
    assert by(site, "python") == [1, 3, 4, 4]

    # Roll back with a failure, a pending retry and a backlog.
    site.reaches(app("submit", "enqueue", CLASSIFY, {"n": 6, "fail": 9}), 3)
    retried = app("submit", "enqueue", CLASSIFY, {"n": 7, "fail": 1}, [3600])
    eventually(lambda: site.keys("*:waiting"))
    stop(python_worker)
    backlog = [app("submit", "enqueue", CLASSIFY, {"n": n}) for n in (8, 9)]
    eventually(lambda: site.resque.size("q_py") == 2)
    assert "PHP hand-over worker" in site.cli("handback", "--yes", code=1)
    stop(php_worker)
    backlog.append(app("submit", "enqueue", MAIL, {"n": 10}))

    assert site.json("handback", "--yes")["untracked"] == [retried]
    assert (site.keys("*pyresque*"), app("Resque::queues")) == ([], ["q"])
    assert app("status", "get", retried) is False
    assert [failure["queue"] for failure in app("bundle_failures")] == ["q", "q"]
    app("release_until", 2**32)
    php_worker = app.start(app("bundle_worker_program"), APP_INCLUDE=INCLUDE)
    eventually(lambda: by(site, "php")[4:] == [8, 9, 10, 7])
    stop(php_worker)
    assert [app("status", "get", token) for token in backlog] == [4, 4, 4]
    assert len(site.failures()) == 2  # the retry knew that it was one


def test_one_class_moves_and_returns_with_no_change_to_php(site, app):
    python_worker = site.worker(FORWARD_UNKNOWN="{queue}_php")
    php_worker = app.start(app("bundle_worker_program"), APP_INCLUDE=INCLUDE, QUEUE="q_php")
    for n, name in enumerate([MAIL, CLASSIFY] * 2):
        app("submit", "enqueue", name, {"n": n})
    app("submit", "enqueue", MAIL, {"n": 4, "fail": 1}, [3600])
    eventually(lambda: site.keys("resque:delayed:*"))
    stop(python_worker, php_worker)
    assert (by(site, "php"), by(site, "python")) == ([0, 2, 4], [1, 3])

    assert site.json("handback", "--yes")["renamed_delayed"] == 1
    [item] = site.redis.lrange(site.keys("resque:delayed:*")[0], 0, -1)
    args = json.loads(item)["args"][0]  # PHP cancels by comparing bytes
    assert app("ResqueScheduler::removeDelayed", "q", r"ResqueBundle\Resque\Job", args) == 1


@pytest.mark.parametrize("blocking", [None, 1], ids=["polling", "blocking"])
def test_the_script_takes_bin_resques_settings_and_keeps_bytes(site, php, blocking):
    address = site.env["REDIS_BACKEND"]
    settings = {"PREFIX": "shop", "REDIS_BACKEND_DB": 2, "BLOCKING": blocking, "PIDFILE": "pid"}
    script = plain_script(site, php, CLASSIFY, "Odd=gpu")
    worker = php.start(script, APP_INCLUDE=PLAIN, QUEUE="high,*", **settings)
    shop = Resque(address, prefix="shop", database=2)
    eventually(lambda: shop.store.call("SCARD", "shop:workers"))
    odd = (
        b'{ "args":[{"n":12345678901234567890,"e":{},"f":1.0,"u":"\xc3\xa9/"}], "class":"\\\\odd"}'
    )
    shop.store.call("RPUSH", "shop:queue:high", odd)
    moved = shop.enqueue("high", CLASSIFY, {"n": 1}, track=True)
    for n in (2, 3):
        shop.wait(shop.enqueue("high", SIGN, {"n": n}, track=True), 45)

    assert (shop.items("gpu"), shop.size("high_py"), shop.status(moved).state) == ([odd], 1, 1)
    assert (site.folder / "pid").read_text() == str(worker.pid)
    stop(worker)
    assert shop.store.call("GET", "shop:stat:processed") == b"2"
    assert routing.past_moves(shop.store).routes == [("high", "gpu"), ("high", "high_py")]


def test_the_script_works_from_app_include_and_in_a_pool(site, app):
    script = generate(site, app, CLASSIFY)
    include = site.write("include.php", f"<?php require '{INCLUDE}'; require '{script}';")
    app.start(app("worker_program"), APP_INCLUDE=include, COUNT=2)
    try:
        eventually(lambda: len(routing.handing_over(site.resque.store)) == 2)
        app("submit", "enqueue", CLASSIFY, {"n": 1})
        app("submit", "enqueue", MAIL, {"n": 2})
        assert (site.marked(1), site.resque.size("q_py")) == ([["php", 2]], 1)
    finally:  # the 2017 master leaves its workers without a parent
        for worker in app("workers"):
            app("bundle_stop_worker", worker["id"])


def test_a_script_that_would_loop_does_not_start(site, php):
    worker = php.start(generate(site, php, CLASSIFY), QUEUE="q,q_py")
    assert worker.finish() == 2
    assert "Take q_py out of QUEUE" in worker.output


@pytest.mark.parametrize("blocking", [None, 1], ids=["polling", "blocking"])
def test_killing_the_script_at_any_moment_loses_no_listed_job(site, php, blocking):
    script, sent = plain_script(site, php, CLASSIFY), []
    for _ in range(8):
        batch = [payload(CLASSIFY, n) for n in range(len(sent), len(sent) + 5000)]
        site.push_raw(*batch)
        sent += batch
        before = site.resque.size("q_py")
        worker = php.start(script, BLOCKING=blocking)
        eventually(lambda before=before: site.resque.size("q_py") > before)
        worker.kill()
        worker.wait()
    php.start(script, BLOCKING=blocking)
    eventually(lambda: site.resque.size("q") == 0)
    assert site.resque.items("q_py") == sent


@pytest.mark.parametrize("form", [[], ["--bundle"]], ids=["plain", "bundle"])
def test_stubs_enqueue_python_jobs_and_keep_the_dashboard_working(site, app, form):
    @site.jobs
    def _():
        @job(r"Python\Only", queue="q")
        def only(path: str, width: int = 200):
            mark([path, width])
            wait_at()

    site.resque.enqueue("q", r"Python\Only", {"path": "a"})
    with pytest.raises(PhpError, match="Could not find job class"):
        app("bundle_queues")
    site.cli("stubs", "php", *form, "--class", r"Python\Only", "-o", "stubs.php")
    app("load", "stubs.php")
    assert app("names_in", "q") == [r"Python\Only"]

    token = app(r"Python\Only::enqueueTracked", "b", 5)
    site.worker()
    site.marked(1)
    assert app("bundle_workers")[0]["job"]
    if form:
        for _ in range(2):
            app("enqueue_made_once", r"Python\Only", "c")
        assert site.resque.size("q") == 2
    site.open_gate()
    site.reaches(token, 4)
    assert site.marks()[:2] == [["a", 200], ["b", 5]]


def test_a_stubs_job_is_handed_over_by_whichever_worker_is_installed(site, php):
    @site.jobs
    def _():
        job(r"Python\Only", queue="q")(lambda path: mark(["python", path]))

    site.cli("stubs", "php", "--class", r"Python\Only", "-o", "stubs.php")
    php("load", "stubs.php")
    tokens = [php(r"Python\Only::enqueueTracked", "a"), php.enqueue(SIGN, {"n": 1})]
    php.start(generate(site, php, r"Python\Only"), APP_INCLUDE=PLAIN)
    site.worker(QUEUE="q_py")
    eventually(lambda: [php("status", "get", token) for token in tokens] == [4, 4])
    assert dict(site.marks()) == {"python": "a", "php": {"n": 1}}
