import json
import signal
import time

import pytest

from pyresque import job
from pyresque.admin import Admin
from pyresque.admin.recurring import WouldOverlap
from tests.support.waiting import eventually

EVERY_SECOND = "* * * * * *"


def entry(site, cron, extra="", file="pyresque.toml"):
    site.write(file, f"[cron.tick]\nclass = 'Mark'\nqueue = 'q'\ncron = '{cron}'\n{extra}")


def turn_back(site, seconds):
    """As if every scheduler had been down for so long."""
    key = "resque:pyresque:1:cron:tick"
    for field, value in site.redis.hgetall(key).items():
        if field.startswith((b"seen", b"since", b"last", b"restored")):
            site.redis.hset(key, field, int(value) - seconds)


def run_once(site):
    assert site.scheduler(BURST=1).finish() == 0
    return site.resque.size("q")


def daily_half_a_day_ago():
    return f"0 {(time.gmtime().tm_hour + 12) % 24} * * *"


def test_each_tick_fires_once_even_while_schedulers_disagree(site):
    entry(site, EVERY_SECOND, "overlap = true\nargs = {value = 1}")
    entry(site, "*/2 * * * * *", "overlap = true\nargs = {value = 1}", "old.toml")
    for env in ({}, {}, {"PYRESQUE_CONFIG": "old.toml"}):
        site.scheduler(**env)
    eventually(lambda: site.resque.size("q") >= 4)
    jobs = [json.loads(job) for job in site.resque.items("q")]
    state = site.redis.hgetall("resque:pyresque:1:cron:tick")
    began = min(int(second) for field, second in state.items() if field.startswith(b"since"))
    assert len(jobs) <= int(state[b"last"]) - began
    assert all(job["args"] == [{"value": 1}] for job in jobs)


def test_an_interval_fires_once_however_many_schedulers_run(site):
    @site.jobs
    def _():
        from samples import wait

        job("Tick", queue="q", every=2, overlap=True)(wait)

    site.write("pyresque.toml", "[cron.rare]\nclass = 'Mark'\nevery = '52w'")
    for _ in range(3):
        site.scheduler()
    eventually(lambda: site.resque.size("q") >= 3)
    step = site.redis.pipeline()
    size, state = step.llen("resque:queue:q").hgetall("resque:pyresque:1:cron:Tick").execute()
    last, began = int(state[b"last"]), int(state[b"since:every 2"])
    assert last % 2 == 0
    assert size <= last // 2 - began // 2
    assert [(one["cron"], one["every"]) for one in site.json("cron")] == [
        (None, "2s"),
        (None, "52w"),
    ]


def test_downtime_makes_one_catch_up_run_and_a_new_entry_none(site):
    entry(site, daily_half_a_day_ago(), "overlap = true")
    assert run_once(site) == 0
    turn_back(site, 30 * 86400)
    assert (run_once(site), run_once(site)) == (1, 1)


def test_a_restored_entry_owes_nothing_for_the_time_when_it_was_removed(site):
    entry(site, daily_half_a_day_ago())
    cron = Admin(site.resque).cron
    run_once(site)
    cron.remove("tick")
    turn_back(site, 86400)
    cron.restore("tick")
    assert run_once(site) == 0


def test_a_changed_or_disabled_entry_owes_nothing_for_the_past(site):
    entry(site, "0 0 29 2 *")
    run_once(site)
    turn_back(site, 86400)
    entry(site, daily_half_a_day_ago())
    assert run_once(site) == 0

    turn_back(site, 86400)
    entry(site, daily_half_a_day_ago(), "enabled = false")
    assert run_once(site) == 0
    entry(site, daily_half_a_day_ago())
    assert run_once(site) == 0


def test_a_run_does_not_overlap_one_that_is_waiting_or_running(site):
    cron = EVERY_SECOND

    @site.jobs
    def _():
        from samples import wait

        job("Tick", queue="q", cron=cron)(wait)

    scheduler = site.scheduler()
    scheduler.said("Skipped Tick")
    assert site.resque.size("q") == 1

    site.worker(CONCURRENCY=4)
    site.marked(1)
    skipped = scheduler.output.count("Skipped")
    eventually(lambda: scheduler.output.count("Skipped") > skipped + 1)
    assert len(site.marks()) == 1
    site.open_gate()
    site.marked(2)


def test_a_run_that_php_dequeued_or_dropped_does_not_block_the_next(site):
    entry(site, EVERY_SECOND)
    site.scheduler()
    dropped = json.loads(eventually(lambda: site.redis.lpop("resque:queue:q")))["id"]
    assert site.status(dropped)["status"] == 1
    dropped = json.loads(eventually(lambda: site.redis.lpop("resque:queue:q")))["id"]
    site.redis.set(f"resque:job:{dropped}:status", '{"status":2}')
    eventually(lambda: site.resque.size("q"))


@pytest.mark.cold_start
def test_a_bad_entry_stops_the_start_and_is_named(site):
    entry(site, "every day")
    scheduler = site.scheduler()
    assert scheduler.finish() == 2
    assert "[cron.tick]: cron 'every day' is not valid" in scheduler.output


def test_an_operator_can_list_run_remove_and_restore_an_entry(site):
    def listed():
        [only] = site.json("cron")
        return only["state"], len(only["next_runs"])

    entry(site, daily_half_a_day_ago(), "overlap = true")
    assert listed() == ("no scheduler", 3)
    scheduler = site.scheduler()
    eventually(lambda: site.keys("*:scheduler:*"))
    assert listed() == ("active", 3)
    assert site.status(site.json("cron", "run", "tick")["id"])["status"] == 1

    site.json("cron", "remove", "tick", "--yes")
    assert listed() == ("removed", 0)
    scheduler.send_signal(signal.SIGQUIT)
    scheduler.finish()
    turn_back(site, 86400)
    assert run_once(site) == 1
    site.json("cron", "restore", "tick")
    turn_back(site, 86400)
    assert run_once(site) == 2


def test_the_last_run_is_a_real_one_and_is_listed_with_no_scheduler(site):
    entry(site, daily_half_a_day_ago(), "timezone = 'asia/tokyo'")
    entries = Admin(site.resque).cron
    run_once(site)
    [listed] = entries.all()
    assert (listed.state, listed.last_run) == ("no scheduler", None)
    assert listed.next_local.endswith(f" {int(daily_half_a_day_ago().split()[1]):02}:00:00 JST")

    assert (entries.remove("tick"), entries.remove("tick")) == (True, False)
    turn_back(site, 86400)
    assert run_once(site) == 0
    [listed] = entries.all()
    assert (listed.last_run, listed.last_tick is None) == (None, False)

    entries.restore("tick")
    for _ in range(2):
        turn_back(site, 86400)
        assert run_once(site) == 1
    [listed] = entries.all()
    assert (listed.skipped, listed.last_run) == (1, pytest.approx(time.time(), abs=60))

    site.write("pyresque.toml", "")
    run_once(site)
    assert entries.all() == []


def test_an_extra_run_asks_before_it_overlaps_and_holds_back_the_next_tick(site):
    entry(site, daily_half_a_day_ago())
    entries = Admin(site.resque).cron
    run_once(site)
    first = entries.run_now("tick")
    with pytest.raises(WouldOverlap, match=first):
        entries.run_now("tick")
    assert "Nothing was changed" in site.cli("cron", "run", "tick", code=1)
    turn_back(site, 86400)
    assert run_once(site) == 1
    second = site.json("cron", "run", "tick", "--yes")["id"]
    assert (site.resque.size("q"), entries.all()[0].last_id) == (2, second)
