"""A job's page, the search, flows, and the secrets that they keep."""

import json

import pytest
from playwright.sync_api import expect

from pyresque import Call, chain, current_job, group, job
from pyresque.errors import JobCancelled
from pyresque.web import create_app
from pyresque.wire.records import exception_name
from tests.support.marks import wait_at
from tests.support.waiting import eventually
from tests.web.tools import TOKEN, fail, failed_ids, php_worker, started

SECRET = "s3cr3t-value"


def test_a_job_page_follows_its_job_through_every_state(site, web, page):
    @site.jobs
    def _():
        @job("Export", retry=[3600], lock="account")
        def export(account):
            current_job().checkpoint({"page": 12})
            current_job().progress({"percent": 40})
            wait_at()
            if current_job().attempt == 1:
                raise OSError("disk full")
            return "exported"

    job_id, second = (site.push("Export", {"account": name}) for name in ("acme", "other"))
    page.goto(f"{web.address}/job?id={job_id}")
    shown = page.locator("#job")
    expect(shown.locator("h1")).to_have_text("Export queued")
    expect(shown).to_contain_text('"account": "acme"')

    worker = site.worker(CONCURRENCY=2)
    for text in ("Export running", f":{worker.pid}:q", '"percent": 40', '"page": 12'):
        expect(shown).to_contain_text(text)
    assert "the lock account" in eventually(
        lambda: "blocked</span>" in (text := web.get(f"/job?id={second}").text) and text
    )
    site.open_gate()
    for text in ("Export scheduled", "OSError: disk full", "its next attempt", "Due"):
        expect(shown).to_contain_text(text)
    page.get_by_role("button", name="Run now").click()
    expect(shown.locator("h1")).to_have_text("Export complete")
    expect(shown).to_contain_text('"exported"')


def test_a_token_with_a_status_prefix_is_found(site, web):
    site.track("shop_7")
    site.push("Mark", {"value": "made"}, id="7", prefix="shop", track=False)
    site.drain()
    assert web.get("/api/job?id=7").json["result"] == "made"
    assert "made" in web.get("/job?id=7").text
    assert web.get("/api/job?id=8").status == 404


def test_one_customer_is_found_among_delayed_jobs_and_shown_whole(site, web, page):
    for number in range(500):
        args = {"note": "x" * 200, "customer": f"customer-{number}."}
        site.resque.enqueue_in(1000 + number, "q", "Mark", args)
    page.goto(f"{web.address}/delayed")
    page.get_by_role("searchbox").fill("Customer-317.")
    page.keyboard.press("Enter")
    expect(page.locator("#summary h2")).to_have_text("1 job")
    page.get_by_role("link", name="Mark").click()
    expect(page.locator("pre")).to_contain_text('"customer": "customer-317."')
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#summary h2")).to_have_text("0 jobs")
    assert b"customer-317." in site.resque.items("q")[0]


def test_a_long_search_shows_progress_and_purges_one_tenant(site, web, page, monkeypatch):
    monkeypatch.setattr("pyresque.admin.steps.STEP_SECONDS", 0)
    site.resque.enqueue_many("q", "Mark", [{"tenant": number % 100} for number in range(4000)])
    site.resque.enqueue_in(1000, "q", "Mark", {"tenant": 7})
    fail(site, payload={"class": "Mark", "args": [{"tenant": "7"}], "id": "1"})
    assert "so far" in web.get("/search?arg=tenant%3D7").text
    page.goto(f"{web.address}/search")
    page.get_by_label("Exact argument").fill("tenant=7")
    page.keyboard.press("Enter")
    expect(page.locator("#summary h2")).to_contain_text("42 jobs")
    expect(page.locator("#matches tbody tr")).to_have_count(42)

    site.resque.enqueue("q", "Mark", {"tenant": 7, "came": "later"})
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete all").click()
    expect(page.get_by_role("status")).to_have_text("Deleted 42 jobs.")
    expect(page.locator("#matches tbody tr")).to_contain_text(["later"])
    assert (site.resque.size("q"), failed_ids(site)) == (3961, [])


