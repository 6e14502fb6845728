import os
import subprocess
import sys
from pathlib import Path

import pytest

from compat.support.php import Interpreter
from tests.support.php_app import STAND_IN

HERE = Path(__file__).parent
APP = {"APP_INCLUDE": str(HERE / "app.py")}


class Application(Interpreter):
    """Calling it calls a function of application.php."""

    def enqueue(self, class_name, args=None, **options):
        return self("enqueue", class_name, args, options)

    def on(self, token, method, *args):
        return self("on", token, method, *args)

    def evaluate(self, expression, *values):
        return self("evaluate", expression, *values)


@pytest.fixture(scope="session")
def stubs():
    command = [Path(sys.executable).with_name("pyresque"), "stubs", "php"]
    env = {**os.environ, **APP, "PYTHONPATH": str(HERE.parent / "support")}
    return subprocess.check_output(command, env=env, text=True)


@pytest.fixture
def library():
    """php-resque's autoloader, and what to put in PHP's environment. compat/ has the real ones."""
    return {"PHP_RESQUE_AUTOLOAD": STAND_IN}


@pytest.fixture
def start_app(site, stubs, library):
    site.write("stubs.php", stubs)
    site.env |= APP
    started = []

    def start(**env):
        env = {**os.environ, **site.env, **library, **env}
        started.append(Application(HERE / "application.php", cwd=site.folder, env=env))
        return started[-1]

    yield start
    for one in started:
        one.close()


@pytest.fixture
def app(start_app):
    return start_app()
