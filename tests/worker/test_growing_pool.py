import signal
from pathlib import Path

from pyresque.admin import Admin
from tests.support.waiting import eventually


def test_a_pool_grows_to_its_most_and_lets_workers_go_once_their_jobs_have_ended(site):
    def states():
        return sorted(worker.state for worker in Admin(site.resque).workers.all())

    site.write("jobs.py", Path(__file__).with_name("impatient_pool.py").read_text())
    site.push("Fail", queue="q-paused")
    Admin(site.resque).pauses.pause("q-paused")
    # Each worker takes two of these in turn, so it is left with one long job and a free slot.
    gates = ["long", "short", "long", "short", "short"]
    tokens = [site.push("Wait", {"gate": gate}, queue="q-1") for gate in gates]
    pool = site.worker(COUNT="1 - 2", CONCURRENCY=2, QUEUE="q-*", PIDFILE="pool.pid")
    site.marked(4)
    eventually(lambda: states() == ["working", "working"])

    site.open_gate("short")
    eventually(lambda: states() == ["stopping", "working"])
    site.open_gate("long")
    for token in tokens:
        site.reaches(token, 4)
    eventually(lambda: states() == ["idle"])
    assert (pool.output.count("Growing"), pool.output.count("Shrinking")) == (1, 1)
    assert (site.folder / "pool.pid").read_text().strip() == str(pool.pid)

    pool.send_signal(signal.SIGQUIT)
    assert (pool.finish(), states(), site.failures()) == (0, [], [])
