"""`pyresque-scheduler`."""

from pyresque.alerts.child import alerting
from pyresque.cli.daemon import exiting_plainly, load_app, read_settings
from pyresque.process import identity
from pyresque.process.signals import Signals
from pyresque.scheduler import scheduler
from pyresque.settings import CONNECTION

_SETTINGS = (
    *CONNECTION,
    *("interval", "app_include", "pidfile", "logging", "verbose", "vverbose"),
    *("burst", "pyresque_config", "log_format", "log_dir", "notify"),
)


def main() -> None:
    with exiting_plainly():
        signals = Signals()
        settings = read_settings("Queue delayed and recurring jobs when they are due.", _SETTINGS)
        identity.set_title("scheduler", "Loading")
        with identity.pidfile(settings.pidfile), alerting(settings, signals):
            scheduler.run(settings, load_app(settings, signals), signals)


if __name__ == "__main__":
    main()
