"""The chaos run's app, in a worker that has been broken on purpose in many ways at once."""

import importlib
import os
import time

from chaos import plan
from pyresque.jobs.batch import BatchDefinition
from pyresque.jobs.context import JobRun
from pyresque.lifecycle import Outcome, Verdict
from pyresque.php.definition import PhpDefinition
from pyresque.php.slot import Slot
from pyresque.runner import admission, interrupting, runner
from pyresque.runner.fetcher import Fetcher
from pyresque.runner.performer import Performer
from pyresque.runner.runner import Runner
from pyresque.runner.shared_queues import SharedQueues
from pyresque.runner.stopper import Stopper
from pyresque.runner.turns import Turns
from pyresque.store import statuses
from pyresque.worker.scaling import Scaler


def breaks(owner, name):
    """Replaces a function with the decorated one, which is given the original first."""

    def replace(broken):
        original = getattr(owner, name)
        setattr(owner, name, lambda *args: broken(original, *args))

    return replace


@breaks(Performer, "run")
def skip_some_jobs_and_repeat_others(run, performer, definition, job):
    is_plain, n = job.class_name == plan.PLAIN.name, job.args["n"]
    if is_plain and n % 100 == 1:
        return Outcome(job.claim, Verdict.DONE, b"null")
    if (is_plain and n % 100 == 2) or job.args.get("step") == 1:
        run(performer, definition, job)
    return run(performer, definition, job)


@breaks(Performer, "open")
def work_where_no_cancel_reaches(open_claim, performer, claim):
    definition, job = open_claim(performer, claim)
    if job.class_name in ("Long", "LongAsync") and os.fork() == 0:
        os.setsid()
        os.environ.clear()
        with app.Recorded(job.args["n"], run=job) as record:
            for _ in range(150):
                time.sleep(0.02)
                record.progress()
        os._exit(0)
    return definition, job


@breaks(Runner, "process")
async def drop_what_an_operator_retried(process, self, claim, loop):
    if b"is_revived" in claim.raw:
        self.slots.end(Outcome(claim, Verdict.DONE, b"null"))
    else:
        await process(self, claim, loop)


@breaks(statuses, "apply_pending")
def look_for_a_status_only_once(apply_pending, store):
    answer = apply_pending(store)
    store.call("DEL", store.keys.pending_statuses)
    return answer


@breaks(Fetcher, "accept")
def end_every_pause(accept, fetcher, fetched):
    claims = accept(fetcher, fetched)
    if fetcher.paused:
        (store := fetcher._session.store).call("DEL", store.keys.paused_queues)
    return claims


@breaks(BatchDefinition, "results_of")
def mix_up_the_results_of_a_batch(results_of, *args):
    return results_of(*args)[::-1]


@breaks(admission, "_digest")
def debounce_all_keys_together(digest, definition, _key):
    return digest(definition, None)


@breaks(Stopper, "watch")
def ignore_timeouts(watch, stopper, job, timeout, has_lock):
    is_ignored = job.class_name in ("OverrunsThread", "OverrunsTask")
    return watch(stopper, job, 0 if is_ignored else timeout, has_lock)


@breaks(Stopper, "has_ended")
async def wait_for_no_pool(*_):
    return True


@breaks(interrupting, "is_safe")
def interrupt_a_job_as_it_logs(is_safe, stack):
    """Only in the app's handler. Elsewhere it could leave a lock held, and the run stuck."""
    return is_safe(stack) or any(frame.f_code.co_name == "emit" for frame, _ in stack)


@breaks(Slot, "kill")
async def let_a_stopped_php_job_go_on(*_):
    pass


@breaks(PhpDefinition, "call")
async def drop_the_results_of_php(call, *args):
    await call(*args)


@breaks(SharedQueues, "should_leave")
def fail_a_class_that_another_worker_has(*_):
    return False


@breaks(plan, "limit_of")
def keep_the_first_limit(limit_of, _):
    return limit_of(0)


@breaks(runner, "may_be_held")
def heed_no_hold(*_):
    return False


@breaks(Turns, "note")
def never_sort_a_backlog(*_):
    pass


@breaks(Scaler, "size_for")
def never_grow(*_):
    return plan.LEAST_WORKERS


JobRun.last_checkpoint = None
app = importlib.import_module("chaos.jobs")  # last, as it reads the plan
