import json
import signal
import socket
import time

import pytest
from rich.console import Console

from pyresque import hooks, job
from pyresque.admin import Admin, health
from pyresque.cli import console
from pyresque.store.redis.local import free_port
from tests.support.marks import mark, wait_at
from tests.support.site import BIN
from tests.support.waiting import eventually


def test_stats_and_queues_count_everything_without_keys(site):
    site.push("Mark")
    site.push("Fail")
    site.drain()
    site.push("Mark", {"value": 1}, queue="old", queue_time=time.time() - 600)
    site.push_raw(b"\xff", queue="old")
    site.redis.sadd("resque:queues", "string")
    site.redis.set("resque:queue:string", "not a list")
    site.resque.enqueue_in(3600, "q", "A")
    site.resque.enqueue_in(3600, "q", "B", track=True)

    stats = site.json("stats")
    assert {"processed": 2, "failed": 1, "pending": 2, "delayed": 2}.items() <= stats.items()
    assert [queue["name"] for queue in stats["queues"]] == ["old", "q", "string"]
    assert 600 <= stats["queues"][0]["age"] < 900
    assert [job["args"] for job in site.json("queues", "peek", "old")] == [{"value": 1}, r"\xff"]
    assert "cmdstat_keys" not in site.redis.info("commandstats")
    assert "--yes" in site.cli("queues", "clear", "old", code=1)
    assert site.json("queues", "clear", "old", "-y") == {"removed": 2}
    site.cli("queues", "remove", "old", "-y")
    assert "old" not in site.cli("queues")


@pytest.mark.cold_start
def test_live_stats_go_on_until_interrupted(site):
    live = site.start("pyresque", "stats", "--live")
    live.said("Pending")
    site.push("Mark", queue="newcomer")
    live.said("newcomer")
    live.send_signal(signal.SIGINT)
    live.finish()
    assert "Traceback" not in live.output


def test_enqueue_status_and_their_exit_codes(site):
    site.worker()
    done = site.json("enqueue", "q", "Mark", '{"value": 12345678901234567890}', "--wait")
    assert done["result"] == 12345678901234567890
    assert site.json("status", done["id"])["state"] == "complete"
    assert "failed" in site.cli("enqueue", "q", "Fail", "--wait", code=1)
    assert "not valid JSON" in site.cli("enqueue", "q", "Mark", "{", code=2)
    assert "not tracked" in site.cli("status", "nobody", code=1)


@pytest.mark.cold_start
def test_an_absent_redis_has_its_own_exit_code(site):
    site.cli("--redis-backend", f"127.0.0.1:{free_port()}", "stats", code=3)


def test_jobs_and_run_need_no_redis(site):
    site.env["REDIS_BACKEND"] = f"127.0.0.1:{free_port()}"
    assert "samples.fail(message='boom')" in site.cli("jobs")
    assert site.cli("run", "echo", '{"a": [1]}') == '{"a": [1]}\n'
    assert "raise ValueError(message)" in site.cli("run", "Fail", code=1)


def test_delayed_jobs_of_both_kinds_are_listed_run_and_removed(site):
    site.resque.enqueue_in(1000, "q", "Mark", ["plain"])
    token = site.resque.enqueue_in(2000, "q", "Mark", ["tracked"], track=True)
    site.resque.enqueue_in(3000, "q", "Mark", ["last"])
    plain, tracked, last = site.json("delayed")
    assert (tracked["id"], last["args"]) == (token, ["last"])
    site.cli("delayed", "run", plain["ref"])
    site.cli("delayed", "run", plain["ref"], code=1)
    for one in (tracked, last):
        site.cli("delayed", "remove", one["ref"], "-y")
    site.drain()
    assert (site.marks(), site.status(token)) == (["plain"], {})
    assert site.keys("*delayed*") == site.keys("*waiting") == []


