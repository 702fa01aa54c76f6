"""`headrace dev`: every service in one process, on SQLite."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from headrace import wire
from headrace.workflow import Workflow
from headrace_cli import assembly
from headrace_cli.edges import EDGES
from headrace_cli.together import together
from headrace_runtime.edge import Upstream
from headrace_runtime.serving import Host
from headrace_runtime.settings import Settings
from headrace_store.sqlite import Sqlite
from headrace_worker.app import App
from headrace_worker.exporting import export_spans
from headrace_worker.service import Worker


async def dev(settings: Settings, app: App, data: Path) -> None:
    export_spans()
    host = Host(settings, 7440, 7480)
    db = Sqlite(data)
    try:
        await db.open()
        upstream = Upstream(host.inside, host.inside)
        services = [
            *(edge(settings, upstream) for edge in EDGES.values()),
            # Under a fixed name, so that after a kill its tasks are retried without waiting out their leases.
            Worker(settings, app.workflows, host.inside, name="dev", sources=app.sources),
            *together(settings, db, host),
        ]
        await assembly.serve(host, services, lambda: print(_greeting(host, app.workflows, data), flush=True))
    finally:
        await db.close()


def _greeting(host: Host, workflows: Sequence[Workflow], data: Path) -> str:
    source = shlex.quote(workflows[0].source.name)
    address = (
        "" if host.grpc_address == wire.DEFAULT_ADDRESS else f" --address {shlex.quote(host.grpc_address)}"
    )
    return f"""Headrace is ready.
  Workflows  {", ".join(workflow.name for workflow in workflows)}
  Console    {host.url}
  gRPC       {host.grpc_address}
  Webhooks   {host.url}/hooks/{workflows[0].source.name}
  Data       {data}
Try, in another terminal:
  headrace deliver {source} --data '{{}}' --wait{address}"""
