"""How a job and its test signal to each other: by files in the site's folder."""

import asyncio
import json
import time
from pathlib import Path


def mark(value):
    """Leave evidence for the test, outside Redis."""
    with Path("marks").open("ab", buffering=0) as marks:
        marks.write(json.dumps(value).encode() + b"\n")


def wait_at(gate="gate"):
    while not Path(gate).exists():
        time.sleep(0.02)


async def await_at(gate="gate"):
    while not Path(gate).exists():
        await asyncio.sleep(0.02)
