"""Starts the installed `pyresque web` on an embedded Redis, and reads a page from it."""

import os
import subprocess
import time
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, Request, build_opener

from pyresque import Resque
from pyresque.store.redis.local import EmbeddedRedis, free_port


def read(port: int) -> str:
    request = Request(f"http://127.0.0.1:{port}/queues", headers={"Authorization": "Bearer secret"})
    for _ in range(300):
        try:
            return build_opener(ProxyHandler({})).open(request).read().decode()
        except HTTPError:
            raise
        except URLError:
            time.sleep(0.1)
    raise TimeoutError("The dashboard did not start.")


with EmbeddedRedis("demo") as redis:
    Resque(redis.address).enqueue("a-queue-to-show", "Job")
    port = free_port()
    environment = {**os.environ, "REDIS_BACKEND": redis.address, "WEB_TOKEN": "secret"}
    with subprocess.Popen(["pyresque", "web", "--port", str(port)], env=environment) as server:
        try:
            assert "a-queue-to-show" in read(port)
        finally:
            server.terminate()
