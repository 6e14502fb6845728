"""Several hosts, a real Redis and a real service, with the clock in the test's hands."""

import json
import re
import time

import pytest

from pyresque import config
from pyresque.alerts.ledger import Ledger, body_of
from pyresque.alerts.notifier import Notifier
from pyresque.alerts.watcher import Watcher
from pyresque.errors import ConfigurationError
from tests.faults.tools import ACL_LINES
from tests.support.versions import needs_redis


class Fleet:
    def __init__(self, site, inbox, hosts):
        self.site, self.inbox, self.now = site, inbox, time.time()
        self.hosts = [Watcher(inbox.url) for _ in range(hosts)]

    def after(self, seconds, step=5):
        """The messages that arrive meanwhile."""
        for _ in range(seconds // step):
            self.now += step
            for host in self.hosts:
                [sender] = host.senders
                sender.step(host.examine() if sender.is_in_charge else None, self.now)
        return self.inbox.take()

    def lose_sender(self):
        [sender] = [host for host in self.hosts if host.senders[0].is_in_charge]
        self.hosts.remove(sender)
        [seat] = self.site.keys("*:alerts:seat:*:0")
        assert 0 < self.site.redis.ttl(seat) <= 15
        self.site.redis.delete(seat)


@pytest.fixture
def fleet(site, inbox, monkeypatch):
    monkeypatch.setenv("REDIS_BACKEND", site.env["REDIS_BACKEND"])
    monkeypatch.chdir(site.folder)
    return lambda hosts=3: Fleet(site, inbox, hosts)


def test_a_problem_is_sent_once_whoever_is_in_charge_and_again_when_it_is_over(site, fleet):
    fleet = fleet()
    site.push("Mark")
    [message] = fleet.after(25)
    assert message.startswith("failure: Nobody serves q, which holds 1 job.")
    site.push("Mark")
    fleet.lose_sender()
    assert fleet.after(60) == []
    site.resque.remove_queue("q")
    fleet.lose_sender()
    [message] = fleet.after(60)
    assert re.match(r"success: Over after .*holds 2 jobs", message)
    assert "Start a worker" not in message


def test_what_could_not_be_delivered_comes_later_even_if_it_is_over(site, fleet, inbox, caplog):
    fleet, inbox.status = fleet(), 503
    site.push("Mark")
    assert fleet.after(300, step=10) == []
    site.resque.remove_queue("q")
    fleet.lose_sender()
    assert fleet.after(300, step=10) == []
    assert 3 <= inbox.tries <= 8
    inbox.status = 200
    [message] = fleet.after(700, step=50)
    assert message.startswith("success: Over after")
    assert "error=503" in caplog.text and not re.search("hunter2|s3cret", caplog.text)


def test_an_outage_gives_one_alert_then_rare_reminders_and_one_end(site, fleet):
    fleet = fleet(hosts=7)
    site.push("Mark")
    assert len(fleet.after(30)) == 1
    site.server.stop()
    [message] = fleet.after(25)
    assert message.startswith("failure: ") and site.env["REDIS_BACKEND"] in message
    del fleet.hosts[0]
    assert fleet.after(200, step=50) == []
    assert len(fleet.after(3600, step=600)) == 2
    site.server.start()
    [message] = [one for one in fleet.after(60) if "Nobody serves" not in one]
    assert message.startswith("success: Over after")


def test_a_host_that_starts_during_an_outage_tells_of_it(site, fleet):
    site.server.stop()
    fleet = fleet(hosts=1)
    assert (len(fleet.after(50)), len(fleet.after(50)), len(fleet.after(500, step=50))) == (0, 1, 0)


def test_checks_that_fail_are_a_problem_and_end_no_other(site, fleet):
    fleet = fleet(hosts=1)
    site.push("Mark")
    assert len(fleet.after(30)) == 1
    site.redis.set("resque:queues", "not a set")
    [message] = fleet.after(60)
    assert message.startswith("failure: The checks cannot be finished") and "Over" not in message


def test_the_thresholds_are_checks_too_and_their_texts_are_masked(site, fleet):
    site.write(
        "pyresque.toml",
        "[alerts]\nFailures = ' 2 / 1H '\nqueue_age = {'bulk*' = 'Off', bulk2 = '9m', slow = '1h'}",
    )
    site.redis.sadd("resque:workers", "elsewhere:7:*")
    for queue in ("q", "bulk1", "bulk2", "slow", "paused"):
        site.push("Mark", queue=queue, queue_time=time.time() - 600)
    site.redis.hset("resque:pyresque:1:paused", "paused", int(time.time()))
    fleet = fleet(hosts=1)

    def fail(seconds_ago):
        record = {
            "failed_at": time.strftime("%FT%T+00:00", time.gmtime(time.time() - seconds_ago)),
            "payload": {"class": "Login", "args": [{"password": "correct-horse"}], "id": "a"},
            "exception": "Denied",
            "error": "correct-horse is wrong",
        }
        site.redis.rpush("resque:failed", json.dumps(record))

    fail(4000), fail(60)
    [message] = fleet.after(30)
    assert re.findall(r"(\w+) is behind", message) == ["bulk2", "q"] and "failed" not in message
    fail(0)
    [message] = fleet.after(30)
    assert "2 jobs failed within 1 h. The last was Login: Denied: [hidden] is wrong." in message


def messages(problems_at, seconds):
    ledger, sent = Ledger(), []
    for now in range(5, seconds, 5):
        ledger.update(problems_at(now), now)
        if news := ledger.due(now):
            sent.append(body_of(news))
            ledger.delivered(news, now)
    return sent, ledger


def test_a_blip_is_not_sent_and_a_flapping_problem_stays_open():
    assert messages(lambda now: {"a": "A"} if now % 20 < 10 else {}, 600)[0] == []
    sent, ledger = messages(lambda now: {"a": "A"} if now % 60 < 30 and now < 7200 else {}, 12_000)
    assert [text[:4] for text in sent] == ["A", "Over", "A", "Over"]
    assert ledger.alerts == {}


def test_very_many_problems_make_few_short_messages():
    sent, ledger = messages(lambda now: {str(n): f"P{n}." for n in range(now)}, 600)
    assert len(sent) == 10 and len(ledger.alerts) == 201
    assert any(alert.is_news for alert in ledger.alerts.values())
    assert ledger.due(700) and len(body_of(ledger.due(700))) < 200


@pytest.mark.parametrize(
    "line",
    ["queue_age = 0", "queue_age = 'soon'", "queue_age = {q = true}", "failures = 20", "age = 1"],
)
def test_a_wrong_threshold_is_refused_in_one_line(tmp_path, line):
    (path := tmp_path / "pyresque.toml").write_text(f"[alerts]\n{line}")
    with pytest.raises(ConfigurationError, match=r"\A.*\[alerts\].*(age|failures).*\Z"):
        config.load(str(path))


def test_urls_are_parted_as_people_write_them():
    one, two = "json://127.0.0.1/a?:to=b,c", "form://127.0.0.1"
    for text in (f"{one},{two}", f'"{one}, {two}"\r\n', f"{one}\n{two} {one}"):
        assert [notifier.digest for notifier in Notifier.all_in(text)] == [
            Notifier(url, 1).digest for url in (one, two)
        ]


@needs_redis(6, 2, "the ACL line")
def test_a_workers_rights_are_enough_even_in_a_full_redis(site, fleet, monkeypatch):
    site.redis.execute_command(*ACL_LINES["worker"])
    monkeypatch.setenv("REDIS_BACKEND", f"redis://worker:secret@{site.env['REDIS_BACKEND']}")
    site.push("Mark")
    site.redis.config_set("maxmemory", 1)
    [message] = fleet(hosts=1).after(30)
    assert message.startswith("failure: Nobody serves q") and "checks" not in message
