"""Real php-resque: finding it, calling it, and running its worker and scheduler."""

import functools
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support.waiting import eventually

PROGRAMS = Path(__file__).parents[1] / "php"
TWINS = Path(__file__).with_name("twins.py")
PHP = ("php", "-d", "display_errors=stderr", "-d", "log_errors=0")


class PhpError(Exception):
    """What PHP threw or warned of."""


class Interpreter:
    """One long-lived PHP process. `interpreter("Class::method", ...)` calls into it."""

    def __init__(self, program, **options):
        self.process = subprocess.Popen(
            [*PHP, PROGRAMS / program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
        )

    def __call__(self, function, *arguments):
        self.process.stdin.write(json.dumps([function, arguments]).encode() + b"\n")
        self.process.stdin.flush()
        reply = json.loads(self.process.stdout.readline() or '{"error": "PHP exited"}')
        if "error" in reply:
            raise PhpError(reply["error"])
        return reply["value"]

    def close(self):
        self.process.kill()
        self.process.communicate()


@dataclass(frozen=True)
class Installation:
    autoload: str
    version: str
    """1.2, 2017, 1.3.6 or develop."""
    scheduler: bool
    bundle: bool

    def lacks(self, feature):
        """Why a test that needs "results", "scheduler", "bundle" or the like cannot run, if so."""
        if feature == "results":
            return self.version in ("1.2", "2017") and "needs php-resque 1.3"
        if self.version == "1.2":
            return "needs a later php-resque than 1.2"
        if feature in ("scheduler", "bundle") and not (self.scheduler and getattr(self, feature)):
            return f"needs an autoloader that loads the {feature}"
        return False


@functools.cache
def installations():
    found = []
    for path in filter(None, os.environ.get("PHP_RESQUE_AUTOLOAD", "").split(":")):
        autoload = str(Path(path).resolve(strict=True))
        facts = subprocess.check_output([*PHP, PROGRAMS / "identify.php", autoload])
        found.append(Installation(autoload, **json.loads(facts)))
    return found


class PhpSide:
    """The PHP half of a site. Calling it calls into php/application.php."""

    def __init__(self, site, installation, **env):
        self.site = site
        self.installation = installation
        self.version = installation.version
        self.env = {"PHP_RESQUE_AUTOLOAD": installation.autoload, **env}
        self.application = Interpreter(
            "application.php", cwd=site.folder, env={**os.environ, **site.env, **self.env}
        )

    def __call__(self, function, *arguments):
        return self.application(function, *arguments)

    def enqueue(self, class_name, args=None, queue="q", track=True, prefix=""):
        return self("Resque::enqueue", queue, class_name, args, track, prefix)

    def start(self, program, **env):
        """`program` is in php/, unless its path is absolute."""
        return self.site.start(*PHP, str(PROGRAMS / program), **{**self.env, **env})

    def worker(self, **env):
        return self.start("resque-worker.php", **env)

    def idle_worker(self, **env):
        """A worker that has pruned and registered."""
        worker = self.worker(**env)
        eventually(lambda: self.site.keys(f"*worker:*:{worker.pid}:*:started"))
        return worker

    def drain(self, **env):
        assert self.worker(BURST=1, **env).finish() == 0

    def scheduler(self, **env):
        scheduler = self.start("resque-scheduler.php", **env)
        scheduler.said("Scheduling")
        return scheduler

    def bundle_worker(self, **env):
        """ResqueBundle's own bin/resque, which is what performs its retries."""
        include = PROGRAMS / "bundle-include.php"
        return self.start(self("bundle_worker_program"), APP_INCLUDE=include, INTERVAL=0.02, **env)

    def close(self):
        self.application.close()
