"""The PHP process that has loaded the app, and the slots that it has forked."""

import contextlib
import logging
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pyresque.errors import ConfigurationError
from pyresque.php.channel import Channel, Reply
from pyresque.php.launch import Launch
from pyresque.php.slot import Slot

log = logging.getLogger("pyresque")

PROGRAM = Path(__file__).with_name("host.php")
_TIME_TO_ANSWER, _TIME_TO_EXIT = 5, 2


@contextlib.contextmanager
def _explaining_socket_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigurationError(
            f"Cannot open a socket to PHP ({error}). It needs a writable TMPDIR with a short path."
        ) from None


class Host:
    @_explaining_socket_errors()
    def __init__(self, launch: Launch, worker: str) -> None:
        """Without a `worker`, no listener fires, and what PHP prints serves only for an error."""
        self._launch, self._worker = launch, worker
        self._output = None if worker else tempfile.TemporaryFile()  # noqa: SIM115
        self._idle: dict[bool, list[Slot]] = {True: [], False: []}
        """By whether they fork for each job."""
        self._lock = threading.Lock()
        self._is_closed = False
        self._start()

    def idle_slot(self, forks: bool) -> Slot | None:
        with contextlib.suppress(IndexError):  # another thread may take the last
            while (slot := self._idle[forks].pop()).channel.is_readable():
                slot.channel.close()  # it has died
            return slot
        return None

    def release(self, slot: Slot) -> None:
        self._idle[slot.staying_child is None].append(slot)

    @_explaining_socket_errors()
    def add_slot(self, forks: bool) -> None:
        """Blocks, above all if the app has to be loaded again."""
        with self._lock:
            if self._is_closed:
                raise ConfigurationError("PHP has been shut down.")
            if not self._is_alive():
                log.warning("The PHP process has ended. Starting it again")
                self._channel.close()
                self._start()
            channel = Channel.accept(lambda path: self._channel.send(path=path), self._is_alive)
        if channel and (hello := channel.receive()) and hello.pid:
            slot = Slot(channel, hello.pid)
            if not forks:
                channel.send(do="stay")
                channel.receive()
                slot.staying_child = channel.pid
            self.release(slot)

    def ask(self, question: Literal["find", "catches"], name: str) -> Reply | None:
        """Blocks. None if the app cannot be loaded, or takes too long."""
        try:
            while (slot := self.idle_slot(forks=True)) is None:
                self.add_slot(forks=True)
        except ConfigurationError:
            return None
        slot.channel.send(do="ask", question=question, name=name)
        if reply := slot.channel.receive(_TIME_TO_ANSWER):
            self.release(slot)
        else:
            slot.kill_without_waiting()
        return reply

    def close(self) -> None:
        """The slots end their jobs when the host has gone."""
        self._is_closed = True
        for slot in (*self._idle[True], *self._idle[False]):
            slot.channel.close()
        self._channel.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_TIME_TO_EXIT)
        self._kill()

    def _start(self) -> None:
        if (channel := Channel.accept(self._spawn, self._is_alive)) is None:
            raise self._launch.wrong_command(f"it did not run pyresque's script: {self._ending()}")
        self._channel = channel
        try:
            channel.send(worker=self._worker, **self._launch.settings_for_php())
            reply = channel.receive()
            if not reply or reply.exit_code is None:
                raise self._launch.load_failure((reply and reply.last_error) or self._ending())
            self._launch.check_backend(reply.result)
        except BaseException:
            channel.close()
            self._kill()
            raise

    def _spawn(self, path: str) -> None:
        try:
            self._process = subprocess.Popen(
                [*self._launch.command, PROGRAM, path],
                cwd=self._launch.folder,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
            )
        except OSError as error:
            raise self._launch.wrong_command(str(error.strerror)) from None

    def _is_alive(self) -> bool:
        return self._process.poll() is None

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()
        if self._output:
            self._output.close()

    def _ending(self) -> str:
        text = f"PHP exited with exit code {self._process.wait()}"
        if self._output:
            self._output.seek(max(self._output.tell() - 300, 0))
            if printed := self._output.read().decode(errors="replace").strip():
                return f"{text}, after printing {printed!r}"
        return text
