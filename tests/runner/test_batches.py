"""`@job(batch=N)`: many jobs in one call, each with a fate of its own."""

import dataclasses
import itertools
import os
import signal
import time

import pytest

from pyresque import (
    DontPerform,
    JobFailed,
    Resque,
    chain,
    current_batch,
    current_job,
    group,
    hooks,
    job,
)
from pyresque.admin import Admin
from pyresque.errors import ConfigurationError
from pyresque.jobs.batch import BatchDefinition
from pyresque.store.keys import OWN
from tests.support.marks import mark, wait_at
from tests.support.source import defined_with, paste
from tests.support.waiting import eventually

both_modes = pytest.mark.parametrize("concurrency", [1, 4])
both_kinds = pytest.mark.parametrize("keyword", ["def", "async def"])


def text_class():
    import dataclasses

    @dataclasses.dataclass
    class Text:
        text: str
        account: int = 0


@both_modes
@both_kinds
def test_each_job_has_its_own_result_failure_and_retry(site, concurrency, keyword):
    site.jobs(text_class)

    @site.more_jobs
    @defined_with(keyword)
    def _():
        from jobs import Text

        @job("Upper", batch=4, retry=[0], retry_on=KeyError)
        async def upper(items: list[Text]):
            mark([item.text for item in items])
            return [
                ValueError("no")
                if item.text == "bad"
                else KeyError()
                if item.text == "again" and job.attempt == 1
                else item.text.upper()
                for item, job in zip(items, current_batch(), strict=True)
            ]

    sent = [{"text": "a"}, {"text": "bad"}, {"txet": "?"}, {"text": "again"}, {"Text": 5}]
    tokens = [site.push("Upper", args) for args in sent]
    site.drain(CONCURRENCY=concurrency)

    assert ["a", "bad", "again"] in site.marks()
    assert sorted(text for call in site.marks() for text in call) == [
        *("5", "a", "again", "again", "bad")
    ]
    assert [(site.status(t)["status"], site.status(t)["result"]) for t in tokens] == [
        *((4, "A"), (3, None), (3, None), (4, "AGAIN"), (4, "5"))
    ]
    assert [(one["payload"]["id"], one["exception"]) for one in site.failures()] == [
        (tokens[1], "ValueError"),
        (tokens[2], "pyresque.ArgumentError"),
    ]


@both_modes
def test_batches_fill_up_across_other_classes_which_keep_their_order(site, concurrency):
    @site.jobs
    def _():
        @job("Sum", batch=10)
        def total(numbers: list[int]):
            mark(numbers)

    for number in range(30):
        site.push("\\sum" if number % 2 else "Sum", [number], track=False)
        site.push("Mark", {"value": number}, track=False)
    site.push_raw("not json")
    site.drain(CONCURRENCY=concurrency)

    batches = sorted(one for one in site.marks() if isinstance(one, list))
    assert batches == [list(range(first, first + 10)) for first in (0, 10, 20)]
    others = [one for one in site.marks() if isinstance(one, int)]
    assert (others if concurrency == 1 else sorted(others)) == list(range(30))
    assert (site.stat("processed"), site.stat("failed")) == (61, 1)


def test_workers_that_race_for_a_mixed_queue_run_each_job_once(site):
    @site.jobs
    def _():
        @job("Sum", batch=8, linger=0.002)
        def total(numbers: list[int]):
            for number in numbers:
                mark(number)

    workers = [site.idle_worker(CONCURRENCY=n) for n in (1, 1, 3)]
    classes = itertools.cycle(["Sum", "Sum", "Mark"])
    site.push_raw(*(f'{{"class":"{next(classes)}","args":[{{"value":{n}}}]}}' for n in range(1500)))
    eventually(lambda: site.stat("processed") == 1500)
    assert sorted(site.marks()) == list(range(1500))
    assert all(worker.poll() is None for worker in workers)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("return [1]", "Short returned 1 result(s) for a batch of 3 job(s)."),
        ("return 'abc'", "Short must return a list with each job's result, not str."),
        ("raise OSError('down')", "down"),
        ("current_job()", "A batch has many jobs. Use current_batch()."),
        ("current_batch()[0].checkpoint(1)", "A job in a batch has no checkpoints"),
    ],
)
def test_a_bad_call_fails_every_job_alike(site, body, error):
    @site.jobs
    def _():
        @job("Short", batch=3)
        def short(items):
            paste(body)

    for _ in range(3):
        site.push("Short")
    site.drain()
    failures = site.failures()
    assert [one["error"].startswith(error) for one in failures] == [True] * 3
    assert len({len(one["backtrace"]) for one in failures}) == 1


