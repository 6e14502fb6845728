import dataclasses
import sys

import pytest

from pyresque import job
from pyresque.settings import Settings
from tests.support.processes import stop, title
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("queue", "order"),
    [
        (" mail2 , a\r", ["mail2", "a"]),
        ("high,*", ["high", "9", "10", "a", "mail1", "mail2"]),
        ("*,a", ["9", "10", "high", "mail1", "mail2", "a"]),
        ("mail*", ["mail1", "mail2"]),
    ],
)
def test_queues_are_served_in_the_order_given(site, queue, order):
    for name in ("mail2", "a", "10", "high", "9", "mail1"):
        site.push("Mark", {"value": name}, queue=name)
    site.drain(QUEUE=queue)
    assert site.marks() == order


def test_priority_is_exact_since_nothing_is_prefetched(site):
    site.push("Wait", queue="low")
    site.push("Mark", {"value": "low"}, queue="low")
    site.worker(QUEUE="*")
    site.marked(1)
    site.push("Mark", {"value": "high"}, queue="high")
    site.open_gate()
    assert site.marked(3) == ["waiting", "high", "low"]


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("others", [0, 200])
def test_a_pattern_finds_new_queues_long_before_its_interval(site, others, concurrency):
    for number in range(others):
        site.redis.sadd("resque:queues", f"other{number}")
    worker = site.idle_worker(QUEUE="*", INTERVAL=3600, CONCURRENCY=concurrency)
    for queue in ("z", "a", "z", "other7"):
        site.reaches(site.push("Mark", queue=queue), 4)
    assert len(worker.output.splitlines()) == 1


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_push_to_any_queue_wakes_the_worker(site, concurrency):
    site.idle_worker(QUEUE="a,b,c", INTERVAL=3600, CONCURRENCY=concurrency)
    for queue in "cabba":
        site.reaches(site.push("Mark", queue=queue), 4)


@pytest.mark.parametrize(
    ("settings", "shares"),
    [({"QUEUE_ORDER": "Fair"}, (20, 20)), ({"QUEUE_WEIGHTS": "a = 3, b=1"}, (30, 10))],
)
def test_queues_can_be_served_fairly_or_by_weight(site, settings, shares):
    for queue in "ab" * 40:
        site.push("Mark", {"value": queue}, queue=queue)
    site.drain(QUEUE="empty,a,b", **settings)
    first = site.marks()[:40]
    assert (first.count("a"), first.count("b")) == shares
    assert len(site.marks()) == 80


@pytest.mark.cold_start
def test_every_form_of_password_connects_and_none_is_shown(site, start_redis):
    server = start_redis("--requirepass", "p@ss")
    forms = [
        {"REDIS_BACKEND": f"redis://root:p@ss@{server.address}"},
        {"REDIS_BACKEND": f"tcp://:p%40ss@{server.address}/3?password-encoding=u&timeout=2"},
        {"REDIS_BACKEND": f"redis://x:cEBzcw@{server.address}?password-encoding=b"},
        {"REDIS_BACKEND": server.address, "REDIS_BACKEND_PASSWORD": "p@ss"},
    ]
    for form in forms:
        flags = [f"--{name.lower().replace('_', '-')}={value}" for name, value in form.items()]
        worker = site.start("pyresque-worker", "--vverbose", *flags)
        eventually(lambda worker=worker: "Waiting" in title(worker.pid))
        shown = worker.output + title(worker.pid)
        assert not any(secret in shown for secret in ("p@ss", "p%40ss", "cEBzcw"))
        stop(worker)


def test_a_unix_socket_and_a_database_connect(site, start_redis):
    server = start_redis("--unixsocket", "socket")
    backend = f"unix://{server.directory}/socket"
    from pyresque import Resque

    resque = Resque(f"{server.address}/2")
    token = resque.enqueue("q", "Mark", {"value": 1}, track=True)
    site.drain(REDIS_BACKEND=backend, REDIS_BACKEND_DB=2)
    assert resque.wait(token, 0) == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        pytest.param({"QUEUE": None}, "QUEUE is not set", marks=pytest.mark.cold_start),
        ({"QUEUE": " , "}, "QUEUE is not set"),
        ({"COUNT": "two"}, "COUNT must be a whole number"),
        ({"INTERVAL": "-1"}, "INTERVAL must be a number of seconds"),
        ({"APP_INCLUDE": "missing.py"}, "APP_INCLUDE (missing.py): there is no such file"),
        ({"APP_INCLUDE": "missing"}, "APP_INCLUDE (missing) failed to import"),
        ({"APP_INCLUDE": "broken.py", "COUNT": 3}, "broken.py:2 (ZeroDivisionError"),
        ({"APP_INCLUDE": "vendor/autoload.php"}, "no such file"),
        ({"APP_INCLUDE": "empty.py"}, "No jobs were found"),
        ({"APP_INCLUDE": "jobs.py,twice.py"}, "has two handlers"),
        ({"PIDFILE": "no/folder/pid"}, "PIDFILE (no/folder/pid) cannot be written"),
        ({"REDIS_BACKEND": "http://u:secret@host"}, "REDIS_BACKEND is not valid"),
        ({"REDIS_BACKEND_PASSWORD": "secret", "COUNT": 2}, "Check the password"),
        ({"REDIS_BACKEND_DB": "99"}, "no such database"),
        ({"QUEUE": "*", "FORWARD_UNKNOWN": "{queue}_php"}, "FORWARD_UNKNOWN would loop"),
    ],
)
def test_a_wrong_setting_is_one_line_and_touches_no_job(site, settings, words):
    site.write("broken.py", "import os\n1 / 0")
    site.write("empty.py", "")

    @site.module("twice.py")
    def _():
        from pyresque import job

        @job("MARK")
        def other(): ...

    site.push("Mark", track=False)
    worker = site.worker(**settings)
    assert worker.finish() == 2
    [line] = worker.output.splitlines()
    assert words in line
    assert "secret" not in line
    assert site.keys() == ["resque:queue:q", "resque:queues"]


@pytest.mark.cold_start
def test_help_lists_every_setting_with_its_flag(site):
    helped = site.start("pyresque-worker", "--help", COLUMNS=200)
    assert helped.finish() == 0
    for field in dataclasses.fields(Settings):
        assert f"--{field.name.replace('_', '-')} " in helped.output
        assert field.name.upper() in helped.output


@pytest.mark.cold_start
def test_a_worker_starts_without_importing_the_command_line_libraries(site):
    @site.jobs
    def _():
        @job("Modules")
        def modules():
            return sorted({"rich", "typer", "starlette"} & set(sys.modules))

    token = site.push("Modules")
    site.drain(BLOCKING=1)
    assert site.reaches(token, 4) == []


@pytest.mark.parametrize("included", ["app/tasks.py", "app", "app/more"])
def test_the_configuration_is_found_beside_the_app_and_named_in_the_log(site, included):
    for name in ("app/tasks.py", "app/more/others.py"):
        site.write(name, f"from pyresque import job\njob({name!r})(lambda: 1 / 0)")
    path = site.write("app/pyresque.toml", "[retry]\ndefault = [0]")
    site.push("app/tasks.py" if included.endswith(".py") else "app/more/others.py")
    assert str(path) in site.drain(APP_INCLUDE=included).output
    assert (site.stat("processed"), site.stat("failed")) == (2, 1)
