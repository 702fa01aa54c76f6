"""`headrace pools`"""

from typing import Annotated

import typer

from headrace import values
from headrace.errors import InvalidState, TerminalError
from headrace_cli import options, terminal

cli = typer.Typer(name="pools", help="Do the tasks that steps delegate.", no_args_is_help=True)
Pool = Annotated[str, typer.Argument(metavar="POOL", help="The pool's name.")]
Task = Annotated[
    str,
    typer.Argument(
        metavar="TASK", help="A token from poll, or the address EXECUTION_ID.NUMBER.", callback=options.pasted
    ),
]
Output = Annotated[str, typer.Option(metavar="JSON|@FILE", help="The step's output.")]


@cli.command()
def count(pool: Pool, address: options.Address = None, as_json: options.Json = False) -> None:
    """Count the executions that have a task waiting in a pool."""
    with options.connect(address) as client:
        total = client.pools.count(pool)
    terminal.print_json({"count": total} if as_json else total)


@cli.command()
def poll(
    pool: Pool,
    count: Annotated[int, typer.Option(help="How many at most.")] = 1,
    wait: Annotated[str, typer.Option(metavar="DURATION", help="How long to wait for one.")] = "20s",
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Take tasks. Each is lost unless it is finished, or gets a heartbeat, within its lease."""
    with options.connect(address) as client:
        tasks = client.pools.poll(pool, count=count, wait=wait)
    if as_json:
        terminal.print_json(tasks)
    elif tasks:
        rows = [(t.token, t.step, t.attempt, terminal.span(t.lease), terminal.brief(t.input)) for t in tasks]
        terminal.print_table([("TOKEN", "STEP", "ATTEMPT", "LEASE", "INPUT"), *rows])
    else:
        print("No task is waiting.")


@cli.command()
def heartbeat(task: Task, address: options.Address = None, as_json: options.Json = False) -> None:
    """Renew a task's lease."""
    with options.connect(address) as client:
        _show(task, client.pools.heartbeat(task), as_json)


@cli.command()
def complete(
    task: Task, output: Output = "null", address: options.Address = None, as_json: options.Json = False
) -> None:
    """Finish a task, whether or not a worker has taken it."""
    value = values.decode(options.body(output, "--output"), "--output")
    with options.connect(address) as client:
        _show(task, client.pools.complete(task, value), as_json)


@cli.command()
def fail(
    task: Task,
    error: Annotated[str, typer.Argument(metavar="ERROR", help="What went wrong.")],
    is_terminal: Annotated[bool, typer.Option("--terminal", help="Do not retry it.")] = False,
    output: Output = "null",
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Fail an attempt. --output is for an optional step that fails for good."""
    value = values.decode(options.body(output, "--output"), "--output")
    with options.connect(address) as client:
        stored = client.pools.fail(task, TerminalError(error) if is_terminal else error, output=value)
    _show(task, stored, as_json)


def _show(task: str, stored: bool, as_json: bool) -> None:
    if not stored:
        raise InvalidState(
            f"task {task} is closed, was taken away or is in no pool; see `headrace executions tasks`"
        )
    terminal.print_json({"stored": True}) if as_json else print("Stored.")
