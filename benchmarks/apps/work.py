"""What the jobs do, for every Python contestant. Those in other languages do the same."""

import asyncio
import os
import struct
import time

ADDRESS = os.environ["REDIS_BACKEND"]
URL = f"redis://{ADDRESS}"
SLOTS = int(os.environ.get("BENCH_SLOTS", 1))
TRACK = bool(os.environ.get("BENCH_TRACK"))

_ledger = os.open(os.environ["BENCH_LEDGER"], os.O_WRONLY | os.O_APPEND)
_entry = struct.Struct("dd").pack


def noop(n: int, pad: str = "") -> None:
    os.write(_ledger, _entry(n, time.monotonic()))


def wait(n: int) -> None:
    time.sleep(0.01)
    noop(n)


def burn(n: int) -> None:
    # A span of CPU time rather than a computation, or this would compare the languages.
    end = time.process_time() + 0.001
    while time.process_time() < end:
        pass
    noop(n)


def answer(n: int, size: str) -> str:
    noop(n)
    return "x" * int(size)


async def async_noop(n: int) -> None:
    noop(n)


async def async_wait(n: int) -> None:
    await asyncio.sleep(0.01)
    noop(n)


JOBS = {"noop": noop, "wait": wait, "burn": burn, "answer": answer}
