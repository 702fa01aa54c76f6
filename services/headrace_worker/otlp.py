"""The tracer provider of a worker whose app has none."""

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

from headrace_worker.spans import STARTING


class _ByExecution(RandomIdGenerator):
    """With no trace to join, steps share their execution's id. It ends in random bits, as samplers need."""

    def generate_trace_id(self) -> int:
        execution_id = STARTING.get()
        return int(execution_id, 16) if execution_id else super().generate_trace_id()


def install() -> None:
    """The provider sends what it has left when the process exits."""
    resource = Resource.create({SERVICE_NAME: "headrace-worker"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, id_generator=_ByExecution())
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
