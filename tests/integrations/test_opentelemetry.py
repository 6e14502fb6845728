import os
import socket
import sys
import time

import pytest

from pyresque import (
    Resque,
    Retry,
    chain,
    current_job,
    group,
    hooks,
    job,
    subscribe,
    use_opentelemetry,
    use_sentry,
)
from tests.integrations.collectors import CALLER, TRACE, collector, otlp_spans, traceparent
from tests.support.marks import await_at, mark, wait_at
from tests.support.source import defined_with
from tests.support.waiting import eventually

both_modes = pytest.mark.parametrize("concurrency", [1, 4])


@pytest.fixture
def otlp(site):
    with collector(otlp_spans) as received:
        site.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{received.address}"}
        site.env |= {"OTEL_SERVICE_NAME": "shop"}
        yield received


def tracing():
    from opentelemetry import trace

    use_opentelemetry()
    tracer = trace.get_tracer("app")  # noqa: F841


def processed(otlp, job):
    return [span for span in otlp.items if span.kind == "CONSUMER" and span.job == job]


def ancestry(otlp, span):
    """From `span` up to the one whose parent is PHP's."""
    by_id, names = {one.id: one for one in otlp.items}, []
    while span:
        names.append(f"{span.name} {span.job or ''}".strip())
        last, span = span, by_id.get(span.parent)
    assert (last.trace, last.parent) == (TRACE, CALLER)
    return names


@both_modes
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_trace_runs_from_php_through_retries_enqueues_and_flows(site, otlp, concurrency, kind):
    site.jobs(tracing)

    @site.more_jobs
    @defined_with(kind)
    def _():
        from jobs import tracer
        from opentelemetry import baggage

        @job("Order", retry=[0])
        async def order(id: int):
            if current_job().attempt == 1:
                raise ValueError("not yet")
            with tracer.start_as_current_span("query"):
                receipt.enqueue()
            Resque().enqueue("q", "paid", current_job().args)
            return chain(step.prepare(), group([step.prepare(), step.prepare()]))

        @job("Receipt", queue="q")
        async def receipt():
            mark(baggage.get_baggage("tenant"))

        @job("Step", queue="q")
        async def step(): ...

        @subscribe("paid")
        async def thank(id: int): ...

    context = {"traceparent": traceparent(), "tracestate": "php=1", "baggage": "tenant=acme"}
    token = site.push("Order", {"id": 7, **context})
    worker = site.drain(CONCURRENCY=concurrency)

    failed, complete = processed(otlp, "Order")
    assert complete.attributes == {
        "messaging.system": "resque",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": "q",
        "messaging.message.id": token,
        "messaging.resque.job.class": "Order",
        "messaging.resque.job.attempt": 2,
    }
    assert (failed.error, failed.has_failed, complete.has_failed) == ("ValueError", True, False)
    assert (failed.parent, failed.links) == (CALLER, [(TRACE, CALLER)])
    [receipt], [thanks] = processed(otlp, "Receipt"), processed(otlp, "paid::thank")
    assert ancestry(otlp, receipt) == [
        *("process q Receipt", "send q Receipt", "query", "process q Order")
    ]
    assert [ancestry(otlp, step) for step in processed(otlp, "Step")] == 3 * [
        ["process q Step", "send q Step", "process q Order"]
    ]
    assert ancestry(otlp, thanks)[2:] == ["process q paid", "send q paid", "process q Order"]
    assert {span.kind for span in otlp.items if span.name == "send q"} == {"PRODUCER"}
    assert {(span.state, span.service) for span in otlp.items} == {("php=1", "shop")}
    assert site.marks() == ["acme"]
    assert "ignores" not in worker.output and "detach" not in worker.output


@both_modes
def test_each_ending_is_one_span_that_says_how_it_ended(site, otlp, concurrency):
    site.jobs(tracing)

    @site.more_jobs
    def _():
        from pathlib import Path

        @job("Slow", timeout=0.1)
        def slow():
            wait_at("never")

        @job("AsyncSlow", timeout=0.1)
        async def async_slow():
            await await_at("never")

        @job("Login")
        def login(password):
            raise ValueError(f"{password} is wrong")

        @job("Locked", lock="{id}")
        def locked(id: int): ...

        @job("Later")
        def later():
            if not Path("gate").exists():
                Path("gate").touch()
                raise Retry

        @hooks.on_failure
        def alert(error, failed):
            if failed.class_name == "Login":
                Resque().enqueue("q", "Pid")

    errors = {
        "Slow": ["pyresque.JobTimeout"],
        "AsyncSlow": ["pyresque.JobTimeout"],
        "Login": ["ValueError"],
        "Locked": ["pyresque.ArgumentError"],
        "Later": [None, None],
    }
    for name in errors:
        site.push(name, {"password": "hunter2", "traceparent": traceparent()})
    site.drain(CONCURRENCY=concurrency)
    assert {name: [span.error for span in processed(otlp, name)] for name in errors} == errors
    assert {span.trace for span in otlp.items} == {TRACE}
    assert ancestry(otlp, *processed(otlp, "Pid"))[-1] == "process q Login"
    assert processed(otlp, "Login")[0].events[0]["exception.message"] == "[hidden] is wrong"
    assert b"hunter2" not in otlp.bytes


