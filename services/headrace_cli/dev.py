"""`headrace dev`: every service in one process, on SQLite."""

import shlex
from pathlib import Path

from headrace import wire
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


async def dev(settings: Settings, app: App | None, data: Path) -> None:
    export_spans()
    host = Host(settings, 7440, 7480)
    db = Sqlite(data)
    try:
        await db.open()
        upstream = Upstream(host.inside, host.inside)
        # Under a fixed name, so that after a kill its tasks are retried without waiting out their leases.
        workers = (
            [Worker(settings, app.workflows, host.inside, name="dev", sources=app.sources)] if app else []
        )
        services = [
            *(edge(settings, upstream) for edge in EDGES.values()),
            *workers,
            *together(settings, db, host),
        ]
        await assembly.serve(host, services, lambda: print(_greeting(host, app, data), flush=True))
    finally:
        await db.close()


def _greeting(host: Host, app: App | None, data: Path) -> str:
    served = f"""Headrace is ready.
  Console    {host.url}
  Conductor  {host.url}/api
  gRPC       {host.grpc_address}"""
    if app is None:
        return f"{served}\n  Data       {data}"
    source = app.workflows[0].source.name
    address = (
        "" if host.grpc_address == wire.DEFAULT_ADDRESS else f" --address {shlex.quote(host.grpc_address)}"
    )
    return f"""{served}
  Workflows  {", ".join(workflow.name for workflow in app.workflows)}
  Webhooks   {host.url}/hooks/{source}
  Data       {data}
Try, in another terminal:
  headrace deliver {shlex.quote(source)} --data '{{}}' --wait{address}"""