def test_python_workers_are_paused_resumed_and_stopped_through_redis(site):
    def state():
        return [worker.state for worker in Admin(site.resque).workers.all()]

    site.push("Wait")
    worker = site.worker()
    eventually(lambda: state() == ["working"])
    [listed] = site.json("workers")
    assert (listed["language"], listed["jobs"][0]["class_name"]) == ("python", "Wait")
    site.open_gate()
    site.cli("workers", "pause", listed["id"])
    eventually(lambda: state() == ["paused"])
    site.cli("workers", "resume", "--all")
    eventually(lambda: state() == ["idle"])
    site.cli("workers", "stop", "--all", "-y")
    assert worker.finish() == 0


def test_php_workers_are_signalled_only_here_and_only_if_the_pid_is_theirs(site):
    stand_in = site.start("python", "-c", "import time; time.sleep(60)", "resque-1.2")
    bystander = site.start("sleep", "60")
    here, reused, far = (
        f"{host}:{process.pid}:q"
        for host, process in [
            *[(socket.gethostname(), p) for p in (stand_in, bystander)],
            ("far", bystander),
        ]
    )
    site.redis.sadd("resque:workers", here, reused, far)
    site.redis.set(f"resque:worker:{far}", '{"queue":"q","run_at":"?","payload":{"class":"A"}}')
    site.redis.set(f"resque:worker:{far}:started", "Thu Jan 01 00:00:10 UTC 1970")
    listed = {worker["id"]: worker for worker in site.json("workers")}[far]
    assert (listed["language"], listed["state"], listed["started"]) == ("php", "working", 10)

    assert "run this on far" in site.cli("workers", "pause", "--all", code=1)
    assert (stand_in.finish(), bystander.poll()) == (-signal.SIGUSR2, None)
    assert site.json("workers", "prune") == {"pruned": [here]}
    assert site.json("workers", "prune", far, "-y") == {"pruned": [far]}
    assert [failure["payload"] for failure in site.failures()] == [{"class": "A"}]


@pytest.mark.parametrize(("name", "concurrency"), [("Wait", 1), ("Wait", 3), ("AsyncWait", 3)])
def test_a_running_job_is_cancelled_and_not_retried(site, name, concurrency):
    site.write("pyresque.toml", "retry.default = [0]")
    token = site.push(name)
    site.worker(CONCURRENCY=concurrency)
    site.marked(1)
    assert site.json("cancel", token, "-y") == {"cancelled": 1}
    site.reaches(token, 3)
    site.reaches(site.push("Pid"), 4)
    assert [failure["exception"] for failure in site.failures()] == ["pyresque.JobCancelled"]


def test_waiting_and_delayed_jobs_are_cancelled(site):
    tokens = [site.push("Mark"), site.resque.enqueue_in(60, "q", "Mark", track=True)]
    kept = site.push("Mark", {"value": tokens[0]})
    assert [Admin(site.resque).cancel(token) for token in (*tokens, "nobody")] == [1, 1, 0]
    assert [site.status(token)["status"] for token in tokens] == [3, 3]
    assert site.queued_ids() == [kept]


def test_history_is_capped_and_counts_every_run(site):
    @site.jobs
    def _():
        job("Nap", retry=[0])(lambda: time.sleep(0.05) or 1 / 0)

    site.resque.enqueue_many("q", "Pid", [None] * 1500)
    site.push("Nobody")
    token = site.push("Nap")
    site.drain()
    history = site.json("history", "--limit", "5000")
    assert len(history["runs"]) == 1000
    assert [(r["id"], r["attempt"], r["outcome"]) for r in history["runs"][:2]] == [
        *((token, 2, "failed"), (token, 1, "retry"))
    ]
    classes = {stats["class_name"]: stats for stats in history["classes"]}
    assert {name: (c["done"], c["failed"], c["retried"]) for name, c in classes.items()} == {
        "Pid": (1500, 0, 0),
        "Nap": (0, 1, 1),
        "(unknown)": (0, 1, 0),
    }
    assert classes["Pid"]["p50"] < 0.05 <= classes["Nap"]["p50"]


