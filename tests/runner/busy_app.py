"""Jobs that use what a real app shares, and note in a ledger each time that they work."""

import contextlib
import http.server
import importlib
import logging
import os
import random
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import redis
import urllib3

from pyresque import current_job, hooks, job

TIMEOUTS = [step / 200 for step in range(1, 17)]
shared = SimpleNamespace()


def note(job_id):
    with Path("ledger").open("a") as ledger:
        ledger.write(f"{job_id} {time.monotonic()}\n")


def note_later(job_id):
    time.sleep(0.01)
    note(job_id)


def import_anew(job_id):
    sys.modules.pop(f"module_{job_id}", None)
    importlib.import_module(f"module_{job_id}")


class Answer(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


def lifespan():
    host, port = os.environ["REDIS_BACKEND"].split(":")
    pool = redis.BlockingConnectionPool(8, host=host, port=int(port), protocol=2)
    shared.database, shared.http = redis.Redis(connection_pool=pool), urllib3.PoolManager()
    with ProcessPoolExecutor(2) as shared.processes:
        shared.processes.submit(int).result()
        yield


STEPS = [
    lambda job_id: logging.getLogger("app").warning("%s", job_id),
    import_anew,
    lambda job_id: shared.database.incr(job_id),
    lambda _: shared.http.request("GET", os.environ["URL"]),
    lambda job_id: shared.processes.submit(note_later, job_id).result(),
    lambda job_id: shared.processes.submit(note_later, job_id),
]


def work(steps: int):
    job_id = current_job().id
    dice = random.Random(job_id)
    for _ in range(steps):
        dice.choices(STEPS, [9, 9, 9, 9, 2, 1])[0](job_id)
        note(job_id)


@contextlib.contextmanager
def serving_http():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Answer) as server:
        server.handle_error = lambda *_: None  # a runner that ends cuts its connections
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def register():
    hooks.lifespan(lifespan)
    job("Work")(work)
    for timeout in TIMEOUTS:
        job(f"Work{timeout}", timeout=timeout)(work)
