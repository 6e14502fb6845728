"""Closed by default: the token, sessions, a host's own check, and forged changes."""

import asyncio
import re
import signal
import sys
import time

import pytest
from starlette.requests import Request
from starlette.responses import Response

from pyresque.errors import ConfigurationError
from pyresque.web import access, create_app
from tests.support.waiting import eventually
from tests.web.tools import TOKEN, mounted, started

CLEAR = "/api/queue/clear?name=q"


def guarded(site, method):
    """Taken from the app, so that a new route is covered without a thought."""
    routes = create_app(site.resque, token=TOKEN).routes
    paths = [route.path for route in routes if method in getattr(route, "methods", ())]
    assert len(paths) > 10
    return [path for path in paths if path not in ("/login", "/logout")]


def test_nothing_is_served_without_the_token(site, web):
    for method in ("GET", "POST"):
        for path in guarded(site, method):
            for token in (None, "", TOKEN[:-1], TOKEN + "x", "é"):
                assert web.send(method, path, token=token).status == 401, path
    assert "Bearer" in web.get("/metrics", token=None).json["error"]
    assert web.get(f"/?token={TOKEN}", token=None).status == 401


@pytest.mark.parametrize("blank", ["", " \t"])
def test_a_blank_token_never_means_open(site, serve, monkeypatch, blank):
    monkeypatch.setenv("WEB_TOKEN", blank)
    for options in ({}, {"token": blank}):
        with pytest.raises(ConfigurationError, match="WEB_TOKEN"):
            create_app(site.resque, **options)
    web = serve(create_app(site.resque, token=blank, authorize=lambda _: False))
    request = Request({"type": "http", "scheme": "http", "headers": [(b"host", b"here")]})
    access.Access("", None, None).log_in(request, response := Response())
    signed_with_nothing = response.headers["Set-Cookie"].partition(";")[0]
    assert web.get("/", token=blank, Cookie=signed_with_nothing, Host="here").status == 403
    assert web.post("/login", "token=", token=None).status == 404


def test_logging_in_sets_a_guarded_cookie_for_the_mount_alone(site, serve):
    web = serve(*mounted(create_app(site.resque, token=TOKEN)))
    assert 'action="/admin/jobs/login?back=%2Ffailed"' in web.get("/failed", token=None).text
    wrong = web.post("/login", "token=nearly", token=None)
    assert (wrong.status, wrong.headers["Set-Cookie"]) == (403, None)

    reply = web.post("/login?back=/failed", f"token={TOKEN}", token=None, X_Forwarded_Proto="https")
    session, *attributes = reply.headers["Set-Cookie"].split("; ")
    assert reply.headers["Location"] == "/admin/jobs/failed"
    assert {"HttpOnly", "SameSite=lax", "Secure", "Path=/admin/jobs"} <= set(attributes)
    assert TOKEN not in session
    assert web.get("/failed", token=None, Cookie=session).status == 200


def test_a_session_ends_with_time_or_with_its_token(site, serve, web, monkeypatch):
    session = web.log_in()
    monkeypatch.setattr(access, "LOGIN_SECONDS", -1)
    expired = web.log_in()
    prolonged = re.sub(r"\.\d+\.", f".{int(time.time()) + 999}.", expired)
    name = session.partition("=")[0]
    for cookie in (expired, prolonged, f"{name}=x.é", f"{name}="):
        assert web.get("/", token=None, Cookie=cookie).status == 401
    serve(create_app(site.resque, token="another"))
    assert web.get("/", token=None, Cookie=session).status == 401


def test_logging_out_ends_every_copy_of_that_login_and_no_other(site, serve, web):
    copied, other = web.log_in(), web.log_in()
    site.redis.config_set("maxmemory", 1)
    assert web.post("/logout", token=None, Cookie=copied, Origin=web.address).status == 303
    site.redis.config_set("maxmemory", 0)
    serve(create_app(site.resque, token=TOKEN))  # as after a restart
    assert [web.get("/", token=None, Cookie=one).status for one in (copied, other)] == [401, 200]
    [key] = site.keys()
    assert 0 < site.redis.ttl(key) <= access.LOGIN_SECONDS + 1


@pytest.mark.usefixtures("start_redis")
def test_a_logout_that_redis_missed_says_so(site, web):
    cookie = web.log_in()
    site.server.stop()
    reply = web.post("/logout", token=None, Cookie=cookie, Origin=web.address)
    assert (reply.status, "a copy of its cookie" in reply.text) == (503, True)
    assert "Max-Age=0" in reply.headers["Set-Cookie"]
    site.server.start()


