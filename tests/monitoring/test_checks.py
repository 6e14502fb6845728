"""The checks that `doctor` and the dashboard's overview show."""

import json
import time

from pyresque import Call, Resque, chain, hooks
from pyresque.admin import Admin
from pyresque.checks import examine
from pyresque.checks import server as server_checks
from tests.support.migration import payload, route, snapshot
from tests.support.records import OWN
from tests.support.waiting import eventually


def found_about(site, subject):
    found = examine(Admin(site.resque), is_thorough=True)
    return [one for one in found if one.subject == subject]


def findings(site, subject):
    return [(one.level, f"{one.text} {one.cure}".strip()) for one in found_about(site, subject)]


def taken_by_php(site, worker, minutes_ago=0):
    """As a PHP worker takes the next job. Returns its id."""
    job = json.loads(site.redis.lpop("resque:queue:q"))
    run_at = time.strftime("%FT%T+00:00", time.gmtime(time.time() - 60 * minutes_ago))
    site.redis.sadd("resque:workers", worker)
    working = {"queue": "q", "run_at": run_at, "payload": job}
    site.redis.set(f"resque:worker:{worker}", json.dumps(working))
    site.redis.set(f"resque:job:{job['id']}:status", '{"status":2}')
    return job["id"]


def test_doctor_exits_by_what_it_finds_and_changes_nothing(site, start_redis):
    assert "No delayed job is overdue" in site.cli("doctor")
    site.push("Mark")
    before = snapshot(site)
    assert "Nobody serves q, which holds 1 job." in site.cli("doctor", code=1)
    assert snapshot(site) == before

    guarded = start_redis("--requirepass", "right")
    site.env["REDIS_BACKEND"] = f"redis://:s3cret@{guarded.address}"
    output = site.cli("doctor", "--json", code=3)
    assert [one["subject"] for one in json.loads(output)] == ["app", "connection"]
    assert "s3cret" not in output


def test_doctor_finds_a_python_app_that_does_not_load(site):
    site.write("jobs.py", "def unfinished(:")
    assert "SyntaxError" in site.cli("doctor", code=1)


def test_doctor_finds_jobs_under_another_prefix_or_database(site):
    address = site.env["REDIS_BACKEND"]
    Resque(address, prefix="app").enqueue("q", "A")
    Resque(address, database=3).enqueue_in(60, "q", "A")
    site.redis.set("shop:queues", "another program's")
    site.redis.zadd("resque:_schdlr_", {"1": 1})
    first, second = findings(site, "elsewhere")
    assert first[1].startswith("Database 0, prefix app: holds 1 job.")
    assert second[1].startswith("Database 3, prefix resque: holds 0 jobs and delayed ones.")
    assert "resque:_schdlr_" in findings(site, "php-resque-ex")[0][1]
    site.env["REDIS_NAMESPACE"] = "app"
    assert "Use PREFIX" in site.cli("doctor")


def test_doctor_sees_both_languages_on_one_queue_and_a_target_with_no_worker(site):
    site.push_raw(payload("A", 1), queue="mail")
    route(site, {"*": "{queue}_py"}, "mail")
    site.redis.sadd("resque:workers", "web:1:mail,q")
    site.idle_worker()
    unserved, shared = findings(site, "queues")
    assert unserved == (
        "problem",
        "Nobody serves mail_py, which holds 1 job. Start a worker with QUEUE=mail_py.",
    )
    assert shared[1].startswith("PHP and Python workers both serve q,")


def test_doctor_sees_overdue_jobs(site):
    past = int(time.time()) - 7200
    site.redis.zadd("resque:delayed_queue_schedule", {past: past})
    site.redis.zadd("resque:pyresque:1:waiting", {"a retry": past * 1000})
    plain, retry = findings(site, "scheduler")
    assert plain[1].startswith("A delayed job is 2 h overdue. No scheduler")
    assert (retry[0], "pyresque handback" in retry[1]) == ("problem", True)


def test_doctor_judges_eviction_persistence_and_version(site):
    def levels(**facts):
        usual = {"redis_version": "7.2.0", "role": "master", "maxmemory_policy": "noeviction"}
        found = server_checks.health(site.resque.store, usual | facts)
        return {one.subject: one.level for one in found if one.level != "ok"}

    assert levels(aof_enabled="1", maxmemory_policy="allkeys-lru", maxmemory="0") == {}
    assert levels(redis_version="4.0.14") == {"version": "problem", "persistence": "warning"}
    assert levels(maxmemory="100", used_memory="95")["eviction"] == "warning"
    assert levels(rdb_last_bgsave_status="err")["persistence"] == "problem"
    site.redis.config_set("maxmemory", "1gb")
    site.redis.config_set("maxmemory-policy", "allkeys-lru")
    assert findings(site, "eviction")[0][0] == "problem"


def test_doctor_does_without_the_commands_that_a_server_withholds(start_redis):
    hidden = ("INFO", "CONFIG", "EVAL")
    server = start_redis(*(word for name in hidden for word in ("--rename-command", name, "")))
    found = {
        one.subject: one.level for one in examine(Admin(Resque(server.address)), is_thorough=True)
    }
    assert found == {"connection": "ok", "version": "warning", "scripts": "problem"}


