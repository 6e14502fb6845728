"""Whether the workers and schedulers are running the jobs."""

import shlex
from collections.abc import Iterator, Sequence

from pyresque.admin import Admin, JobInfo, QueueInfo, WorkerInfo
from pyresque.admin.waits import OVERDUE_AFTER, can_release
from pyresque.admin.wording import php_warning
from pyresque.checks import thresholds
from pyresque.checks.finding import Finding, Level
from pyresque.display import counted, duration, first_few
from pyresque.flows.monitor import STALLED_AFTER
from pyresque.lifecycle import JobState
from pyresque.store import flows, requests, routing, server
from pyresque.store.base import Store
from pyresque.store.places import Place
from pyresque.wire.payload import parse
from pyresque.wire.queue_names import matches
from pyresque.wire.records import WorkerId

_TIME_TO_START = 60
"""Seconds for which jobs may wait for a worker that is starting."""
_MANY_SKIPS = 3
_LONGEST_PHP_STEP = 900
"""Seconds, after which it is more likely that the worker has died."""
_NAMES_SHOWN = 3


def findings(admin: Admin) -> Iterator[Finding]:
    store, workers = admin.resque.store, admin.workers.all()
    now = server.now(store)
    alive = [worker.is_python for worker in workers if worker.is_alive]
    text = f"{alive.count(False)} PHP and {alive.count(True)} Python registered."
    yield Finding("ok", "workers", text)
    yield from filter(None, map(_worker, workers))
    yield from _queues(admin, workers, now)
    yield from thresholds.failures(admin, now)
    yield from _routes(store)
    yield from _overdue(store, now)
    yield from _requests(store, now)
    yield from _recurring(admin, workers)
    yield from _flows(admin, workers, now)


def _worker(worker: WorkerInfo) -> Finding | None:
    name, since = worker.id, worker.state_since
    serving = ",".join(worker.queues)  # its topic, as each restart gives it another id
    if not worker.is_alive:
        text = f"{name} {'is dead' if worker.state == 'dead' else 'has gone silent'}"
        text += f", and holds {_names(worker.jobs)}." if worker.jobs else "."
        cure = "`pyresque workers prune` unregisters it, and records its jobs."
        level: Level = "problem" if worker.jobs else "warning"
        return Finding(
            level, "workers", text, cure, since or worker.working_since, f"dead {serving}"
        )
    if worker.state == "paused":
        cure = f"`pyresque workers resume {shlex.quote(name)}` has it go on."
        return Finding("warning", "workers", f"{name} is paused.", cure, since)
    if worker.state == "stuck":
        text = f"{name} is stuck: a hook, its event loop or its output hangs."
        cure = "Its log has the stacks. Restart it."
        return Finding("problem", "workers", text, cure, since, f"stuck {serving}")
    if worker.error:
        text = f"{name} cannot start a runner: {worker.error.rstrip('.')}."
        cure = "Mend its `lifespan` or `after_fork` hook, or what that needs. It keeps trying."
        return Finding("problem", "workers", text, cure, since, f"unable {serving}")
    return None


def _queues(admin: Admin, workers: Sequence[WorkerInfo], now: float) -> Iterator[Finding]:
    routers = filter(None, map(WorkerId.parse, routing.routers(admin.resque.store)))
    routed = [pattern for router in routers for pattern in router.queues]
    named = {name for worker in workers if worker.is_alive for name in worker.queues}
    queues = {name: QueueInfo(name, 0, 0, None) for name in named if "*" not in name}
    queues |= {queue.name: queue for queue in admin.queues()}
    for name, serving in sorted(admin.workers.serving(queues).items()):
        is_routed = any(matches(pattern, name) for pattern in routed)
        if queues[name].paused_since is not None:
            yield from _paused(queues[name])
        else:
            found = [] if is_routed else list(_unserved(queues[name], serving, now))
            yield from found
            if not any(one.level == "problem" for one in found):  # or else that is why it is behind
                yield from thresholds.queue_age(admin, queues[name], now)
        if [one.key for one in queues[name].largest_keys[:1]] == [""]:
            text = f"The largest backlog of {name} is of jobs that lack the argument of `fair`."
            yield Finding("warning", "queues", text, "See that the key spells it as they do.")
        if not all(one.is_python for one in serving) and not all(one.runs_php for one in serving):
            text = f"PHP and Python workers both serve {name}, so either may get any class."
            cure = "Give pyresque the PHP app in APP_INCLUDE, or use `pyresque handover`."
            yield Finding("warning", "queues", text, cure)
        elif serving and is_routed:
            text = f"Workers take jobs from {name} before `pyresque route` can sort them."
            yield Finding("warning", "queues", text, "Take it out of their QUEUE.")


def _paused(queue: QueueInfo) -> Iterator[Finding]:
    cure = f"`pyresque queues resume {shlex.quote(queue.name)}` ends that."
    yield Finding("warning", "queues", f"{queue.name} is paused.", cure, queue.paused_since)
    if queue.php_workers:
        text = php_warning(queue.name, queue.php_workers)
        yield Finding("warning", "queues", text, "Pause those too.", queue.paused_since)


