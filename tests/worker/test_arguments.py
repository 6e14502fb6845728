"""What a running worker makes of other people's spellings, results and settings."""

import sys

import pytest

from pyresque import Job, job
from tests.support.marks import mark, wait_at
from tests.support.source import paste, source_of


def test_keys_bind_in_any_spelling_and_an_ignored_one_is_logged_once(site):
    @site.jobs
    def _():
        @job("Purge")
        def purge(user_id=None, dry_run=False):
            mark([user_id, dry_run])

    site.push("Purge", {"userId": 7, "dryRun": True})
    for _ in range(3):
        site.push("Purge", {"uid": "private"})
    output = site.drain().output
    assert site.marks() == [[7, True]] + [[None, False]] * 3
    assert output.count("Purge ignores the key 'uid'") == 1
    assert "private" not in output


@pytest.mark.parametrize("handler", ["by_name", "by_keywords", "AsClass"])
def test_every_spelling_of_a_key_takes_the_same_lock(site, handler):
    @site.jobs
    def _():
        def by_name(user_id: int):
            wait_at()

        def by_keywords(**named):
            wait_at()

        class AsClass(Job):
            perform = staticmethod(wait_at)

        job("Hold", lock="user:{user_id}")(paste(handler))

    first, second = site.push("Hold", {"user_id": 7}), site.push("Hold", {"userId": "7"})
    site.worker(CONCURRENCY=3)
    site.reaches(site.push("Mark"), 4)
    assert site.json("stats")["blocked"] == 1
    site.open_gate()
    assert [site.reaches(job_id, 4) for job_id in (first, second)] == [None, None]


def test_numpy_results_reach_the_status(site):
    @site.jobs
    def _():
        import numpy

        job("Score")(lambda: {"score": numpy.float32(0.5), "top": numpy.arange(2)})

    job_id = site.push("Score")
    site.drain()
    assert site.status(job_id)["result"] == {"score": 0.5, "top": [0, 1]}


@pytest.mark.parametrize("command", ["pyresque-worker", "pyresque-scheduler"])
def test_php_resque_exs_settings_are_named_at_start(site, command):
    variables = {"REDIS_DATABASE": 13, "REDIS_NAMESPACE": "cake", "REDIS_PASSWORD": "s3cret"}
    process = site.start(command, BURST=1, **variables)
    assert process.finish() == 0
    assert (
        "REDIS_DATABASE is php-resque-ex's, and is ignored. Use REDIS_BACKEND_DB" in process.output
    )
    assert "REDIS_NAMESPACE is php-resque-ex's, and is ignored. Use PREFIX." in process.output
    assert "s3cret" not in process.output


def write_typed_jobs(site, parameter_type):
    def typed_jobs():
        from typing import TYPE_CHECKING

        from pyresque import job, register_service

        if TYPE_CHECKING:
            from decimal import Decimal

        @job("Double")
        def double(number: paste(parameter_type)) -> Decimal | None:
            return number * 2

        class Till:
            last: Decimal

            def total(self, number: int) -> Decimal: ...

        register_service("Till", Till())

    # From Python 3.14 on, annotations are evaluated late without this import.
    head = "from __future__ import annotations\n" * (sys.version_info < (3, 14))
    site.write("jobs.py", head + source_of(typed_jobs))


def test_a_return_annotation_may_be_imported_only_for_type_checkers(site):
    write_typed_jobs(site, "int")
    job_id = site.push("Double", {"number": "21"})
    site.drain()
    assert site.status(job_id)["result"] == 42
    assert "int $number" in site.cli("stubs", "php")


@pytest.mark.parametrize("annotation", ["Decimal", "list[Decimal] | None"])
def test_a_parameters_annotation_must_be_imported_for_real(site, annotation):
    write_typed_jobs(site, annotation)
    worker = site.worker()
    assert worker.finish() == 2
    assert "import it outside `if TYPE_CHECKING`" in worker.output
