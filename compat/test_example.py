"""The example page, served by PHP itself."""

import contextlib
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import pytest

from pyresque.store.local import free_port
from tests.support.waiting import eventually

EXAMPLE = Path(__file__).parents[1] / "examples" / "comments"


@pytest.mark.needs("results")
def test_the_page_enqueues_a_comment_and_shows_its_progress_and_result(site, installation):
    def shows(url, text):
        with contextlib.suppress(URLError):
            return text in visit(url).read().decode()

    visit, address = build_opener(ProxyHandler({})).open, f"127.0.0.1:{free_port()}"
    site.start("php", "-S", address, "-t", EXAMPLE, PHP_RESQUE_AUTOLOAD=installation.autoload)
    eventually(lambda: shows(f"http://{address}", "<form"))
    page = visit(f"http://{address}", b"comment=%3Cb%3EHello").url
    assert shows(page, "Waiting")

    site.worker(QUEUE="notification", APP_INCLUDE=EXAMPLE / "jobs.py")
    eventually(lambda: shows(page, "<p>Running</p>\n<progress"))
    eventually(lambda: shows(page, "Told 4 followers about <q>&lt;b&gt;Hello</q>"))