@pytest.mark.parametrize("device", [{"timezone_id": "Asia/Tokyo"}])
def test_times_are_searched_for_in_the_readers_zone(site, web, page):
    for job_id, hour in (("early", "03"), ("late", "05")):
        fail(site, job_id, failed_at=f"2026-01-02T{hour}:00:00+00:00")
    page.goto(f"{web.address}/search")
    page.get_by_label("From").fill("2026-01-02T13:00")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#matches tbody tr")).to_have_count(1)
    expect(page.locator("#matches")).to_contain_text("late")
    expect(page.get_by_label("From")).to_have_value("2026-01-02T13:00")


def test_a_slip_in_a_filter_deletes_nothing(site, web):
    site.push("Mark", {"tenant": 7})
    for query, cause in (
        ("", "Name the jobs"),
        ("queue=q&clas=Other", "clas is not"),
        ("queue=q&search=%20", "search is empty"),
        ("arg=tenant%3D8&arg=tenant%3D7", "twice"),
        ("arg=tenant", "NAME=VALUE"),
        ("state=qeued", "must be one of"),
        ("state=,", "must be one of"),
        ("before=yesterday", "yesterday"),
        ("queue=q&cursor=x", "cursor"),
    ):
        reply = web.post(f"/api/search/delete?{query}")
        assert reply.status == 400 and cause in reply.json["error"], query
    assert web.post("/api/job/delete").status == 409
    assert web.get("/api/search?state=Queued").json["counts"]["queued"] == 1
    assert web.post("/api/search/delete?queue=q").json == {"message": "Deleted 1 job.", "count": 1}
    assert web.post("/api/search/delete?queue=q").status == 409


def test_retry_all_leaves_cancelled_jobs_unless_they_are_asked_for(site, web):
    fail(site, "failed", queue="unserved")
    cancelled = site.push("Wait")
    site.worker()
    site.marked(1)
    assert web.post(f"/api/job/cancel?id={cancelled}").status == 200
    assert "leaves out 1 cancelled job" in web.get("/failed").text
    for path in ("/history", "/classes"):
        eventually(lambda path=path: 'data-label="Cancelled">1<' in web.get(path).text)
    web.press("/failed", "Retry all")
    assert failed_ids(site) == [cancelled]
    web.press("/failed?state=cancelled", "Retry all")
    assert failed_ids(site) == []


def test_selecting_a_cancelled_job_makes_retry_ask(site, web, page):
    fail(site, exception=exception_name(JobCancelled))
    page.goto(f"{web.address}/failed")
    page.get_by_label("Select page").check()
    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    page.get_by_role("button", name="Retry selected").click()
    assert "cancelled" in questions[0] and failed_ids(site) == ["1"]


def test_spellings_of_one_class_are_one_group(site, web):
    for name in ("Boom", "\\Boom", "boom"):
        fail(site, name, name)
    assert 'data-label="Jobs">3<' in web.get("/failed").text


def test_a_failed_flow_shows_its_steps_and_is_retried_and_cancelled(site, web, page):
    members = group([Call("q", "Mark"), Call("q", "Fail", {"message": "no price"})])
    token = chain(members, Call("q", "Pid")).enqueue(client=site.resque)
    site.drain()
    page.goto(f"{web.address}/flows")
    expect(page.locator("#flows tbody tr")).to_contain_text(["1 of 3"])
    page.locator("#flows").get_by_role("link", name="Flow").click()
    for text in ("Flow failed", "no price", "Pid"):
        expect(page.locator("#flow")).to_contain_text(text)
    expect(page.locator("#details")).to_contain_text('{"message": "no price"}')
    assert "takes 1 failed job from a flow" in page.get_by_text("Delete").get_attribute("data-ask")
    assert web.get("/failed").text.count("takes 1 failed job from a flow") == 2
    page.locator("#buttons").get_by_role("button", name="Retry").dblclick()
    expect(page.get_by_role("status")).to_have_text("Retried 1 job.")
    assert web.get(f"/api/flow?id={token}").json["flow"]["state"] == "running"
    assert web.post(f"/api/flow/retry?id={token}").status == 409

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("status")).to_have_text("Cancelled the flow.")
    expect(page.locator("h1")).to_have_text("Flow cancelled")
    assert (site.resque.size("q"), web.get("/api/flows").json["total"]) == (0, 0)
    assert web.post(f"/api/flow/cancel?id={token}").status == 409