@both_modes
def test_a_batch_lingers_until_it_is_full_and_a_cancel_takes_a_job_out(site, concurrency):
    @site.jobs
    def _():
        @job("Sum", batch=3, linger=60)
        def total(numbers: list[int]):
            mark(numbers)

    worker = site.worker(CONCURRENCY=concurrency)
    for number in range(3):
        site.reaches(site.push("Sum", [number]), 2 if number < 2 else 4)
    assert site.marks() == [[0, 1, 2]]

    tokens = [site.push("Sum", [number]) for number in (3, 4)]
    site.reaches(tokens[1], 2)
    assert Admin(site.resque).cancel(tokens[0]) == 1
    site.reaches(tokens[1], 4)

    site.reaches(last := site.push("Sum", [5]), 2)
    worker.send_signal(signal.SIGQUIT)
    assert worker.finish() == 0
    assert site.marks()[1:] == [[4], [5]]
    assert site.status(last)["status"] == 4


def test_jobs_that_were_only_lingering_survive_the_death_of_their_runner(site):
    @site.jobs
    def _():
        @job("Sum", batch=3, linger=60)
        def total(numbers: list[int]):
            mark(numbers)
            wait_at()

    worker = site.idle_worker()
    tokens = [site.push("Sum", [number]) for number in range(2)]
    site.reaches(tokens[1], 2)
    # The fetch after the one that claimed it shows that it has joined the batch.
    seq = site.redis.hget(key := site.keys(f"resque:{OWN}held:*")[0], "seq")
    eventually(lambda: site.redis.hget(key, "seq") != seq)
    os.kill(worker.children()[0], signal.SIGKILL)
    worker.said("returns to its queue")
    tokens.append(site.push("Sum", [2]))
    assert site.marked(1) == [[0, 1, 2]]

    os.kill(worker.children()[0], signal.SIGKILL)
    assert [site.reaches(token, 3) for token in tokens] == [None] * 3
    assert {one["exception"] for one in site.failures()} == {"Resque_Job_DirtyExitException"}


@both_modes
@both_kinds
def test_a_timeout_stops_the_call(site, concurrency, keyword):
    waiting = "await await_at()" if "async" in keyword else "wait_at()"

    @site.jobs
    @defined_with(keyword)
    def _():
        @job("Slow", batch=3, timeout=0.2)
        async def slow(items):
            try:
                paste(waiting)
            finally:
                mark(os.getpid())

    tokens = [site.push("Slow") for _ in range(3)]
    site.worker(CONCURRENCY=concurrency)
    for token in tokens:
        site.reaches(token, 3)
    assert [one["error"] for one in site.failures()] == ["Job ran past its timeout of 0.2 s"] * 3
    is_runner_kept = site.marks() == [site.reaches(site.push("Pid"), 4)]
    assert (len(site.marks()), is_runner_kept) == (1, "async" in keyword and concurrency > 1)


def test_a_call_that_will_not_stop_times_out_for_every_job(site):
    @site.jobs
    def _():
        @job("Slow", batch=3, timeout=0.2)
        def slow(items):
            sum(range(10**12))

    tokens = [site.push("Slow") for _ in range(3)]
    site.worker()
    for token in tokens:
        site.reaches(token, 3)
    assert [one["error"] for one in site.failures()] == ["Job ran past its timeout of 0.2 s"] * 3


