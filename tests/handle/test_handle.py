"""`Pyresque\\Job` and the stubs. compat/ runs these again with each real php-resque."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from compat.support.php import PhpError
from pyresque.admin import Admin
from pyresque.client.requests import carry_out
from tests.faults.tools import ACL_LINES
from tests.support.versions import needs_redis
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.skipif(not shutil.which("php"), reason="needs php on the PATH")

SEARCH, LOCKED = r"App\Search", r"App\Locked"


def test_a_handle_gives_the_result_or_the_error(site, app):
    token = app.evaluate(r"App\Search::dispatch('shoes')->token")
    assert (app.on(token, "state"), site.queued_ids()) == ("waiting", [token])
    with pytest.raises(PhpError, match=r"WaitTimedOut: Job \w+ did not end within 0.3 s"):
        app.on(token, "wait", 0.3)

    site.worker()
    assert app.on(token, "wait", PATIENCE) == ["shoes", 10, 1]
    assert [app.on(token, one) for one in ("state", "progress", "error", "cancel")] == [
        *("complete", None, None, True)
    ]
    assert app(r"App\Search::enqueueAndWait", "a", None, None) == ["a", None, 1]
    assert app.evaluate(r"App\Search::dispatch('a', page: 2)->wait()") == ["a", 10, 2]
    assert app.on(site.push("Mark", {"value": "no reply"}), "wait") == "no reply"

    failed = app.enqueue(SEARCH, {"text": ""})
    with pytest.raises(PhpError, match=r"JobFailed: .* ValueError: Text must not be empty"):
        app.on(failed, "wait")
    assert app.on(failed, "error") == "ValueError: Text must not be empty"
    assert app.on("unknown", "state") is None
    with pytest.raises(PhpError, match="NotTracked"):
        app.on("unknown", "wait")


def test_a_wait_outlasts_the_sockets_timeout_and_an_old_reply(site, app):
    token = app.enqueue(SEARCH)
    with pytest.raises(PhpError, match="WaitTimedOut"):
        app.on(token, "wait", 1.3)
    site.redis.rpush(f"resque:pyresque:reply:{token}", '{"status":3}')
    with pytest.raises(PhpError, match="WaitTimedOut"):
        app.on(token, "wait", 0.2)


def test_a_wait_polls_where_it_cannot_block_briefly_as_on_redis_5(start_redis, start_app):
    app = start_app(REDIS_BACKEND=start_redis("--rename-command", "brpoplpush", "other").address)
    app.evaluate(r"App\Search::$timeout = 0.3")
    with pytest.raises(PhpError, match=r"WaitTimedOut.* 0\.3 s"):
        app(r"App\Search::enqueueAndWait", "a")
    assert app.evaluate(r"App\Locked::$timeout") == 30


def test_what_cannot_be_enqueued_throws_and_leaves_nothing(site, app):
    for call, message in {
        r'App\Search::enqueueTracked("caf\xe9")': "Malformed UTF-8",
        r"Job::enqueue('q', 'A', [NAN], ['delay' => 5])": "Inf and NaN",
        r"Job::enqueue('', 'A')": "needs a queue",
        r"Job::enqueue('q', 'A', [], ['dealy' => 5])": "'dealy' is not an option",
        r"Job::enqueue('q', 'A', [], ['delay' => '5m'])": "'delay' takes seconds",
        r"Job::enqueue('q', 'A', [], ['at' => time() * 1000])": "Unix time in seconds",
        r"Job::enqueue('q', 'A', [], ['unique' => 'no'])": "'unique' takes a boolean",
        r"Job::enqueue('q', 'A', ['a' => 1], ['unique_key' => '{a}'])": "needs 'unique'",
        r"App\Reindex::dispatch([], 1, null, ['unique_key' => '{shpo}'])": "no argument: 'shpo'",
        r"App\Reindex::dispatch([], 1, null, ['unique_key' => 'shop'])": "Write '{shop}'",
        r"App\Reindex::dispatch([], 1, null, ['unique_key' => 'a:$shop'])": "Write '{shop}'",
        r"Job::enqueue('q', 'A', null, ['unique' => true, 'unique_key' => '{a}'])": "no argument",
        r"Job::enqueue('q', 'A', [7], ['unique' => true, 'unique_key' => '{0}'])": "may only name",
        r"Job::enqueue('q', 'A', [], ['unique' => true, 'unique_key' => '{a'])": "may only name",
        r"Job::enqueue('q', 'A', [], ['at' => 1, 'delay' => 1])": "not both",
    }.items():
        with pytest.raises(PhpError, match=f"InvalidArgumentException: .*{message}"):
            app.evaluate(call)
    site.redis.config_set("maxmemory", 1)
    for options in ({}, {"delay": 5}, {"unique": True}):
        with pytest.raises(PhpError, match="OOM"):
            app.enqueue(SEARCH, **options)
    assert site.keys() == []


def test_phps_listeners_hear_of_an_enqueue_and_may_veto_it(site, app):
    app("listen")
    assert app(r"App\Search::enqueue", "veto") is False
    with pytest.raises(PhpError, match=r"DontCreate|DoNotCreate"):
        app.enqueue(SEARCH, ["veto"], delay=5)
    ids = [app(r"App\Search::enqueue", "a"), app.enqueue(SEARCH, ["b"], delay=5)]
    assert app.evaluate("$GLOBALS['heard']") == ids
    assert [app.on(one, "state") for one in ids] == [None, "waiting"]


def test_requests_wait_for_a_worker_and_are_carried_out_in_order_before_any_job(site, app):
    plain, doomed = (app.enqueue("Mark", {"value": value}) for value in ("plain", "doomed"))
    tomorrow = app.evaluate("Job::enqueue('q', 'Mark', [], ['at' => new DateTime('+1 day')])")
    for _ in range(200):
        app.enqueue("Mark", delay="3600")
    app.enqueue("Mark", {"value": "front"}, front=True, delay=0.01)
    stillborn = app.enqueue("Mark", {"value": "stillborn"}, front=True)
    for token in (doomed, stillborn):
        assert (app.on(token, "cancel", 0.01), app.on(token, "state")) == (False, "waiting")
    assert "among PHP's requests" in Admin(site.resque).why_not_found(stillborn)

    site.drain()
    assert (site.marks(), app.on(plain, "state")) == (["front", "plain"], "complete")
    for token in (doomed, stillborn):
        with pytest.raises(PhpError, match="JobCancelled"):
            app.on(token, "wait")
    due = Admin(site.resque).show(tomorrow["token"]).due
    assert abs(due - time.time() - 86400) < PATIENCE + 3600  # the clocks may change tonight


def test_a_unique_job_gets_its_twins_token_or_else_its_ending(site, app):
    def reindex(shop, since, *more):
        return app.evaluate(r"App\Reindex::dispatch(...$values)->token", {"id": shop}, since, *more)

    early = [reindex(1, 1), reindex(1, 2)]  # while no process is up
    site.scheduler()
    eventually(lambda: reindex(1, 3, "en") == early[0])
    eventually(lambda: app(r"App\Reindex::enqueue", {"id": 1}, 4) == early[0])
    assert reindex(2, 5) not in early
    from_python = site.resque.enqueue("q", "Mark", {"value": "é/"}, unique=True)
    eventually(lambda: app.enqueue("Mark", {"value": "é/"}, unique=True, front=True) == from_python)
    assert app.enqueue("Mark", {"value": "other"}, unique=True) != from_python

    site.drain()
    assert [app.on(token, "wait") for token in early] == [4, 4]
    assert site.marked(4) == ["é/", [1, 4], [2, 5], "other"]


def test_a_unique_key_finds_its_argument_in_any_spelling(site, app):
    options = {"unique": True, "unique_key": "shop:{shop_id}"}
    for shop, since in ((1, 1), (1, 2), (2, 3)):
        app.enqueue("Mark", {"shopID": shop, "since": since}, **options)
    list(carry_out(site.resque.store))
    assert [json.loads(raw)["args"][0]["since"] for raw in site.resque.items("q")] == [2, 3]
    with pytest.raises(PhpError, match="several arguments: 'shop_id'"):
        app.enqueue("Mark", {"shopID": 1, "shop-id": 2}, **options)


def test_cancel_reaches_a_job_wherever_it_is(site, app):
    site.worker(CONCURRENCY=2)
    running = app.enqueue(LOCKED, {"name": "first"})
    eventually(lambda: app.on(running, "progress") == {"name": "first"})
    blocked, flow = app.enqueue(LOCKED, {"name": "second"}), app.enqueue(r"App\Many")
    eventually(lambda: site.keys("*:line:*") and site.resque.size("unserved") == 3)
    for token in (app.enqueue("Mark", delay=60), blocked, flow, running):
        assert (app.on(token, "cancel", PATIENCE), app.on(token, "state")) == (True, "cancelled")
    assert (site.marks(), site.resque.size("unserved")) == (["first"], 0)
    assert app.on("unknown", "cancel") is True


def test_every_waiter_is_woken_under_a_prefix_and_a_status_prefix(site, start_app):
    apps = [start_app(PREFIX="shop") for _ in range(2)]
    options = {"status_prefix": "p", "delay": 0.01}
    token = apps[0].enqueue(SEARCH, {"text": "a"}, **options)
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(a.evaluate, "(new Job($values[0], 'p'))->wait()", token) for a in apps]
        site.worker(PREFIX="shop")
        assert [wait.result() for wait in waits] == [["a", 10, 1]] * 2
    assert json.loads(site.redis.get(f"shop:job:p_{token}:status"))["status"] == 4
    assert 0 < site.redis.ttl(f"shop:pyresque:reply:{token}") <= 60
    assert site.keys("resque:*") == []


@needs_redis(6, 2, "ACL with BLMOVE")
def test_php_and_the_worker_need_no_more_than_the_page_grants(site, app):
    for user in ("worker", "php"):
        site.redis.execute_command(*ACL_LINES[user])
    app.evaluate(r"Library\Resque::redis()->auth('php', 'secret')")
    site.env["REDIS_BACKEND"] = f"redis://worker:secret@{site.env['REDIS_BACKEND']}"
    app.enqueue("Echo", unique=True)
    test_cancel_reaches_a_job_wherever_it_is(site, app)
    assert site.redis.execute_command("ACL", "LOG") == []
