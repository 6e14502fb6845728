"""PHP's own jobs: pyresque's worker beside php-resque's, and ResqueBundle's in Symfony."""

import json
import signal
from pathlib import Path

import pytest

from compat.support import snapshots
from compat.support.php import PHP, PROGRAMS
from tests.support import php_app
from tests.support.waiting import eventually

SYMFONY = Path("/usr/share/php/Symfony/Bundle/FrameworkBundle/autoload.php")
ENV = {"MARK_EVENTS": 1, "INTERVAL": 1}


def leavings(site):
    """The order of events, and what the keys say that every version writes."""
    keys = snapshots.take(site.redis)
    records = [json.loads(record) for record in keys.pop("resque:failed")["list"]]
    failures = [
        (one["payload"]["class"], one["payload"]["args"], one["error"], one["worker"], one["queue"])
        for one in records
    ]
    return site.marks(), failures, keys


@pytest.mark.needs("worker script")
def test_the_events_and_keys_are_those_of_php_resques_own_worker(site, php, installation):
    php_app.install(site, installation.autoload)
    php_app.push_scenario(site)
    program = php("worker_program")
    theirs = site.start(*PHP, "-d", "auto_prepend_file=vendor/autoload.php", program, **ENV)
    eventually(lambda: site.stat("processed") == len(php_app.SCENARIO) + 1)
    theirs.send_signal(signal.SIGQUIT)
    assert theirs.finish() == 0
    events, failures, keys = leavings(site)

    site.redis.flushall()
    (site.folder / "marks").unlink()
    php_app.push_scenario(site)
    site.drain(**ENV)
    our_events, our_failures, our_keys = leavings(site)

    assert our_events == events == php_app.EVENTS
    assert our_failures == failures
    assert comparable(our_keys, installation) == comparable(keys, installation)


def comparable(keys, installation):
    """pyresque adds a failure's reason, and before 1.3 also the result and the time of enqueue."""
    shared = ["status"] if installation.lacks("results") else ["status", "started", "result"]
    for key, entry in keys.items():
        if key.endswith(":status"):
            entry["string"] = [json.loads(entry["string"])[field] for field in shared]
    # php-resque leaves the pid of a job that has exited.
    return {key: entry for key, entry in keys.items() if not key.endswith(":pid")}


@pytest.mark.needs("bundle")
@pytest.mark.skipif(not SYMFONY.exists(), reason="needs Debian's php-symfony-framework-bundle")
def test_a_bundles_job_runs_in_a_symfony_kernel_and_its_strategy_applies_once(site, installation):
    loaders = (installation.autoload, SYMFONY)
    site.write("vendor/autoload.php", "<?php " + "".join(f"require '{one}';" for one in loaders))
    site.write("src/Kernel.php", (PROGRAMS / "symfony/Kernel.php").read_text())
    site.write("app.php", (PROGRAMS / "symfony/app.php").read_text())
    send = r'require "vendor/autoload.php"; require "app.php"; App\send();'
    assert site.start(*PHP, "-r", send).finish() == 0
    site.drain(APP_INCLUDE="app.php")
    assert site.marks() == [["from the container", "prod", attempt] for attempt in range(3)]
    [failure] = site.failures()
    assert (failure["exception"], failure["error"]) == ("RuntimeException", "Not today")
    assert not site.keys("resque:delayed*")


@pytest.mark.needs("DSN parser")
def test_a_job_enqueues_with_the_workers_password_database_and_prefix(site, installation):
    password = "s@fe!" if installation.lacks("results") else "s@f/e#?"
    php_app.install(site, installation.autoload)
    site.redis.config_set("requirepass", password)
    site.redis.select(3)
    site.redis.rpush("shop:queue:q", json.dumps({"class": r"App\Enqueues", "args": [None]}))
    site.drain(REDIS_BACKEND_PASSWORD=password, REDIS_BACKEND_DB=3, PREFIX="shop")
    assert site.redis.llen("shop:queue:other") == 1


def test_a_php_resque_from_before_2017_is_refused(site, installation):
    php_app.install(site, installation.autoload)
    worker = site.worker(BURST=1)
    assert (worker.finish() != 0) == ("before 2017" in worker.output)
    assert ("before 2017" in worker.output) == (installation.version == "1.2")
