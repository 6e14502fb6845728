"""A throwaway Redis on a private loopback port, for the demo, the tests and the benchmarks."""

import contextlib
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Self

from pyresque.errors import missing_extra


def server_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def free_port() -> int:
    """From below the ephemeral range, where no outgoing connection can take it meanwhile."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


class LocalRedis:
    """`redis-server` with the given options. It can be stopped and started on the same port."""

    def __init__(self, *options: str, port: int | None = None) -> None:
        self.options = options
        self.port = port or free_port()
        self.directory = Path(tempfile.mkdtemp(prefix="pyresque-redis-"))
        self.process: subprocess.Popen[bytes]

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    def start(self) -> None:
        program = server_program()
        if program is None:
            raise FileNotFoundError("Neither redis-server nor valkey-server is on the PATH.")
        log = self.directory / "log"
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [
                    program,
                    *self.options,
                    *("--bind", "127.0.0.1", "--save", ""),
                    *(() if "--port" in self.options else ("--port", str(self.port))),
                ],
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,  # so that Ctrl-C reaches its clients first
            )
        # The log, unlike an open port, shows that it is this server which listens.
        while not any(
            sign in log.read_text().lower() for sign in ("ready to accept", "sentinel id is")
        ):
            if self.process.poll() is not None:
                raise RuntimeError(f"{program} did not start:\n{log.read_text()}")
            time.sleep(0.005)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.directory)


class EmbeddedRedis:
    """fakeredis inside this process, for where there is no real server."""

    def __init__(self, extra: str) -> None:
        """`extra` is the one to recommend if fakeredis is not installed."""
        try:
            import lupa  # type: ignore[import-untyped]  # noqa: F401
            from fakeredis import TcpFakeServer
        except ImportError:
            raise missing_extra(extra) from None
        self._server = TcpFakeServer(("127.0.0.1", 0))
        self._server.daemon_threads = True
        self.address = f"127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