def test_cleanup_never_touches_a_pending_job(site):
    site.push("Fail")
    site.push("Mark")
    site.drain()
    assert site.json("cleanup", "--older-than", "1h", "-y") == dict.fromkeys(
        ("failures", "statuses", "runs"), 0
    )
    pending = site.push("Mark")
    cleaned = Admin(site.resque).cleanup(-5)
    assert (cleaned.failures, cleaned.statuses, cleaned.runs) == (1, 2, 2)
    assert (site.resque.size("q"), site.keys("*:status")) == (1, [f"resque:job:{pending}:status"])


def test_health_is_ready_only_after_lifespan_and_live_through_an_outage(site):
    @site.jobs
    def _():
        @hooks.lifespan
        def load():
            mark("loading")
            wait_at()
            yield

    site.env["PIDFILE"] = "pid"
    site.cli("health", "--live", code=1)
    site.worker()
    site.marked(1)
    site.cli("health", "--live")
    assert "starting" in site.cli("health", code=1)
    site.open_gate()
    eventually(lambda: site.start("pyresque", "health").finish() == 0)
    site.env["REDIS_BACKEND"] = f"127.0.0.1:{free_port()}"
    site.cli("health", "--live")
    site.cli("health", "--ready", code=1)


def test_health_tells_the_scheduler_from_a_worker_whose_queue_has_that_name(site):
    scheduler = site.scheduler()
    scheduler.said("Starting the scheduler")
    assert not health.check(site.resque.store, pid=scheduler.pid).live
    worker = site.idle_worker(QUEUE="scheduler")
    assert health.check(site.resque.store, ["scheduler"], worker.pid).live


@pytest.mark.cold_start
def test_the_shell_completes_commands(site):
    words = {"_PYRESQUE_COMPLETE": "complete_bash", "COMP_WORDS": "pyresque failed ret"}
    completion = site.start("pyresque", COMP_CWORD=2, **words)
    completion.finish()
    assert completion.output.split() == ["retry"]


@pytest.mark.parametrize("path", [None, BIN], ids=["redis-server", "fakeredis"])
@pytest.mark.cold_start
def test_the_demo_runs_apart_from_the_users_settings(site, path):
    demo = site.start("pyresque", "demo", PREFIX="mine", **({"PATH": path} if path else {}))
    assert demo.finish() == 0
    assert (demo.output.count(" complete "), demo.output.count("  failed  ")) == (3, 2)
    assert not path or "fakeredis" in demo.output
    assert site.keys() == []


def test_a_groups_name_alone_takes_the_options_of_its_list(site):
    site.push("Fail")
    site.push("Fail")
    site.drain()
    assert len(site.json("failed", "--limit", "1")) == 1
    assert "retry" in site.cli("failed", "--help")
    site.cli("failed", "--queue", "other", "remove", "--all", "--yes", code=2)
    assert len(site.failures()) == 2


@pytest.mark.parametrize("command", ["jobs", "cron"])
def test_what_the_app_prints_at_import_is_no_part_of_the_json(site, command):
    @site.jobs
    def _():
        print("loading")

    run = site.start("sh", "-c", f"{BIN}/pyresque {command} --json 2>/dev/null")
    assert run.finish() == 0
    assert isinstance(json.loads(run.output), list)


def test_run_shows_a_result_that_json_has_no_form_for(site):
    @site.jobs
    def _():
        job("Odd")(lambda: {(1, 2): 3})

    assert "{(1, 2): 3}" in site.cli("run", "Odd")


def test_a_table_too_wide_for_the_terminal_loses_no_column(monkeypatch):
    narrow = Console(width=40)
    monkeypatch.setattr(console, "terminal", lambda: narrow)
    with narrow.capture() as shown:
        narrow.print(console.table(("Id!", "Class", "Error"), [("a" * 32, "Mail", "boom")], ""))
    assert all(word in shown.get() for word in ("a" * 32, "Mail", "boom"))
