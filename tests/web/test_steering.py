"""Pausing queues, history, workers and recurring jobs."""

import json
import socket
import time

import pytest
from playwright.sync_api import expect

from tests.support.waiting import eventually
from tests.web.tools import PHONE, php_worker


def test_a_double_click_pauses_a_queue_and_says_which_php_worker_goes_on(site, web, page):
    site.push("Mark")
    php_worker(site, "web1:7:*", "")
    page.goto(f"{web.address}/queues")
    page.locator("#queues").get_by_role("button", name="Pause").dblclick(delay=50)
    expect(page.get_by_role("status")).to_contain_text("PHP workers do not obey")
    expect(page.locator("#queues")).to_contain_text("also served by web1:7:*")
    expect(page.locator("#totals")).to_contain_text("1 queue paused")
    assert web.post("/api/queue/pause?name=q").status == 409
    assert web.post("/api/queue/pause?name=Q").status == 404

    site.idle_worker()
    assert site.marks() == []
    page.get_by_role("button", name="Resume").click()
    site.marked(1)
    assert web.post("/api/queue/resume?name=q").status == 409


def test_history_outlives_the_tab_by_queue_and_by_class(site, web, page):
    for name, queue in (("Mark", "q"), ("Mark", "mail"), ("Fail", "mail")):
        site.push(name, queue=queue)
    site.drain(QUEUE="*")
    page.goto(f"{web.address}/history")
    expect(page.locator("[data-series=done]")).to_have_text("done 2")
    expect(page.locator("#waiting :is(circle, polyline)").first).to_be_attached()
    page.locator("#by-queue").get_by_role("link", name="mail").click()
    page.wait_for_url("**queue=mail")
    expect(page.locator("#by-class [data-label=Done]")).to_have_text(["0", "1"])
    page.get_by_role("link", name="Last week").click()
    page.wait_for_url("**period=week*")
    expect(page.locator("[data-series=done], [data-series=failed]")).to_have_text(
        ["done 1", "failed 1"]
    )
    page.locator("#throughput svg").hover()
    expect(page.locator("[data-series=done]")).to_have_text("done 0")
    total = web.get("/api/history?period=Day&class=fail").json["trend"]["total"]
    assert (total["done"], total["failed"]) == (0, 1)
    assert [one["done"] for one in web.get("/api/classes").json] == [0, 2]
    assert web.get("/api/history?period=year").status == 400


def test_dead_workers_are_not_counted_and_each_is_pruned_by_its_id(site, web):
    worker = site.idle_worker()
    worker.kill()
    worker.finish()
    php_worker(site, "gone-host:7:q", "")
    assert 'data-state="dead"' in web.get("/workers").text
    assert web.get("/api/stats").json["workers"] == 1
    dead = f"{socket.gethostname()}:{worker.pid}:q"
    reply = web.post(f"/api/workers/tell?id={dead}&command=stop")
    assert (reply.status, "Prune it" in reply.json["error"]) == (409, True)
    for left in (1, 0):
        web.press("/workers", "Prune")
        assert len(web.get("/api/workers").json) == left
    assert web.post(f"/api/workers/prune?id={dead}").status == 409


def test_a_recurring_job_asks_before_an_overlap_and_outlasts_its_scheduler(site, web, page):
    entry = "class = 'Mark'\nqueue = 'q'\ncron = '0 7 29 2 *'\ntimezone = 'Asia/Tokyo'"
    site.write("pyresque.toml", f"[cron.tick]\n{entry}")
    scheduler = site.scheduler()
    eventually(lambda: "07:00:00 JST" in web.get("/recurring").text)
    page.goto(f"{web.address}/recurring")
    run_now, questions = page.get_by_role("button", name="Run now"), []
    run_now.dblclick(delay=50)
    expect(page.locator("#totals")).to_contain_text("Queued 1")
    expect(page.get_by_role("status")).to_contain_text("Queued job")
    page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    run_now.click()
    expect(page.locator("#totals")).to_contain_text("Queued 2")
    assert "another run" in questions[0]

    scheduler.terminate()
    scheduler.finish()
    assert 'data-state="no scheduler"' in web.get("/recurring").text


def test_an_interval_is_shown_in_place_of_an_expression(site, web):
    site.write("pyresque.toml", "[cron.poll]\nclass = 'Mark'\nevery = '15m'")
    site.scheduler()
    assert eventually(lambda: "<code>every 15m</code>" in web.get("/recurring").text)


@pytest.mark.parametrize("device", [PHONE])
def test_on_a_phone_problems_come_first_and_a_tapped_reading_stays(site, web, page):
    site.push("Mark", queue_time=1.7e9)
    problem = page.locator("#problems p")
    expect(problem).to_contain_text("Nobody serves q, which holds 1 job. Start a worker")
    expect(problem).to_be_in_viewport()
    [finding] = (one for one in web.get("/api/checks").json if one["level"] == "problem")
    assert finding["since"] == pytest.approx(1.7e9, abs=60)

    page.goto(f"{web.address}/classes")
    site.drain()
    expect(page.locator("#runs")).to_contain_text("Mark")
    page.goto(f"{web.address}/history")
    page.locator("#throughput svg").tap()
    expect(page.locator("#throughput .cursor")).to_be_attached()
    expect(page.locator("[data-series=done]")).to_have_text("done 0")


def test_a_php_worker_can_be_resumed_whatever_its_title_says(site, web):
    stand_in = site.start("python", "-c", "import time; time.sleep(60)", "resque-1.3: Waiting")
    php_worker(site, f"{socket.gethostname()}:{stand_in.pid}:q", "")
    assert "command=resume" in web.button("/workers", "Resume")
    assert web.press("/workers", "Resume").status == 200


def test_a_worker_that_is_paused_in_a_job_says_since_when_it_is_paused(site, web):
    site.push("Wait")
    site.worker()
    site.marked(1)
    for key in eventually(
        lambda: [k for k in site.keys("*:life:*") if site.redis.hget(k, "starts")]
    ):
        starts = dict.fromkeys(
            json.loads(site.redis.hget(key, "starts")), 1e3 * (time.time() - 3600)
        )
        site.redis.hset(key, "starts", json.dumps(starts))
    assert ">for 1 h<" in web.get("/workers").text
    web.press("/workers", "Pause")
    text = eventually(lambda: ">paused<" in (text := web.get("/workers").text) and text)
    assert ">for 1 h<" not in text
