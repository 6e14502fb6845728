import asyncio
import json
import os
import time

import pytest

from pyresque import job, use_sentry
from tests.integrations.collectors import TRACE, collector, sentry_events, traceparent
from tests.support.marks import await_at, wait_at
from tests.support.source import paste
from tests.support.waiting import eventually

both_modes = pytest.mark.parametrize("concurrency", [1, 4])


@pytest.fixture
def sentry(site):
    with collector(sentry_events) as received:
        site.env["SENTRY_DSN"] = f"http://key@{received.address}/1"
        yield received


def reporting_jobs(site, **options):
    """Without options, the line itself sets Sentry up."""

    @site.jobs
    def _():
        import sentry_sdk

        if options:
            sentry_sdk.init(**options)
        use_sentry()


def error_of(event):
    return event["exception"]["values"][-1]


@both_modes
def test_each_failure_has_only_its_own_jobs_context_and_no_secret(site, sentry, concurrency):
    reporting_jobs(site)

    @site.more_jobs
    def _():
        import sentry_sdk

        sentry_sdk.set_tag("region", "eu")
        sentry_sdk.add_breadcrumb(message="import")

        def begin(name, password):
            sentry_sdk.set_user({"id": name})
            sentry_sdk.add_breadcrumb(message=f"{name} tries {password}")

        @job("Plain")
        def plain(name, password, iban):
            begin(name, password)
            time.sleep(0.01)
            raise ValueError(f"{name}: {password}")

        @job("Async")
        async def not_plain(name, password, iban):
            begin(name, password)
            await asyncio.sleep(0.01)
            raise ValueError(f"{name}: {password}")

    site.write("pyresque.toml", '[mask]\nnames = ["iban"]')
    jobs = {f"customer-{n}": ["Plain", "Async"][n % 2] for n in range(8)}
    secrets = {"password": "hunter2", "iban": "DE0212030000"}
    tokens = {name: site.push(kind, {"name": name, **secrets}) for name, kind in jobs.items()}
    site.drain(CONCURRENCY=concurrency)

    assert sorted(event["user"]["id"] for event in sentry.items) == list(jobs)
    for event in sentry.items:
        name = event["user"]["id"]
        assert event["contexts"]["job"] == {
            "id": tokens[name],
            "class": jobs[name],
            "queue": "q",
            "attempt": 1,
            "args": {"name": name, "password": "[hidden]", "iban": "[hidden]"},
        }
        assert (event["transaction"], event["tags"]["region"]) == (jobs[name], "eu")
        assert error_of(event)["value"] == f"{name}: [hidden]"
        crumbs = [crumb["message"] for crumb in event["breadcrumbs"]["values"]]
        assert crumbs == [f"{name} tries [hidden]"]
        assert [other for other in jobs if other in json.dumps(event)] == [name]
    assert len({event["contexts"]["trace"]["trace_id"] for event in sentry.items}) == len(jobs)
    assert not any(secret.encode() in sentry.bytes for secret in secrets.values())


@both_modes
def test_every_kind_of_failure_is_sent_once(site, sentry, concurrency):
    reporting_jobs(
        site,
        release="7",
        auto_enabling_integrations=False,
    )

    @site.more_jobs
    def _():
        import sentry_sdk

        @job("Twice", retry=[0])
        def twice():
            raise KeyError

        @job("Slow", timeout=0.1)
        def slow():
            wait_at("never")

        @job("AsyncSlow", timeout=0.1)
        async def async_slow():
            await await_at("never")

        @job("Locked", lock="{id}")
        def locked(id: int): ...

        @job("Careful")
        def careful():
            sentry_sdk.capture_exception(error := OSError())
            raise error

    for name in ("Twice", "Slow", "AsyncSlow", "Locked", "Careful"):
        site.push(name, {"traceparent": traceparent()})
    site.drain(CONCURRENCY=concurrency)
    assert sorted((e["transaction"], error_of(e)["type"], e["level"]) for e in sentry.items) == [
        ("AsyncSlow", "JobTimeout", "error"),
        ("Careful", "OSError", "error"),
        ("Locked", "ArgumentError", "error"),
        ("Slow", "JobTimeout", "error"),
        ("Twice", "KeyError", "error"),
        ("Twice", "KeyError", "warning"),
    ]
    assert {(e["release"], e["contexts"]["trace"]["trace_id"]) for e in sentry.items} == {
        ("7", TRACE)
    }
    timeouts = [event for event in sentry.items if error_of(event)["type"] == "JobTimeout"]
    assert timeouts[0]["fingerprint"] != timeouts[1]["fingerprint"]


