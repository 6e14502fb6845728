import shutil
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from pyresque.web import create_app
from tests.support.waiting import PATIENCE
from tests.web.tools import TOKEN, Client


class Server:
    """One real server for all tests, as stopping one is slow. Each test puts its own app in it."""

    app = None

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


@pytest.fixture(scope="module")
def serve():
    holder = Server()
    server = uvicorn.Server(uvicorn.Config(holder, lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()

        def serve(app, root=""):
            holder.app = app
            return Client(port, root)

        yield serve
        server.should_exit = True
        thread.join(PATIENCE)


@pytest.fixture(autouse=True)
def no_inherited_token(monkeypatch):
    monkeypatch.delenv("WEB_TOKEN", raising=False)


@pytest.fixture
def web(site, serve):
    """A client that has the token."""
    return serve(create_app(site.resque, token=TOKEN))


# Not for the session: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module")
def browser():
    names = ("chromium-headless-shell", "chromium", "chromium-browser")  # the first is the lightest
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("needs chromium-headless-shell or chromium on the PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def device():
    """Options for the browser's context. A test may give its own as a parameter."""
    return {}


@pytest.fixture
def tab(browser, device):
    """Any script error or breach of the Content-Security-Policy fails the test."""
    with browser.new_context(**device) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page, complaints = context.new_page(), []
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda said: "Policy" in said.text and complaints.append(said.text))
        yield page
    assert complaints == []


@pytest.fixture
def page(web, tab):
    """A tab that has logged in, and shows the overview."""
    tab.goto(f"{web.address}/login#token={TOKEN}")
    tab.wait_for_url(f"{web.address}/")
    return tab
