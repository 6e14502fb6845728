"""Pausing a queue for every Python worker."""

from msgspec import Struct

from pyresque.admin.wording import php_warning
from pyresque.admin.workers import Workers, queues_of
from pyresque.errors import PyresqueError
from pyresque.store import pauses, queues, sessions
from pyresque.store.base import Store


class UnknownQueue(PyresqueError, LookupError):
    pass


class Pause(Struct, frozen=True):
    queue: str
    since: int
    php_workers: list[str]
    """Those that serve the queue. They do not obey."""


class Pauses:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> list[Pause]:
        paused = sorted(pauses.paused(self._store).items())
        served = self._php_workers([queue for queue, _ in paused]) if paused else {}
        return [Pause(queue, since, served[queue]) for queue, since in paused]

    def pause(self, queue: str) -> bool:
        """False if it was paused already. A queue can be paused before its first job."""
        return pauses.pause(self._store, self.checked_name(queue))

    def resume(self, queue: str) -> bool:
        """False if it was not paused."""
        return pauses.resume(self._store, self.checked_name(queue))

    def php_workers(self, queue: str) -> list[str]:
        """The PHP workers that would go on taking its jobs."""
        return self._php_workers([queue])[queue]

    def remark(self, queue: str) -> str:
        """What whoever has just paused it should know, to follow another sentence."""
        if workers := self.php_workers(queue):
            return f" {php_warning(queue, workers)}"
        return "" if self.is_in_use(queue) else " No job or worker has used that name yet."

    def is_in_use(self, queue: str) -> bool:
        """Whether it has had a job, or a worker names it."""
        return queue in self._names_in_use()

    def checked_name(self, typed: str) -> str:
        """Refuses what can only be a typo, as pausing that would leave the real queue running."""
        known, name = self._names_in_use().union(pauses.paused(self._store)), typed.strip()
        if typed in known:
            return typed
        if name in known:
            return name
        if not name:
            raise UnknownQueue("The queue's name is empty.")
        if "*" in name or "," in name:
            raise UnknownQueue(f"There is no queue named {name}. Name one queue, with no pattern.")
        if alike := [one for one in known if one.casefold() == name.casefold()]:
            raise UnknownQueue(f"There is no queue named {name}, but there is {min(alike)}.")
        return name

    def _names_in_use(self) -> set[str]:
        served = (name for one in sessions.worker_ids(self._store) for name in queues_of(one))
        return {*queues.names(self._store), *(name for name in served if "*" not in name)}

    def _php_workers(self, names: list[str]) -> dict[str, list[str]]:
        return {
            queue: [worker.id for worker in workers if worker.takes_jobs and not worker.is_python]
            for queue, workers in Workers(self._store).serving(names).items()
        }
