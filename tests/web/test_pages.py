"""What the pages show, and what their buttons do."""

import json
import re
from datetime import UTC, datetime

from pyresque import Call, chain
from tests.support.waiting import eventually
from tests.web.tools import fail, failed_ids, php_worker


def notice(reply):
    return reply.json["message" if reply.status == 200 else "error"]


def test_old_and_damaged_records_break_no_page(site, web):
    damaged = [b"", b"\xff\x00", b"null", b"[]", b"{}", b'{"class":7}', b"[" * 5000]
    damaged += [b'{"class":"A","args":"\\ud800"}', b'{"class":"A","id":[],"queue_time":"x"}']
    damaged += [b'{"class":"Deep","id":1,"args":%b}' % (b"[" * 500 + b"]" * 500)]
    site.push_raw(*damaged, b'{"class":"From12","args":[null],"id":"old"}')
    site.redis.sadd("resque:queues", b"\xff/../?#", b"")
    site.redis.rpush("resque:failed", *damaged)
    site.redis.rpush("resque:failed", *(b'{"payload":%b,"queue":"q"}' % raw for raw in damaged))
    fail(site, failed_at="Thu Dec 31 04:21:26 UTC 2020", backtrace=None, error=None, queue=[])
    fail(site, failed_at="0001-01-01T00:00:00+23:00", backtrace=[1], exception={}, worker=1)
    for second in (2_000_000_000, 10**30):
        site.redis.zadd("resque:delayed_queue_schedule", {second: second})
        site.redis.rpush(f"resque:delayed:{second}", *damaged)
    for number, raw in enumerate(damaged):
        php_worker(site, f"web1:{number}:q", raw, raw)
    site.redis.sadd("resque:workers", b"\xff", b"no-pid")
    site.redis.mset({"resque:job:1:status": "{", "resque:stat:processed": "many"})
    site.redis.set("resque:job:old:status", json.dumps({"status": 2, "updated": 10**18}))

    replies = web.crawl() | {path: web.get(path) for path in ("/metrics", "/api/stats")}
    assert {path: reply.status for path, reply in replies.items() if reply.status != 200} == {}
    assert "From12" in replies["/queue?name=q"].text
    assert "2020-12-31T04:21:26Z" in replies["/failed"].text
    records = [path for path in replies if path.startswith("/job?ref=")]
    assert len(records) > 2 * len(damaged) + 2


def test_a_queue_is_paged_and_a_page_past_its_end_is_the_last(site, web):
    site.resque.enqueue_many("q", "Mark", [[f"n{number}"] for number in range(60)])
    for page, numbers in ((1, range(25)), (2, range(25, 50)), (99, range(50, 60))):
        shown = re.findall(r";n(\d+)&", web.get(f"/queue?name=q&page={page}").text)
        assert list(map(int, shown)) == list(numbers)
    assert [web.get(path).status for path in ("/queue?name=q&page=x", "/queue")] == [400, 400]


def test_a_queue_is_cleared_and_removed_whatever_bytes_name_it(site, web):
    site.redis.sadd("resque:queues", b"../\xff &")
    site.redis.rpush(b"resque:queue:../\xff &", "a", "b")
    assert notice(web.press("/queues", "Clear")) == "Deleted 2 jobs."
    assert len(site.resque.queues()) == 1
    web.press("/queues", "Remove")
    assert site.resque.queues() == []


def test_retrying_all_takes_what_the_page_counted_and_nothing_newer(site, web):
    for number in range(30):
        fail(site, str(number), error="Timed out" if number else "other")
    retry_all = web.button("/failed?search=timed", "Retry all")
    fail(site, "newer", error="Timed out", failed_at=datetime.now(UTC).isoformat())
    assert notice(web.post(retry_all)) == "Retried 29 jobs."
    assert notice(web.post(retry_all)) == "No job was left to retry."
    assert (failed_ids(site), site.resque.size("q")) == (["0", "newer"], 29)


