"""The edges: services that answer HTTP and use only the public gRPC API."""

from collections.abc import Callable

from headrace_conductor.service import Gateway
from headrace_console.service import Console
from headrace_runtime.edge import Upstream
from headrace_runtime.service import Service
from headrace_runtime.settings import Settings

EDGES: dict[str, Callable[[Settings, Upstream], Service]] = {"conductor": Gateway, "console": Console}
"""`headrace serve` runs one by its name, and `headrace dev` runs them all."""
