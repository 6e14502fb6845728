"""Servers on loopback that take what the real SDKs send."""

import contextlib
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def traceparent(trace=TRACE, flags="01"):
    return f"00-{trace}-{CALLER}-{flags}"


@contextlib.contextmanager
def collector(read):
    """Gives `address`, the `items` that `read` finds in each request, and all the `bytes`."""
    received = SimpleNamespace(items=[], bytes=bytearray())

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # a connection stays open, and so can be inherited by a fork

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            received.bytes += body
            received.items += list(read(body))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        received.address = f"127.0.0.1:{server.server_port}"
        try:
            yield received
        finally:
            server.shutdown()


def sentry_events(body):
    return (item for item in map(json.loads, body.splitlines()) if "level" in item)


def otlp_spans(body):
    for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            attributes = _attributes(span)
            yield SimpleNamespace(
                name=span.name,
                kind=Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
                trace=span.trace_id.hex(),
                id=span.span_id.hex(),
                parent=span.parent_span_id.hex(),
                state=span.trace_state,
                links=[(link.trace_id.hex(), link.span_id.hex()) for link in span.links],
                attributes=attributes,
                job=attributes.get("messaging.resque.job.class"),
                error=attributes.get("error.type"),
                has_failed=span.status.code == Status.STATUS_CODE_ERROR,
                events=list(map(_attributes, span.events)),
                service=_attributes(resource.resource)["service.name"],
            )


def _attributes(holder):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in holder.attributes}
