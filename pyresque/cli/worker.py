"""`pyresque-worker`."""

import contextlib
import logging
import socket
import sys
from dataclasses import replace
from functools import partial

from pyresque.alerts.child import alerting
from pyresque.app import App
from pyresque.cli.daemon import exiting_plainly, load_app, read_settings
from pyresque.errors import ConfigurationError
from pyresque.jobs.registry import registry
from pyresque.php.launch import AUTOLOADER
from pyresque.process import identity, logs
from pyresque.process.signals import Signals
from pyresque.scheduler import scheduler
from pyresque.settings import Settings
from pyresque.wire.queue_names import looping_target
from pyresque.worker import reloader
from pyresque.worker.control import Control
from pyresque.worker.pool import Pool
from pyresque.worker.scaling import Load
from pyresque.worker.worker import Worker


def main() -> None:
    with exiting_plainly():
        signals = Signals()
        settings = read_settings("Perform the jobs in php-resque's queues.")
        if not settings.queue:
            raise ConfigurationError("QUEUE is not set. Name the queues to work, as in QUEUE=mail.")
        if target := looping_target(settings.forward_unknown, settings.queue):
            raise ConfigurationError(
                f"FORWARD_UNKNOWN would loop: this worker also serves {target!r}. "
                "Name in QUEUE only the queues to take from."
            )
        with identity.pidfile(settings.pidfile):
            sys.exit(_run(settings, signals))


def _run(settings: Settings, signals: Signals) -> int:
    if settings.reload:
        logs.configure(settings)
        return reloader.run(settings, signals)
    identity.set_title(",".join(settings.queue), "Starting")
    with alerting(settings, signals):
        return _load_and_work(settings, signals)


def _load_and_work(settings: Settings, signals: Signals) -> int:
    app = load_app(settings, signals)
    if app.php:
        with signals.interrupting():
            for mistake in app.php.check():
                logging.getLogger("pyresque").warning("%s", mistake)
    elif not registry:
        advice = "Put @job functions in jobs.py, or name their file in APP_INCLUDE."
        if AUTOLOADER.is_file():
            advice += f" For PHP's jobs, set APP_INCLUDE={AUTOLOADER}, or to your bootstrap file."
        raise ConfigurationError(f"No jobs were found. {advice}")
    if settings.count == (1, 1):
        return _work(settings, app, signals, None, Load())
    return Pool(settings, signals, partial(_work, settings, app)).run()


def _work(
    settings: Settings, app: App, signals: Signals, pool: socket.socket | None, load: Load
) -> int:
    def tell_pool() -> None:
        if pool:
            with contextlib.suppress(OSError):
                pool.send(b"+")

    if app.php:
        app.php.join_worker()
    control = Control(signals, pool, settings.shutdown_timeout)
    run_scheduler = partial(scheduler.run, replace(settings, burst=False), app)
    with exiting_plainly():
        return Worker(settings, app, control, run_scheduler, load).run(tell_pool)


if __name__ == "__main__":
    main()
