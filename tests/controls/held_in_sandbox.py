"""A user's test of a hold, which `test_holds.py` runs."""

from pathlib import Path

from jobs import plain

from pyresque.testing import Sandbox

with Sandbox() as sandbox:
    for n in range(3):
        plain.enqueue(n)
    for wait, is_down, runs in ((0, 1, [0]), (3599, 1, []), (1, 1, [1]), (3600, 0, [2, 0, 1])):
        if not is_down:
            Path("down").unlink()
        sandbox.advance(wait)
        assert [run.args["n"] for run in sandbox.drain()] == runs
