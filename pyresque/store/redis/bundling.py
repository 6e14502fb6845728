"""Keeping a request within the 3,999 arguments that ElastiCache Serverless allows.

The bound is kept here, for every script, because some lists cannot be cut into several requests:
all queues in their order of priority, or all the jobs that a runner holds.
"""

import functools
from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

import hiredis
from msgspec import Struct

from pyresque.store.redis.scripts import Argument, Script
from pyresque.wire.records import digest

MOST_ARGUMENTS = 3000

pack: Callable[[Any], bytes] = hiredis.pack_command

# Each bundle is in Redis's own protocol: `*COUNT`, and then `$LENGTH` and the bytes of each value.
_UNBUNDLE = rb"""local bundles, ARGV = ARGV, {}
for _, bundle in ipairs(bundles) do
  local count, at = string.match(bundle, '^%*(%d+)\r\n()')
  for _ = 1, tonumber(count) do
    local length, start = string.match(bundle, '^%$(%d+)\r\n()', at)
    ARGV[#ARGV + 1] = string.sub(bundle, start, start + length - 1)
    at = start + length + 2
  end
end
"""


class Unbundling(Struct, frozen=True):
    """A script that first takes its arguments out of their bundles."""

    source: bytes
    sha: bytes


def bundled(script: Script, args: Sequence[Argument]) -> tuple[Unbundling, list[Argument]]:
    size = ceil(len(args) / MOST_ARGUMENTS)
    starts = range(0, len(args), size)
    return _unbundling(script), [pack(tuple(args[at : at + size])) for at in starts]


@functools.cache
def _unbundling(script: Script) -> Unbundling:
    source = _UNBUNDLE + script.source
    return Unbundling(source, digest(source).encode())
