import json

import pytest

from pyresque.jobs.record_dates import moment


@pytest.mark.parametrize(
    "text",
    [
        "2026-12-31T04:21:26+00:00",
        "Thu Dec 31 04:21:26 UTC 2026",
        "Thu Dec 31 05:21:26 CET 2026",
        "Thu Dec 31 07:21:26 +03 2026",
        "Thu Dec 31 2026 04:21:26 GMT+0000 (Coordinated Universal Time)",
        "Thu Dec 31 2026 09:51:26 GMT+0530 (India Standard Time)",
        "2026/12/30 23:21:26 EST",
        "2026/12/31 04:21:26 UTC",
        "2026-12-30 23:21:26 -0500",
        "Thu, 31 Dec 2026 04:21:26 GMT",
    ],
)
def test_each_languages_date_is_read_in_its_own_zone(text):
    assert moment(text) == 1798690886


@pytest.mark.parametrize("text", [None, "", "soon", "2026/13/31 04:21:26 UTC", 1798690886])
def test_what_is_no_date_is_undated(text):
    assert moment(text) is None


def test_a_selection_by_age_says_how_many_failures_it_could_not_date(site):
    dates = ["2020/12/31 04:21:26 EST", "Thu Dec 31 2020 04:21:26 GMT+0000 (UTC)"]
    for date in [*dates, "2020/12/31 04:21:26 IST", None]:
        record = {"failed_at": date, "payload": {"class": "A", "args": []}, "queue": "q"}
        site.redis.rpush("resque:failed", json.dumps(record))
    site.env["TZ"] = "UTC"
    output = site.cli("failed", "remove", "--older-than", "7d", "--yes")
    assert "Removed 2 jobs." in output
    assert "Left out 2 undated jobs" in output

    site.env["TZ"] = "Asia/Kolkata"
    assert [one["ended"] for one in site.json("failed")] == [None, 1609368686]
