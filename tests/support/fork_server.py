"""Imports an installed command once, and runs it in a fork for each request.

Usage: python -P fork_server.py COMMAND. Requests and replies are lines of JSON.
"""

import atexit
import contextlib
import gc
import json
import os
import runpy
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from setproctitle import setproctitle


def load(command):
    main = runpy.run_path(str(command))["main"]
    import_module("pyresque.store.redis.scripts").prepare_all()
    if command.name == "pyresque":  # Typer imports more when it first parses
        with contextlib.redirect_stdout(None):
            main.__globals__["app"](["--version"], standalone_mode=False)
    gc.freeze()  # or each fork's collector would copy every page
    return main


def serve():
    """Returns only in a fork, with the request that it was made for."""
    for request in map(json.loads, sys.stdin):
        if "poll" in request:
            has_ended, status = os.waitpid(request["poll"], os.WNOHANG)
            reply = os.waitstatus_to_exitcode(status) if has_ended else None
        elif (reply := os.fork()) == 0:
            return request
        os.write(1, f"{json.dumps(reply)}\n".encode())
    sys.exit()


def become(argv, cwd, env, log):
    setproctitle(" ".join([sys.executable, *argv]))
    sys.argv[:] = argv
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    with Path(os.devnull).open() as nothing, Path(log).open("ab") as output:
        for number, file in enumerate((nothing, output, output)):
            os.dup2(file.fileno(), number)


def exit_early():
    """After the threads and the other exit hooks, but before Python's slow freeing of all else."""
    sys.stdout.flush()
    os._exit(exit_code)


if __name__ == "__main__":
    exit_code = 1
    atexit.register(exit_early)  # first, so that it runs last
    main = load(Path(sys.argv[1]))
    become(**serve())
    try:
        exit_code = main() or 0
    except SystemExit as error:
        if isinstance(error.code, str):
            raise
        exit_code = error.code or 0
