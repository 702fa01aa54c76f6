"""Starting an operation from a terminal: asking first, and showing its progress."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from headrace.errors import DeadlineExceeded, InvalidArgument
from headrace.records import Operation
from headrace.statuses import Action, OperationStatus
from headrace_cli import items, options, terminal

if TYPE_CHECKING:
    from headrace.client import SyncClient

Rate = Annotated[float | None, typer.Option(metavar="N", help="At most this many a second.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only count what matches.")]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Return as soon as the operation is stored.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]

REPLAY = "REPLAY"
_DESTRUCTIVE = {Action.CANCEL, Action.FAIL, Action.DISCARD, Action.SKIP, Action.RESTART, REPLAY}
_FLAGS = {"ids": "id", "is_test": "test"}
_SECONDS_BETWEEN_LINES = 2


def start(
    action: str,
    request: dict[str, Any],
    *,
    yes: bool,
    wait: bool,
    timeout: timedelta | None = None,
    address: str | None,
    as_json: bool,
) -> None:
    """`request` holds the keywords of `operations.start`."""
    with options.connect(address) as client:
        if action in _DESTRUCTIVE and not (yes or request["dry_run"]):
            operation = _start_if_confirmed(client, action, request)
        else:
            operation = client.operations.start(action, **request)
    if wait:
        follow(operation, timeout, address, as_json)
    else:
        show(operation, as_json)


def follow(operation: Operation, timeout: timedelta | None, address: str | None, as_json: bool) -> None:
    """Show its progress until it ends, and exit with 1 unless it did all that was asked."""
    if operation.status == OperationStatus.RUNNING:
        try:
            operation = _until_ended(operation, timeout, address)
        except KeyboardInterrupt:
            stop = options.command("operations", "stop", operation.id, address=address)
            terminal.aside(f"The operation carries on. To stop it: {stop}")
            raise typer.Exit(130) from None
    show(operation, as_json)
    if operation.refused or operation.status == OperationStatus.STOPPED:
        raise typer.Exit(1)


def show(operation: Operation, as_json: bool) -> None:
    if as_json:
        terminal.print_json(operation)
    elif operation.dry_run:
        print(terminal.plain(f"A dry run: this would {_aim(operation)}."))
    else:
        stopped, ended = operation.status == OperationStatus.STOPPED, operation.ended_at
        terminal.print_facts(
            [
                ("Operation", operation.id),
                ("Action", operation.action),
                ("Step", operation.step),
                ("Item", items.spelled(operation.item)),
                ("Filter", flags_of(operation, 2000)),
                ("Note", operation.note),
                ("Rate", operation.rate and f"{operation.rate:g} a second"),
                ("Status", operation.status),
                ("Progress", progress_of(operation)),
                ("Because" if stopped else "Last refusal", operation.message),
                ("By", operation.actor),
                ("Created", terminal.when(operation.created_at)),
                ("Took", ended and terminal.span(ended - operation.created_at)),
            ]
        )


def progress_of(operation: Operation) -> str:
    refused = f", {operation.refused:,} refused" if operation.refused else ""
    return f"{operation.applied:,} of {operation.total:,}{refused}"


def flags_of(operation: Operation, most: int) -> str:
    """Its filter, and what a replay starts, as they would be typed."""
    words = []
    for name, value in operation.filter.items():
        flag = _FLAGS.get(name, name).replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif isinstance(value, datetime):
            words += [f"--{flag}", value.isoformat()]
        else:
            words += [f"--{flag}", ",".join(value) if isinstance(value, list) else value]
    words += ["--test"] if operation.test else []
    words += ["--deployment", operation.deployment] if operation.deployment else []
    return terminal.shortened(shlex.join(words), most)


def _aim(operation: Operation) -> str:
    step: dict[str, str] = {
        Action.SKIP: " step {} of",
        Action.RESUME: " step {} of",
        Action.RESTART: ", from step {},",
    }
    verb = operation.action.lower() + (
        step[operation.action].format(operation.step) if operation.step else ""
    )
    if operation.item:
        verb += f" item {items.spelled(operation.item)} of"
    noun = "event" if operation.action == REPLAY else "execution"
    return f"{verb} {terminal.counted(operation.total, noun)} ({flags_of(operation, 200)})"


def _start_if_confirmed(client: "SyncClient", action: str, request: dict[str, Any]) -> Operation:
    dry: dict[str, Any] = request | {"dry_run": True}
    counted = client.operations.start(action, **dry)
    aim = terminal.plain(_aim(counted))
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise InvalidArgument(f"this would {aim}, and there is no terminal to ask on; add --yes to go ahead")
    if not counted.total:
        return counted
    typer.confirm(f"This will {aim}. Go ahead?", abort=True, err=True)
    # What arrived while the question stood was not in the count that was agreed to.
    until = counted.created_at + timedelta(microseconds=1)
    agreed: dict[str, Any] = request | {"until": min(request["until"] or until, until)}
    return client.operations.start(action, **agreed)


def _until_ended(operation: Operation, timeout: timedelta | None, address: str | None) -> Operation:
    began = time.monotonic()
    terminal.aside(f"Operation {operation.id} will {_aim(operation)}.")
    with (
        options.connect(address, patient=True) as client,
        (_bar if sys.stderr.isatty() else _lines)() as tell,
    ):
        while operation.status == OperationStatus.RUNNING:
            tell(operation)
            if timeout is not None and time.monotonic() - began >= timeout.total_seconds():
                raise DeadlineExceeded(
                    f"the time to wait for operation {operation.id} ran out; it carries on"
                )
            time.sleep(0.1)
            operation = client.operations.get(operation.id)
        tell(operation)
    return operation


@contextmanager
def _bar() -> Iterator[Callable[[Operation], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), "{task.description}", TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=None)
        yield lambda operation: bar.update(
            task,
            total=operation.total,
            completed=operation.applied + operation.refused,
            description=progress_of(operation),
        )


@contextmanager
def _lines() -> Iterator[Callable[[Operation], None]]:
    last, next_at = "", 0.0

    def tell(operation: Operation) -> None:
        nonlocal last, next_at
        if (line := progress_of(operation)) != last and (operation.ended_at or time.monotonic() >= next_at):
            terminal.aside(line)
            last, next_at = line, time.monotonic() + _SECONDS_BETWEEN_LINES

    yield tell
