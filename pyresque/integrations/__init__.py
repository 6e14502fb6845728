"""OpenTelemetry and Sentry, on the public hooks. Each is imported only when it is turned on."""

import functools

from pyresque.errors import missing_extra


@functools.cache
def use_opentelemetry() -> None:
    """Trace each enqueue and each attempt. Unless the app has a tracer provider, set one up."""
    try:
        from pyresque.integrations import otlp, tracing
    except ModuleNotFoundError as error:
        raise missing_extra("opentelemetry") from error
    otlp.set_up_unless_app_has()
    tracing.add_hooks()


@functools.cache
def use_sentry() -> None:
    """Send each failed attempt to Sentry. Unless the app has set that up, read `SENTRY_DSN`."""
    try:
        from pyresque.integrations import sentry
    except ModuleNotFoundError as error:
        raise missing_extra("sentry") from error
    sentry.set_up()
