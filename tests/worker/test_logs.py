import json
import sys
from datetime import date, timedelta

import pytest

from pyresque import job
from tests.support.marks import wait_at
from tests.support.site import BIN


def logging_job():
    import logging

    @job("Log")
    def say(text):
        logging.getLogger("app").info(text)


@pytest.mark.parametrize(
    ("setting", "has_job", "has_arguments"),
    [("BLOCKING", False, False), ("VERBOSE", True, False), ("VVERBOSE", True, True)],
)
def test_each_level_shows_more(site, setting, has_job, has_arguments):
    token = site.push("Mark", {"value": "private"})
    site.push("Fail", {"password": "private"})
    output = site.drain(**{setting: 1}).output
    assert all(word in output for word in ("Starting worker", "Traceback", "Stopped worker"))
    assert (token in output, "private" in output) == (has_job, has_arguments)


def test_a_jobs_text_stays_text(site):
    site.push("Fail", {"message": "\x1b[2J\n2026-01-01 forged"})
    site.push("Un\x1b[31mknown")
    output = site.drain().output
    assert "\x1b" not in output
    assert "\n2026-01-01" not in output
    assert r"\x1b[2J" in output


def test_an_app_that_sets_up_logging_keeps_it(site):
    @site.jobs
    def _():
        import logging

        logging.basicConfig(format="APP %(message)s")

    lines = site.drain(COUNT=2).output.splitlines()
    assert [line[:12] for line in lines].count("APP Starting") == 2
    assert all(line.startswith("APP") for line in lines)


@pytest.mark.parametrize("concurrency", [1, 4])
def test_json_records_inside_a_job_name_it(site, concurrency):
    site.jobs(logging_job)
    token = site.push("Log", {"text": "two\nlines"})
    site.push("Fail")
    lines = site.drain(LOG_FORMAT="JSON", CONCURRENCY=concurrency).output.splitlines()
    records = {record.get("class"): record for record in map(json.loads, lines)}
    wanted = {"message": "two\nlines", "job_id": token, "queue": "q", "attempt": 1}
    assert wanted.items() <= records["Log"].items()
    assert "ValueError: boom" in records["Fail"]["traceback"]


def test_a_pool_shares_daily_files_and_keeps_fourteen_days(site):
    site.jobs(logging_job)
    old, kept = (
        site.write(f"logs/pyresque-{date.today() - timedelta(age)}.info.log", "")
        for age in (14, 12)
    )
    site.resque.enqueue_many("q", "Log", ({"text": f"line-{n}"} for n in range(300)))
    site.push("Fail")
    site.drain(LOG_DIR="logs", COUNT=3)

    def read(kind):
        return "".join(path.read_text() for path in site.folder.glob(f"logs/*.{kind}.log"))

    said = sorted(line.split()[-1] for line in read("info").splitlines() if "line-" in line)
    assert said == sorted(f"line-{n}" for n in range(300))
    assert "boom" in read("error")
    assert "line-" not in read("error")
    assert (old.exists(), kept.exists()) == (False, True)


def test_jobs_that_print_go_on_when_nobody_reads_the_pipe(site):
    @site.jobs
    def _():
        @job("Print")
        def say():
            wait_at()
            print("out")
            print("err", file=sys.stderr)

    token = site.push("Print")
    pipeline = f"{BIN}/pyresque-worker 2>&1 | {{ read line; exec <&-; touch gate; }}"
    assert site.start("sh", "-c", pipeline, BURST=1).finish() == 0
    assert site.status(token)["status"] == 4


def test_a_retry_is_one_line_and_only_the_last_failure_has_a_traceback(site):
    site.write("pyresque.toml", "retry.default = [0, 0, 0, 0, 0]")
    site.push("Fail", {"message": "two\nlines"})
    output = site.drain().output
    assert output.count("and runs again in 0 s: ValueError: two lines\n") == 5
    assert (output.count("Traceback"), output.count("  File ")) == (1, 1)
