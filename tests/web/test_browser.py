"""The dashboard in real Chromium."""

from playwright.sync_api import expect

from pyresque.web import create_app
from tests.support.waiting import eventually
from tests.web.tools import MARKUP, TOKEN, fail, failed_ids, mounted, plant_markup


def test_the_link_logs_in_under_a_mount_and_leaves_no_token_behind(site, serve, tab):
    web = serve(*mounted(create_app(site.resque, token=TOKEN)))
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    tab.goto(f"{web.address}/login#token={TOKEN}")
    tab.wait_for_url(f"{web.address}/")
    assert tab.evaluate("document.cookie") == ""
    history = tab.context.new_cdp_session(tab).send("Page.getNavigationHistory")
    assert not any(TOKEN in entry["url"] for entry in history["entries"])

    tab.get_by_role("link", name="Workers", exact=True).click()
    tab.get_by_role("button", name="Log out").click()
    expect(tab.get_by_label("Token")).to_be_visible()
    assert all(url.startswith(web.address) and TOKEN not in url for url in requested)


def test_markup_in_every_field_is_only_text_and_fits_a_phone(site, web, page):
    plant_markup(site)
    eventually(lambda: "planted" in web.get("/recurring").text)
    replies = {path: reply for path, reply in web.crawl().items() if reply.json is None}
    assert not any("<img src=x" in reply.text for reply in replies.values())

    page.set_viewport_size({"width": 340, "height": 700})
    planted = [path for path, reply in replies.items() if "planted" in reply.text]
    one_of_each = {path.partition("?")[0]: path for path in planted}
    assert len(one_of_each) == 11
    for path in one_of_each.values():
        page.goto(web.address + path)
        assert MARKUP in page.inner_text("main"), path
        assert page.locator(".planted").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 340, path


def test_the_overview_follows_the_system_and_says_when_it_cannot(site, page):
    site.resque.enqueue_many("mail", "Mark", [None] * 1234)
    expect(page.locator("#backlog [data-series=queued]")).to_have_text("queued 1,234")
    expect(page.locator("#lists")).to_contain_text("mail")
    expect(page.locator("#throughput polygon")).to_have_count(2)
    page.context.clear_cookies()
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_failures_are_grouped_searched_and_deleted_only_after_asking(site, web, page):
    for job_id, error in (("a", "disk full"), ("b", "no route"), ("c", "no route")):
        fail(site, job_id, error=error)
    fail(site, "d", "Invoice", error="no route")
    page.goto(f"{web.address}/failed")
    expect(page.locator("#groups [data-label=Jobs]")).to_have_text(["3", "1"])
    page.locator("#groups").get_by_role("link", name="Mail").click()
    page.wait_for_url("**/failed?class=*")
    page.get_by_role("searchbox").fill("route")
    page.keyboard.press("Enter")
    page.wait_for_url("**search=route")
    delete = page.get_by_role("button", name="Delete selected")
    expect(delete).to_be_disabled()
    page.get_by_label("Select page").check()

    page.once("dialog", lambda dialog: dialog.dismiss())
    delete.click()
    assert failed_ids(site) == list("abcd")
    page.once("dialog", lambda dialog: dialog.accept())
    delete.click()
    expect(page.get_by_role("status")).to_have_text("Deleted 2 jobs.")
    assert failed_ids(site) == list("ad")


def test_a_job_is_retried_by_keyboard_alone(site, web, tab):
    fail(site)
    tab.goto(f"{web.address}/failed")
    expect(tab.get_by_label("Token")).to_be_focused()
    tab.keyboard.type(f"{TOKEN}\n")
    expect(tab.locator("#selection button").first).to_be_disabled()  # the page has loaded

    for label in ("Skip to content", "Retry"):
        eventually(lambda label=label: press_tab(tab) == label)
        tab.keyboard.press("Enter")
    expect(tab.get_by_role("status")).to_have_text("Retried 1 job.")
    assert site.resque.size("q") == 1


def press_tab(tab):
    tab.keyboard.press("Tab")
    return tab.evaluate("document.activeElement.textContent")


def test_the_theme_follows_the_system_until_it_is_chosen(page):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").partition(",")[0]) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    assert not is_dark()
