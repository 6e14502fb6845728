"""A Redis inside this process, from fakeredis, for where there is no real one."""

import threading
from typing import Self

from pyresque.errors import missing_extra


class EmbeddedRedis:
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
