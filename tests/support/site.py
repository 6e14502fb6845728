"""A deployment in miniature: a folder, a Redis, and the installed commands run against them."""

import contextlib
import functools
import json
import os
import re
import shutil
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import pytest
import redis

from pyresque import Resque
from tests.support.forks import Fork
from tests.support.processes import Command, title
from tests.support.source import source_of
from tests.support.waiting import eventually

BIN = Path(sys.executable).parent
_COMMANDS = ("pyresque", "pyresque-worker", "pyresque-scheduler")

both_modes = pytest.mark.parametrize("concurrency", [1, 4])
"""Runs a test with the serial loop, and with the concurrent one."""


class Site:
    def __init__(self, folder, address, forks=None):
        self.folder = folder
        self.forks = forks
        self.env = {"REDIS_BACKEND": address, "QUEUE": "q", "INTERVAL": "60"}
        host, port = address.split(":")
        self.redis = redis.Redis(host, int(port), protocol=2)
        self.resque = Resque(address)
        self.commands = []
        for name in ("marks.py", "samples.py"):
            shutil.copy(Path(__file__).with_name(name), folder)
        self.jobs("")

    def write(self, name, content):
        """`content` is a text, or a function whose body is the text."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source_of(content))
        return path

    def module(self, name):
        """`write`, as a decorator."""
        return functools.partial(self.write, name)

    def jobs(self, code):
        """jobs.py: the samples, all of pyresque's names, and then `code`. Also a decorator."""
        head = "import asyncio, os, sys, time\nfrom pyresque import *\nfrom samples import *\n"
        self.write("jobs.py", head + source_of(code))

    def more_jobs(self, code):
        """Add to jobs.py."""
        self.write("jobs.py", f"{(self.folder / 'jobs.py').read_text()}\n{source_of(code)}")

    def path_of(self, program):
        return shutil.which(program, path=BIN) or program

    def start(self, *argv, is_script=False, **env):
        """A variable given as None is unset."""
        log = self.folder / f"output-{len(self.commands)}.log"
        given = {**self.env, **env}
        env = {name: str(to) for name, to in {**os.environ, **given}.items() if to is not None}
        words = [self.path_of(argv[0]), *argv[1:]]
        if self.forks and (is_script or argv[0] in _COMMANDS) and self.forks.can_start(given):
            command = Fork(self.forks, words, self.folder, env, log)
        else:
            command = Command(words, self.folder, env, log)
        self.commands.append(command)
        return command

    def script(self, path):
        """Run a file in a Python that has imported the sandbox. That pays for many in a row."""
        return self.start("python", str(path), is_script=True)

    def worker(self, **env):
        return self.start("pyresque-worker", **env)

    def idle_worker(self, **env):
        """A worker whose runner has started."""
        worker = self.worker(**env)
        eventually(lambda: worker.poll() is not None or "Waiting" in title(worker.pid))
        assert worker.poll() is None
        return worker

    def scheduler(self, **env):
        return self.start("pyresque-scheduler", **env)

    def cli(self, *words, code=0):
        """Run `pyresque` to its end, and return its output."""
        command = self.start("pyresque", *words)
        assert command.finish() == code
        return command.output

    def json(self, *words):
        output = self.cli(*words, "--json")
        return json.loads(output[re.search(r"^[\[{]", output, re.MULTILINE).start() :])

    def drain(self, **env):
        """Run a worker until the queues are empty."""
        worker = self.worker(BURST=1, **env)
        assert worker.finish() == 0
        return worker

    def push(self, class_name, args=None, queue="q", track=True, **fields):
        """Enqueue in php-resque's format, but status first. Returns the id."""
        job = {"class": class_name, "args": [args], "id": uuid.uuid4().hex, "prefix": ""}
        job |= {"queue_time": time.time(), **fields}
        if track:
            self.track(job["id"])
        self.push_raw(json.dumps(job, separators=(",", ":")), queue=queue)
        return job["id"]

    def push_raw(self, *payloads, queue="q"):
        self.redis.sadd("resque:queues", queue)
        self.redis.rpush(f"resque:queue:{queue}", *payloads)

    def track(self, job_id, at=None):
        now = int(at or time.time())
        status = f'{{"status":1,"updated":{now},"started":{now},"result":null}}'
        self.redis.set(f"resque:job:{job_id}:status", status)

    def status(self, job_id):
        return json.loads(self.redis.get(f"resque:job:{job_id}:status") or "{}")

    def reaches(self, job_id, state):
        """Wait until a job has this status, and return its result."""
        eventually(lambda: self.status(job_id).get("status") == state)
        return self.status(job_id)["result"]

    def queued_ids(self, queue="q"):
        return [json.loads(raw)["id"] for raw in self.resque.items(queue)]

    def failures(self):
        return [json.loads(record) for record in self.redis.lrange("resque:failed", 0, -1)]

    def stat(self, name):
        return int(self.redis.get(f"resque:stat:{name}") or 0)

    def calls(self, command):
        """How often Redis has run a command."""
        return self.redis.info("commandstats").get(f"cmdstat_{command}", {}).get("calls", 0)

    def keys(self, pattern="*"):
        return sorted(key.decode() for key in self.redis.keys(pattern))

    def marks(self):
        """What the jobs have passed to `mark`, in order."""
        path = self.folder / "marks"
        text = path.read_text() if path.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def marked(self, count):
        """Wait for `count` marks."""
        eventually(lambda: len(self.marks()) >= count)
        return self.marks()

    def open_gate(self, name="gate"):
        """Let the `Wait` jobs at this gate go on."""
        (self.folder / name).touch()

    def close(self, prints_output=True):
        """pytest shows what this prints if the test has failed."""
        for command in self.commands:
            if command.poll() is None:
                family = psutil.Process(command.pid).children(recursive=True)
                command.kill()
                for member in family:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        member.kill()
                command.wait()
            if prints_output:
                print(f"--- {command.args}\n{command.output[-5000:]}")
        self.resque.close()
        self.redis.close()


@contextlib.contextmanager
def temporary_site(address):
    """For a measurement, which runs outside pytest."""
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), address)
        try:
            yield site
        finally:
            site.close(prints_output=False)
