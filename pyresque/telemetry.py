"""Sentry and OpenTelemetry, if the app has loaded them. Neither is imported here first.

They keep state for each request, and send in the background. `integrations/` has the rest.
"""

import sys
import threading
from collections.abc import Callable

_FLUSH_TIMEOUT = 2
_OPENTELEMETRY_PROVIDERS = {
    "opentelemetry.trace": "get_tracer_provider",
    "opentelemetry.metrics": "get_meter_provider",
    "opentelemetry._logs": "get_logger_provider",
}

reports_failures = True
"""Until `use_sentry` takes that over."""


def sentry_scope_copier() -> Callable[[], None] | None:
    """Sentry changes its scopes in place, so copying the context would still share them."""
    if (sentry := sys.modules.get("sentry_sdk")) is None or not hasattr(sentry, "isolation_scope"):
        return None

    def copy() -> None:
        sentry.Scope.set_current_scope(sentry.get_current_scope().fork())
        sentry.Scope.set_isolation_scope(sentry.get_isolation_scope().fork())

    return copy


def report(error: BaseException) -> None:
    """Sentry 3 no longer reads the log. Sentry 2 does, and drops the second report of an error."""
    if reports_failures and (sentry := sys.modules.get("sentry_sdk")):
        sentry.capture_exception(error)


def flush() -> None:
    """Their own exit hooks were registered at import, and so run only in the worker."""
    if sentry := sys.modules.get("sentry_sdk"):
        sentry.flush(_FLUSH_TIMEOUT)
    for module, getter in _OPENTELEMETRY_PROVIDERS.items():
        if module in sys.modules:
            provider = getattr(sys.modules[module], getter)()
            if hasattr(provider, "force_flush"):  # the default one does nothing, and has none
                # The SDK ignores its timeout, and keeps trying a collector that is down.
                flushing = threading.Thread(target=provider.force_flush, daemon=True)
                flushing.start()
                flushing.join(_FLUSH_TIMEOUT)