def test_a_second_press_on_retry_runs_no_other_job(site, web):
    fail(site, "a")
    fail(site, "b")
    retry = web.button("/failed", "Retry")
    assert notice(web.post(retry)) == "Retried 1 job."
    assert "Skipped 1" in notice(web.post(retry))
    assert notice(web.post("/api/job/delete")) == "No job was selected."
    assert (failed_ids(site), site.resque.size("q")) == (["a"], 1)
    assert web.get(retry.replace("/job/retry", "/job")).status == 404


def test_a_delayed_job_is_run_now_deleted_or_cancelled(site, web):
    site.resque.enqueue_in(1000, "q", "Soon")
    site.resque.enqueue_in(2000, "q", "Later")
    token = site.resque.enqueue_in(3000, "q", "Last", track=True)
    web.press("/delayed", "Run now")
    web.press("/delayed", "Delete")
    assert notice(web.press(f"/job?id={token}", "Cancel job")) == "Cancelled the job."
    assert [json.loads(raw)["class"] for raw in site.resque.items("q")] == ["Soon"]
    assert "No job is delayed" in web.get("/delayed").text


def test_a_recurring_job_is_run_removed_and_restored(site, web):
    site.write("pyresque.toml", "[cron.tick]\nclass = 'Mark'\nqueue = 'q'\ncron = '0 0 29 2 *'")
    site.scheduler()
    eventually(lambda: "tick" in web.get("/recurring").text)
    web.press("/recurring", "Run now")
    assert site.resque.size("q") == 1
    for label, state in (("Remove", "removed"), ("Restore", "active")):
        web.press("/recurring", label)
        assert f'data-state="{state}"' in web.get("/recurring").text
    assert web.post("/api/recurring/run?name=other").status == 404


def test_a_worker_shows_its_jobs_and_takes_orders(site, web):
    tokens = [site.push("AsyncWait") for _ in range(2)]
    worker = site.worker(CONCURRENCY=2)
    site.marked(2)
    assert all(f"/job?id={token}" in web.get("/workers").text for token in tokens)
    site.open_gate()
    web.press("/workers", "Pause")
    eventually(lambda: 'data-state="paused"' in web.get("/workers").text)
    web.press("/workers", "Stop")
    assert worker.finish() == 0
    assert notice(web.press("/workers", "Prune dead workers")) == "Pruned 0 dead workers."


def test_a_php_worker_of_another_host_cannot_be_told(site, web):
    php_worker(site, "another-host:7:q", "")
    reply = web.post("/api/workers/tell?id=another-host:7:q&command=stop")
    assert (reply.status, "run this on another-host" in reply.text) == (409, True)
    assert web.post("/api/workers/tell?id=x&order=kill").status == 400


def test_a_job_page_says_why_a_flow_failed(site, web):
    token = chain(Call("q", "Fail")).enqueue(client=site.resque)
    site.drain()
    reason = f"Its job Fail ({site.failures()[0]['payload']['id']}) failed: ValueError: boom"
    assert reason in web.get(f"/job?id={token}").text


def test_every_error_page_says_what_to_do_and_leads_on(site, web, monkeypatch):
    site.redis.sadd("resque:queues", "q")
    site.redis.set("resque:queue:q", "not a list")
    assert [web.get(path).status for path in ("/", "/search?search=x", "/job?id=x")] == [200] * 3
    monkeypatch.setattr("pyresque.admin.recurring.RecurringJobs.all", lambda _: 1 / 0)
    for reply, code, advice in (
        (web.get("/queue?name=q"), 503, "move it away with RENAME"),
        (web.get("/nowhere"), 404, "try Search"),
        (web.get("/recurring"), 500, "Please report it"),
    ):
        assert (reply.status, advice in reply.text) == (code, True)
        assert 'href="/workers"' in reply.text and "Content-Security-Policy" in reply.headers


def test_what_a_job_lacks_is_a_dash(site, web):
    site.push_raw('{"class":"Mark","args":[null]}', '{"class":"Fail","args":[null]}')
    site.drain()
    site.push_raw('{"class":"Mark","args":[null]}')
    site.resque.enqueue_in(1000, "q", "Mark")
    assert [path for path, reply in web.crawl().items() if "None" in reply.text] == []
