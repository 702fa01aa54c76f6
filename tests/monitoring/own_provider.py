"""An app that sets up tracing and logging for itself."""

import logging

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from headrace import Workflow

exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
logging.basicConfig(format="own %(execution_id)s %(step)s %(trace_id)s %(message)s")

own = Workflow("own")


@own.step
async def speak(ctx):
    logging.warning("spoken")


@own.step
async def tell(ctx):
    return [[span.name, f"{span.context.trace_id:032x}"] for span in exporter.get_finished_spans()]
