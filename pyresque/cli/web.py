"""`web`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def web(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 5678,
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse every change.")] = False,
) -> None:
    """Serve the dashboard, the HTTP API and /metrics, to whoever has WEB_TOKEN."""
    from pyresque.web import serve  # the other commands need no extra

    serve(host, port, read_only=read_only)
