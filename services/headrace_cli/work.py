"""`headrace worker`"""

from collections.abc import Sequence

from headrace.workflow import Workflow
from headrace_cli import assembly
from headrace_runtime.serving import Host
from headrace_runtime.settings import Settings
from headrace_worker.service import Worker


async def work(settings: Settings, workflows: Sequence[Workflow], address: str) -> None:
    # Its ports serve only health checks. Any free ones will do, so many workers can share a machine.
    host = Host(settings, 0, 0)
    await assembly.serve(
        host, [Worker(settings, workflows, address)], lambda: assembly.announce_ports("worker", host)
    )
