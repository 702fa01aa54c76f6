"""`headrace worker`"""

from datetime import timedelta

from headrace.credentials import Credentials
from headrace_cli import assembly
from headrace_runtime.service import Peer
from headrace_runtime.serving import Host
from headrace_runtime.settings import Settings
from headrace_worker.app import App
from headrace_worker.exporting import export_spans
from headrace_worker.service import Worker


async def work(settings: Settings, app: App, address: str) -> None:
    export_spans()
    # No balancer sends to a worker. It would only go on taking tasks after it was told to stop.
    settings = settings.model_copy(update={"stop_delay": timedelta(0)})
    # Its ports serve only health checks. Any free ones will do, so many workers can share a machine.
    credentials = Credentials()
    host = Host(settings, 0, 0, health_only=bool(credentials.metadata))
    await assembly.serve(
        host,
        [Worker(settings, app.workflows, Peer(address, credentials), sources=app.sources)],
        lambda: assembly.announce_ports("worker", host),
    )
