"""Prometheus metrics."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, generate_latest

# Not the default registry, which belongs to the steps that a worker runs.
_REGISTRY = CollectorRegistry()

TIMEOUT_ALERTS = Counter(
    "headrace_step_timeout_alerts",
    "Timeouts that passed in steps whose on_timeout is alert.",
    ["deployment", "step", "timeout"],
    registry=_REGISTRY,
)


REFUSALS = Counter(
    "headrace_refusals", "Deliveries that were refused.", ["source", "cause"], registry=_REGISTRY
)


async def page(_: web.Request) -> web.Response:
    return web.Response(body=generate_latest(_REGISTRY), headers={"Content-Type": CONTENT_TYPE_LATEST})
