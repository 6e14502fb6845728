"""Whatever runs, and however its runners end, every figure agrees with the jobs' own ledger."""

import asyncio
import random
import signal
import time
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pyresque import current_batch, current_job, job
from pyresque.admin import Admin
from pyresque.web.metrics import exposition
from tests.support.marks import mark, wait_at
from tests.support.waiting import eventually


def app_jobs():
    def note(job, endings, seconds=0):
        """Writes down the run, and returns its result or its error."""
        ending = endings[job.attempt - 1]
        mark([job.id, job.class_name, job.queue, ending, seconds])
        return None if ending == "done" else ValueError(ending)

    def end(endings):
        if error := note(current_job(), endings):
            raise error

    job("Plain")(lambda endings: end(endings))
    job("Retried", retry=[0, 0])(lambda endings: end(endings))

    @job("Async")
    async def not_plain(endings):
        await asyncio.sleep(0.002)
        end(endings)

    @job("Batch", batch=10)
    def batch(items: list[dict]):
        began = time.time()
        time.sleep(0.1)
        share = (time.time() - began) / len(items)
        return [
            note(job, item["endings"], share)
            for job, item in zip(current_batch(), items, strict=True)
        ]

    @job("Cancelled")
    def cancelled(endings):
        note(current_job(), endings)
        wait_at("never")


OUTCOMES = {"done": "done", "failed": "failed", "retry": "retried", "cancelled": "cancelled"}


def plan(chance):
    """Each job's class, and how each of its attempts ends."""
    jobs = []
    for name in chance.choices(["Plain", "Retried", "Async", "Batch"], [4, 3, 3, 1], k=70):
        for _ in range(10 if name == "Batch" else 1):
            retries = chance.randrange(3) if name == "Retried" else 0
            may_fail = name != "Retried" or retries == 2
            last = "failed" if may_fail and chance.random() < 0.3 else "done"
            jobs.append((name, ["retry"] * retries + [last]))
    at = chance.randrange(len(jobs))
    jobs[at:at] = [("Plain", ["failed"])] * 12  # so many in a row replace a runner
    return jobs


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("seed", [1, 2])
def test_every_figure_agrees_with_what_ran(site, seed, concurrency):
    chance, admin = random.Random(seed), Admin(site.resque)
    site.jobs(app_jobs)
    site.env |= {"QUEUE": "a,b", "CONCURRENCY": concurrency, "MAX_JOBS": chance.randint(15, 40)}
    jobs = plan(chance)
    cancelled = site.push("Cancelled", {"endings": ["cancelled"]}, queue="a")
    for name, endings in jobs:
        queue = "b" if name == "Batch" else chance.choice("ab")
        site.push(name, {"endings": endings}, queue, track=chance.random() < 0.5)

    worker = site.worker()
    site.marked(1)
    eventually(lambda: cancelled in (run[0] for run in site.marks()))
    assert admin.cancel(cancelled) == 1
    for number in (signal.SIGTERM, signal.SIGQUIT):
        site.marked(min(len(site.marks()) + chance.randint(5, 25), len(jobs)))
        worker.said("Starting")
        worker.send_signal(number)
        assert worker.finish() == 0
        worker = site.worker(BURST=1 if number == signal.SIGQUIT else None)
    assert worker.finish() == 0

    ledger = site.marks()
    planned = Counter((name, ending) for name, endings in jobs for ending in endings)
    by_class = Counter((name, ending) for _, name, _, ending, _ in ledger)
    by_queue = Counter((queue, ending) for _, _, queue, ending, _ in ledger)
    assert by_class == planned + Counter({("Cancelled", "cancelled"): 1})

    def counts(named):
        return +Counter(
            {(name, one): getattr(row, OUTCOMES[one]) for name, row in named for one in OUTCOMES}
        )

    history, classes = admin.history, {one.class_name: one for one in admin.history.classes()}
    runs = Counter((run.id, run.outcome) for run in history.recent(1000))
    assert runs == Counter((job_id, ending) for job_id, _, _, ending, _ in ledger)
    assert counts(classes.items()) == by_class
    for period in ("hour", "day", "week"):
        assert history.trend(period).total.runs == len(ledger)
        for by, expected in (("class", by_class), ("queue", by_queue)):
            shares = history.breakdown(period, by)
            assert counts((share.name, share.activity) for share in shares) == expected

    failed = sum(ending in ("failed", "cancelled") for _, _, _, ending, _ in ledger)
    stats = admin.stats()
    assert (stats.processed, stats.failed, stats.failures) == (len(ledger), failed, failed)

    families = text_string_to_metric_families(exposition(admin).decode())
    metrics = {(one.name, *one.labels.values()): one.value for f in families for one in f.samples}
    assert (metrics["pyresque_processed_total",], metrics["pyresque_failed_total",]) == (
        len(ledger),
        failed,
    )
    for (name, ending), count in by_class.items():
        assert metrics["pyresque_runs_total", name, ending] == count
    timed = (metrics["pyresque_run_duration_seconds_count", name] for name in classes)
    assert sum(timed) == len(ledger)

    batch_time = sum(seconds for *_, seconds in ledger)
    assert batch_time * 0.99 <= classes["Batch"].total_time < batch_time * 4
    assert metrics["pyresque_run_duration_seconds_sum", "Batch"] == classes["Batch"].total_time
