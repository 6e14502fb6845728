"""The example pages, served by PHP itself."""

import contextlib
import shutil
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import expect

from pyresque.store.redis.local import free_port
from tests.support.waiting import eventually
from tests.web.conftest import browser, tab  # noqa: F401
from tests.web.tools import PHONE

EXAMPLES = Path(__file__).parents[1] / "examples"

visit = build_opener(ProxyHandler({})).open


def shows(url, text):
    with contextlib.suppress(URLError):
        return text in visit(url).read().decode()


def submit(site, installation, example, form):
    """Serve an example, post its form, and return the address of the page that follows."""
    address = f"127.0.0.1:{free_port()}"
    folder = shutil.copytree(EXAMPLES / example, site.folder / example)
    stubs = ("pyresque", "stubs", "php", "--yes", "-o", folder / "stubs.php")
    assert site.start(*stubs, APP_INCLUDE=folder / "jobs.py").finish() == 0
    no_php_ini = ("-d", "display_errors=1", "-d", "error_reporting=-1", "-d", "output_buffering=0")
    site.start(
        "php", *no_php_ini, "-S", address, "-t", folder, PHP_RESQUE_AUTOLOAD=installation.autoload
    )
    eventually(lambda: shows(f"http://{address}", "<form"))
    return visit(f"http://{address}", form).url


@pytest.mark.needs("handle")
def test_the_page_enqueues_a_comment_and_shows_its_progress_and_result(site, installation):
    page = submit(site, installation, "comments", b"comment=%3Cb%3EHello")
    assert shows(page, "Waiting")

    site.worker(QUEUE="notification", APP_INCLUDE=EXAMPLES / "comments" / "jobs.py")
    eventually(lambda: shows(page, "<p>Running</p>\n<progress"))
    eventually(lambda: shows(page, "Told 4 followers about <q>&lt;b&gt;Hello</q>"))


@pytest.mark.needs("handle")
@pytest.mark.parametrize("device", [PHONE])
def test_the_page_cancels_a_job_and_shows_why_one_failed(site, installation, tab):  # noqa: F811
    tab.goto(submit(site, installation, "comments", b"comment=Hello"))
    tab.get_by_role("button", name="Cancel").click()
    expect(tab.locator("#job")).to_contain_text("as soon as a worker can")
    site.worker(QUEUE="notification", APP_INCLUDE=EXAMPLES / "comments" / "jobs.py")
    expect(tab.locator("#job")).to_have_text("Cancelled")
    expect(tab.get_by_role("button", name="Cancel")).to_have_count(0)

    tab.get_by_label("Comment").fill("See https://example.com")
    tab.get_by_role("button", name="Post").click()
    expect(tab.locator("#error")).to_have_text("ValueError: A comment must not contain a link.")


@pytest.mark.needs("handle")
@pytest.mark.parametrize("device", [PHONE])
def test_on_a_phone_the_page_fits_and_keeps_what_is_being_typed(site, installation, tab):  # noqa: F811
    tab.goto(submit(site, installation, "comments", b"comment=Hello"))
    assert tab.evaluate("innerWidth") == PHONE["viewport"]["width"]
    tab.get_by_label("Comment").fill("Half a thou")
    site.redis.save()
    site.server.stop()
    tab.wait_for_event("response", lambda response: "<form" not in response.text())
    site.server.start()
    site.worker(QUEUE="notification", APP_INCLUDE=EXAMPLES / "comments" / "jobs.py")
    expect(tab.locator("#job")).to_contain_text("Told 4 followers")
    expect(tab.get_by_label("Comment")).to_have_value("Half a thou")


@pytest.mark.needs("results")
def test_the_catalogue_page_follows_a_whole_flow_with_one_token(site, php):
    page = submit(site, php.installation, "catalogue", b"rows=2000")
    site.worker(QUEUE="catalogue", CONCURRENCY=8, APP_INCLUDE=EXAMPLES / "catalogue" / "jobs.py")
    eventually(lambda: shows(page, '<p>Running</p>\n<progress value="2000" max="2001">'))

    app = EXAMPLES / "catalogue" / "app.php"
    program = f"""<?php require '{app}';
        Resque::setBackend(getenv('REDIS_BACKEND'));
        $class = class_exists('Resque_Worker') ? 'Resque_Worker' : 'Resque\\Worker\\ResqueWorker';
        $worker = new $class(['php']);
        $worker->setLogger(new Psr\\Log\\NullLogger());
        $worker->work(0);"""
    assert php.start(site.write("resque.php", program)).finish() == 0
    eventually(lambda: shows(page, "Imported 1999 rows, and refused 1."))
