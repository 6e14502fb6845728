"""Finding jobs, and what surrounds them: hooks, lifespan, middleware and timeouts."""

import asyncio
import os
import signal
import time

import pytest

from pyresque import DontPerform, Job, current_job, hooks, job, register_package, register_service
from tests.support.marks import mark
from tests.support.site import both_modes
from tests.support.source import defined_with, source_of
from tests.support.waiting import eventually


def handler_of(name):
    def module():
        from pyresque import job

        @job(name)
        def handler(): ...

    return source_of(module)


def test_a_jobs_folder_is_found_with_all_its_modules(site):
    (site.folder / "jobs.py").unlink()
    site.write("jobs/a.py", handler_of("A"))
    site.write("jobs/deep/b.py", "import jobs.a\n" + handler_of("B"))
    tokens = [site.push(name) for name in "AB"]
    site.drain()
    assert [site.status(token)["status"] for token in tokens] == [4, 4]


@pytest.mark.cold_start
def test_files_modules_and_entry_points_are_each_imported_once(site):
    site.write("src/shop/__init__.py", "")
    site.write("src/shop/a.py", "from . import b\n" + handler_of("A"))
    site.write("src/shop/b.py", handler_of("B"))
    site.write("plugin.py", handler_of("C"))
    site.write("plugin-1.dist-info/METADATA", "Name: plugin\nVersion: 1\n")
    site.write("plugin-1.dist-info/entry_points.txt", "[pyresque.jobs]\nplugin = plugin\n")
    tokens = [site.push(name) for name in "ABC"]
    site.drain(APP_INCLUDE="src/shop/a.py, src/shop/b.py ,shop.b")
    assert [site.status(token)["status"] for token in tokens] == [4, 4, 4]


def test_a_package_and_a_service_register_only_what_they_offer(site):
    site.write("shop/__init__.py", "")

    @site.module("shop/user_mail.py")
    def _():
        from pyresque import Job

        class Welcome(Job):
            def perform(self):
                return "Welcome"

        def helper(): ...

    @site.module("shop/make_thumbnail.py")
    def _():
        from pyresque import Job

        class MakeThumbnail(Job):
            def perform(self):
                return "MakeThumbnail"

    @site.jobs
    def _():
        import functools

        class Mailer:
            def send_now(self, to: str):
                return to

            def _secret(self): ...
            @functools.cached_property
            def client(self):
                return self._secret

        register_package(r"App\Jobs", "shop")
        register_service(r"App\Mailer", Mailer())

    names = [r"App\Jobs\UserMail\Welcome", r"App\Jobs\MakeThumbnail", r"App\Mailer::sendNow"]
    refused = [r"App\Jobs\UserMail\helper", r"App\Mailer::_secret", r"App\Mailer::__init__"]
    refused.append(r"App\Mailer::client")
    tokens = [site.push(name, {"to": 7}) for name in names + refused]
    site.drain()
    assert [site.status(token)["result"] for token in tokens[:3]] == [
        "Welcome",
        "MakeThumbnail",
        "7",
    ]
    assert [failure["payload"]["class"] for failure in site.failures()] == refused


@both_modes
def test_a_job_knows_who_it_is_and_sees_through_the_bundle(site, concurrency):
    @site.jobs
    def _():
        @job(r"App\Who")
        async def who(**args):
            run = current_job()
            return [args, run.id, run.queue, run.attempt, run.stopping, run.bundle["kernel.debug"]]

    args = {"a": 1, "kernel.debug": True, "resque.jobclass": r"App\Who"}
    token = site.push(r"ResqueBundle\Resque\Job", args)
    site.drain(CONCURRENCY=concurrency)
    assert site.status(token)["result"] == [{"a": 1}, token, "q", 1, False, True]


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_hooks_fire_in_order_around_a_class(site, keyword):
    @site.jobs
    @defined_with(keyword)
    def _():
        for name in (
            "before_first_fork",
            "before_fork",
            "after_fork",
            "before_perform",
            "after_perform",
            "on_failure",
        ):
            getattr(hooks, name)(lambda *_, name=name: mark(name))

        @hooks.lifespan
        async def lifespan():
            mark("enter")
            yield
            mark("leave")

        @hooks.middleware
        def middleware(job):
            mark("in")
            try:
                yield
            finally:
                mark("out")

        @job("Steps")
        class Steps(Job):
            def set_up(self):
                mark("set_up")
                if self.args["how"] == "skip":
                    raise DontPerform

            async def perform(self):
                mark("perform")
                assert self.args["how"] == "well"

            async def tear_down(self):
                mark("tear_down")

    tokens = [site.push("Steps", {"how": how}) for how in ("well", "badly", "skip")]
    site.drain()
    assert site.marks() == [
        *("before_first_fork", "before_fork", "after_fork", "enter"),
        *("in", "before_perform", "set_up", "perform", "tear_down", "after_perform", "out"),
        *("in", "before_perform", "set_up", "perform", "out", "on_failure"),
        *("in", "before_perform", "set_up", "out"),
        "leave",
    ]
    assert [(s["status"], s["result"]) for s in map(site.status, tokens)] == [
        *((4, None), (3, None), (4, False))
    ]


