"""One execution, laid out for a person."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from headrace.records import Execution, StatusChange, Task, Wait
from headrace.statuses import ExecutionStatus
from headrace_cli import drawing, items
from headrace_cli.drawing import ends
from headrace_cli.terminal import brief, plain, print_facts, print_table, shortened, span, when

_WAITS_ALIKE = 4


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
            *(("Waiting for", text) for text in _waits(execution.waiting_on, now)),
            ("Parent", execution.parent_id),
            ("Children", _children(execution)),
            ("Cleans up after", execution.cleans_up),
            ("Cleanup", execution.cleanup_id),
            ("Priority", execution.priority),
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
    print_summary(execution)
    tree = drawing.Drawing(execution, datetime.now(UTC))
    if execution.steps:
        print()
        print_table([drawing.HEADING, *tree.rows])
    print()
    changes = [(when(change.at), change.status, _cause(change), change.actor) for change in execution.history]
    kept = ends(changes, execution.history_left_out)
    print_table([("TIME", "STATUS", "CAUSE", "BY"), *kept])
    if _is_large(execution):
        print(f"`headrace executions tasks {execution.id}` lists the tasks.")
    elif (tree.is_cut or len(kept) < len(changes)) and not execution.history_left_out:
        print("--json shows every row.")
    if execution.error and execution.error.traceback:
        print("", *map(plain, execution.error.traceback.rstrip("\n").split("\n")), sep="\n")


def print_tasks(tasks: list[Task]) -> None:
    if not tasks:
        print("No tasks match.")
        return
    now = datetime.now(UTC)
    rows = [
        (
            task.number,
            task.step,
            items.spelled(task.item) or "-",
            "-" if task.iteration is None else task.iteration,
            task.attempt,
            task.status,
            when(task.started_at) or "-",
            drawing.took(task, now) or "-",
            drawing.result(task),
        )
        for task in tasks
    ]
    print_table(
        [("NUMBER", "STEP", "ITEM", "ITERATION", "ATTEMPT", "TASK", "STARTED", "TOOK", "RESULT"), *rows]
    )


def print_changes(states: Iterable[Execution]) -> None:
    """A line for each change of status and each task that ends, and then what the execution waits for.

    Once there are too many tasks to see them all, it gives the failures, and the counts of each step.
    """
    told, ended, waits, counts = 0, set[int](), list[Wait](), dict[str, str]()
    for execution in states:
        news = [*_new_changes(execution, told), *_new_tasks(execution, ended)]
        lines = [(f"{when(at)}  {text}",) for at, _, text in sorted(news, key=lambda new: new[:2])]
        for (line,) in lines if told else ends(lines):
            print(plain(str(line)))
        for step in execution.steps.values():
            if step.tasks_left_out and counts.get(step.name) != (text := drawing.counts(step)):
                counts[step.name] = text
                print(plain(f"{when(datetime.now(UTC))}    {step.name}: {text}"))
        for wait in execution.waiting_on:
            if wait not in waits and not (wait.item and _is_large(execution)):
                print(plain(f"{when(wait.since)}    waiting for {wait}{_until(wait)}"))
        told, waits = execution.history[-1].number + 1, execution.waiting_on


def _new_changes(execution: Execution, told: int) -> Iterator[tuple[datetime, int, str]]:
    for change in execution.history:
        if change.number > told:
            yield change.at, 1, f"({change.number - told:,} changes are left out)"
        if change.number >= told:
            told = change.number + 1
            yield change.at, 1, f"{change.status}  {_cause(change)} ({change.actor})"


def _new_tasks(execution: Execution, ended: set[int]) -> Iterator[tuple[datetime, int, str]]:
    for step in execution.steps.values():
        for task in step.tasks:
            if task.ended_at and task.number not in ended and (task.error or not step.tasks_left_out):
                ended.add(task.number)
                label = ", ".join(filter(None, [step.name, drawing.turn(task), f"attempt {task.attempt}"]))
                yield task.ended_at, 0, f"  {label}: {task.status}  {drawing.result(task, step)}".rstrip()


def _is_large(execution: Execution) -> bool:
    return any(step.tasks_left_out for step in execution.steps.values())


def _children(execution: Execution) -> str | None:
    if not any(task.child_id for step in execution.steps.values() for task in step.tasks):
        return None
    return f"headrace executions list --parent {execution.id}"


def _cause(change: StatusChange) -> str:
    return shortened(change.cause, 100)


def _waits(waits: list[Wait], now: datetime) -> Iterator[str]:
    alike = defaultdict(list)
    for wait in waits:
        alike[wait.kind, wait.step].append(f"{wait}, for {span(now - wait.since)} so far{_until(wait)}")
    for texts in alike.values():
        if len(texts) > _WAITS_ALIKE:
            # The last may stand for yet more.
            texts[1:-1] = [f"({len(texts) - 2} more like it)"]
        yield from texts


def _until(wait: Wait) -> str:
    return f", until {when(wait.until)}" if wait.until else ""
