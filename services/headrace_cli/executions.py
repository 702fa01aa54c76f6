"""`headrace executions`"""

from itertools import islice
from typing import Annotated

import typer

from headrace_cli import options, terminal
from headrace_cli.filters import Filter, filtered
from headrace_cli.timeline import print_execution

cli = typer.Typer(name="executions", help="Look at executions.", no_args_is_help=True)
Id = Annotated[str, typer.Argument(metavar="ID", help="The execution's id.")]


@cli.command()
def get(id: Id, address: options.Address = None, as_json: options.Json = False) -> None:
    """Show one execution: what it waits for, its steps and its history."""
    with options.connect(address) as client:
        execution = client.executions.get(id.strip().lower())
    (terminal.print_json if as_json else print_execution)(execution)


@cli.command("list")
@filtered
def list_(
    filter: Filter,
    limit: Annotated[int, typer.Option(min=0, max=10**9, help="How many at most; 0 for all.")] = 50,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """List executions, newest first."""
    with options.connect(address) as client:
        found = list(islice(client.executions.list(details=as_json, **filter), limit + 1 if limit else None))
    shown = found[: limit or None]
    if as_json:
        terminal.print_json(shown)
    elif shown:
        rows = [(e.id, e.deployment, e.status, e.reason, terminal.when(e.created_at), e.key) for e in shown]
        terminal.print_table([("ID", "DEPLOYMENT", "STATUS", "REASON", "CREATED", "KEY"), *rows])
    else:
        print("No executions match.")
    if len(found) > len(shown):
        typer.echo(f"Only the newest {limit} are shown; --limit 0 shows all.", err=True)


@cli.command()
@filtered
def count(filter: Filter, address: options.Address = None, as_json: options.Json = False) -> None:
    """Count executions."""
    with options.connect(address) as client:
        total = client.executions.count(**filter)
    terminal.print_json({"count": total} if as_json else total)
