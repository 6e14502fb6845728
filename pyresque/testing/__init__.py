"""Testing an app's jobs with no Redis and no worker process. Needs the `testing` extra."""

from pyresque.testing.sandbox import Sandbox

__all__ = ["Sandbox"]
