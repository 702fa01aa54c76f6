"""Sending a worker's spans where the OTEL_* variables say."""

import os

from headrace.errors import SetupError
from headrace_worker import spans


def _variable(*names: str) -> tuple[str, str]:
    """The first that is set, and its value."""
    values = ((name, os.environ.get(name, "").strip()) for name in names)
    return next(((name, value) for name, value in values if value), ("", ""))


def export_spans() -> None:
    """Call once the app is loaded: a provider that it has set is left alone."""
    exporter = _variable("OTEL_TRACES_EXPORTER")[1].lower()
    endpoint = _variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")[1]
    if spans.recording() or exporter == "none" or not (exporter or endpoint):
        return
    if _variable("OTEL_SDK_DISABLED")[1].lower() == "true":
        return
    for (name, value), known in (
        (("OTEL_TRACES_EXPORTER", exporter), "otlp"),
        (_variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"), "http/protobuf"),
    ):
        if value not in ("", known):
            raise SetupError(
                f"{name} is {value!r:.100}, and a worker exports only with {known}; "
                "set it to that, or set a tracer provider of your own in the app"
            )
    # Only now, since the SDK and the exporter are slow to import.
    from headrace_worker import otlp

    otlp.install()
