"""Jobs are stopped at random moments, while they log, import and use shared pools."""

import random
import shutil
import time

import pytest

from pyresque.admin import Admin
from tests.runner import busy_app
from tests.support.waiting import BRISK, eventually


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("concurrency", "rounds", "at_once"), [(1, 100, 1), (8, 70, 3)])
def test_no_stop_harms_another_job_or_is_confirmed_too_soon(site, concurrency, rounds, at_once):
    shutil.copy(busy_app.__file__, site.folder)

    @site.jobs
    def _():
        import busy_app

        busy_app.register()

    dice, admin, ended_at = random.Random(concurrency), Admin(site.resque), {}

    def push(name, steps):
        job_id = f"{dice.getrandbits(64):x}"
        site.write(f"module_{job_id}.py", "import time\ntime.sleep(0.0005)")
        return site.push(name, {"steps": steps}, id=job_id)

    def note_endings(tokens):
        for token in set(tokens) - ended_at.keys():
            if site.status(token)["status"] == 3:
                ended_at[token] = time.monotonic()
        return ended_at.keys() >= set(tokens)

    with busy_app.serving_http() as url:
        site.worker(CONCURRENCY=concurrency, URL=url)
        for _ in range(rounds):
            others = [push("Work", 20) for _ in range(at_once - 1)]
            names = [f"Work{dice.choice(busy_app.TIMEOUTS)}" for _ in range(at_once)]
            if dice.random() < 0.1:
                site.reaches(token := push("Work", 10**9), 2)
                assert admin.cancel(token) == 1
                ended_at[token] = time.monotonic()
            stopped = [push(name, 10**9) for name in names]
            eventually(lambda: note_endings(stopped), longest_rest=BRISK)  # noqa: B023
            for token in (*others, push("Work", 5)):
                site.reaches(token, 4)

    work = [line.split() for line in (site.folder / "ledger").read_text().splitlines()]
    assert [one for one, at in work if float(at) > ended_at.get(one, float("inf"))] == []
    assert len({one for one, _ in work} & ended_at.keys()) > len(ended_at) / 2
    assert len(ended_at) > rounds * at_once  # some were cancelled
    exceptions = [failure["exception"] for failure in site.failures()]
    assert exceptions.count("pyresque.JobTimeout") == rounds * at_once
