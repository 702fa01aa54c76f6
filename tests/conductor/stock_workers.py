"""Workers as a Conductor user writes them. Run with the gateway's URL; they stop when their input closes."""

import sys
import time
from pathlib import Path

from conductor.client.automator.task_handler import TaskHandler
from conductor.client.configuration.configuration import Configuration
from conductor.client.context.task_context import TaskInProgress, get_task_context
from conductor.client.http.models import TaskDef
from conductor.client.worker.worker_task import worker_task

TERMS = TaskDef(retry_count=1, retry_delay_seconds=0, response_timeout_seconds=3600, timeout_seconds=0)


@worker_task("price", thread_count=3, register_task_def=True, task_def=TERMS, lease_extend_enabled=True)
def price(n: int, how: str = "", until_file: str = "") -> dict:
    context = get_task_context()
    if how == "flaky" and not context.get_retry_count():
        raise RuntimeError("out of stock")
    if how == "callback" and context.get_poll_count() == 1:
        return TaskInProgress(callback_after_seconds=1, output={"half": True})
    while until_file and not Path(until_file).exists():
        time.sleep(0.02)
    context.add_log(f"priced {n}")
    return {"total": 2 * n}


@worker_task("ship", domain="eu")
async def ship(total: int) -> dict:
    return {"shipped": total}


if __name__ == "__main__":
    with TaskHandler(configuration=Configuration(server_api_url=sys.argv[1])) as handler:
        handler.start_processes()
        sys.stdin.read()
