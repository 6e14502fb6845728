"""`pyresque check`."""

import json

from pyresque import Job, job
from pyresque.admin import Admin
from pyresque.checks import other_formats
from tests.support.migration import payload, snapshot


def app_jobs():
    print("importing")

    @job(r"App\Resize", retry=[1, 30])
    def resize(width: int): ...


def test_check_shows_handlers_misfits_and_policies_and_changes_nothing(site):
    site.jobs(app_jobs)
    site.push(r"App\Resize", {"width": "007"})
    misfit = site.push(r"\app\resize", {"width": "wide"})
    site.resque.enqueue_in(60, "q", r"App\Resize", {})
    site.resque.enqueue_in(60, "other", r"App\Resize", {})
    site.resque.enqueue_in(60, "q", "Mail", {}, bundle=True, retry=[5], track=True)
    site.redis.rpush("resque:failed", b'{"payload":%b,"queue":"q"}' % payload("\x1b[2J", 1), b"[")
    site.push_raw(b"\xff")
    before = snapshot(site)

    output = site.cli("check", "q", code=1)
    assert f"App\\Resize, 1 job such as {misfit}: Argument 'width' does not fit" in output
    assert "No handler for 2 of 3 classes" in output
    assert "\x1b" not in output
    report = json.loads(site.cli("check", "q", "--json", code=1).removeprefix("importing"))
    assert [list(one.values())[:-1] for one in report["classes"]] == [
        ["\x1b[2J", None, 0, 0, 1, ["none"]],
        [r"App\Resize", "jobs.resize", 2, 1, 0, ["after 1, 30 s (@job)"]],
        ["Mail", None, 0, 1, 0, ["after 5 s (payload)"]],
    ]
    assert report["classes"][1]["misfits"][1]["error"] == "Argument 'width' is missing."
    assert (report["not_jobs"], snapshot(site)) == (1, before)


def test_check_passes_when_only_phps_classes_lack_a_handler(site):
    assert "no queue named q" in site.cli("check", "q", code=1)
    site.push_raw(payload("Mark", 1), payload("Other", 2), payload("Other", 3))
    report = site.json("check", "q", "--ignore-unknown", "--limit", "2")
    assert (report["ok"], report["partial"], len(report["classes"])) == (True, True, 2)


def test_check_leaves_a_flows_previous_out_as_a_worker_does(site):
    site.jobs(app_jobs)
    site.push(r"App\Resize", {"width": 7, "previous": 1}, id=f"flow-{'0' * 20}-c1x0-2")
    assert "previous" not in site.cli("check", "q")


def test_check_lists_ignored_keys_and_tries_lock_keys(site):
    @site.jobs
    def _():
        @job("Purge")
        def purge(user_id=None, dry_run=False): ...

        @job("Locked", lock="user:{user_id}")
        class Locked(Job):
            def perform(self): ...

    site.push("Purge", {"userId": 7, "uid": 7})
    site.push("Purge", {"0": 7, "s_time": 1})
    site.push("Locked", {"userId": 7})
    assert site.json("check", "q")["ignored"] == {"Purge": ["uid", "s_time"]}
    site.push("Locked", {"uid": 7})
    output = site.cli("check", "q", code=1)
    assert "Purge ignores the keys 'uid', 's_time'" in output
    assert "php-resque-ex" in output
    assert "Locked, 1 job such as" in output


def test_another_forks_payload_is_named_and_never_run(site):
    def levels():
        found = list(other_formats.findings(Admin(site.resque)))
        assert all("mjphaynes/php-resque" in one.text for one in found)
        return [one.level for one in found]

    site.push("Pid")
    assert levels() == []
    site.push_raw('{"id":"x","class":"Mark","data":{"value":90}}')
    assert levels() == ["problem"]
    assert "mjphaynes/php-resque" in site.cli("doctor", code=1)
    assert "mjphaynes/php-resque" in site.cli("check", "q", code=1)
    site.drain()
    [failure] = site.failures()
    assert "mjphaynes/php-resque" in failure["error"]
    assert (site.marks(), levels()) == ([], ["warning"])
