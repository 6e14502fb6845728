"""PHP's part. Without a real php-resque, a stand-in performs the jobs, and Python dequeues."""

import contextlib
import json
import os
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from chaos.servers import Servers
from compat.support.php import Interpreter, installations
from tests.support.php_app import STAND_IN

Dequeue = Callable[[str, dict[str, str]], int]
_HERE = Path(__file__).parent


def settings(app: str) -> dict[str, str]:
    """For a worker that is to run PHP's classes beside `app`, on any one php-resque."""
    return {
        "APP_INCLUDE": f"{app},{_HERE / 'app.php'}",
        "PYRESQUE_CONFIG": str(_HERE / "pyresque.toml"),
        "CHAOS_LIBRARY": random.choice(libraries() or [str(STAND_IN)]),
    }


def description() -> str:
    return "by php-resque" if libraries() else "by php-resque's commands"


@contextlib.contextmanager
def dequeuer(servers: Servers) -> Iterator[Dequeue]:
    """`Resque::dequeue` keeps the queue under another key meanwhile, so Redis must be left alone.
    It ends only once it has emptied the queue, so the producers wait too."""
    with servers.disturbed, servers.php_writes:
        if not libraries():
            yield partial(_dequeue, servers.client)
            return
        with interpreter(servers, "application.php") as php:
            php("Resque::queues")  # so that it is ready before a job is chosen
            yield partial(php, "Resque::dequeue")


def interpreter(
    servers: Servers, program: str | Path, **env: str
) -> contextlib.AbstractContextManager[Interpreter]:
    env |= {"PHP_RESQUE_AUTOLOAD": random.choice(libraries()), "PREFIX": ""}
    env |= {"REDIS_BACKEND": servers.master.address}
    return contextlib.closing(Interpreter(program, env=os.environ | env))


def libraries() -> list[str]:
    """Not 1.2, which has no `dequeue`, and on which pyresque runs no jobs."""
    return [one.autoload for one in installations() if not one.lacks("dequeue")]


def _dequeue(client: Any, queue: str, ids: dict[str, str]) -> int:
    key = f"resque:queue:{queue}"
    temporary = f"{key}:temp:{int(time.time())}"
    kept, count = f"{temporary}:requeue", 0
    while raw := client.rpoplpush(key, temporary):
        payload = json.loads(raw)
        if ids.get(payload["class"]) == payload["id"]:
            client.rpop(temporary)
            count += 1
        else:
            client.rpoplpush(temporary, kept)
    while client.rpoplpush(kept, key):
        pass
    client.delete(kept)
    client.delete(temporary)
    return count
