from pyresque.admin import Admin
from tests.support.waiting import eventually


def test_a_locks_turn_passes_on_from_a_paused_queue(site):
    site.jobs("job('Locked', lock='all')(wait)")
    admin = Admin(site.resque)
    site.push("Locked", {"value": "holder"})
    site.worker(QUEUE="q,paused", CONCURRENCY=2)
    site.marked(1)
    for count, queue in enumerate(("paused", "q"), 1):
        site.push("Locked", {"value": queue}, queue=queue)
        eventually(lambda count=count: admin.stats().blocked == count)
    admin.pauses.pause("paused")
    site.open_gate()
    assert site.marked(2) == ["holder", "q"]
    admin.pauses.resume("paused")
    assert site.marked(3)[2] == "paused"
