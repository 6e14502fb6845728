"""The chaos run's app, in a worker that has been broken on purpose."""

import chaos.jobs  # noqa: F401
from pyresque.jobs.performer import Performer
from pyresque.wire.claims import Outcome, Verdict

_run = Performer.run


def _run_carelessly(self, definition, job):
    if job.args["n"] % 100 == 1:
        return Outcome(job.claim, Verdict.DONE, b"null")
    if job.args["n"] % 100 == 2:
        _run(self, definition, job)
    return _run(self, definition, job)


Performer.run = _run_carelessly
