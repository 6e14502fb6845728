"""The dashboard, the HTTP API and the metrics, as one ASGI app."""

from pyresque.errors import missing_extra

try:
    from pyresque.web.app import create_app
    from pyresque.web.server import serve
except ModuleNotFoundError as error:
    raise missing_extra("web") from error

__all__ = ["create_app", "serve"]
