"""Jobs that many tests use. Each test's jobs.py imports them."""

import os
from typing import Any

from marks import await_at, mark, wait_at

from pyresque import Job, job


@job("Mark")
def mark_value(value: Any = None):
    mark(value)
    return value


@job("Echo")
class Echo(Job):
    def perform(self):
        return self.args


@job("Pid")
def pid():
    return os.getpid()


@job("Fail")
def fail(message="boom"):
    raise ValueError(message)


@job("Wait")
def wait(value="waiting", gate="gate"):
    mark(value)
    wait_at(gate)
    return value


@job("AsyncWait")
async def async_wait(value="waiting", gate="gate"):
    mark(value)
    await await_at(gate)
    return value