def test_going_back_never_leaves_the_dashboard(web):
    for back in ("//example.com", "https://example.com", "/../x", ""):
        assert web.post(f"/logout?back={back}").headers["Location"] == "/"
    assert web.post("/logout?back=/%5Cx%0D%0A").headers["Location"] == "/%5Cx%0D%0A"


def is_staff(request):
    with pytest.raises(RuntimeError):  # it may block, so it must be off the event loop
        asyncio.get_running_loop()
    return request.cookies.get("role") == "staff"


async def is_staff_async(request):
    return request.cookies.get("role") == "staff" or "truthy, but not True"


@pytest.mark.parametrize("check", [is_staff, is_staff_async])
def test_a_host_app_decides_who_gets_in(site, serve, monkeypatch, check):
    monkeypatch.setenv("WEB_TOKEN", TOKEN)
    web = serve(*mounted(create_app(site.resque, authorize=check)))
    assert web.get("/", Cookie="role=guest").status == 403
    assert web.get("/", token=None, Cookie="role=staff").status == 200
    serve(*mounted(create_app(site.resque, authorize=check, token=TOKEN)))
    assert web.get("/metrics").status == 200


@pytest.mark.parametrize("is_hosts_cookie", [False, True])
def test_a_cookie_makes_a_change_only_from_our_own_pages(site, serve, is_hosts_cookie):
    web = serve(create_app(site.resque, token=TOKEN, authorize=is_staff))
    user = {"token": None, "Cookie": "role=staff" if is_hosts_cookie else web.log_in()}
    site.push("Mark")
    elsewhere = [{"Sec_Fetch_Site": "cross-site"}, {"Sec_Fetch_Site": "same-site"}]
    elsewhere += [{"Origin": "http://127.0.0.1"}, {"Origin": "null"}, {}]
    for headers in elsewhere:
        for path in (CLEAR, "/api/jobs"):
            assert web.post(path, '{"queue":"q","class":"A"}', **user, **headers).status == 403
    assert web.get(CLEAR, **user).status == 405
    assert site.resque.size("q") == 1
    for headers in ({"Sec_Fetch_Site": "same-origin"}, {"Origin": web.address}):
        assert web.post(CLEAR, **user, **headers).status == 200
    assert site.resque.size("q") == 0


def test_read_only_refuses_every_change_and_offers_none(site, serve):
    site.push("Mark")
    web = serve(create_app(site.resque, token=TOKEN, read_only=True))
    for path in guarded(site, "POST"):
        reply = web.post(f"{path}?name=q")
        assert (reply.status, "read-only" in reply.text) == (403, True)
    assert not any('method="post"' in reply.text for reply in web.crawl().values())
    assert web.get("/", token=None, Cookie=web.log_in()).status == 200


def test_every_response_has_a_strict_policy(web):
    for reply in (web.get("/"), web.get("/", token=None), web.get("/x"), web.get("/metrics")):
        policy = reply.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert reply.headers["Cache-Control"] == "no-store"


def test_the_command_makes_a_token_when_it_is_given_a_blank_one(site):
    command, web = started(site, WEB_TOKEN=" ")
    token = eventually(lambda: re.search(r"/login#token=(\S{32})\n", command.output))[1]
    assert [web.get("/", token=one).status for one in (None, " ", token)] == [401, 401, 200]
    assert "Cannot listen" in site.cli("web", "--port", str(web.port), code=2)


def test_a_path_is_taken_as_it_is_typed_or_refused(site):
    command, web = started(site, "--path", " admin/jobs/", WEB_TOKEN=TOKEN)
    assert f"{web.address}/admin/jobs/ " in command.output
    assert [web.get(path).status for path in ("/admin/jobs/queues", "/queues")] == [200, 404]
    assert "plain path" in site.cli("web", "--port", "0", "--path", "https://a/jobs", code=2)


def test_the_command_never_prints_a_given_token(site):
    command, web = started(site, "--read-only", WEB_TOKEN=TOKEN)
    assert web.get(f"/?token={TOKEN}", Cookie=web.log_in()).status == 200
    assert web.enqueue().status == 403
    command.send_signal(signal.SIGINT)
    command.finish()
    assert TOKEN not in command.output and "Traceback" not in command.output


def test_without_the_extra_the_command_says_how_to_get_it(site):
    script = "import sys; sys.modules['uvicorn'] = None; from pyresque.cli.main import main; main()"
    command = site.start(sys.executable, "-c", script, "web", "--port", "0")
    assert command.finish() == 2
    assert "needs the web extra" in command.output
