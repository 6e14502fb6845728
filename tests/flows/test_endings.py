"""Every flow has an ending that somebody sees, and two flows never share one."""

import json

import pytest

from pyresque import Call, JobFailed, chain, group, job
from pyresque.admin import Admin
from tests.flows.tools import build, counts, flow_jobs, flow_keys, stall
from tests.support.records import DIRTY, OWN, failure_record
from tests.support.waiting import eventually


@pytest.fixture
def site(site):
    site.jobs(flow_jobs)
    return site


def queued(site, queue="php"):
    return [json.loads(raw) for raw in site.resque.items(queue)]


def reasons(site):
    """What the `on_failure` steps in PHP's queue were told."""
    return [job["args"][0]["previous"] for job in queued(site) if job["class"] == "Alert"]


def take_as_php(site, status):
    job = json.loads(site.redis.lpop("resque:queue:php"))
    site.redis.set(f"resque:job:{job['id']}:status", status)
    return job


def test_on_failure_runs_once_for_each_failure_and_a_retry_brings_the_token_back(site):
    token = build(
        site, "chain(mendable.prepare(), add.prepare(1)).on_failure(Call('php', 'Alert'))"
    )
    site.drain()
    [reason] = reasons(site)
    assert "Mendable" in reason
    assert "FileNotFoundError: [Errno 2] No such file or directory: 'mended'" in reason
    status = site.status(token)
    assert (status["status"], status["reason"], status["result"]) == (3, reason, counts(2, 0, 1))

    site.redis.delete(f"resque:job:{token}:status")  # as after a day
    assert Admin(site.resque).flows.retry(token) == 1
    assert (site.status(token)["status"], site.status(token)["started"]) == (2, status["started"])
    site.drain()
    site.write("mended", "abc")
    Admin(site.resque).flows.retry(token)
    site.drain()
    assert (site.resque.wait(token), reasons(site), flow_keys(site)) == (4, [reason] * 2, [])


def test_each_nested_flow_has_its_own_step_which_a_cancel_does_not_start(site):
    inner = "chain(mendable.prepare()).on_failure(told.prepare('inner'))"
    outer = f"group([{inner}, {inner}], allow_failures=True).on_failure(told.prepare('outer'))"
    token = build(site, outer)
    cancelled = (
        chain(Call("idle", "A")).on_failure(Call("php", "Alert")).enqueue(client=site.resque)
    )
    Admin(site.resque).cancel(cancelled)
    site.drain()
    assert [(name, "Mendable" in reason) for name, reason in site.marks()] == [("inner", True)] * 2
    assert (site.resque.wait(token), reasons(site), flow_keys(site)) == (counts(2, 0, 2), [], [])


def test_a_reason_hides_secrets_and_is_json_whatever_the_error_says(site):
    @site.jobs
    def _():
        @job(r"App\Login")
        def login(password):
            raise ValueError(f'"{password}" \\ is wrong')

    flow = chain(Call("q", r"App\Login", {"password": "hunter2"}))
    token = flow.on_failure(Call("php", "Alert")).enqueue(client=site.resque)
    site.drain()
    assert reasons(site) == [site.status(token)["reason"]]
    assert reasons(site)[0].startswith(r"Its job App\Login (flow-")
    assert reasons(site)[0].endswith('ValueError: "[hidden]" \\ is wrong')


def test_the_error_of_a_step_that_php_failed_is_the_reason(site):
    flow = chain(Call("php", "Charge", {"password": "hunter2"})).on_failure(Call("php", "Alert"))
    token = flow.enqueue(client=site.resque)
    job = take_as_php(site, '{"status":3,"result":null}')
    site.redis.rpush("resque:failed", failure_record("", payload=job, error="hunter2 is wrong"))
    site.scheduler()
    with pytest.raises(JobFailed, match=r"Charge .* failed: E: \[hidden] is wrong"):
        site.resque.wait(token, 45)
    assert (len(reasons(site)), len(site.failures())) == (1, 1)


