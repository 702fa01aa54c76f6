"""Passing W3C trace context on, in the headers of events."""

import sys
from collections.abc import Mapping

HEADERS = ("traceparent", "tracestate")


def context_in(headers: Mapping[str, str]) -> dict[str, str]:
    """Only the headers that carry a trace."""
    return {name: headers[name] for name in HEADERS if name in headers} if HEADERS[0] in headers else {}


def current() -> dict[str, str]:
    """The headers for the current span, if there is one."""
    carrier: dict[str, str] = {}
    # A program that has not imported OpenTelemetry has no span, and should not pay for the import.
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(carrier)
    return carrier


def with_context(headers: Mapping[str, str] | None, context: Mapping[str, str]) -> Mapping[str, str] | None:
    """A traceparent that the headers already have wins."""
    if not context or any(str(name).lower() == HEADERS[0] for name in headers or ()):
        return headers
    return {**(headers or {}), **context}
