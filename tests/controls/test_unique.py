import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pyresque import current_job, deferred, job
from pyresque.client.enqueuer import Enqueuer
from pyresque.errors import ArgumentError
from pyresque.jobs.definition import Definition
from pyresque.store import cancels
from tests.support.marks import mark, wait_at
from tests.support.migration import route
from tests.support.records import OWN
from tests.support.source import paste
from tests.support.waiting import eventually


def test_a_waiting_twin_gives_its_id_whatever_the_order_of_keys(site):
    def enqueue(args):
        return site.resque.enqueue("q", "Echo", args, unique=True)

    with ThreadPoolExecutor(4) as threads:
        ids = set(threads.map(enqueue, [{"a": 1, "b": 2}, {"b": 2, "a": 1}] * 20))
    assert len(ids) == site.resque.size("q") == 1
    assert enqueue({"a": 2}) not in ids


def test_once_a_job_has_started_an_equal_one_may_wait(site):
    first = site.resque.enqueue("q", "Wait", unique=True)
    site.worker()
    site.marked(1)
    second = site.resque.enqueue("q", "Wait", unique=True)
    assert first != second == site.resque.enqueue("q", "Wait", unique=True)


def ask(site, value, name="Mark", **options):
    args = {"value": value}
    return site.resque.enqueue("q", name, args, unique=True, unique_key="one", **options)


@pytest.mark.parametrize(
    ("first", "second", "due"), [(86400, 0, 0), (0, 86400, 0), (86400, 60, 60), (60, 86400, 60)]
)
def test_twins_run_once_with_the_newer_arguments_when_the_earlier_was_due(site, first, second, due):
    assert ask(site, "old", delay=first) == ask(site, "new", delay=second, retry=[1])
    scheduled = site.redis.zrange(OWN + "waiting", 0, -1, withscores=True)
    assert [round(score / 1000 - time.time(), -1) for _, score in scheduled] == [due] * bool(due)
    [entry] = site.resque.items("q") + [member for member, _ in scheduled]
    waiting = json.loads(entry[entry.index(b"{") :])
    assert (waiting["args"], waiting["pyresque"]["retry"]) == ([{"value": "new"}], [1])
    assert waiting["pyresque"]["first_queued"] == pytest.approx(time.time() + due, abs=5)


def test_a_twin_that_has_expired_or_has_a_checkpoint_does_the_whole_work_now(site):
    @site.jobs
    def _():
        from samples import mark_value

        job("Brief", expires=60)(mark_value)

        @job("Pages", retry=[3600])
        def pages(value):
            mark([value, current_job().last_checkpoint, current_job().attempt])
            current_job().checkpoint(9)
            assert value == "new"

    pages = ask(site, "old", "Pages")
    site.drain()
    brief = ask(site, "old", "Brief")
    stale = json.loads(site.resque.items("q")[0]) | {"queue_time": time.time() - 61}
    site.redis.lset("resque:queue:q", 0, json.dumps(stale))
    assert [ask(site, "new", name) for name in ("Brief", "Pages")] == [brief, pages]
    assert site.json("queues")[0]["age"] > 60
    site.drain()
    assert site.marks() == [["old", None, 1], "new", ["new", None, 1]]
    assert site.keys(OWN + "waiting") + site.keys(OWN + "aside") == []


def test_a_twin_keeps_its_place_and_its_turn_at_a_lock(site):
    @site.jobs
    def _():
        job("Locked", lock="one")(lambda value: mark(value) or wait_at())

    site.push("Locked", {"value": "holder"})
    worker = site.worker(CONCURRENCY=2)
    site.marked(1)
    token = ask(site, "old", "Locked")
    site.push("Locked", {"value": "behind"})
    eventually(lambda: site.redis.llen(OWN + "line:lock:one") == 2)
    assert ask(site, "blocked", "Locked") == token
    site.cli("queues", "pause", "q")
    site.open_gate()
    eventually(lambda: site.resque.size("q"))
    worker.terminate()
    worker.finish()
    assert ask(site, "its turn", "Locked") == token
    site.cli("queues", "resume", "q")
    site.drain()
    assert site.marks() == ["holder", "its turn", "behind"]


def test_a_twin_that_is_being_cancelled_does_not_take_the_new_job_with_it(site):
    cancels.begin(site.resque.store, first := ask(site, "old"))
    assert ask(site, "new") != first


def test_the_key_is_made_of_the_arguments_as_the_handler_gets_them(site):
    def reindex(shop: int, language: str = "en", reason: str = ""): ...

    definition = Definition("Reindex", reindex, unique=True, unique_key="{shop}:{language}")
    enqueue = (enqueuer := Enqueuer(definition).using(client=site.resque)).enqueue
    first = enqueue(7)
    assert first == enqueue("7", "en", "again") != enqueue(7, "de")
    by_name = {"unique": True, "unique_key": "{shop}:en"}
    assert site.resque.enqueue("default", "Reindex", {"shop": 7}, **by_name) == first
    assert enqueuer.using(unique=False).enqueue(7) != first


