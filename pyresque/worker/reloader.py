"""`--reload`: running the worker as a subprocess, and restarting it when the app's files change."""

import logging
import os
import subprocess
import sys
from pathlib import Path
from signal import SIGCHLD, SIGTERM

from pyresque.errors import missing_extra
from pyresque.jobs.discovery import is_php
from pyresque.process.forking import Lifeline
from pyresque.process.identity import set_title
from pyresque.process.signals import Signals
from pyresque.settings import Settings

log = logging.getLogger("pyresque")

_PHP_CACHES = ("var/cache", "storage/framework")  # where Symfony's and Laravel's jobs write PHP


def run(settings: Settings, signals: Signals) -> int:
    try:
        import watchfiles
    except ImportError:
        raise missing_extra("reload") from None
    logging.getLogger("watchfiles").setLevel(logging.WARNING)
    set_title(",".join(settings.queue), "Watching for changes")
    named = [Path(name).expanduser() for name in (*settings.app_include, settings.pyresque_config)]
    folders = {
        path.resolve() if path.is_dir() else path.resolve().parent
        for path in named
        if path.exists()
    }
    has_php = any(map(is_php, settings.app_include))
    changes = watchfiles.watch(
        *{Path.cwd(), *folders},
        watch_filter=watchfiles.PythonFilter(
            extra_extensions=[".toml", ".php"] if has_php else [".toml"],
            ignore_paths=[Path.cwd() / name for name in _PHP_CACHES if has_php],
        ),
        rust_timeout=100,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    next(changes)  # it is watching from here on, so no change after the import is missed
    worker: _Worker | None = _Worker()
    should_restart = False
    for changed in changes:
        for number in signals.wait(0):
            if worker and number != SIGCHLD:
                worker.process.send_signal(number)
        if changed and not signals.has_stop_come:
            log.info("%s has changed. Restarting", min(path for _, path in changed))
            if worker and not should_restart:  # a second TERM would not wait for the jobs
                worker.process.send_signal(SIGTERM)
            should_restart = True
        if worker and (code := worker.process.poll()) is not None:
            os.close(worker.lifeline.writer)
            worker = None
            if signals.has_stop_come or (code == 0 and not should_restart):
                return code
            if not should_restart:
                log.error("The worker has ended. Waiting for a change")
        if worker is None and signals.has_stop_come:
            break
        if worker is None and should_restart:
            worker, should_restart = _Worker(), False
    return 0


class _Worker:
    def __init__(self) -> None:
        self.lifeline = Lifeline()
        # Python tells a changed file by its size and its second, which a quick edit can both keep.
        own = {"RELOAD": "0", "PIDFILE": "", "PYTHONDONTWRITEBYTECODE": "1"}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pyresque.cli.worker"],
            env=os.environ | own,
            pass_fds=[self.lifeline.reader],
            preexec_fn=self.lifeline.attach,
        )
        os.close(self.lifeline.reader)
