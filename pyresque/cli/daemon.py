"""What `pyresque-worker` and `pyresque-scheduler` share. It imports neither Typer nor Rich."""

import argparse
import contextlib
import dataclasses
import gc
import logging
import os
import sys
from collections.abc import Collection, Iterator

from pyresque import app
from pyresque.errors import ConfigurationError
from pyresque.process import logs
from pyresque.process.signals import Interrupted, Signals
from pyresque.settings import Settings, php_switch, switch, without_effect
from pyresque.version import __version__
from pyresque.worker.pool import BAD_CONFIGURATION

log = logging.getLogger("pyresque")


def read_settings(description: str, only: Collection[str] = ()) -> Settings:
    """Flags become variables, so that a job's own `Resque()` finds the same Redis."""
    parser = argparse.ArgumentParser(
        description=f"{description} Each flag is also the environment variable shown beside it.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"pyresque {__version__}")
    for setting in dataclasses.fields(Settings):
        if not only or setting.name in only:
            is_switch = setting.metadata["parse"] in (switch, php_switch)
            parser.add_argument(
                f"--{setting.name.replace('_', '-')}",
                action="append",
                help=setting.metadata["about"],
                nargs="?" if is_switch else None,
                const="1" if is_switch else None,
            )
    for name, values in vars(parser.parse_args()).items():
        if values and len(set(values)) > 1:
            parser.error(f"--{name.replace('_', '-')} is given twice. A list takes commas.")
        if values:
            os.environ[name.upper()] = values[0]
    settings = Settings.read(only=tuple(only))
    str(settings.backend)  # a bad one is to be refused now
    return settings


def load_app(settings: Settings, signals: Signals) -> app.App:
    with signals.interrupting(), logs.letting_app_configure(settings):
        loaded = app.load(settings)
    if loaded.config_path:
        log.info("Read %s", loaded.config_path)
    for sentence in without_effect(os.environ):
        log.warning(sentence)
    return loaded


@contextlib.contextmanager
def exiting_plainly() -> Iterator[None]:
    try:
        yield
    except ConfigurationError as error:
        print(f"pyresque: {error}", file=sys.stderr)
        sys.exit(BAD_CONFIGURATION)
    except Interrupted:
        sys.exit()
    finally:
        gc.freeze()  # or Python would spend a tenth of a second on collecting it all at exit
