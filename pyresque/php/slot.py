"""One PHP process that serves one job at a time, and how that job is killed."""

import asyncio
import contextlib
import os
import signal

import psutil

from pyresque.php.channel import Channel
from pyresque.process.identity import is_alive, members_of_group

_LOOK_EVERY = 0.005


class Slot:
    def __init__(self, channel: Channel, pid: int) -> None:
        self.channel = channel
        self.pid = pid
        self.staying_child: int | None = None
        """With `fork = false`, the process that performs all its jobs."""

    @property
    def child(self) -> int | None:
        return self.staying_child or self.channel.pid

    async def kill(self) -> None:
        """When this returns, nothing of the slot or of its job runs any more."""
        self.channel.receive(0)
        if not self.child:
            # A child's first words are its pid. If there is none, the socket closes with the slot.
            _signal_group(self.pid, signal.SIGKILL)
            while not (self.channel.receive(0) or self.child):
                await asyncio.sleep(_LOOK_EVERY)
        await self.kill_job()  # first, as the slot's death would wake a group that is stopped
        self.kill_without_waiting()

    def kill_without_waiting(self) -> None:
        for leader in filter(None, (self.child, self.pid)):
            _signal_group(leader, signal.SIGKILL)
        self.channel.close()

    async def kill_job(self) -> None:
        """Its process group, and the descendants that have left that."""
        if not (child := self.child):
            return
        _signal_group(child, signal.SIGSTOP)  # so that the list stays whole
        family = _family_of(child)
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        while any(map(is_alive, family)):
            await asyncio.sleep(_LOOK_EVERY)


def _signal_group(leader: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses for zombies
        os.killpg(leader, number)


def _family_of(leader: int) -> set[psutil.Process]:
    family = set()
    for member in members_of_group(leader):
        with contextlib.suppress(psutil.Error):
            if member not in family:
                family |= {member, *member.children(recursive=True)}
    return family
