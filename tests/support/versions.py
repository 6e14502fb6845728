"""Skipping what the installed Redis is too old for."""

import functools
import re
import subprocess

import pytest

from pyresque.store.redis.local import server_program


@functools.cache
def server_version():
    if not (program := server_program()):
        return (0, 0)
    said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.search(r"v=(\d+)\.(\d+)", said).groups()))


def needs_redis(major, minor, feature):
    reason = f"needs Redis {major}.{minor} for {feature}"
    return pytest.mark.skipif(server_version() < (major, minor), reason=reason)