def _unserved(queue: QueueInfo, serving: Sequence[WorkerInfo], now: float) -> Iterator[Finding]:
    size, since = queue.size + queue.blocked, None if queue.age is None else now - queue.age
    holds = f"{queue.name}, which holds {counted(size, 'job')}"
    if not serving:
        name = shlex.quote(queue.name)
        cure = f"Start a worker with QUEUE={name}."
        cure += "" if size else f" If it is unused, run `pyresque queues remove {name}`."
        level: Level = "problem" if size else "warning"
        yield Finding(level, "queues", f"Nobody serves {holds}.", cure, since, queue.name)
    elif size and not any(worker.takes_jobs or _is_about_to(worker, now) for worker in serving):
        states = first_few([f"{one.id} is {one.condition}" for one in serving], _NAMES_SHOWN)
        cure = "Resume or mend one of them, or start another."
        text = f"Nobody takes from {holds}: {states}."
        yield Finding("problem", "queues", text, cure, since, queue.name)
    elif (queue.blocked or queue.fair_keys) and not any(one.is_python for one in serving):
        text = f"Only php-resque serves {holds}, and it misses those that wait outside its list."
        cure = "Start a pyresque worker, or run `pyresque handback`."
        yield Finding("problem", "queues", text, cure, since, queue.name)
    elif (
        queue.size
        and (queue.age or 0) > STALLED_AFTER
        and all(worker.may_be_dead and worker.state == "idle" for worker in serving)
    ):
        text = f"The PHP workers of {holds}, read idle."
        yield Finding("warning", "queues", text, _if_dead(serving[0]), since)


def _is_about_to(worker: WorkerInfo, now: float) -> bool:
    since = worker.state_since or worker.started or 0
    return worker.state == "starting" and not worker.error and now - since < _TIME_TO_START


def _routes(store: Store) -> Iterator[Finding]:
    moves = routing.past_moves(store).routes
    for source, target in moves:
        if (target, source) not in moves:
            yield Finding("ok", "routes", f"Jobs have been moved from {source} to {target}.")
        elif source < target:
            text = f"Jobs move both ways between {source} and {target}."
            yield Finding("warning", "routes", text, "See that no class does.")


def _overdue(store: Store, now: float) -> Iterator[Finding]:
    kinds = (
        (Place.DELAYED, "A delayed job", "Start pyresque-scheduler, or PHP's."),
        (
            Place.SCHEDULED,
            "A retry or a tracked delayed job",
            "PHP cannot release it. Start a Python worker, or run `pyresque handback`.",
        ),
    )
    dues = zip(kinds, server.first_due(store), strict=True)
    late = [(*kind, due) for kind, due in dues if due is not None and now - due > OVERDUE_AFTER]
    for place, job, cure, due in late:
        text = f"{job} is {duration(now - due)} overdue. "
        if can_release(store, place):
            text, cure = f"{text}The scheduler is paused or behind.", "See its log."
        else:
            text += "No scheduler seems to run."
        yield Finding("problem", "scheduler", text, cure, due)
    if not late:
        yield Finding("ok", "scheduler", "No delayed job is overdue.")


def _requests(store: Store, now: float) -> Iterator[Finding]:
    if (since := requests.waiting_since(store)) and now - since > OVERDUE_AFTER:
        text = f"An enqueue or a cancel from PHP has waited for {duration(now - since)}."
        cure = "Start a pyresque worker or scheduler of this release."
        yield Finding("problem", "scheduler", text, cure, since, topic="requests")


def _recurring(admin: Admin, workers: Sequence[WorkerInfo]) -> Iterator[Finding]:
    holders = {job.id: worker for worker in workers for job in worker.jobs}
    for entry in admin.cron.all():
        if entry.state != "active" or entry.skipped < _MANY_SKIPS:
            continue
        text = f"{entry.name} has skipped {counted(entry.skipped, 'tick')}, as its job "
        text += f"{entry.last_id} has not ended"
        cure = f"See `pyresque show {entry.last_id}`. To let runs overlap, set overlap = true."
        worker = holders.get(entry.last_id)
        is_at_work = worker is not None and worker.is_alive and not worker.may_be_dead
        if worker and not is_at_work:
            cure = _if_dead(worker)
        text += f" on {worker.id}." if worker else "."
        level: Level = "warning" if is_at_work else "problem"
        yield Finding(level, "recurring", text, cure, entry.last_run, entry.name)


def _flows(admin: Admin, workers: Sequence[WorkerInfo], now: float) -> Iterator[Finding]:
    """A flow whose jobs merely wait is found by its queue, or by the scheduler."""
    store = admin.resque.store
    for worker in workers:
        for job in worker.jobs if worker.may_be_dead or not worker.is_alive else ():
            flow = admin.flows.get(job.flow) if job.flow else None
            idle = now - (worker.working_since or now)
            if flow and flow.state is JobState.RUNNING and idle > STALLED_AFTER:
                text = f"The flow {flow.token} waits for {_names([job])} on {worker.id}."
                level: Level = (
                    "warning" if worker.is_alive and idle < _LONGEST_PHP_STEP else "problem"
                )
                yield Finding(level, "flows", text, _if_dead(worker), worker.working_since)
    oldest = next(flows.all_running(store), None)
    is_idle = oldest and now - (oldest.changed_at or now) > STALLED_AFTER
    if oldest and is_idle and not can_release(store, Place.SCHEDULED):
        text = f"The flow {parse(oldest.raw).id} has stalled, as no process of pyresque's runs."
        cure = "Start a Python worker or scheduler."
        yield Finding("problem", "flows", text, cure, oldest.changed_at)


def _if_dead(worker: WorkerInfo) -> str:
    return f"If that worker has died, run `pyresque workers prune {shlex.quote(worker.id)}`."


def _names(jobs: Sequence[JobInfo]) -> str:
    return first_few(
        [f"job {job.id or '(no id)'} ({job.class_name})" for job in jobs], _NAMES_SHOWN
    )
