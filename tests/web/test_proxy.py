"""`pyresque web` under a path, behind a real nginx that ends TLS and is set up as the docs say."""

import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from pyresque.store.redis.local import free_port
from tests.support.waiting import eventually
from tests.web.tools import TOKEN, fail, started

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
DOCS = Path(__file__).parents[2] / "docs/how-to/dashboard.md"

pytestmark = pytest.mark.skipif(
    not (NGINX and shutil.which("openssl")), reason="needs nginx and openssl"
)


@pytest.fixture
def device():
    return {"ignore_https_errors": True}  # the certificate is the test's own


@pytest.fixture
def origin(site):
    """The proxy's address."""
    _, web = started(site, "--path", "/jobs", WEB_TOKEN=TOKEN)
    make_certificate = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=t -keyout key -out cert"
    subprocess.run(make_certificate.split(), cwd=site.folder, check=True, capture_output=True)
    location = re.search(r"```nginx\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    port = free_port()
    configuration = f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate cert; ssl_certificate_key key;
                {location.replace("5678", str(web.port))}
            }}
        }}"""
    path = site.write("nginx.conf", configuration)
    site.start(NGINX, "-p", site.folder, "-c", path, "-e", "stderr")
    eventually(lambda: is_listening(port))
    return f"https://127.0.0.1:{port}"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_an_operator_logs_in_acts_and_logs_out_through_the_proxy(site, origin, tab):
    for job_id in "ab":
        fail(site, job_id)
    responses = []
    tab.on("response", lambda response: responses.append(response))
    tab.goto(f"{origin}/jobs")
    assert tab.url == f"{origin}/jobs/"
    tab.goto(wanted := f"{origin}/jobs/failed?search=boom")
    tab.get_by_label("Token").fill(TOKEN)
    tab.get_by_role("button", name="Log in").click()
    expect(tab.get_by_role("heading", name="Failed jobs")).to_be_visible()
    assert tab.url == wanted
    [cookie] = tab.context.cookies()
    flags = {"secure": True, "httpOnly": True, "sameSite": "Lax", "path": "/jobs"}
    assert cookie.items() >= flags.items()

    tab.get_by_role("button", name="Retry", exact=True).first.click()  # a script's request
    expect(tab.locator("#totals")).to_contain_text("Queued 1")
    tab.get_by_label("Select page").check()
    tab.get_by_role("button", name="Retry selected").click()  # a form's, and its redirect
    expect(tab.locator("#totals")).to_contain_text("Queued 2")
    assert (tab.url, site.resque.size("q")) == (wanted, 2)

    tab.goto(f"{origin}/jobs/queues/")
    assert tab.url == f"{origin}/jobs/queues"
    tab.get_by_role("button", name="Log out").click()
    expect(tab.get_by_label("Token")).to_be_visible()
    tab.context.add_cookies([cookie])
    assert tab.goto(wanted).status == 401
    assert all(response.url.startswith(f"{origin}/jobs") for response in responses)
    assert {response.status for response in responses} <= {200, 301, 303, 304, 307, 401}
