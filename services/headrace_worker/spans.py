"""A span around each attempt, under the trace that its event carries."""

from collections.abc import Awaitable
from contextvars import ContextVar

from opentelemetry import context as contexts
from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from headrace.context import Context
from headrace.v1.workers_pb2 import Report
from headrace_runtime.logs import without_tokens

_TRACER = trace.get_tracer("headrace")
_PROPAGATOR = TraceContextTextMapPropagator()
STARTING: ContextVar[str | None] = ContextVar("headrace_starting", default=None)
"""While a step's span is being started: the execution that it runs in, or cleans up after."""


def recording() -> bool:
    """Whether anyone has set a tracer provider."""
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


async def traced(context: Context, attempt: Awaitable[Report]) -> Report:
    """With no provider, the sender's span is current instead, so logs and onward calls still carry its trace."""
    parent = _PROPAGATOR.extract(context.event.headers)
    starting = STARTING.set(context.ending.execution_id if context.ending else context.execution_id)
    span = _TRACER.start_span(
        f"{context.deployment} {context.step}", parent, trace.SpanKind.CONSUMER, _attributes(context)
    )
    STARTING.reset(starting)
    attached = contexts.attach(trace.set_span_in_context(span, parent))
    try:
        report = await attempt
        if span.is_recording():
            _describe(span, report, context.execution_id)
        return report
    finally:
        span.end()
        contexts.detach(attached)


def _attributes(context: Context) -> dict[str, str | int]:
    attributes: dict[str, str | int | None] = {
        "execution_id": context.execution_id,
        "deployment": context.deployment,
        "step": context.step,
        "attempt": context.attempt,
        "event_id": context.event.id,
        "index": context.index,
        "iteration": context.iteration,
    }
    return {f"headrace.{name}": value for name, value in attributes.items() if value is not None}


def _describe(span: trace.Span, report: Report, execution_id: str) -> None:
    result = report.WhichOneof("result") or ""
    span.set_attribute("headrace.result", result)
    if result in ("error", "terminal_error"):
        error = getattr(report, result)
        message = without_tokens(error.message, execution_id)
        span.set_status(trace.StatusCode.ERROR, message)
        span.set_attribute("error.type", error.type)
        span.add_event(
            "exception",
            {
                "exception.type": error.type,
                "exception.message": message,
                "exception.stacktrace": without_tokens(error.traceback, execution_id),
            },
        )
