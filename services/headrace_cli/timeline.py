"""One execution, laid out for a person."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from headrace.records import Execution, StatusChange, Step, Task, Wait
from headrace.statuses import ExecutionStatus, StepStatus, TaskStatus
from headrace_cli.terminal import brief, plain, print_facts, print_table, shortened, span, when

Row = tuple[object, ...]

# Of a step's attempts and of the history, which both can run to thousands.
_FIRST, _LAST = 5, 15


def print_summary(execution: Execution) -> None:
    now = datetime.now(UTC)
    version = f" (version {execution.version})" if execution.version else ""
    print_facts(
        [
            ("Execution", execution.id + (" (a test run)" if execution.is_test else "")),
            ("Deployment", execution.deployment + version),
            ("Status", execution.status),
            ("Reason", execution.reason),
            ("Note", execution.note),
            *(("Waiting for", _wait(wait, now)) for wait in execution.waiting_on),
            ("Event", execution.event_id + " (expired: the input is gone)" * execution.input_expired),
            ("Key", execution.key),
            ("Created", when(execution.created_at)),
            ("Restarts", execution.restarts),
            ("Took", execution.ended_at and span(execution.ended_at - execution.created_at)),
            ("Output", execution.status == ExecutionStatus.SUCCEEDED and brief(execution.output, 2000)),
            ("Error", execution.error and shortened(str(execution.error), 2000)),
        ]
    )


def print_execution(execution: Execution) -> None:
    now, steps = datetime.now(UTC), execution.steps.values()
    print_summary(execution)
    if steps:
        print()
        heading = ("STEP", "STATUS", "ATTEMPT", "TASK", "STARTED", "TOOK", "RESULT")
        print_table([heading, *(row for step in steps for row in _ends([*_rows(step, execution, now)]))])
    print()
    changes = [(when(change.at), change.status, _cause(change), change.actor) for change in execution.history]
    print_table([("TIME", "STATUS", "CAUSE", "BY"), *_ends(changes)])
    if max(len(execution.history), *(len(step.tasks) for step in steps), 0) > _FIRST + _LAST + 1:
        print("--json shows every row.")
    if execution.error and execution.error.traceback:
        print("", *map(plain, execution.error.traceback.rstrip("\n").split("\n")), sep="\n")


def print_changes(states: Iterable[Execution]) -> None:
    """A line for each change of status and each task that ends, and then what the execution waits for."""
    told, ended, waits = 0, set[int](), list[Wait]()
    for execution in states:
        news = [
            (change.at, 1, f"{change.status}  {_cause(change)} ({change.actor})")
            for change in execution.history[told:]
        ]
        for step in execution.steps.values():
            for task in step.tasks:
                if task.ended_at and task.number not in ended:
                    ended.add(task.number)
                    text = (
                        f"  {step.name}, attempt {task.attempt}: {task.status}  {_result(step, task) or ''}"
                    )
                    news.append((task.ended_at, 0, text.rstrip()))
        lines = [(f"{when(at)}  {text}",) for at, _, text in sorted(news, key=lambda new: new[:2])]
        for (line,) in lines if told else _ends(lines):
            print(plain(str(line)))
        for wait in execution.waiting_on:
            if wait not in waits:
                print(plain(f"{when(wait.since)}    waiting for {wait}{_until(wait)}"))
        told, waits = len(execution.history), execution.waiting_on


def _ends(rows: Sequence[Row]) -> Sequence[Row]:
    if (between := len(rows) - _FIRST - _LAST) <= 1:
        return rows
    gap = (f"({between:,} more)", *[None] * (len(rows[0]) - 1))
    return [*rows[:_FIRST], gap, *rows[-_LAST:]]


def _cause(change: StatusChange) -> str:
    return shortened(change.cause, 100)


def _wait(wait: Wait, now: datetime) -> str:
    return f"{wait}, for {span(now - wait.since)} so far{_until(wait)}"


def _until(wait: Wait) -> str:
    return f", until {when(wait.until)}" if wait.until else ""


def _rows(step: Step, execution: Execution, now: datetime) -> Iterator[Row]:
    if not step.tasks:
        yield step.name, "-", None, None, None, None, None
    for task in step.tasks:
        first = task is step.tasks[0]
        yield (
            step.name if first else None,
            (step.status or "-") if first else None,
            task.attempt,
            task.status,
            task.started_at and f"+{span(task.started_at - execution.created_at)}",
            task.started_at and span((task.ended_at or now) - task.started_at),
            _result(step, task),
        )


def _result(step: Step, task: Task) -> str | None:
    if task.error:
        return shortened(str(task.error), 100)
    # The step's output is its last task's. One from before a restart gave another.
    given = step.status == StepStatus.SUCCEEDED or (
        task.status == TaskStatus.SKIPPED and step.output is not None
    )
    return brief(step.output) if given and task is step.tasks[-1] else None