def test_each_job_of_a_killed_runner_is_sent_once_and_a_cancelled_one_is_not(site, sentry):
    reporting_jobs(site, release="7")

    @site.more_jobs
    def _():
        @job("Die")
        def die():
            os.kill(os.getpid(), 9)

    worker = site.worker(CONCURRENCY=4)
    waiting = [site.push("Wait", {"value": n, "token": "hunter2"}) for n in range(2)]
    site.marked(2)
    tokens = [*waiting, site.push("Die")]
    eventually(lambda: len(site.failures()) >= 3)
    site.reaches(cancelled := site.push("Wait"), 2)
    site.cli("cancel", cancelled, "--yes")
    site.reaches(last := site.push("Fail"), 3)
    worker.terminate()
    assert worker.finish() == 0
    by_id = {event["tags"]["job.id"]: event for event in sentry.items}
    assert (len(sentry.items), by_id.keys()) == (4, {*tokens, last})
    for token in tokens:
        assert error_of(by_id[token])["type"] == "DirtyExit"
        assert [other for other in by_id if other in json.dumps(by_id[token])] == [token]
    assert by_id[waiting[0]]["contexts"]["job"]["args"] == {"value": 0, "token": "[hidden]"}


@both_modes
def test_each_job_of_a_failed_batch_is_sent_without_the_others_data(site, sentry, concurrency):
    reporting_jobs(site, auto_enabling_integrations=False)

    @site.more_jobs
    def _():
        @job("Send", batch=3)
        def send(items: list[dict]):
            raise ValueError(items[0]["token"])

    names = [f"customer-{n}" for n in range(3)]
    for name in names:
        site.push("Send", {"name": name, "token": f"secret-of-{name[-1]}"})
    worker = site.drain(CONCURRENCY=concurrency)
    named = [[name for name in names if name in json.dumps(event)] for event in sentry.items]
    assert sorted(named) == [[name] for name in names]
    assert b"secret-of" not in sentry.bytes and "secret-of" not in worker.output


@pytest.mark.cold_start
def test_a_wrong_dsn_stops_the_start(site):
    reporting_jobs(site)
    worker = site.worker(SENTRY_DSN="no address")
    assert worker.finish() == 2
    assert "SENTRY_DSN is not valid" in worker.output


@both_modes
def test_an_app_that_only_calls_init_is_sent_no_secret_either(site, sentry, concurrency):
    @site.jobs
    def _():
        import sentry_sdk

        sentry_sdk.init(auto_enabling_integrations=False)

        @job("Login")
        def login(name, password):
            copy = password
            raise ValueError(f"{name}: {copy}")

        @job("Send", batch=2)
        def send(items: list[dict]):
            raise KeyError(items[0]["token"])

    site.push("Login", {"name": "ann", "password": "hunter2"})
    site.push("Send", {"token": "hunter3"})
    site.drain(CONCURRENCY=concurrency)
    errors = {error["type"]: error for error in map(error_of, sentry.items)}
    assert errors.keys() == {"ValueError", "KeyError"}
    assert errors["ValueError"]["value"] == "ann: [hidden]"
    assert "ann" in errors["ValueError"]["stacktrace"]["frames"][-1]["vars"]["name"]
    assert b"hunter" not in sentry.bytes


def test_the_stack_of_a_message_has_no_secret(site, sentry):
    reporting_jobs(site, attach_stacktrace=True)

    @site.more_jobs
    def _():
        import sentry_sdk

        @job("Plain")
        def plain(api_key):
            held = [api_key]  # noqa: F841
            sentry_sdk.capture_message("plain")

        @job("Batch", batch=2)
        def batch(items: list[dict]):
            sentry_sdk.capture_message("batch")

    for name in ("Plain", "Batch", "Batch"):
        site.push(name, {"api_key": "hunter2hunter2"})
    site.drain()
    assert [event["message"] for event in sentry.items] == ["plain", "batch"]
    assert b"frames" in sentry.bytes
    assert b"hunter2" not in sentry.bytes


def test_a_failure_is_one_event_with_its_tags_although_the_log_makes_events_too(site, sentry):
    @site.jobs
    def _():
        import logging

        import sentry_sdk
        from sentry_sdk.integrations.logging import LoggingIntegration

        sentry_sdk.init(integrations=[LoggingIntegration(event_level=logging.ERROR)])
        use_sentry()

    tokens = [site.push("Fail"), site.push("Unknown")]
    site.drain()
    tags = [(event["tags"]["job.id"], event["tags"]["job.will_retry"]) for event in sentry.items]
    assert tags == [(token, "false") for token in tokens]


@pytest.mark.parametrize("line", ["", "use_sentry()"])
def test_sentrys_own_logger_is_masked(site, sentry, line):
    @site.jobs
    def _():
        import sentry_sdk.logger

        sentry_sdk.init(before_send_log=lambda log, _: log | {"body": log["body"] + "!"})
        paste(line)

        @job("Login")
        def login(password):
            sentry_sdk.logger.info("trying {word}", word=password)

    site.push("Login", {"password": "hunter2"})
    site.drain()
    assert b"trying [hidden]!" in sentry.bytes and b"hunter2" not in sentry.bytes
