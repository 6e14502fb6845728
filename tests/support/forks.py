"""Starting a command without its imports, which are most of what a test costs.

A fork is a process of its own, with the test's folder, environment and output.
"""

import json
import subprocess
import sys
import threading
from pathlib import Path

from tests.support.processes import Command
from tests.support.waiting import PATIENCE, eventually

_READ_AS_PYTHON_STARTS = ("PYTHON", "LANG", "LC_", "TZ")


class ForkServers:
    """One for each command, so that none finds a module that only another imports."""

    def __init__(self):
        self._servers = {}
        self._lock = threading.Lock()

    def can_start(self, variables):
        is_linux = sys.platform == "linux"  # on macOS, a fork cannot set its title
        return is_linux and not any(name.startswith(_READ_AS_PYTHON_STARTS) for name in variables)

    def ask(self, path, **request):
        with self._lock:
            if path not in self._servers:
                self._servers[path] = subprocess.Popen(
                    [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), path],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            server = self._servers[path]
            print(json.dumps(request, default=str), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

    def close(self):
        for server in self._servers.values():
            server.communicate()


class Fork(Command):
    """Only its server, as the parent, can learn its exit code."""

    def __init__(self, servers, argv, cwd, env, log):
        self._servers, self.args, self.log, self.returncode = servers, argv, log, None
        log.touch()
        self.pid = servers.ask(argv[0], argv=list(map(str, argv)), cwd=cwd, env=env, log=log)

    def poll(self):
        if self.returncode is None:
            self.returncode = self._servers.ask(self.args[0], poll=self.pid)
        return self.returncode

    def wait(self, timeout=PATIENCE):
        eventually(lambda: self.poll() is not None, timeout)
        return self.returncode
