"""Workers of the stock Conductor client, a process for each task type."""

from conductor.client.automator.task_handler import TaskHandler
from conductor.client.configuration.configuration import Configuration
from conductor.client.worker.worker_task import worker_task


@worker_task("first", thread_count=16)
def first(n: int) -> dict:
    return {"n": n + 1}


@worker_task("second", thread_count=16)
def second(n: int) -> dict:
    return {"n": n + 1}


@worker_task("third", thread_count=16)
def third(n: int) -> dict:
    return {"n": n + 1}


if __name__ == "__main__":
    with TaskHandler(configuration=Configuration()) as handler:
        handler.start_processes()
        handler.join_processes()
