"""Imports an installed command once, and runs it in a fork for each request.

Usage: python -P fork_server.py COMMAND. With `python` as the command, a fork runs a script
that may use the sandbox. Requests and replies are lines of JSON.
"""

import atexit
import contextlib
import functools
import gc
import json
import os
import runpy
import sys
import tempfile
from importlib import import_module, metadata
from pathlib import Path

from setproctitle import setproctitle


def load(command):
    if command.name == "python":
        main = run_script
        for name in ("pyresque.testing", "fakeredis", "lupa", "time_machine"):
            import_module(name)
    else:
        main = runpy.run_path(str(command))["main"]
    import_module("pyresque.store.redis.scripts").prepare_all()
    import_module("encodings.idna")  # the first connection would load this
    import_module("redis").Connection()  # and look up redis-py's version
    read_installed_packages()
    if command.name == "pyresque":
        build_commands(main.__globals__["app"])
    gc.freeze()  # or each fork's collector would copy every page
    return main


def run_script():
    del sys.argv[0]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    runpy.run_path(sys.argv[0], run_name="__main__")


def read_installed_packages():
    """A test that adds a package needs a cold start."""
    metadata.entry_points = functools.cache(metadata.entry_points)
    metadata.entry_points(group="pyresque.jobs")


def build_commands(app):
    """Typer builds them all from their signatures for each call, and imports more as it parses."""
    typer = import_module("typer.main")
    typer.get_command = functools.cache(typer.get_command)
    with contextlib.redirect_stdout(None):
        app(["--version"], standalone_mode=False)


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
