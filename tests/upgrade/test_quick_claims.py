"""0.2.0 held some jobs as "quick claims", in a list outside its session's `held`."""

import pytest

from pyresque import current_job, job
from pyresque.admin import Admin, CancelUnconfirmed
from pyresque.store import sessions
from tests.support.records import OWN


@pytest.fixture
def token(site):
    """As a runner of 0.2.0 holds it, under the number 7."""
    store, token = site.resque.store, site.push("Again")
    policies = {"policies": '{"jobs":{"again":{"retry":[0]}}}'}
    sessions.register(store, sessions.Registration("worker", "far:1:q", 3600, "today"), policies)
    sessions.open_runner(store, "worker", "runner", 1, is_new=True)
    site.redis.rpush(f"{OWN}quick:runner", site.redis.lpop("resque:queue:q"), "q", 7)
    site.redis.hset(f"{OWN}quick", "runner", "far:1:q")

    @site.jobs
    def _():
        job("Again", retry=[0])(lambda: current_job().attempt)

    return token


@pytest.mark.parametrize("has_session", [True, False], ids=["dead", "left by 0.1.0"])
def test_that_of_a_dead_runner_is_recovered_by_its_retry_policy(site, token, has_session):
    site.redis.zadd(f"{OWN}leases", {"worker": 0, "runner": 0})
    site.redis.hset(f"{OWN}life:runner", "lease", 0)
    if not has_session:
        site.redis.delete(f"{OWN}leases", f"{OWN}life:runner", f"{OWN}held:runner")
    site.worker()
    assert site.reaches(token, 4) == 2
    assert site.keys(f"{OWN}quick*") == []


def test_that_of_a_live_runner_is_found_and_told_to_stop(site, token):
    admin = Admin(site.resque)
    assert admin.show(token).state == "running"
    with pytest.raises(CancelUnconfirmed):
        admin.cancel(token, timeout=0)
    assert site.redis.lrange(f"{OWN}orders:runner", 0, -1) == [b"cancel 7"]
    assert site.redis.hget(f"{OWN}held:runner", "seq") == b"7"  # as its next fetch expects
