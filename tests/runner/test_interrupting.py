"""The exception that stops a job on a thread, at the worst moment."""

import contextvars
import sys
import threading

from pyresque.jobs.context import ENDED, NoHost
from pyresque.jobs.definition import Definition
from pyresque.jobs.policies import Policies
from pyresque.lifecycle import Claim
from pyresque.runner import interrupting
from pyresque.runner.performer import Performer
from pyresque.runner.stop import Stop, StopReason
from pyresque.settings import Settings
from tests.support.waiting import eventually


def test_a_job_that_is_stopped_just_as_it_ends_leaves_the_lock_free(monkeypatch):
    monkeypatch.setattr(interrupting, "lock", lock := threading.RLock())
    performer, has_worked = Performer(Settings(), Policies(), "w", NoHost()), threading.Event()
    _, job = performer.open(Claim(1, b"q", b'{"class":"A"}'))
    work = performer.run, Definition("A", lambda: has_worked.set()), job
    thread = threading.Thread(target=contextvars.copy_context().run, args=work)
    with lock:
        thread.start()
        has_worked.wait()
        eventually(lambda: sys._current_frames()[thread.ident].f_code is Performer.run.__code__)
        job.stop = Stop().begin(StopReason.CANCEL)
        interrupting.interrupt(thread.ident)
    thread.join()
    assert lock.acquire(blocking=False)
    assert job.runs_on is ENDED
