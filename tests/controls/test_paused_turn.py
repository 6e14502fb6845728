from pyresque.admin import Admin
from tests.support.waiting import eventually


def test_a_locks_turn_passes_on_from_a_paused_queue(site):
    site.jobs("job('Locked', lock='all')(wait)")
    admin = Admin(site.resque)
    site.push("Locked", {"value": "holder"})
    site.worker(CONCURRENCY=2)
    site.marked(1)
    site.push("Locked", {"value": "paused"}, queue="paused")
    site.drain(QUEUE="paused")
    admin.pauses.pause("paused")
    site.idle_worker(QUEUE="paused")  # so the queue is served, and only the pause holds it
    site.push("Locked", {"value": "q"})
    eventually(lambda: admin.stats().blocked == 2)
    site.open_gate()
    assert site.marked(2) == ["holder", "q"]
    admin.pauses.resume("paused")
    assert site.marked(3)[2] == "paused"
