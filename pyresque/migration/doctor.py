"""Explaining a deployment. It only reads."""

from collections import Counter
from collections.abc import Iterator, Mapping

from pyresque.admin import Admin, WorkerInfo
from pyresque.admin.pauses import php_warning
from pyresque.display import counted, duration
from pyresque.errors import ConfigurationError
from pyresque.migration import other_formats, server_checks
from pyresque.migration.server_checks import Finding
from pyresque.settings import without_effect
from pyresque.store import routing, server
from pyresque.wire.queue_names import matches
from pyresque.wire.records import WorkerId

_OVERDUE = 30  # PHP's scheduler is seen only by its work, and looks every 5 s by default


def examine(admin: Admin, variables: Mapping[str, str]) -> Iterator[Finding]:
    for text in without_effect(variables):
        yield Finding("warning", "settings", text)

    store = admin.resque.store
    facts = server.info(store)
    yield from server_checks.health(store, facts)
    yield from server_checks.other_places(store, facts)
    if not server.runs_scripts(store):
        yield Finding("problem", "scripts", "Redis refuses EVAL, which pyresque needs.")
        return
    try:
        store.check_server()
    except ConfigurationError as error:
        yield Finding("problem", "scripts", str(error))
        return
    workers = admin.workers.all()
    yield from _workers(workers)
    workers = [worker for worker in workers if worker.is_alive]
    yield from _pauses(admin)
    yield from _queues(admin, workers)
    yield from other_formats.findings(admin)
    yield from _schedule(admin, any(worker.language == "python" for worker in workers))


def _workers(workers: list[WorkerInfo]) -> Iterator[Finding]:
    alive = Counter(worker.language for worker in workers if worker.is_alive)
    yield Finding("ok", "workers", f"{alive['php']} PHP and {alive['python']} Python registered.")
    for worker in workers:
        if not worker.is_alive:
            what = "is dead" if worker.state == "dead" else "has gone silent"
            text = f"{worker.id} {what}. `pyresque workers prune` records its jobs."
            yield Finding("warning", "workers", text)
        elif worker.state == "paused":
            text = f"{worker.id} is paused. `pyresque workers resume` has it go on."
            yield Finding("warning", "workers", text)


def _pauses(admin: Admin) -> Iterator[Finding]:
    store = admin.resque.store
    for pause in admin.pauses.all():
        text = (
            f"{pause.queue} has been paused for {duration(server.now(store) - pause.since)}. "
            "`pyresque queues resume` ends that."
        )
        yield Finding("warning", "queues", text)
        if pause.php_workers:
            yield Finding("warning", "queues", php_warning(pause.queue, pause.php_workers))


def _queues(admin: Admin, workers: list[WorkerInfo]) -> Iterator[Finding]:
    store = admin.resque.store
    moves, handing_over = routing.past_moves(store).routes, routing.handing_over(store)
    routers = [found.queues for name in routing.routers(store) if (found := WorkerId.parse(name))]
    targets = {target for _, target in moves}

    def serves(worker: WorkerInfo, queue: str) -> bool:
        if worker.language == "python":
            return any(matches(pattern, queue) for pattern in worker.queues)
        leaves_alone = worker.id in handing_over and queue in targets
        return queue in worker.queues or ("*" in worker.queues and not leaves_alone)

    sizes = {queue.name: queue.size + queue.blocked for queue in admin.queues()}
    named = {name for worker in workers for name in worker.queues if "*" not in name}
    for queue in sorted(named.union(sizes)):
        languages = {worker.language for worker in workers if serves(worker, queue)}
        is_routed = any(matches(pattern, queue) for patterns in routers for pattern in patterns)
        if not languages and not is_routed:
            size = sizes.get(queue, 0)
            text = f"Nobody serves {queue}, which holds {counted(size, 'job')}."
            yield Finding("problem" if size else "warning", "queues", text)
        elif len(languages) == 2:
            text = (
                f"PHP and Python workers both serve {queue}, so either may get any class. "
                "Unless both have them all, split it with `pyresque handover`."
            )
            yield Finding("warning", "queues", text)
        elif languages and is_routed:
            text = f"Workers take jobs from {queue} before `pyresque route` can sort them."
            yield Finding("warning", "queues", text)

    for source, target in moves:
        if (target, source) not in moves:
            yield Finding("ok", "routes", f"Jobs have been moved from {source} to {target}.")
        elif source < target:
            text = f"Jobs move both ways between {source} and {target}. See that no class does."
            yield Finding("warning", "routes", text)


def _schedule(admin: Admin, has_python_worker: bool) -> Iterator[Finding]:
    store, schedulers = admin.resque.store, admin.cron.schedulers()
    now = server.now(store)
    plain, own = (0 if due is None else now - due for due in server.first_due(store))
    if plain > _OVERDUE:
        text = f"A delayed job is {duration(plain)} overdue. " + (
            "The scheduler is paused or behind."
            if schedulers
            else "No scheduler seems to run: start pyresque-scheduler, or PHP's."
        )
        yield Finding("problem", "scheduler", text)
    if own > _OVERDUE and not (schedulers or has_python_worker):
        text = (
            f"A retry or a tracked delayed job is {duration(own)} overdue, and PHP cannot release "
            "it. Start a Python worker, or run `pyresque handback`."
        )
        yield Finding("problem", "scheduler", text)
    if max(plain, own) <= _OVERDUE:
        yield Finding("ok", "scheduler", "No delayed job is overdue.")
