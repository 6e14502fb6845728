"""The tracer provider for an app that has none: OTLP over HTTP, by the `OTEL_` variables."""

import os
from collections.abc import Sequence

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from pyresque.errors import ConfigurationError


class _ExporterPerProcess(SpanExporter):
    """A fork would otherwise write to the connection that its parent keeps open."""

    def __init__(self) -> None:
        self._pid, self._exporter = os.getpid(), OTLPSpanExporter()

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        if self._pid != os.getpid():
            self._pid, self._exporter = os.getpid(), OTLPSpanExporter()
        return self._exporter.export(spans)

    def shutdown(self) -> None:
        self._exporter.shutdown()  # type: ignore[no-untyped-call]


def set_up_unless_app_has() -> None:
    is_disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    if is_disabled or not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return
    provider = TracerProvider()
    if _choice(["OTEL_TRACES_EXPORTER"], "otlp", "none") == "otlp":
        _choice(
            ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"], "http/protobuf"
        )
        provider.add_span_processor(BatchSpanProcessor(_ExporterPerProcess()))
    trace.set_tracer_provider(provider)


def _choice(variables: list[str], *supported: str) -> str:
    """The first variable that is set counts. To ignore it would send the spans nowhere."""
    for name in variables:
        if (value := os.environ.get(name, "").strip().lower()) in supported:
            return value
        if value:
            raise ConfigurationError(
                f"{name} must be {' or '.join(supported)}, not {value!r}. For anything else, "
                "set a tracer provider before use_opentelemetry()."
            )
    return supported[0]