@both_modes
def test_middleware_runs_on_the_jobs_thread_and_lifespan_on_its_loop(site, concurrency):
    @site.jobs
    def _():
        import threading

        seen = {}

        @hooks.lifespan
        async def lifespan():
            seen["loop"] = asyncio.get_running_loop()
            yield

        @hooks.middleware
        def middleware(job):
            seen[job.id] = threading.current_thread()
            yield

        @job("Plain")
        def plain():
            here = threading.current_thread()
            return [seen[current_job().id] is here, here is threading.main_thread()]

        @job("Async")
        async def coroutine():
            return seen["loop"] is asyncio.get_running_loop()

    plain, coroutine = site.push("Plain"), site.push("Async")
    site.drain(CONCURRENCY=concurrency)
    assert site.status(plain)["result"] == [True, concurrency == 1]
    assert site.status(coroutine)["result"] is True


def test_a_failing_on_failure_hook_hides_nothing_and_dirty_exits_fire_it_too(site):
    @site.jobs
    def _():
        @hooks.on_failure
        def broken(error, job):
            mark(type(error).__name__)
            raise RuntimeError

        @job("Die")
        def die():
            os._exit(1)

    site.push("Fail")
    site.push("Die")
    site.drain()
    assert (site.marks(), len(site.failures())) == (["ValueError", "DirtyExit"], 2)


def test_a_mismatched_argument_is_named_and_never_retried(site):
    @site.jobs
    def _():
        @job("Typed", retry=[0])
        def typed(width: int): ...

    site.push("Typed", {"width": "wide"})
    site.drain()
    assert "'width'" in site.failures()[0]["error"]
    assert site.stat("processed") == 1


@both_modes
def test_a_timeout_ends_every_kind_of_job(site, concurrency):
    @site.jobs
    def _():
        import contextlib

        @job("Hog", timeout=0.2)
        def hog():
            sum(range(10**12)) if os.environ["CONCURRENCY"] == "1" else time.sleep(600)

        @job("Stubborn", timeout=0.2)
        async def stubborn():
            while True:
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.sleep(600)

        @job("Exempt", timeout=0)
        def exempt():
            time.sleep(1)

    for name in ("Hog", "Stubborn", "AsyncWait", "Wait", "Exempt"):
        site.push(name)
    site.drain(TIMEOUT=0.5, CONCURRENCY=concurrency)
    failures = {f["payload"]["class"]: (f["exception"], f["error"]) for f in site.failures()}
    assert failures == {
        name: ("pyresque.JobTimeout", f"Job ran past its timeout of {limit} s")
        for name, limit in {"Hog": 0.2, "Stubborn": 0.2, "AsyncWait": 0.5, "Wait": 0.5}.items()
    }


class TestWithManyJobsInFlight:
    def test_threads_and_tasks_run_together_and_no_more_are_taken(self, site):
        tokens = [site.push(name, {"value": n}) for n, name in enumerate(["Wait", "AsyncWait"] * 4)]
        site.worker(CONCURRENCY=5)
        assert sorted(site.marked(5)) == [0, 1, 2, 3, 4]
        assert site.resque.size("q") == 3
        site.open_gate()
        assert [site.reaches(token, 4) for token in tokens] == list(range(8))

    def test_a_slow_job_delays_nobody_and_the_oldest_is_shown(self, site):
        def shown():
            [worker] = site.redis.smembers("resque:workers")
            return site.redis.get(b"resque:worker:" + worker)

        site.idle_worker(CONCURRENCY=3)
        oldest, second = site.push("Wait", {"gate": "a"}), site.push("AsyncWait", {"gate": "b"})
        for _ in range(3):
            site.reaches(site.push("Mark"), 4)
        assert oldest.encode() in shown()
        site.open_gate("a")
        site.reaches(oldest, 4)
        assert second.encode() in shown()
        site.open_gate("b")
        site.reaches(second, 4)
        assert shown() is None

    def test_usr1_records_each_job_once(self, site):
        tokens = [site.push(name) for name in ["Wait", "AsyncWait"] * 3]
        worker = site.worker(CONCURRENCY=10)
        site.marked(6)
        worker.send_signal(signal.SIGUSR1)
        eventually(lambda: site.stat("failed") == 6)
        assert [failure["payload"]["id"] for failure in site.failures()] == tokens

    def test_a_thousand_slots_run_each_job_once(self, site):
        @site.jobs
        def _():
            @job("Nap")
            async def nap(n):
                await asyncio.sleep(0.01)
                assert current_job().args["n"] == n
                mark(n)

        site.resque.enqueue_many("q", "Nap", ({"n": n} for n in range(5000)))
        site.drain(CONCURRENCY=1000)
        assert sorted(site.marks()) == list(range(5000))
        assert (site.stat("processed"), site.keys("*:pid")) == (5000, [])