@both_modes
def test_a_cancel_stops_the_call_only_when_no_job_needs_it(site, concurrency):
    @site.jobs
    def _():
        @job("Gate", batch=2, retry=[0])
        def gate(names: list[str]):
            mark(names)
            while names[0] == "c" or not current_batch()[0].stop:
                time.sleep(0.005)
            return names

    a, b, c, d = (site.push("Gate", [name]) for name in "abcd")
    site.worker(CONCURRENCY=concurrency)
    admin = Admin(site.resque)
    site.marked(1 if concurrency == 1 else 2)
    assert admin.cancel(a) == 1
    assert site.reaches(b, 4) == "b"
    assert site.status(a)["cancelled"]

    site.marked(2)
    other = site.start("pyresque", "cancel", c, "--yes")
    assert admin.cancel(d) == 1
    assert other.finish() == 0
    assert sorted(site.marks()) == [["a", "b"], ["c", "d"]]


def test_hooks_locks_flows_and_replies_apply_to_each_job(site):
    site.jobs(text_class)

    @site.more_jobs
    def _():
        import contextvars

        from jobs import Text
        from samples import mark_value

        tenant = contextvars.ContextVar("tenant", default=None)

        @hooks.middleware
        def around(job):
            tenant.set(job.id)
            yield
            assert tenant.get() == job.id == current_job().id

        @hooks.before_perform
        def veto(job):
            if job.args == {"text": "veto"}:
                raise DontPerform

        @job("Upper", queue="q", batch=8, lock="account:{account}", reply=True)
        def upper(items: list[Text]):
            assert tenant.get() is None
            mark(sorted(item.account for item in items))
            return [
                chain(mark_value.using(queue="q").prepare("next"))
                if item.text == "flow"
                else item.text.upper()
                for item in items
            ]

        @job("Start")
        def start():
            members = [upper.prepare(Text("x", 7)), upper.prepare(text="y", account=8)]
            return group(members, collect=True)

    texts = [("a", 1), ("b", 1), ("flow", 2)]
    tokens = [site.push("Upper", {"text": text, "account": account}) for text, account in texts]
    tokens += [site.push("Upper", {"text": "veto"}), site.push("Start")]
    site.worker()

    results = [site.reaches(token, 4) for token in tokens]
    assert results[:4] == ["A", "B", "next", False]
    assert results[4]["results"] == ["X", "Y"]
    batches = [one for one in site.marks() if isinstance(one, list)]
    assert batches[0] == [1, 2]
    assert all(len(set(accounts)) == len(accounts) for accounts in batches)
    assert b'"result":"A"' in site.redis.lpop(f"resque:pyresque:reply:{tokens[0]}")


def test_a_batch_counts_once_for_max_jobs(site):
    @site.jobs
    def _():
        @job("Pids", batch=5)
        def pids(items):
            mark([os.getpid(), len(items)])

    for _ in range(10):
        site.push("Pids")
    site.drain(MAX_JOBS=1)
    assert [size for _, size in site.marks()] == [5, 5]
    assert len({pid for pid, _ in site.marks()}) == 2


def test_the_sandbox_and_run_take_batches(site):
    site.jobs(text_class)

    @site.more_jobs
    def _():
        from jobs import Text

        @job("Upper", batch=2, linger=60)
        async def upper(items: list[Text]):
            return [f"{item.text.upper()} of {len(items)}" for item in items]

    @site.module("check.py")
    def _():
        from jobs import upper

        from pyresque.testing import Sandbox

        with Sandbox() as sandbox:
            for text in "abc":
                upper.enqueue(text=text)
            print([job.result for job in sandbox.drain()])

    script = site.start("python", "check.py")
    assert script.finish() == 0
    assert "['A of 2', 'B of 2', 'C of 1']" in script.output
    assert "X of 1" in site.cli("run", "Upper", '{"text": "x"}')


@dataclasses.dataclass
class Item:
    account: int


def takes_items(items: list[Item]): ...
def takes_one(item: Item): ...
def takes_two(items: list[Item], other): ...


