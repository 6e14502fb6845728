"""What one job leaves behind does not reach the next, and what a runner buffers is not lost."""

import asyncio
import gzip
import json
import os
import pty
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from pyresque import Job, Resque, hooks, job
from tests.support.marks import mark
from tests.support.site import BIN
from tests.support.source import defined_with, paste
from tests.support.waiting import eventually

both_modes = pytest.mark.parametrize("concurrency", [1, 4])


def results(site, tokens):
    return [site.reaches(token, 4) for token in tokens]


@both_modes
@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_each_job_has_its_own_context(site, keyword, concurrency):
    @site.jobs
    @defined_with(keyword)
    def _():
        import contextvars
        import decimal

        tenant = contextvars.ContextVar("tenant", default=None)
        decimal.getcontext().prec = 9

        @hooks.lifespan
        def lifespan():
            tenant.set("nobody")
            yield

        @job("Tenant")
        async def set_tenant(name):
            before = [tenant.get(), decimal.getcontext().prec]
            tenant.set(name)
            decimal.getcontext().prec = 2
            return before

    tokens = [site.push("Tenant", {"name": n}) for n in range(12)]
    site.drain(CONCURRENCY=concurrency)
    assert results(site, tokens) == [["nobody", 9]] * 12


def test_the_process_is_put_back_after_each_job(site):
    @site.jobs
    def _():
        import gc
        import io
        import locale
        import random
        import signal
        import socket
        import tempfile
        from pathlib import Path

        @job("Look")
        def look():
            os.umask(umask := os.umask(0))
            return repr(
                [
                    os.fspath(Path.cwd()),
                    umask,
                    dict(os.environ),
                    time.tzname,
                    gc.isenabled(),
                    signal.getsignal(signal.SIGTERM),
                    signal.getitimer(signal.ITIMER_REAL),
                    socket.getdefaulttimeout(),
                    sys.getrecursionlimit(),
                    type(sys.stdout),
                    locale.setlocale(locale.LC_ALL),
                ]
            )

        @job("Mess")
        def mess():
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
            os.umask(0o777)
            os.environ.update(SECRET="x", TZ="Asia/Tokyo", QUEUE="other")
            del os.environ["INTERVAL"]
            time.tzset()
            gc.disable()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.alarm(600)
            socket.setdefaulttimeout(0.001)
            sys.setrecursionlimit(500)
            sys.stdout = io.StringIO()
            locale.setlocale(locale.LC_ALL, "C")
            random.seed(1)

        job("Draw")(lambda: random.random())

    tokens = [site.push(name) for name in ("Look", "Mess", "Draw", "Mess", "Draw", "Look")]
    site.drain(LC_ALL="C.UTF-8")
    before, _, first, _, second, after = results(site, tokens)
    assert (sorted(after), first != second) == (sorted(before), True)


def test_a_new_runner_does_not_repeat_the_random_numbers_of_the_last(site):
    @site.jobs
    def _():
        import random

        from numpy import random as numpy_random

        own, generator = random.Random(), numpy_random.default_rng()
        job("Draw")(lambda: [one.random() for one in (random, own, numpy_random, generator)])

    tokens = [site.push("Draw") for _ in range(3)]
    site.drain(MAX_JOBS=1)
    assert len({number for drawn in results(site, tokens) for number in drawn}) == 12


@pytest.fixture
def sentry():
    """A collector on loopback. Gives its DSN and the events that it has received."""
    events = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
            events.extend(
                item for item in map(json.loads, body.splitlines()) if "exception" in item
            )
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://key@127.0.0.1:{server.server_port}/1", events
        server.shutdown()


@both_modes
def test_sentry_and_opentelemetry_get_every_failure_with_its_own_context(site, sentry, concurrency):
    dsn, events = sentry

    @site.jobs
    def _():
        import sentry_sdk
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

        class Exporter(SpanExporter):
            def export(self, spans):
                for span in spans:
                    mark(span.name)

        sentry_sdk.init(dsn, auto_enabling_integrations=False)
        sentry_sdk.set_tag("release", "1")
        trace.set_tracer_provider(provider := TracerProvider())
        provider.add_span_processor(BatchSpanProcessor(Exporter()))

        @job("Customer")
        def customer(n):
            if n % 2:
                sentry_sdk.set_user({"id": str(n)})
            with trace.get_tracer("app").start_as_current_span(str(n)):
                raise ValueError(n)

    for n in range(30):
        site.push("Customer", {"n": n})
    site.drain(CONCURRENCY=concurrency)
    users = {int(e["exception"]["values"][0]["value"]): e.get("user", {}).get("id") for e in events}
    assert (len(events), users) == (30, {n: str(n) if n % 2 else None for n in range(30)})
    assert sorted(map(int, site.marks())) == list(range(30))


@pytest.mark.cold_start
def test_a_runner_that_ends_in_good_order_flushes_its_files_and_runs_its_exit_hooks(site):
    @site.jobs
    def _():
        import atexit
        import gzip

        atexit.register(mark, "registered at import")
        from_import, kept = open("import.txt", "w"), []  # noqa: PTH123, SIM115
        from_import.write("import ")

        @job("Write")
        def write():
            kept.extend([open("job.txt", "w"), gzip.open("job.gz", "wt")])  # noqa: PTH123, SIM115
            for file in (from_import, *kept):
                file.write("job")
            atexit.register(mark, "registered in the job")

    worker = site.worker()
    site.reaches(site.push("Write"), 4)
    worker.send_signal(signal.SIGQUIT)
    assert worker.finish() == 0
    assert [(site.folder / name).read_text() for name in ("import.txt", "job.txt")] == [
        "import job",
        "job",
    ]
    assert gzip.decompress((site.folder / "job.gz").read_bytes()) == b"job"
    assert site.marks() == ["registered in the job", "registered at import"]


