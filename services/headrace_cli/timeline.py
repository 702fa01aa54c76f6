"""One execution, laid out for a person."""

from collections.abc import Iterator
from datetime import UTC, datetime

from headrace.records import Execution, Step, Wait
from headrace.statuses import ExecutionStatus
from headrace_cli.terminal import brief, plain, print_table, shortened, span, when


def print_execution(execution: Execution) -> None:
    now = datetime.now(UTC)
    facts = [
        ("Execution", execution.id),
        (
            "Deployment",
            execution.deployment + (f" (version {execution.version})" if execution.version else ""),
        ),
        ("Status", execution.status),
        ("Reason", execution.reason),
        *(("Waiting for", _wait(wait, now)) for wait in execution.waiting_on),
        ("Key", execution.key),
        ("Created", when(execution.created_at)),
        ("Took", execution.ended_at and span(execution.ended_at - execution.created_at)),
        ("Output", execution.status == ExecutionStatus.SUCCEEDED and brief(execution.output, 2000)),
        ("Error", execution.error and shortened(str(execution.error), 2000)),
    ]
    print_table(fact for fact in facts if fact[1])
    print()
    heading = ("STEP", "STATUS", "ATTEMPT", "TASK", "STARTED", "TOOK", "RESULT")
    print_table([heading, *(row for step in execution.steps.values() for row in _rows(step, execution, now))])
    print()
    changes = [(when(change.at), change.status, change.cause, change.actor) for change in execution.history]
    print_table([("TIME", "STATUS", "CAUSE", "BY"), *changes])
    if execution.error and execution.error.traceback:
        print("", *map(plain, execution.error.traceback.rstrip("\n").split("\n")), sep="\n")


def _wait(wait: Wait, now: datetime) -> str:
    return f"{wait}, for {span(now - wait.since)} so far" + (
        f", until {when(wait.until)}" if wait.until else ""
    )


def _rows(step: Step, execution: Execution, now: datetime) -> Iterator[tuple[object, ...]]:
    if not step.tasks:
        yield step.name, "-", None, None, None, None, None
    for task in step.tasks:
        first, result = task is step.tasks[0], None
        if task.error:
            result = shortened(str(task.error), 100)
        elif task.status == "COMPLETED":
            result = brief(step.output)
        yield (
            step.name if first else None,
            (step.status or "-") if first else None,
            task.attempt,
            task.status,
            task.started_at and f"+{span(task.started_at - execution.created_at)}",
            task.started_at and span((task.ended_at or now) - task.started_at),
            result,
        )