@pytest.mark.parametrize(
    ("target", "options", "error"),
    [
        (takes_items, {"batch": 0}, "batch must be from 1 to 1000"),
        (takes_items, {"batch": "2"}, "batch must be a whole number"),
        (takes_items, {"batch": 2, "linger": "2m"}, "linger must be from 0 to 60"),
        (takes_items, {"batch": 2, "every": 5}, "does not go with cron= or every="),
        (takes_items, {"batch": 2, "lock": "{user}"}, "names no parameter: 'user'"),
        (takes_one, {"batch": 2}, "annotate 'item' as a list"),
        (takes_two, {"batch": 2}, "takes one list of items"),
        (JobFailed, {"batch": 2}, "needs a function"),
    ],
)
def test_what_makes_no_sense_is_refused_at_start(target, options, error):
    with pytest.raises(ConfigurationError, match=error):
        BatchDefinition("Name", target, **options).check()


@both_kinds
@pytest.mark.parametrize("hook", ["before_perform", "after_perform"])
def test_the_timeout_covers_the_hooks_of_each_job(site, hook, keyword):
    @site.jobs
    @defined_with(keyword)
    def _():
        @getattr(hooks, hook)
        def hang(job):
            if job.args == [1]:
                wait_at()

        @job("Sum", batch=3, timeout=0.2)
        async def total(numbers: list[int]): ...

    tokens = [site.push("Sum", [number]) for number in range(3)]
    site.drain()
    # The hooks are left in reverse, so by then the last job is complete.
    assert [site.status(token)["status"] for token in tokens] == [3, 3, 3 + ("after" in hook)]
    assert {one["error"] for one in site.failures()} == {"Job ran past its timeout of 0.2 s"}


def test_a_job_that_was_claimed_in_place_of_a_member_is_not_held_through_the_call(site):
    @site.jobs
    def _():
        from pyresque.runner.batching import Batches

        gather = Batches.gather

        def gather_too_slowly(self):
            gather(self)
            if self.next_members:  # another worker takes it
                resque = Resque()
                resque.store.call("LPOP", resque.store.keys.queue("q"))

        Batches.gather = gather_too_slowly

        @job("Exit", batch=2)
        def leave(items):
            os._exit(0)

    site.push("Exit")
    site.push("Exit")
    site.push("Mark", {"value": "ran"})
    site.drain()
    assert (site.marks(), site.failures()) == (["ran"], [])


def test_a_batch_runs_when_the_rest_of_it_is_in_a_paused_queue(site):
    @site.jobs
    def _():
        @job("Sum", batch=64, linger=30)
        def total(numbers: list[int]): ...

    site.worker()
    site.reaches(token := site.push("Sum", [0]), 2)
    Admin(site.resque).pauses.pause("q")
    site.push_raw(*['{"class":"Sum","args":[[1]]}'] * 5, *['{"class":"Pid"}'] * 1100)
    eventually(lambda: site.status(token)["status"] == 4, patience=25)


def test_a_step_with_no_arguments_gets_the_previous_result_as_its_item(site):
    site.jobs(text_class)

    @site.more_jobs
    def _():
        from jobs import Text

        @job("Next", queue="q", batch=4)
        def next_number(numbers: list[int]):
            return [number + 1 for number in numbers]

        @job("Upper", batch=4)
        def upper(items: list[Text]): ...

        job("Start")(lambda: chain(next_number.prepare(1), next_number.prepare()))
        job("Typo")(lambda: upper.enqueue(txet="a"))

    token = site.push("Start")
    site.push("Typo")
    site.drain()
    assert site.status(token)["result"] == 3
    assert [one["error"] for one in site.failures()] == ["An item of Upper has no field 'txet'."]


def test_a_failure_record_keeps_no_secret_of_another_job(site):
    @site.jobs
    def _():
        @job("Refuse", batch=2)
        def refuse(items: list[dict]):
            raise ValueError(" ".join(item["api_key"] for item in items))

    for key in ("first-secret", "second-secret"):
        site.push("Refuse", {"api_key": key})
    site.drain()
    first, second = site.redis.lrange("resque:failed", 0, -1)
    assert (first.count(b"first-secret"), first.count(b"second-secret")) == (1, 0)
    assert (second.count(b"first-secret"), second.count(b"second-secret")) == (0, 1)
