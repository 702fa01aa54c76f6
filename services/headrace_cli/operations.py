"""`headrace operations`"""

from typing import Annotated

import typer

from headrace.statuses import Action
from headrace_cli import bulk, items, options, terminal
from headrace_cli.filters import Filter, filtered

cli = typer.Typer(name="operations", help="Apply an action to many executions.", no_args_is_help=True)
Id = Annotated[str, typer.Argument(metavar="ID", help="The operation's id.", callback=options.pasted)]


@cli.command()
@filtered
def start(
    action: Annotated[
        Action, typer.Argument(metavar="ACTION", case_sensitive=False, help=", ".join(Action).lower() + ".")
    ],
    filter: Filter,
    note: options.Note = "",
    step: Annotated[str | None, typer.Option(help="The step to resume, to skip or to restart from.")] = None,
    item: items.Item = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="JSON|@FILE", help="A resume's answer, a skip's output or a restart's data."),
    ] = None,
    expires_in: options.ExpiresIn = None,
    paused: options.Paused = False,
    keep_children: options.KeepChildren = False,
    rate: bulk.Rate = None,
    dry_run: bulk.DryRun = False,
    no_wait: bulk.NoWait = False,
    yes: bulk.Yes = False,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Apply ACTION to every execution that matches, oldest first."""
    request = filter | {
        "note": note,
        "step": step,
        "item": items.indexes(item),
        "data": None if data is None else options.json_body(data),
        "expires_in": options.duration(expires_in, "--expires-in"),
        "paused": paused,
        "keep_children": keep_children,
        "rate": rate,
        "dry_run": dry_run,
    }
    bulk.start(action, request, yes=yes, wait=not no_wait, address=address, as_json=as_json)


@cli.command()
def get(id: Id, address: options.Address = None, as_json: options.Json = False) -> None:
    """Show one operation."""
    with options.connect(address) as client:
        bulk.show(client.operations.get(id), as_json)


@cli.command("list")
def list_(limit: options.Limit = 50, address: options.Address = None, as_json: options.Json = False) -> None:
    """List operations, newest first, without dry runs."""
    with options.connect(address) as client:
        shown = terminal.newest((found for found in client.operations.list() if not found.dry_run), limit)
    if as_json:
        terminal.print_json(shown)
    elif shown:
        rows = [
            (
                o.id,
                o.action,
                o.status,
                bulk.progress_of(o),
                terminal.when(o.created_at),
                o.actor,
                bulk.flags_of(o, 120),
            )
            for o in shown
        ]
        terminal.print_table([("ID", "ACTION", "STATUS", "PROGRESS", "CREATED", "BY", "FILTER"), *rows])
    else:
        print("There are no operations.")


@cli.command()
def wait(
    id: Id, timeout: options.Timeout = None, address: options.Address = None, as_json: options.Json = False
) -> None:
    """Show an operation's progress until it ends."""
    longest = options.duration(timeout, "--timeout")
    with options.connect(address) as client:
        operation = client.operations.get(id)
    bulk.follow(operation, longest, address, as_json)


@cli.command()
def stop(id: Id, address: options.Address = None, as_json: options.Json = False) -> None:
    """Stop an operation. What it has done stays done."""
    with options.connect(address) as client:
        bulk.show(client.operations.stop(id), as_json)
