"""One scenario leaves the same Redis whichever worker runs it, but for the differences below."""

import json
import re

import pytest

from compat import record
from compat.support import scenario, snapshots

STAGES = ("running", "idle", "stopped")
DEVELOP_EXCEPTIONS = {
    "Resque_Exception": r"Resque\Exceptions\ResqueException",
    "Resque_Job_DirtyExitException": r"Resque\Exceptions\DirtyExitException",
}


def as_php_would(snapshot, version):
    """Undo in our snapshot each deliberate difference of docs/reference/compatibility.md."""
    failures = snapshot["resque:failed"]["list"]
    ended = "resque:job:held:pid" not in snapshot
    if version == "develop":
        for ours, theirs in DEVELOP_EXCEPTIONS.items():
            failures[:] = [text.replace(f'"{ours}"', json.dumps(theirs)) for text in failures]
    if version in ("1.3.6", "develop"):
        failures[:] = [text.replace("abnormally (SIGKILL)", "abnormally") for text in failures]
        left_behind = ("exit-0",) if version == "develop" else ("exit-0", "exit-3", "killed")
        for job in left_behind if ended else ():
            assert f"resque:job:{job}:pid" not in snapshot
            snapshot[f"resque:job:{job}:pid"] = {"string": "1"}
        return snapshot

    if ended:
        # Before 1.3, a worker notices neither exit(0) nor a fatal signal.
        failures[:] = [text for text in failures if '"id":"killed"' not in text]
        for key, entry in snapshot.items():
            if key.startswith("resque:stat:failed"):
                entry["string"] = str(int(entry["string"]) - 1)
        for job in ("exit-0", "killed"):
            snapshot[f"resque:job:{job}:status"] = {"string": '{"status":2,"updated":1577836800}'}
    snapshot.pop("resque:job:held:pid", None)
    failures[:] = [text.replace(snapshots.DATE, snapshots.OLD_DATE) for text in failures]
    for entry in snapshot.values():
        if text := entry.get("string"):
            text = re.sub(r'^(\{"status":[234],"updated":\d+),"started".*', r"\1}", text)
            entry["string"] = text.replace(snapshots.DATE, snapshots.OLD_DATE)
    return snapshot


def assert_same(ours, version):
    theirs = snapshots.recorded(f"worker-{version}")
    for stage in STAGES:
        assert as_php_would(ours[stage], version) == theirs[stage], stage
    assert ours["steps"] == theirs["steps"]


@pytest.mark.parametrize("version", snapshots.VERSIONS)
def test_our_worker_leaves_what_phps_left(site, version):
    snapshots.restore(site.redis, snapshots.recorded(f"worker-{version}")["enqueued"])
    assert_same(scenario.work(site, site.worker), version)


def test_it_does_so_too_when_real_php_enqueues(site, php):
    names = scenario.enqueue(php.enqueue)
    assert_same(scenario.work(site, site.worker, names), php.version)


def test_our_client_writes_what_phps_wrote(site):
    names = scenario.enqueue(
        lambda class_name, args, queue, track, prefix: site.resque.enqueue(
            queue, class_name, args, track=track, status_prefix=prefix
        )
    )
    assert snapshots.take(site.redis, names) == snapshots.recorded("worker-1.3.6")["enqueued"]


def test_the_recordings_are_what_php_resque_does(installation):
    for name, recorder in record.recorders(installation).items():
        assert record.record(installation, recorder) == snapshots.recorded(name), name
