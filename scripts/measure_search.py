"""Measures searching and purging among a million jobs, by the installed command."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import redis

from pyresque.store.redis.local import LocalRedis

JOBS, TENANTS = 1_000_000, 100


def payload(number):
    args = {
        "tenant": number % TENANTS,
        "shop": f"shop-{number % TENANTS:03}",
        "url": f"https://a.test/{number}",
    }
    return {"class": r"App\Mail", "args": [args], "id": f"{number:032x}", "queue_time": 1.7e9}


def failure(number):
    return {
        "failed_at": "2024-01-01T00:00:00+00:00",
        "payload": payload(number),
        "exception": "ValueError",
        "error": "The mail server said no",
        "backtrace": ["#0 /app/src/Mail.php(12): send()"] * 5,
        "queue": "mail",
    }


def fill(client, key, make):
    client.flushall()
    client.sadd("resque:queues", "mail")
    for start in range(0, JOBS, 10_000):
        entries = (json.dumps(make(start + n), separators=(",", ":")) for n in range(10_000))
        client.rpush(key, *(entry.replace("/", r"\/") for entry in entries))


def measure(client, address, *words):
    client.slowlog_reset()
    argv = [Path(sys.executable).with_name("pyresque"), *words, "--redis-backend", address]
    began = time.monotonic()
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as command:
        last_line = command.stdout.read().strip().splitlines()[-1]
        usage = os.wait4(command.pid, 0)[2]
    longest = max((step["duration"] for step in client.slowlog_get(100_000)), default=0)
    print(
        f"{' '.join(words)}: {time.monotonic() - began:.1f} s, {usage.ru_maxrss / 1024:.0f} MB, "
        f"longest step {longest / 1000:.0f} ms. {last_line[:60]}",
        flush=True,
    )


def main():
    with LocalRedis("--slowlog-log-slower-than", "1000", "--slowlog-max-len", "100000") as server:
        client = redis.Redis.from_url(f"redis://{server.address}", protocol=2)
        fill(client, "resque:queue:mail", payload)
        measure(client, server.address, "search", "shop-007")
        measure(client, server.address, "search", "--arg", "tenant=7", "--delete", "-y")
        fill(client, "resque:failed", failure)
        measure(client, server.address, "failed", "retry", payload(JOBS // 2)["id"])
        measure(client, server.address, "cleanup", "--older-than", "30d", "-y")


if __name__ == "__main__":
    main()
