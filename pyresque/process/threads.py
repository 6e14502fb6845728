"""The threads that the app has started before a fork, of which the child gets none."""

import contextlib
import queue
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from logging.handlers import QueueListener
from typing import Any

_FLUSH_TIMEOUT = 2
_RESTART_BY_THEMSELVES = ("sentry",)

_names: set[str] = set()
"""Of the threads that this process or an ancestor had, and that nothing here starts again."""


class InheritedThreads:
    """Those of a `QueueListener` or a `ThreadPoolExecutor` are started again in the child."""

    def __init__(self, objects: list[Any]) -> None:
        # `isinstance` is avoided, as it would make lazy proxies load.
        kinds = set(map(type, objects))
        kinds = {kind for kind in kinds if issubclass(kind, QueueListener | ThreadPoolExecutor)}
        found = [one for one in objects if type(one) in kinds]
        self._pools = [one for one in found if isinstance(one, ThreadPoolExecutor)]
        listeners = [one for one in found if isinstance(one, QueueListener)]
        # One that reads a queue between processes serves the child from where it is.
        in_process = (queue.Queue, queue.SimpleQueue)
        self._listeners = [one for one in listeners if isinstance(one.queue, in_process)]
        served = {threading.current_thread(), *(t for one in listeners for t in _threads_of(one))}
        served.update(thread for pool in self._pools for thread in pool._threads)
        _names.update(thread.name for thread in threading.enumerate() if thread not in served)

    @contextlib.contextmanager
    def around_fork(self) -> Iterator[None]:
        """Both processes leave this. A listener is stopped, so neither repeats its records."""
        stopped = []
        for listener in filter(_threads_of, self._listeners):
            with contextlib.suppress(queue.Full):
                listener.stop()
                stopped.append(listener)
        try:
            yield
        finally:
            for listener in stopped:
                if not _threads_of(listener):
                    listener.start()

    def reset_pools(self) -> None:
        """In the child. A pool would wait for its idle threads, and has no public way to forget."""
        for pool in self._pools:
            new = ThreadPoolExecutor(1)
            for name in ("_threads", "_idle_semaphore", "_work_queue", "_shutdown_lock"):
                setattr(pool, name, getattr(new, name))

    def flush_listeners(self) -> None:
        for listener in filter(_threads_of, self._listeners):
            (stopping := threading.Thread(target=listener.stop, daemon=True)).start()
            stopping.join(_FLUSH_TIMEOUT)


def lost() -> list[str]:
    """In a child, once its hooks have had their chance to start them again."""
    here = {_without_number(thread.name) for thread in threading.enumerate()}
    return sorted(
        name
        for name in _names
        if _without_number(name) not in here and not name.startswith(_RESTART_BY_THEMSELVES)
    )


def _threads_of(listener: QueueListener) -> list[threading.Thread]:
    values = vars(listener).values()
    return [one for one in values if isinstance(one, threading.Thread) and one.is_alive()]


def _without_number(name: str) -> str:
    return re.sub(r"\d+", "", name)
