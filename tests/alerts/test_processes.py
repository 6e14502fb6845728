"""`NOTIFY` with the installed commands."""

import os
import re
import signal
import sys

from pyresque import job
from tests.support.processes import is_alive, stop, title
from tests.support.waiting import eventually

SECRETS = re.compile("hunter2|s3cret")


def watcher_of(command):
    return next((pid for pid in command.children() if "(alerts)" in title(pid)), None)


def test_a_fleet_sends_once_past_a_killed_watcher_and_a_service_that_hangs(site, inbox, new_inbox):
    (hanging := new_inbox()).answers.clear()
    site.env |= {"NOTIFY": f"{hanging.url},{inbox.url}", "TMPDIR": site.folder}

    @site.jobs
    def _():
        job("Loaded")(lambda: [m for m in ("apprise", "pyresque.admin") if m in sys.modules])

    pool = site.worker(COUNT=2)
    first = eventually(lambda: watcher_of(pool))
    os.kill(first, signal.SIGKILL)
    eventually(lambda: watcher_of(pool) not in (None, first))
    (other_host := site.folder / "other").mkdir()
    scheduler = site.scheduler(TMPDIR=other_host)
    site.push("Mark", queue="unserved")

    eventually(lambda: inbox.messages and hanging.tries)
    assert site.reaches(site.push("Loaded"), 4) == []
    watchers = [watcher_of(pool), eventually(lambda: watcher_of(scheduler))]
    stop(pool)
    scheduler.kill()
    eventually(lambda: not any(map(is_alive, watchers)))
    [message] = inbox.take()
    assert message.startswith("failure: Nobody serves unserved")
    stored = [f"{key} {site.redis.get(key)}" for key in site.keys("*:alerts:*")]
    assert stored and not SECRETS.search(f"{pool.output} {scheduler.output} {stored}")


def test_a_wrong_url_is_refused_in_one_line_that_does_not_show_it(site, inbox):
    worker = site.worker(NOTIFY=f"{inbox.url} nothing://hunter2/s3cret", COUNT=2)
    assert worker.finish() == 2
    [line] = worker.output.splitlines()
    assert line.startswith("pyresque: URL 2 of NOTIFY") and not SECRETS.search(line)


def test_the_commands_name_each_url_by_its_number(site, inbox, new_inbox):
    (refusing := new_inbox()).status = 403
    site.env["NOTIFY"] = f"{refusing.url} {inbox.url}"
    output = site.cli("alerts", "test", code=1) + site.cli("doctor")
    assert "Sent to URL 2 of NOTIFY (JSON)." in output and "They go to URL 1" in output
    assert re.search(r"URL 1 .* did not take the alert: .*403", output)
    assert not SECRETS.search(output)
    assert [message["type"] for message in inbox.messages] == ["info"]
