"""A PHP class as a handler."""

import asyncio
import contextlib
import logging
import signal
from typing import TYPE_CHECKING, Any

import msgspec

from pyresque.errors import ConfigurationError, Retry, UnknownJob
from pyresque.jobs import secrets
from pyresque.jobs.arguments.loosening import Ignored
from pyresque.jobs.context import JobRun
from pyresque.jobs.definition import Definition
from pyresque.php.channel import Reply
from pyresque.php.errors import PhpDirtyExit, as_exception
from pyresque.php.host import Host
from pyresque.php.slot import Slot
from pyresque.wire import phpjson
from pyresque.wire.payload import BUNDLE_CLASS, Arguments, Payload, class_key

if TYPE_CHECKING:
    from pyresque.php.app import PhpApp

log = logging.getLogger("pyresque")

_RETRY_LOADING_AFTER = 5
_WAIT_FOR_LISTENERS = 1  # of the two seconds that a stop may take
_QUICK_JOB = 0.001


class PhpDefinition(Definition):
    stops_itself = True
    load_error = ""

    def __init__(self, name: str, app: "PhpApp", *, fork: bool = True, **options: Any) -> None:
        super().__init__(name, _takes_anything, **options)
        self._app = app
        self._forks = fork
        # With no other job to serve, a quick one is over before the event loop could turn.
        self._blocks_for = _QUICK_JOB if app.launch.settings.concurrency == 1 else 0

    @property
    def origin(self) -> str:
        return "PHP" if self._forks else "PHP, without a fork"

    @property
    def signature(self) -> str:
        return ""

    def check(self) -> None:
        if self.load_error:
            raise ConfigurationError(f"The class cannot be loaded: {self.load_error}")

    def arguments(self, payload: Payload) -> Arguments:
        return payload.args

    def named(self, args: Arguments, ignored: Ignored | None = None) -> dict[str, Any]:
        return args if isinstance(args, dict) else {}

    async def call(self, job: JobRun) -> Any:
        self._check_wrapper(job.payload)
        try:
            slot = await _take_slot(self._app.host, self._forks)
        except ConfigurationError as error:  # a deploy has broken the app, and no job is at fault
            log.error("%s", error)
            raise Retry(after=_RETRY_LOADING_AFTER) from None
        try:
            await slot.channel.send_async(_request("perform", job))
            reply = slot.channel.receive(self._blocks_for) or await slot.channel.receive_async()
        except asyncio.CancelledError:
            await slot.kill()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_FOR_LISTENERS):
                    await self.tell_listeners(job, "Job exited abnormally")
            raise
        await self._put_away(slot, reply)
        if reply.thrown:
            _log_listener_error(job, reply)
            raise as_exception(reply.thrown)
        if reply.exit_code != 0:
            await self.tell_listeners(job, message := _dirty_exit(reply))
            raise PhpDirtyExit(message)
        if reply.json_error:
            return phpjson.Unencodable(reply.json_error)
        return phpjson.decode(reply.result.encode())

    async def tell_listeners(self, job: JobRun, message: str) -> None:
        """`onFailure` for a job that could not fire it. A cancel leaves the listeners to finish."""
        with contextlib.suppress(ConfigurationError):
            slot = await _take_slot(self._app.host, forks=True)
            try:
                await slot.channel.send_async(_request("fail", job, message))
                _log_listener_error(job, await slot.channel.receive_async())
            except asyncio.CancelledError:
                slot.channel.close()
                raise
            self._app.host.release(slot)

    def _check_wrapper(self, payload: Payload) -> None:
        """PHP constructs the payload's `class`, which for a bundle's job is not the one found."""
        name = payload.fields["class"]
        is_checked = name == payload.class_name or class_key(name) == class_key(BUNDLE_CLASS)
        if not (is_checked or self._app.find(name)):
            raise UnknownJob(f"Could not find job class {name}.")

    async def _put_away(self, slot: Slot, reply: Reply) -> None:
        if reply.exit_code is None:
            return await slot.kill()
        if reply.exit_code:
            await slot.kill_job()  # what it has started must not work on beside its retry
        is_reusable = self._forks or reply.stays
        return self._app.host.release(slot) if is_reusable else slot.channel.close()


async def _takes_anything(*args: Any, **kwargs: Any) -> None:
    """PHP declares no parameters, so a key may name any argument."""


async def _take_slot(host: Host, forks: bool) -> Slot:
    while (slot := host.idle_slot(forks)) is None:
        await asyncio.to_thread(host.add_slot, forks)
    return slot


def _request(action: str, job: JobRun, message: str = "") -> bytes:
    payload = msgspec.Raw(job.claim.raw.replace(b"\n", b" "))
    queue = job.claim.queue.decode(errors="replace")
    request = {"do": action, "queue": queue, "payload": payload, "message": message}
    return msgspec.json.encode(request) + b"\n"


def _log_listener_error(job: JobRun, reply: Reply) -> None:
    if reply.listener_error:
        error = secrets.of(job).masked(reply.listener_error)
        log.error("An onFailure listener or the failure backend has failed for %s: %s", job, error)


def _dirty_exit(reply: Reply) -> str:
    """It starts with php-resque's own words."""
    if reply.exit_code is None:
        return "Job exited abnormally (its PHP process died)"
    if reply.exit_code < 0:
        return f"Job exited abnormally ({signal.strsignal(-reply.exit_code)})"
    quoted = f": {reply.last_error}" if reply.last_error else ""
    return f"Job exited with exit code {reply.exit_code}{quoted}"