def test_a_killed_job_is_in_its_trace_and_later_runners_go_on_exporting(site, otlp):
    site.jobs(tracing)

    @site.more_jobs
    def _():
        @job("Die")
        def die():
            os.kill(os.getpid(), 9)

    site.worker(OTEL_BSP_SCHEDULE_DELAY=20)
    for count in (1, 2):  # the second runner is forked from a worker that has exported
        site.push("Die", {"traceparent": traceparent()})
        eventually(lambda count=count: len(otlp.items) == count)
    site.push("Pid", {"traceparent": traceparent()})
    eventually(lambda: len(otlp.items) == 3)
    assert [(span.trace, span.error) for span in otlp.items] == [
        *2 * [(TRACE, "Resque_Job_DirtyExitException")],
        (TRACE, None),
    ]


def test_jobs_without_a_usable_context_each_start_a_trace(site, otlp):
    site.jobs(tracing)

    @site.more_jobs
    def _():
        from jobs import trace, tracer

        trace.use_span(tracer.start_span("import")).__enter__()

    for sent in (None, "", "garbage", 7, ["a"], traceparent("0" * 32)):
        site.push("Pid", {"traceparent": sent, "tracestate": []})
    site.push("Pid", {"traceparent": traceparent(flags="00")})  # PHP has not sampled it
    site.drain()
    assert site.failures() == []
    assert [span.parent for span in otlp.items] == [""] * 6
    assert len({span.trace for span in otlp.items}) == 6


def test_delayed_jobs_that_fall_due_together_keep_their_own_traces(site, otlp):
    site.jobs(tracing)
    traces, second = ["1" * 32, "2" * 32], int(time.time()) - 1
    for trace in traces:
        item = f'{{"class":"Pid","args":[{{"traceparent":"{traceparent(trace)}"}}],"queue":"q"}}'
        site.redis.rpush(f"resque:delayed:{second}", item)
    site.redis.zadd("resque:delayed_queue_schedule", {second: second})
    site.drain(SCHEDULER=1)
    assert [span.trace for span in otlp.items] == traces


@pytest.mark.parametrize(("concurrency", "kind"), [(1, "def"), (4, "async def")])
def test_a_batch_has_a_span_that_links_to_each_of_its_jobs(site, otlp, concurrency, kind):
    site.jobs(tracing)

    @site.more_jobs
    @defined_with(kind)
    def _():
        from jobs import tracer

        @job("Embed", batch=3)
        async def embed(items: list[int]):
            with tracer.start_as_current_span("model"):
                return [ValueError(n) if n == 2 else n for n in items]

    traces = [str(n) * 32 for n in (1, 2, 3)]
    for n, trace in enumerate(traces, 1):
        site.push("Embed", {"n": n, "traceparent": traceparent(trace)})
    site.drain(CONCURRENCY=concurrency)
    [model] = [span for span in otlp.items if span.name == "model"]
    [batch] = [span for span in otlp.items if span.id == model.parent]
    assert batch.attributes["messaging.batch.message_count"] == 3
    assert (batch.parent, batch.links) == ("", [(trace, CALLER) for trace in traces])
    own = {span.trace: span.error for span in otlp.items if span.parent == CALLER}
    assert own == dict(zip(traces, [None, "ValueError", None], strict=True))


def test_a_producer_keeps_its_own_provider_and_its_unique_jobs(site, otlp):
    site.jobs(tracing)

    @site.module("producer.py")
    def _():
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter
        from samples import mark

        from pyresque import Resque, use_opentelemetry

        class Marking(SpanExporter):
            def export(self, spans):
                mark([spans[0].name, f"{spans[0].context.span_id:016x}"])

        trace.set_tracer_provider(provider := TracerProvider())
        provider.add_span_processor(SimpleSpanProcessor(Marking()))
        use_opentelemetry()
        use_opentelemetry()
        assert len({Resque().enqueue("q", "Pid", unique=True) for _ in range(2)}) == 1

    assert site.start("python", "producer.py").finish() == 0
    site.drain()
    [span], (_, renewal) = otlp.items, site.marks()
    assert renewal == ["send q", span.parent]


def test_a_collector_that_never_answers_does_not_hold_a_runner(site):
    site.jobs(tracing)
    token = site.push("Pid")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        site.drain(OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, OTEL_EXPORTER_OTLP_TIMEOUT=600)
    assert site.status(token)["status"] == 4
    assert "Killed" not in site.commands[0].output


@pytest.mark.cold_start
def test_a_protocol_that_the_extra_lacks_stops_the_start(site, otlp):
    site.jobs(tracing)
    worker = site.worker(OTEL_EXPORTER_OTLP_PROTOCOL="grpc")
    assert worker.finish() == 2
    assert "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf" in worker.output


def test_with_the_sdk_disabled_the_exporter_does_not_matter(site, otlp):
    site.jobs(tracing)
    token = site.push("Pid")
    site.drain(OTEL_SDK_DISABLED=" True", OTEL_TRACES_EXPORTER="zipkin")
    assert (site.status(token)["status"], otlp.items) == (4, [])


@pytest.mark.parametrize("extra", ["opentelemetry", "sentry"])
@pytest.mark.cold_start
def test_nothing_is_imported_until_the_line_which_names_a_missing_extra(site, extra):
    @site.jobs
    def _():
        assert not {"opentelemetry.sdk.trace", "sentry_sdk"} & sys.modules.keys()
        sys.modules["opentelemetry.sdk.trace"] = sys.modules["sentry_sdk"] = None
        {"opentelemetry": use_opentelemetry, "sentry": use_sentry}[extra]()

    worker = site.worker()
    assert worker.finish() == 2
    assert f"needs the {extra} extra" in worker.output