def test_a_failed_flow_is_retried_from_the_page_of_its_token(site, web, page):
    token = chain(Call("q", "Mark"), Call("q", "Fail")).enqueue(client=site.resque)
    site.drain()
    page.goto(f"{web.address}/job?id={token}")
    expect(page.get_by_role("heading", name="Progress")).to_be_visible()
    expect(page.get_by_role("heading", name="Result")).to_have_count(0)
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("status")).to_have_text("Retried 1 job.")
    assert site.resque.size("q") == 1


def test_the_overview_does_not_show_a_queue_of_blocked_jobs_as_empty(site, web):
    site.redis.sadd("resque:queues", *"abcdefghq")
    site.redis.hset(site.resque.store.keys.blocked_counts, "q", 603)
    assert "603 blocked jobs" in web.get("/").text


def test_a_flows_page_says_how_it_ended_however_it_was_reached(site, web, page):
    chain(Call("q", "Mark", {"value": "made"})).enqueue(client=site.resque)
    page.goto(f"{web.address}/job?id={site.queued_ids()[0]}")
    page.locator("dd a[href^='/flow']").click()
    expect(page.locator("h1")).to_have_text("Flow running")
    site.drain()
    expect(page.locator("h1")).to_have_text("Flow complete")
    expect(page.locator("#details")).to_contain_text('"made"')


@pytest.mark.parametrize("label", ["Delete all", "Run all"])
def test_a_button_for_all_takes_no_more_than_it_asked_about(site, web, page, label):
    site.resque.enqueue_in(3600, "q", "Mark")
    page.goto(f"{web.address}/search?class=Mark")
    for _ in range(3):
        site.resque.enqueue_in(60, "q", "Mark")
    answers = ["accept", "dismiss", "accept", "accept"]
    page.on("dialog", lambda dialog: getattr(dialog, answers.pop(0))())
    page.get_by_role("button", name=label).click()
    expect(page.get_by_role("status")).to_contain_text("than the 1 that you confirmed")
    expect(page.locator("#summary h2")).to_have_text("4 jobs")

    site.resque.enqueue_in(60, "q", "Mark")
    page.get_by_role("button", name=label).click()
    expect(page.get_by_role("status")).to_contain_text("ed 5 jobs.")
    assert answers == []


@pytest.mark.parametrize("device", [{"timezone_id": "America/Los_Angeles"}])
def test_filters_hold_when_another_is_added(site, web, page):
    fail(site, "early", failed_at="2026-01-02T03:00:10+00:00")
    fail(site, "wanted", failed_at="2026-01-02T03:00:50+00:00")
    fail(site, "other", failed_at="2026-01-02T03:00:50+00:00", exception="Other")
    page.goto(f"{web.address}/search?exception=RuntimeException&after=2026-01-02T03:00:30")
    expect(page.get_by_label("From")).to_have_value("2026-01-01T19:00")
    page.get_by_role("textbox", name="Queue").fill("q")
    page.get_by_role("button", name="Search").click()
    page.wait_for_url("**queue=q*")
    expect(page.locator("#matches a.id")).to_have_text(["wanted"])
    for path in ("/search", "/failed"):
        reply = web.get(f"{path}?queue=q&clas=Other")
        assert (reply.status, "Delete all" in reply.text) == (400, False)


