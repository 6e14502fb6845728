"""`Resque::dequeue($queue, [$class => $id])`, by real php-resque or else by its commands."""

import contextlib
import json
import os
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from chaos.servers import Servers
from compat.support.php import Interpreter, installations

Dequeue = Callable[[str, dict[str, str]], int]


def description() -> str:
    return "by php-resque" if _with_dequeue() else "by php-resque's commands"


@contextlib.contextmanager
def dequeuer(servers: Servers) -> Iterator[Dequeue]:
    """PHP keeps the queue under another key meanwhile, so Redis must be left alone. It ends only
    once it has emptied the queue, so the producers wait too."""
    with servers.disturbed, servers.php_writes:
        if not (found := _with_dequeue()):
            yield partial(_dequeue, servers.client)
            return
        env = {"PHP_RESQUE_AUTOLOAD": random.choice(found), "PREFIX": ""}
        env |= {"REDIS_BACKEND": servers.master.address}
        with contextlib.closing(Interpreter("application.php", env=os.environ | env)) as php:
            php("Resque::queues")  # so that it is ready before a job is chosen
            yield partial(php, "Resque::dequeue")


def _with_dequeue() -> list[str]:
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