@pytest.mark.parametrize("options", ["", "debounce=0.1"])
def test_the_id_of_a_deferred_job_follows_its_twin(site, options):
    @site.jobs
    def _():
        from samples import mark_value

        job("Once", **paste(options))(mark_value)

    tokens = [site.push("Once", {"value": "last"}), ask(site, "first", "Once")]
    for value in ("second", "last"):
        with deferred():
            tokens.append(ask(site, value, "Once"))
    assert (len(set(tokens)), site.resque.size("q")) == (4, 2)
    site.worker()
    assert [site.resque.wait(token, 45) for token in tokens] == ["last"] * 4
    assert len(site.marks()) == (1 if options else 2)
    assert site.keys(OWN + "follow*") + site.keys(OWN + "flows") + site.keys(OWN + "aside") == []


def test_a_key_that_lacks_its_braces_is_refused(site):
    options = {"unique": True, "unique_key": "shop"}
    with pytest.raises(ArgumentError, match="lacks braces"):
        site.resque.enqueue("q", "X", {"shop": 1}, **options)
    with pytest.raises(ArgumentError, match="lacks braces"):
        Enqueuer(Definition("X", lambda shop: None)).using(client=site.resque, **options).enqueue(1)
    assert site.resque.size("q") == 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"unique": "shop:{shop}"}, "unique_key"),
        ({"unique_key": "{shop}"}, "needs unique="),
        ({"track": "no"}, "track must be True or False"),
        ({"bundle": "yes"}, "bundle must be"),
        ({"status_prefix": 7}, "status_prefix must be a string"),
        ({"delay": True}, "delay must be a duration"),
    ],
)
def test_an_option_of_the_wrong_type_is_refused(site, options, said):
    enqueuer = Enqueuer(Definition("X", lambda shop: None)).using(client=site.resque)
    with pytest.raises((TypeError, ValueError), match=said):
        enqueuer.using(**options).enqueue(1)
    with pytest.raises((TypeError, ValueError), match=said):
        site.resque.enqueue("q", "X", {"shop": 1}, **options)
    assert site.keys() == []


def test_a_twin_that_php_dequeued_blocks_nothing(site):
    first = site.resque.enqueue("q", "Mark", unique=True)
    site.redis.delete("resque:queue:q")
    assert site.resque.enqueue("q", "Mark", unique=True) != first
    assert site.resque.size("q") == 1


def test_duplicates_that_php_pushes_all_run(site):
    @site.jobs
    def _():
        from samples import mark_value

        once = job("Once", queue="q", unique=True)(mark_value)  # noqa: F841

    script = "from jobs import once; assert once.enqueue() == once.enqueue()"
    assert site.start("python", "-c", script).finish() == 0
    site.push("Once")
    site.push("Once")
    site.drain()
    assert len(site.marks()) == 3


def enqueue(site):
    return site.resque.enqueue("q", "Mark", unique=True)


@pytest.mark.parametrize("others", [1, 30_000])
def test_a_twin_that_php_dequeued_from_behind_other_jobs_blocks_nothing(site, others):
    site.resque.enqueue_many("q", "Echo", [None] * others)
    first = enqueue(site)
    site.redis.rpop("resque:queue:q")
    assert first != enqueue(site) == enqueue(site)
    assert site.resque.size("q") == others + 1


def test_a_job_that_was_run_early_does_not_hide_the_twins_behind_it(site):
    early = site.resque.enqueue_in(3600, "q", "Echo", track=True)
    site.cli("delayed", "run", early)
    assert len({enqueue(site) for _ in range(5)}) == 1
    assert site.json("queues")[0]["age"] > 0


@pytest.mark.parametrize(("taken", "added"), [(0, 30_000), (20_000, 0), (15_000, 30_000)])
def test_a_twin_is_found_in_a_long_queue_that_has_moved_without_reading_it_all(site, taken, added):
    site.resque.enqueue_many("q", "Echo", [None] * 30_000)
    first = enqueue(site)
    site.resque.enqueue_many("q", "Echo", [None] * added)
    site.redis.ltrim("resque:queue:q", taken, -1)
    site.redis.config_resetstat()
    assert enqueue(site) == first
    assert site.redis.info("commandstats")["cmdstat_lrange"]["calls"] < 20


def test_a_twin_is_found_after_it_was_handed_over_to_another_queue(site):
    first = enqueue(site)
    route(site, {"*": "{queue}_py"})
    assert enqueue(site) == first