def test_another_prefix_counts_its_blocked_and_scheduled_jobs(site):
    other = Resque(site.env["REDIS_BACKEND"], prefix="app")
    other.enqueue("q", "A")
    other.enqueue_in(60, "q", "A", track=True)
    site.redis.hset(other.store.keys.blocked_counts, "q", 16_603)
    assert "holds 16,605 jobs." in findings(site, "elsewhere")[0][1]


def test_jobs_that_wait_for_paused_workers_alone_are_a_problem(site):
    admin = Admin(site.resque)
    site.idle_worker()
    eventually(lambda: admin.workers.all()[0].state == "idle")
    admin.workers.tell(worker := admin.workers.all()[0].id, "pause")
    eventually(lambda: admin.workers.all()[0].state == "paused")
    assert findings(site, "queues") == []
    site.push("Mark", queue_time=time.time() - 600)
    [problem] = found_about(site, "queues")
    assert problem.text == f"Nobody takes from q, which holds 1 job: {worker} is paused."
    assert (problem.level, round((time.time() - problem.since) / 60)) == ("problem", 10)


def test_a_recurring_job_that_a_php_worker_has_died_in_is_named_with_its_cure(site):
    site.write("pyresque.toml", '[cron.sync]\nclass = "Sync"\nqueue = "q"\nevery = 1')
    site.scheduler()
    eventually(lambda: site.resque.size("q"))
    job_id = taken_by_php(site, "old-host:7:q")
    site.redis.sadd("resque:workers", "new-host:7:q")
    site.redis.hset(f"{OWN}cron:sync", "skipped", 331)
    [(level, text)] = findings(site, "recurring")
    assert (level, f"its job {job_id} has not ended on old-host:7:q." in text) == ("problem", True)
    assert text.endswith("run `pyresque workers prune old-host:7:q`.")

    assert Admin(site.resque).workers.forget("old-host:7:q")
    eventually(lambda: site.resque.size("q"))
    assert findings(site, "recurring") == []


def test_a_flow_that_has_stalled_is_named_with_its_job_and_its_worker(site):
    token = chain(Call("q", "Step"), Call("q", "Next")).enqueue(client=site.resque)
    assert findings(site, "flows") == []
    raw, job_id = site.resque.items("q")[0], taken_by_php(site, "old-host:7:q", minutes_ago=5)
    [(level, text)] = findings(site, "flows")
    assert text.startswith(f"The flow {token} waits for job {job_id} (Step) on old-host:7:q.")
    assert (level, "pyresque workers prune old-host:7:q" in text) == ("warning", True)

    site.push_raw(raw)
    taken_by_php(site, "old-host:7:q", minutes_ago=20)
    site.redis.hset(f"{OWN}flow:{Admin(site.resque).flows.get(token).id}", "changed_at", 1000)
    held, unattended = findings(site, "flows")
    assert (held[0], unattended[0]) == ("problem", "problem")
    assert "no process of pyresque's runs" in unattended[1]


def test_a_lifespan_that_keeps_failing_is_a_problem_until_it_works(site):
    @site.jobs
    def _():
        from pathlib import Path

        @hooks.lifespan
        def connect():
            if not Path("gate").exists():
                raise OSError("No route to mysql://app:hunter2@db")
            yield

    token, began = site.push("Mark"), time.time()
    site.worker()
    eventually(lambda: found_about(site, "workers")[1:])
    said = site.cli("doctor", code=1)
    assert "cannot start a runner: OSError: No route to mysql://app:[hidden]@db. Mend" in said
    assert "Nobody takes from q, which holds 1 job" in said
    assert "is unable to start." in said
    assert "is unable to start (see `pyresque doctor`)" in site.cli("show", token)
    assert "OSError: No route to mysql://app:[hidden]@db" in site.cli("workers")
    assert began < found_about(site, "workers")[1].since < time.time()
    site.open_gate()
    site.reaches(token, 4)
    eventually(lambda: not found_about(site, "workers")[1:])


def test_a_stuck_worker_and_a_silent_one_with_a_job_are_problems(site):
    now = time.time() * 1000
    for name, state, lease in (("a", "stuck", now + 60_000), ("b", "ready", now - 60_000)):
        session = {"worker": f"{name}:1:q", "state": state, "since": int(now) - 600_000}
        site.redis.hset(f"{OWN}life:{name}", mapping=session)
        site.redis.zadd(f"{OWN}leases", {name: lease})
        site.redis.hset(f"{OWN}owners", session["worker"], name)
        site.redis.sadd("resque:workers", session["worker"])
    site.redis.hset(f"{OWN}held:b", mapping={"seq": 1, "1": '1:q{"class":"A","id":"j"}'})
    _, stuck, silent = found_about(site, "workers")
    assert (stuck.level, stuck.text[:14]) == ("problem", "a:1:q is stuck")
    assert (silent.level, silent.text) == ("problem", "b:1:q has gone silent, and holds job j (A).")
    assert [round((now / 1000 - one.since) / 60) for one in (stuck, silent)] == [10, 1]
