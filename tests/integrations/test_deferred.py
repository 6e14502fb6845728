import asyncio
import contextlib

import pytest

from pyresque import AsyncResque, NotTracked, StoreError, deferred, undeferred
from pyresque.deferring import AsgiMiddleware, WsgiMiddleware


def test_a_block_sends_its_jobs_only_if_it_succeeds(site):
    args = {"value": "as enqueued"}
    with deferred():
        token = site.resque.enqueue("q", "Mark", args, track=True)
        args["value"] = "changed later"
        with contextlib.suppress(KeyError), deferred():
            site.resque.enqueue("q", "Mark", ["dropped"])
            raise KeyError
        with deferred():
            site.resque.enqueue("q", "Mark", ["inner"])
        assert site.keys() == []
    site.drain()
    assert (site.marks(), site.status(token)["status"]) == (["as enqueued", "inner"], 4)


def test_tasks_have_their_own_blocks_and_one_that_outlives_its_block_still_sends(site):
    async def request(name, fails):
        async with deferred():
            site.resque.enqueue(name, "X")
            await asyncio.sleep(0)
            assert not fails

    async def later(go):
        await go.wait()
        site.resque.enqueue("late", "X")

    async def main():
        await asyncio.gather(request("bad", True), request("good", False), return_exceptions=True)
        async with deferred():
            task = asyncio.create_task(later(go := asyncio.Event()))
        go.set()
        await task

    asyncio.run(main())
    assert site.resque.queues() == ["good", "late"]


def failing_without(status):
    return contextlib.nullcontext() if status else pytest.raises(TypeError)


@pytest.mark.parametrize(("status", "sent"), [(200, 2), (404, 2), (500, 0), (None, 0)])
class TestMiddlewareSendsOnlyForAResponseThatSucceeded:
    def test_under_asgi(self, site, status, sent):
        async def app(scope, receive, send):
            site.resque.enqueue("q", "X")
            await send({"type": "http.response.start", "status": status or 200})
            site.resque.enqueue("q", "X")
            await send({"type": "http.response.body", "body": b"%d" % status})

        async def send(message):
            assert site.resque.size("q") == sent

        with failing_without(status):
            asyncio.run(AsgiMiddleware(app)({"type": "http"}, None, send))
        assert site.resque.size("q") == sent

    def test_under_wsgi(self, site, status, sent):
        def stream():
            site.resque.enqueue("q", "X")
            yield b"%d" % status

        def app(environ, start_response):
            site.resque.enqueue("q", "X")
            start_response(f"{status or 200} Whatever", [])
            return stream()

        response = WsgiMiddleware(app)({}, lambda *_: None)
        with failing_without(status), contextlib.closing(response):
            assert list(response) == [b"%d" % status]
        assert site.resque.size("q") == sent


START = {"type": "http.response.start", "status": 200}
CHUNK = {"type": "http.response.body", "body": b"a", "more_body": True}
END = {"type": "http.response.body", "body": b"b"}


def test_the_client_gets_no_success_if_its_jobs_cannot_be_sent(site):
    site.redis.set("resque:queue:q", "not a list")
    received = []

    async def asgi(scope, receive, send):
        site.resque.enqueue("q", "X")
        await send(START)
        await send(END)

    async def send(message):
        received.append(message)

    def wsgi(environ, start_response):
        site.resque.enqueue("q", "X")
        start_response("200 OK", [])
        return [b"b"]

    with pytest.raises(StoreError):
        asyncio.run(AsgiMiddleware(asgi)({"type": "http"}, None, send))
    response = WsgiMiddleware(wsgi)({}, lambda *_: None)
    with pytest.raises(StoreError), contextlib.closing(response):
        received.append(next(iter(response)))
    assert received == []


@pytest.mark.parametrize("messages", [[START, CHUNK], [START, END]], ids=["stream", "background"])
def test_an_asgi_app_that_works_on_keeps_its_jobs_but_not_its_response(site, messages):
    received = []

    async def app(scope, receive, send):
        site.resque.enqueue("q", "X")
        for message in messages:
            await send(message)
        while received != messages:
            await asyncio.sleep(0.01)
        assert site.resque.size("q") == 0  # it may not have committed yet

    async def send(message):
        received.append(message)

    asyncio.run(asyncio.wait_for(AsgiMiddleware(app)({"type": "http"}, None, send), 20))
    assert site.resque.size("q") == 1


def test_the_jobs_of_a_view_that_django_cancelled_are_dropped(site):
    @site.module("shop.py")
    def _():
        import asyncio

        from django.conf import settings
        from django.core.asgi import get_asgi_application
        from django.urls import path

        from pyresque import Resque
        from pyresque.deferring import AsgiMiddleware

        has_enqueued = asyncio.Event()
        requests = [{"type": "http.request"}]

        async def view(request):
            print("enqueued", Resque().enqueue("q", "X"))
            has_enqueued.set()
            await asyncio.Event().wait()

        async def receive():
            if requests:
                return requests.pop()
            await has_enqueued.wait()
            return {"type": "http.disconnect"}

        urlpatterns = [path("", view)]  # noqa: F841
        settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
        app = AsgiMiddleware(get_asgi_application())
        asyncio.run(app({"type": "http", "method": "GET", "path": "/"}, receive, None))

    server = site.start("python", "shop.py")
    assert (server.finish(), "enqueued" in server.output, site.keys()) == (0, True, [])


def test_waiting_for_a_deferred_job_names_the_way_past(site):
    resque = AsyncResque(site.env["REDIS_BACKEND"])

    async def app(scope, receive, send):
        held = await resque.enqueue("held", "Echo", track=True)
        with pytest.raises(NotTracked, match=r"deferred here.*undeferred\(\)"):
            await resque.wait(held)
        async with undeferred():
            token = await resque.enqueue("q", "Echo", ["now"], track=True)
        await resque.enqueue("held", "Echo")
        site.drain()
        assert await resque.wait(token) == ["now"]

    asyncio.run(AsgiMiddleware(app)({"type": "http"}, None, None))
    assert site.resque.queues() == ["q"]  # the request gave no answer, so the others were dropped
