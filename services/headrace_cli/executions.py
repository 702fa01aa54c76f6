"""`headrace executions`"""

from typing import Annotated, Any

import typer

from headrace import values
from headrace.statuses import ExecutionStatus
from headrace_cli import items, options, terminal, timeline
from headrace_cli.filters import Filter, filtered

cli = typer.Typer(name="executions", help="Look at executions, and steer them.", no_args_is_help=True)
Id = Annotated[str, typer.Argument(metavar="ID", help="The execution's id.", callback=options.pasted)]


@cli.command()
def get(id: Id, address: options.Address = None, as_json: options.Json = False) -> None:
    """Show one execution: what it waits for, its tree of steps and its history."""
    with options.connect(address) as client:
        execution = client.executions.get(id)
    (terminal.print_json if as_json else timeline.print_execution)(execution)


@cli.command("list")
@filtered
def list_(
    filter: Filter, limit: options.Limit = 50, address: options.Address = None, as_json: options.Json = False
) -> None:
    """List executions, newest first."""
    with options.connect(address) as client:
        shown = terminal.newest(client.executions.list(details=as_json, **filter), limit)
    if as_json:
        terminal.print_json(shown)
    elif shown:
        rows = [
            (
                e.id,
                e.deployment + " (test)" * e.is_test,
                e.status,
                e.reason,
                terminal.when(e.created_at),
                e.key,
            )
            for e in shown
        ]
        terminal.print_table([("ID", "DEPLOYMENT", "STATUS", "REASON", "CREATED", "KEY"), *rows])
    else:
        print("No executions match.")


@cli.command()
@filtered
def count(filter: Filter, address: options.Address = None, as_json: options.Json = False) -> None:
    """Count executions."""
    with options.connect(address) as client:
        total = client.executions.count(**filter)
    terminal.print_json({"count": total} if as_json else total)


@cli.command()
def wait(
    id: Id,
    status: Annotated[
        list[str] | None, typer.Option(help="Wait for this status; several may be given.")
    ] = None,
    timeout: options.Timeout = None,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Wait for the end. Exit with 1 unless it succeeds, or reaches --status."""
    longest = options.duration(timeout, "--timeout")
    _check_exists(id, address)
    with options.connect(address, patient=True) as client:
        execution = client.executions.wait(id, options.words(status), timeout=longest)
    (terminal.print_json if as_json else timeline.print_execution)(execution)
    if not status and execution.status != ExecutionStatus.SUCCEEDED:
        raise typer.Exit(1)


@cli.command()
def watch(id: Id, address: options.Address = None, as_json: options.Json = False) -> None:
    """Print each change as it happens, until the end."""
    _check_exists(id, address)
    with options.connect(address, patient=True) as client:
        if not as_json:
            timeline.print_changes(client.executions.watch(id))
            return
        for execution in client.executions.watch(id):
            terminal.print_json(execution, indent=None)


@cli.command()
def tasks(
    id: Id,
    step: Annotated[str | None, typer.Option(help="Of this step.")] = None,
    status: Annotated[
        list[str] | None, typer.Option(help="With this task status; several may be given.")
    ] = None,
    limit: options.Limit = 1000,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """List its tasks, oldest first."""
    with options.connect(address) as client:
        found = client.executions.tasks(id, step=step, status=options.words(status))
        shown = terminal.first(found, limit)
    (terminal.print_json if as_json else timeline.print_tasks)(shown)


@cli.command()
def logs(id: Id, address: options.Address = None, as_json: options.Json = False) -> None:
    """Show what its steps wrote to ctx.log."""
    with options.connect(address) as client:
        lines = client.executions.logs(id)
    if as_json:
        terminal.print_json(lines)
    elif lines:
        rows = [(terminal.when(line.at), line.step, line.attempt, line.level, line.text) for line in lines]
        terminal.print_table([("TIME", "STEP", "ATTEMPT", "LEVEL", "TEXT"), *rows])
    else:
        print("Its steps have logged nothing.")


@cli.command()
def cancel(
    id: Id, note: options.Note = "", address: options.Address = None, as_json: options.Json = False
) -> None:
    """End a live execution as CANCELLED."""
    _apply("cancel", id, address, as_json, note=note)


@cli.command()
def fail(
    id: Id, note: options.Note = "", address: options.Address = None, as_json: options.Json = False
) -> None:
    """End a live execution as FAILED."""
    _apply("fail", id, address, as_json, note=note)


@cli.command()
def pause(
    id: Id,
    expires_in: options.ExpiresIn = None,
    note: options.Note = "",
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Let running steps finish, and nothing new start."""
    _apply("pause", id, address, as_json, expires_in=options.duration(expires_in, "--expires-in"), note=note)


@cli.command()
def unpause(id: Id, address: options.Address = None, as_json: options.Json = False) -> None:
    """Lift an operator's pause."""
    _apply("unpause", id, address, as_json)


@cli.command()
def resume(
    id: Id,
    data: Annotated[
        str,
        typer.Option(metavar="JSON|@FILE", help="The answer, as JSON; @- reads standard input."),
    ] = "{}",
    step: Annotated[str | None, typer.Option(help="The paused step.")] = None,
    item: items.Item = None,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Answer a step's pause, as its resume URL would."""
    _apply("resume", id, address, as_json, data=options.json_body(data), step=step, item=items.indexes(item))


@cli.command()
def skip(
    id: Id,
    step: Annotated[str, typer.Argument(metavar="STEP", help="The step to pass over.")],
    output: Annotated[
        str, typer.Option(metavar="JSON|@FILE", help="What later steps see as its output.")
    ] = "null",
    item: items.Item = None,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Pass over a step, now or when it is reached."""
    value = values.decode(options.body(output, "--output"), "--output")
    _apply("skip", id, address, as_json, step=step, item=items.indexes(item), output=value)


@cli.command()
def retry(
    id: Id,
    paused: options.Paused = False,
    keep_children: options.KeepChildren = False,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Go on from where it failed or was cancelled."""
    _apply("retry", id, address, as_json, paused=paused, keep_children=keep_children)


@cli.command()
def restart(
    id: Id,
    step: Annotated[str | None, typer.Option(help="Begin at this step, and not at the first.")] = None,
    data: Annotated[
        str, typer.Option(metavar="JSON|@FILE", help="What its steps get as ctx.restart_data.")
    ] = "null",
    paused: options.Paused = False,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Run an ended execution again."""
    _apply("restart", id, address, as_json, step=step, data=options.json_body(data), paused=paused)


@cli.command()
def delete(id: Id, address: options.Address = None, as_json: options.Json = False) -> None:
    """Delete an ended execution for good, with its children and cleanups."""
    with options.connect(address) as client:
        client.executions.delete(id)
    terminal.print_json({"deleted": True}) if as_json else print("Deleted.")


def _apply(verb: str, id: str, address: str | None, as_json: bool, **given: Any) -> None:
    with options.connect(address) as client:
        execution = getattr(client.executions, verb)(id, **given)
    (terminal.print_json if as_json else timeline.print_summary)(execution)


def _check_exists(id: str, address: str | None) -> None:
    """Before a patient wait, so that a wrong address is reported at once."""
    with options.connect(address) as client:
        client.executions.get(id)
