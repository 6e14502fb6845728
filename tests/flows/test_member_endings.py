"""What a flow needs of its members' endings, to tell the truth and to be retried."""

import json

from pyresque import Call, chain, current_job, job
from pyresque.admin import Admin

DAY = 86400


def test_a_member_that_never_started_is_kept_as_long_as_its_failed_flow(site):
    token = chain(Call("q", "Mark", ["a"])).enqueue(client=site.resque)
    member = json.loads(site.redis.lindex("resque:queue:q", 0))["id"]
    alone, admin = site.push("Mark"), Admin(site.resque)
    admin.cancel(member)
    admin.cancel(alone)
    flow = admin.flows.get(token).id
    kept = [
        round(site.redis.ttl(f"resque:pyresque:1:{key}") / DAY)
        for key in (f"flow:{flow}", f"cancelled:{member}", f"cancelled:{alone}")
    ]
    assert kept == [7, 7, 1]


def test_resque_bundle_is_not_asked_to_retry_a_member_but_python_retries_it(site):
    @site.jobs
    def _():
        @job("Flaky")
        def flaky():
            return 1 / (current_job().attempt - 1)

    token = chain(Call("q", "Flaky", bundle=True, retry=[0])).enqueue(client=site.resque)
    assert json.loads(site.redis.lindex("resque:queue:q", 0))["args"] == [
        {"resque.jobclass": "Flaky"}
    ]
    site.drain()
    assert site.reaches(token, 4) == 1