@pytest.mark.parametrize(
    "setup",
    [
        "logging.warning('at import')",
        "hooks.after_fork(lambda: logging.config.dictConfig({'version': 1}))",
        "hooks.lifespan(lambda: contextlib.nullcontext(logging.config.dictConfig({'version': 1, 'root': {'level': 'INFO'}})))",  # noqa: E501
    ],
)
def test_the_log_outlives_what_the_app_does_to_logging(site, setup):
    @site.jobs
    def _():
        import contextlib  # noqa: F401
        import logging
        import logging.config

        paste(setup)
        job("Say")(lambda: logging.getLogger("made.later").info("said"))

    site.push("Say")
    site.push("Fail")
    worker = site.drain(LOG_FORMAT="json", LOG_DIR="logs")
    for text in (worker.output, next(site.folder.glob("logs/*.info.log")).read_text()):
        assert (text.count('"message": "said"'), text.count("failed: ValueError: boom")) == (1, 1)


def test_a_child_that_touches_the_terminal_does_not_stop_the_runner(site):
    @site.jobs
    def _():
        import subprocess

        job("Ask")(
            lambda: (
                subprocess.run("stty -echo < /dev/tty; read a < /dev/tty", shell=True).returncode
            )
        )

    token = site.push("Ask")
    terminal, device = pty.openpty()
    worker = subprocess.Popen(
        [BIN / "pyresque-worker", "--burst"],
        cwd=site.folder,
        env=os.environ | site.env,
        preexec_fn=lambda: os.login_tty(device),
    )
    try:
        assert site.reaches(token, 4) != 0
    finally:
        worker.kill()
        worker.wait()
        os.close(terminal)
        os.close(device)


def test_payloads_are_not_kept_by_what_their_jobs_raised_or_returned(site):
    @site.jobs
    def _():
        @job("Itself")
        class Itself(Job):
            def perform(self):
                return self

    worker = site.worker()
    runner = psutil.Process(site.reaches(site.push("Pid"), 4))
    before = runner.memory_info().rss
    for _ in range(100):
        site.push_raw('{"class":"Mark","args":["' + "x" * 1_000_000)
        site.reaches(site.push("Itself", ["x" * 1_000_000]), 3)
        site.redis.delete("resque:failed")
    assert worker.children() == [runner.pid]
    assert runner.memory_info().rss - before < 50_000_000


@both_modes
def test_an_exit_in_a_jobs_own_task_ends_only_that_job(site, concurrency):
    @site.jobs
    def _():
        async def leave(code):
            sys.exit(code)

        @job("Leave")
        async def leave_in_a_task(code: int):
            await asyncio.gather(leave(code))

    site.worker(CONCURRENCY=concurrency)
    pid = site.reaches(site.push("Pid"), 4)
    neighbour = site.push("AsyncWait") if concurrency > 1 else site.push("Mark")
    site.reaches(site.push("Leave", [0]), 4)
    site.reaches(site.push("Leave", [3]), 3)
    site.open_gate()
    site.reaches(neighbour, 4)
    assert (site.reaches(site.push("Pid"), 4), len(site.failures())) == (pid, 1)


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_job_may_print_to_a_full_disk(site):
    @site.jobs
    def _():
        job("Print")(lambda: print("x" * 100_000))

    token = site.push("Print")
    assert site.start("sh", "-c", f"{BIN}/pyresque-worker --burst >/dev/full 2>&1").finish() == 0
    assert site.status(token)["status"] == 4


def test_a_breakpoint_says_how_to_debug_and_run_prints_what_it_would_enqueue(site):
    @site.jobs
    def _():
        import threading

        from samples import mark_value

        job("Debug")(lambda: breakpoint())

        @job("Fan")
        def fan():
            mark_value.using(queue="q").enqueue(1)
            thread = threading.Thread(target=Resque().enqueue_in, args=(5, "php", "Later"))
            thread.start()
            thread.join()

    assert site.cli("run", "Fan").splitlines()[:2] == [
        'Would enqueue Mark in q: {"value":1}',
        "Would schedule Later in php: []",
    ]
    assert site.keys() == []
    site.push("Debug")
    site.drain()
    assert "Use `pyresque run`" in site.failures()[0]["error"]


@pytest.mark.cold_start
@pytest.mark.skipif(not psutil.LINUX, reason="needs Linux for the size of shared memory")
def test_a_pool_shares_what_the_app_loads_at_import(site):
    @site.jobs
    def _():
        import numpy

        model = numpy.ones(30_000_000)
        job("Sum")(lambda: float(model.sum()))

    pool = site.worker(COUNT=4)
    assert results(site, [site.push("Sum") for _ in range(20)]) == [30_000_000] * 20
    eventually(lambda: len(psutil.Process(pool.pid).children(recursive=True)) == 8)
    family = [psutil.Process(pool.pid), *psutil.Process(pool.pid).children(recursive=True)]
    assert sum(process.memory_full_info().pss for process in family) < 450_000_000
