"""Setting up standard `logging`, unless the app has."""

import contextlib
import io
import json
import logging
import os
import select
import sys
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, TextIO

from pyresque.display import printable
from pyresque.errors import ConfigurationError
from pyresque.jobs import sentry_masking
from pyresque.jobs.context import running
from pyresque.process import log_masking
from pyresque.settings import Settings

KEPT_DAYS = 14

_ours: list[logging.Handler] = []


class TextFormatter(logging.Formatter):
    """A job's text can neither steer the terminal nor pass for a record of its own."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s [%(process)d] %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")

    def format(self, record: logging.LogRecord) -> str:
        return "\n    ".join(map(printable, super().format(record).split("\n")))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created).astimezone().isoformat(),
            "level": record.levelname,
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        if job := running.get(None):
            fields |= {
                "job_id": job.id,
                "class": job.class_name,
                "queue": job.queue,
                "attempt": job.attempt,
            }
        if record.exc_text:
            fields["traceback"] = record.exc_text
        elif record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps(fields)


class DailyFile(logging.Handler):
    """Appends each record in one write and never renames, so that processes can share a file."""

    def __init__(self, folder: Path, level: int) -> None:
        super().__init__(level)
        self._folder = folder.absolute()  # a job may change directory
        self._kind = logging.getLevelName(level).lower()
        self._open(date.today())

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if (today := date.fromtimestamp(record.created)) != self._day:
                self._open(today)
            self._file.write(f"{self.format(record)}\n".encode(errors="backslashreplace"))
        except Exception:
            self.handleError(record)

    def _open(self, day: date) -> None:
        self._file, self._day = self._path(day).open("ab", buffering=0), day
        oldest_kept = self._path(day - timedelta(KEPT_DAYS - 1))
        for path in self._folder.glob(self._path("[0-9]???-??-??").name):
            if path < oldest_kept:
                path.unlink(missing_ok=True)

    def _path(self, day: date | str) -> Path:
        return self._folder / f"pyresque-{day}.{self._kind}.log"


class _Output(io.FileIO):
    """A job must not fail for printing when the disk is full, or a pipe's reader is gone."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _line_buffered(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    # Whole lines at once: promptly through a pipe, and not mixed with another worker's.
    stream.reconfigure(line_buffering=True, write_through=False, errors="backslashreplace")
    if stream not in (sys.__stdout__, sys.__stderr__):
        return stream
    output = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(output, stream.encoding, stream.errors, line_buffering=True)


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def configure(settings: Settings) -> None:
    sys.stdout, sys.stderr = _line_buffered(sys.stdout), _line_buffered(sys.stderr)
    root, ours = logging.getLogger(), logging.getLogger("pyresque")
    _remove_ours()
    if not settings.log_secrets:
        log_masking.install()
    sentry_masking.mask_logs()
    if _has_only_implicit_handler(root):
        root.handlers.clear()
    if not root.handlers:
        root.setLevel(logging.INFO)
        _ours.append(logging.StreamHandler(sys.stdout))
    _ours.extend(_files(settings.log_dir))
    for handler in _ours:
        handler.setFormatter(TextFormatter())
        root.addHandler(handler)
    if settings.log_format == "json":
        for handler in root.handlers:
            handler.setFormatter(JsonFormatter())
    ours.disabled = False  # dictConfig disables the loggers that it does not name
    if ours.level == logging.NOTSET:
        ours.setLevel(logging.INFO)


@contextlib.contextmanager
def letting_app_configure(settings: Settings) -> Iterator[None]:
    """While the app is imported: `basicConfig` does nothing once there are handlers."""
    _remove_ours()
    yield
    configure(settings)


def is_output_blocked() -> bool:
    return bool(_blocked_descriptors())


def write_if_possible(text: str) -> None:
    """For when the log itself is what hangs."""
    for descriptor in sorted({1, 2} - _blocked_descriptors())[-1:]:
        with contextlib.suppress(OSError):
            os.write(descriptor, text.encode(errors="backslashreplace")[-select.PIPE_BUF :])


def discard_blocked_output() -> bool:
    """Returns whether there was any. A write that is waiting for it then goes through."""
    for descriptor in (blocked := _blocked_descriptors()):
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
    return bool(blocked)


def _blocked_descriptors() -> set[int]:
    """Of stdout and stderr, those whose reader has stopped reading."""
    poller = select.poll()
    for descriptor in (1, 2):
        poller.register(descriptor, select.POLLOUT)
    return {1, 2} - {descriptor for descriptor, _ in poller.poll(0)}


def _remove_ours() -> None:
    while _ours:
        logging.getLogger().removeHandler(_ours.pop())


def _has_only_implicit_handler(root: logging.Logger) -> bool:
    """A mere `logging.warning()` installs one, which does not mean that the app wants it."""
    match root.handlers:
        case [logging.StreamHandler(formatter=logging.Formatter(_fmt=logging.BASIC_FORMAT)) as one]:
            return root.level == logging.WARNING and type(one) is logging.StreamHandler
    return False


def _files(folder: str) -> list[logging.Handler]:
    if not folder:
        return []
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        return [DailyFile(Path(folder), level) for level in (logging.INFO, logging.ERROR)]
    except OSError as error:
        raise ConfigurationError(
            f"LOG_DIR ({folder}) cannot be written: {error.strerror}. Name a writable folder."
        ) from None
