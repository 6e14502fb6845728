"""In real Chromium: double-clicks, Back, a resting pointer, a finger, and outages."""

import pytest
from playwright.sync_api import expect

from pyresque import Resque
from pyresque.web import create_app
from tests.support.processes import frozen
from tests.support.waiting import eventually
from tests.web.tools import PHONE, TOKEN, fail, failed_ids, started


def centre(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize(("path", "label"), [("/delayed", "Run now"), ("/failed", "Retry")])
def test_clicking_again_and_again_runs_one_job_and_moves_nothing(site, web, page, path, label):
    for number in range(3):
        site.resque.enqueue_in(1000 + number, "q", "Mark", [number])
        fail(site, str(number))
    page.goto(web.address + path)
    buttons = page.get_by_role("button", name=label, exact=True)
    places = [centre(button) for button in buttons.all()]
    page.mouse.dblclick(*places[0])
    expect(page.get_by_role("status")).not_to_be_empty()
    page.mouse.click(*places[0])
    expect(page.locator("#totals")).to_contain_text("Queued 1")  # the page has been refreshed
    page.mouse.click(*places[0])
    assert [centre(button) for button in buttons.all()] == places
    expect(page.locator("tr.gone")).to_have_count(1)
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert site.resque.size("q") == 1


def test_the_page_after_an_action_takes_no_click_that_was_meant_for_the_one_before(site, web, page):
    fail(site, "a")
    fail(site, "b")
    page.goto(f"{web.address}/failed")
    page.locator("#results .error").first.click()
    page.context.new_cdp_session(page).send("Animation.setPlaybackRate", {"playbackRate": 0})
    page.get_by_role("button", name="Retry").dblclick()
    expect(page.get_by_role("status")).to_have_text("Retried 1 job.")
    page.mouse.click(*centre(page.get_by_role("button", name="Retry", exact=True)))
    assert page.locator("[aria-busy], tr.gone").count() == 0
    assert failed_ids(site) == ["a"]


def test_back_ticks_nothing_and_a_filter_outlasts_a_retry(site, web, page):
    for job_id in "abcd":
        fail(site, job_id, error="no route")
    fail(site, "other")
    page.goto(filtered := f"{web.address}/failed?search=route")
    page.locator("#results tbody input").first.check()
    page.get_by_role("button", name="Retry selected").click()
    expect(page.get_by_role("status")).to_have_text("Retried 1 job.")
    page.locator("#results tbody input").first.check()
    page.goto(f"{web.address}/queues")
    page.go_back()
    expect(page.locator("#results tbody tr")).to_have_count(3)
    expect(page.get_by_role("button", name="Retry selected")).to_be_disabled()
    assert page.locator("input:checked").count() == 0

    page.locator("#results .error").first.click()
    page.wait_for_url("**/job?*")
    page.get_by_role("button", name="Retry").click()
    page.wait_for_url(filtered)
    page.get_by_role("button", name="Retry", exact=True).first.click()
    expect(page.locator("#totals")).to_contain_text("Queued 3")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Retry all").click()
    eventually(lambda: failed_ids(site) == ["other"])


def test_a_table_says_that_it_holds_still_under_the_pointer(site, web, page):
    site.push("Mark")
    page.goto(f"{web.address}/queues")
    page.get_by_role("button", name="Clear").hover()
    site.push("Mark", queue="a")
    expect(page.locator("#live")).to_have_text("Holding")
    expect(page.locator("#queues tbody tr")).to_have_count(1)
    page.mouse.move(0, 0)
    expect(page.locator("#live")).to_have_text("Live")
    expect(page.locator("#queues tbody tr")).to_have_count(2)


@pytest.mark.parametrize("device", [PHONE | {"timezone_id": "Asia/Tokyo", "locale": "en-GB"}])
def test_on_a_phone_a_dismissed_dialog_holds_nothing_and_a_tap_tells_the_time(site, web, page):
    site.push("Mark", queue_time=1_700_000_000)
    page.goto(f"{web.address}/queues")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_role("button", name="Clear").tap()
    site.push("Mark")
    expect(page.locator("#queues [data-label=Jobs]")).to_have_text("2")

    page.goto(f"{web.address}/queue?name=q")
    page.locator("time").first.tap()
    expect(page.get_by_role("status")).to_contain_text("15 Nov 2023, 07:13:20")


@pytest.mark.usefixtures("start_redis")
def test_a_page_that_was_loaded_during_an_outage_recovers_by_itself(site, web, page):
    site.server.stop()
    page.goto(f"{web.address}/failed")
    expect(page.locator("main")).to_contain_text("tries again by itself")
    site.server.start()
    expect(page.get_by_role("heading", name="Failed jobs")).to_be_visible()


@pytest.mark.usefixtures("start_redis")
def test_a_page_tries_again_while_redis_is_frozen(site, serve):
    web = serve(create_app(Resque(site.server.address, timeout=0.3), token=TOKEN))
    assert web.get("/failed").status == 200
    with frozen(site.redis.info()["process_id"]):
        reply = web.get("/failed")
    assert (reply.status, "tries again by itself" in reply.text) == (503, True)


def test_two_dashboards_on_one_host_keep_their_own_logins(site, web, page):
    _, other = started(site, WEB_TOKEN="another", PREFIX="other")
    page.goto(f"{other.address}/login#token=another")
    page.wait_for_url(f"{other.address}/")
    assert page.goto(web.address).status == 200
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.goto(other.address).status == 200