def test_a_job_that_php_loses_fails_like_any_other(site):
    def start(flow):
        return flow.enqueue(client=site.resque)

    killed = start(chain(Call("php", "Killed"), Call("q", "Mark", ["after"])))
    take_as_php(site, '{"status":2,"result":null}')
    not_a_number = start(chain(Call("php", "Nan")))
    take_as_php(site, "")
    dequeued = start(group([Call("php", "Gone"), Call("php", "Gone")], allow_failures=True))
    site.redis.delete("resque:queue:php")
    stall(site)
    site.worker()
    with pytest.raises(JobFailed, match="could not encode"):
        site.resque.wait(not_a_number, 45)
    with pytest.raises(JobFailed, match=r"Killed .* vanished"):
        site.resque.wait(killed, 45)
    assert site.resque.wait(dequeued, 45) == counts(2, 0, 2)
    assert [one["exception"] for one in site.failures()] == ["pyresque.InvalidResult", *[DIRTY] * 3]

    flows = Admin(site.resque).flows
    assert {flow.token for flow in flows.latest()} == {killed, not_a_number}
    assert flows.retry(killed) == 1
    assert take_as_php(site, '{"status":4,"result":null}')["class"] == "Killed"
    assert site.resque.wait(killed, 45) == "after"


@pytest.mark.parametrize("token", ["nightly", "0123456789abcdef" * 2])
def test_two_jobs_with_one_id_have_two_flows_and_the_token_is_the_later_ones(site, token):
    @site.more_jobs
    def _():
        from jobs import add, mendable

        job("Day")(lambda n: chain(mendable.prepare(), add.prepare(n)))

    for day in (10, 20):
        site.push("Day", {"n": day}, id=token)
        site.drain()
    flows = Admin(site.resque).flows
    assert flows.count() == 2
    site.write("mended", "a")
    assert flows.retry(token) == 1
    site.drain()
    site.cli("failed", "retry", "--all", "--yes")
    assert site.resque.wait(token, 0) == 21
    site.drain()
    assert (site.marks(), site.resque.wait(token), flow_keys(site)) == ([20, 10], 21, [])


def test_a_flow_leaves_the_status_of_a_later_job_with_its_id_alone(site):
    site.push("Build", {"source": "Call('later', 'Mark')"}, id="order-7")
    site.drain()
    site.push("Mark", queue="idle", id="order-7")
    site.drain(QUEUE="later")
    assert (site.status("order-7")["status"], flow_keys(site)) == (1, [])


def test_a_cancel_takes_one_flow_by_its_id_and_all_by_their_token(site):
    for _ in range(3):
        site.push("Build", {"source": "Call('idle', 'Mark')"}, id="nightly")
    site.drain()
    admin = Admin(site.resque)
    oldest = site.queued_ids("idle")[0]
    assert admin.flows.cancel(oldest)
    assert (site.resque.size("idle"), site.status("nightly")["status"]) == (2, 2)
    assert admin.cancel("nightly") == 2
    assert (site.resque.size("idle"), site.status("nightly")["cancelled"]) == (0, True)


def test_handback_refuses_a_failed_flow_that_has_steps_left(site):
    unfinished = build(site, "chain(mendable.prepare(), Call('php', 'Publish'))")
    finished = build(site, "chain(add.prepare(1), mendable.prepare())")
    site.drain()
    said = site.cli("handback", "--yes", code=1)
    assert (unfinished in said, finished in said) == (True, False)
    site.cli("flows", "cancel", unfinished, "--yes")
    site.cli("handback", "--yes")
    eventually(lambda: site.keys(OWN + "*") == [])


def test_a_flow_leaves_the_ending_of_a_later_job_of_the_same_second_alone(site):
    site.push("Build", {"source": "Call('later', 'Mark')"}, id="order-7")
    site.drain()
    status = site.redis.get("resque:job:order-7:status")
    site.push("Mark", ["new"], id="order-7")
    site.redis.set("resque:job:order-7:status", status)  # for its `started`
    site.drain()
    site.drain(QUEUE="later")
    assert (site.resque.wait("order-7", 0), flow_keys(site)) == ("new", [])


@pytest.mark.parametrize("newer", [("Build", {"source": "chain(add.prepare(1))"}), ("Mark", [1])])
def test_a_retry_refuses_a_token_that_has_passed_to_a_newer_job(site, newer):
    for one in (("Build", {"source": "chain(mendable.prepare())"}), newer):
        site.push(*one, id="nightly")
        site.drain()
    flows = Admin(site.resque).flows
    [older] = flows.latest()
    assert older.id in site.cli("flows", "retry", "nightly", code=2)
    assert flows.retry(older.id) == 1
