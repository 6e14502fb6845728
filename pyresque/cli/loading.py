"""Loading the user's jobs, for the commands that look at them."""

import contextlib
import sys

from pyresque import app as application
from pyresque.settings import Settings


def load_app() -> application.App:
    with contextlib.redirect_stdout(sys.stderr):  # what it prints is no part of JSON or of code
        return application.load(Settings.read(only=("app_include", "pyresque_config")))