def plant_secrets(site):
    """Everywhere that a page shows arguments, or could repeat them. Returns a failed job's id."""
    args = {"password": SECRET}

    @site.jobs
    def _():
        @job("Leak")
        def leak(password):
            raise ValueError(f"{password} was refused")

    failed = site.push("Leak", args)
    site.push("Echo", args, id="echo", track=False)
    site.track("echo")
    chain(Call("q", "Leak", args), Call("q", "Mark")).enqueue(client=site.resque)
    site.drain()
    site.push("Leak", args)
    site.resque.enqueue_in(1000, "q", "Leak", args)
    payload = {"class": "Leak", "args": [args], "id": "held"}
    php_worker(site, "web1:7:q", json.dumps({"queue": "q", "payload": payload}))
    entry = f"[cron.leak]\nclass = 'Leak'\ncron = '@yearly'\nargs = {{password = '{SECRET}'}}"
    site.write("pyresque.toml", entry)
    site.scheduler()
    return failed


def test_no_page_shows_a_secret_and_read_only_never_reveals(site, serve):
    job_id = plant_secrets(site)
    web = serve(create_app(site.resque, token=TOKEN, read_only=True))
    eventually(lambda: web.get("/api/recurring").json)
    replies = web.crawl()
    for path in ("/api/workers", "/api/recurring", "/api/search", "/api/jobs/echo"):
        replies[path] = web.get(path)
    assert [path for path, reply in replies.items() if SECRET in reply.text] == []
    assert sum("[hidden]" in reply.text for reply in replies.values()) > 12
    assert not any(web.get(f"/api/search?search={SECRET[:5]}").json["counts"].values())
    for path in ("/job", "/api/job/reveal"):
        assert web.post(f"{path}?id={job_id}").status == 403


def test_a_secret_is_revealed_by_a_press_until_the_page_is_left(site, web, page):
    fail(site, payload={"class": "Mail", "args": [{"api_key": SECRET}], "id": "1"})
    assert SECRET in web.post("/api/job/reveal?id=1").text
    page.goto(f"{web.address}/job?id=1&reveal=1")
    expect(page.locator("#job")).to_contain_text("[hidden]")
    page.get_by_role("button", name="Reveal").click()
    expect(page.locator("#job")).to_contain_text(SECRET)
    page.get_by_role("link", name="Queues", exact=True).click()
    page.wait_for_url("**/queues")
    page.go_back()
    expect(page.locator("#job")).to_contain_text("[hidden]")


def test_names_from_the_configuration_are_masked(site):
    site.write("pyresque.toml", "[mask]\nnames = ['iban']")
    site.push("Mark", {"IBAN": SECRET})
    _, web = started(site, WEB_TOKEN=TOKEN)
    text = web.get("/queue?name=q").text
    assert "[hidden]" in text and SECRET not in text


def test_a_purge_says_what_it_takes_and_what_it_leaves(site, web, page):
    queued = site.push("Mark", {"tenant": 7})
    payload = {"class": "Mark", "args": [{"tenant": 7}], "id": "busy"}
    fail(site, payload=payload | {"id": "1"})
    php_worker(site, "far:7:q", json.dumps({"queue": "q", "payload": payload}))
    assert "Delete 2 jobs (1 queued, 1 failed)?" in web.get("/search?arg=tenant%3D7").text
    for path in ("/search", "/failed", "/history"):
        assert web.get(f"{path}?queue=a&queue=q").status == 400

    page.goto(f"{web.address}/search?arg=tenant%3D7")
    page.get_by_label("State").select_option(label="backlog (all that has not ended)")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#matches a.id")).to_have_text([queued, "busy"])
    expect(page.locator("#more")).to_contain_text("leave running jobs alone")
    message = web.post(web.button(page.url.removeprefix(web.address), "Delete all")).json["message"]
    assert message.startswith("Deleted 1 job. Left out 1 matching job still running: busy.")
    assert failed_ids(site) == ["1"]
    assert 'href="/job?id=gone">its page' in web.get("/search?search=gone").text
