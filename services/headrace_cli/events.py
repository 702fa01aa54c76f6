"""`headrace events`"""

from typing import Annotated

import typer

from headrace.errors import InvalidArgument
from headrace_cli import bulk, options, terminal
from headrace_cli.deliver import show_receipt
from headrace_cli.filters import Filter, filtered_events

cli = typer.Typer(name="events", help="Look at stored events, and run them again.", no_args_is_help=True)
Id = Annotated[str, typer.Argument(metavar="ID", help="The event's id.", callback=options.pasted)]


@cli.command()
def get(id: Id, address: options.Address = None, as_json: options.Json = False) -> None:
    """Show one event. With --json, its whole body is in base64."""
    with options.connect(address) as client:
        event = client.events.get(id)
    if as_json:
        terminal.print_json(event)
        return
    terminal.print_facts(
        [
            ("Event", event.id),
            ("Source", event.source),
            ("Type", event.type),
            ("Key", event.key),
            ("Received", terminal.when(event.received_at)),
            *(("Execution", execution) for execution in event.execution_ids),
            ("Note", event.note),
            *(("Header", f"{name}: {value}") for name, value in sorted(event.headers.items())),
            ("Size", terminal.counted(len(event.body), "byte")),
            ("Body", terminal.shortened(event.body.decode(errors="backslashreplace"), 2000)),
        ]
    )


@cli.command("list")
@filtered_events
def list_(
    filter: Filter, limit: options.Limit = 50, address: options.Address = None, as_json: options.Json = False
) -> None:
    """List events, newest first."""
    with options.connect(address) as client:
        shown = terminal.newest(client.events.list(bodies=as_json, **filter), limit)
    if as_json:
        terminal.print_json(shown)
    elif shown:
        rows = [
            (e.id, e.source, e.type or "-", terminal.when(e.received_at), e.key, len(e.execution_ids), e.note)
            for e in shown
        ]
        terminal.print_table([("ID", "SOURCE", "TYPE", "RECEIVED", "KEY", "EXECUTIONS", "NOTE"), *rows])
    else:
        print("No events match.")


@cli.command()
@filtered_events
def replay(
    filter: Filter,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="One event's id.")] = None,
    test: options.Test = False,
    deployment: Annotated[
        str | None, typer.Option(help="Only on this deployment of its source, whatever types it takes.")
    ] = None,
    wait: Annotated[
        bool,
        typer.Option("--wait", help="With ID: wait for the executions; exit with 1 unless they succeed."),
    ] = False,
    timeout: options.Timeout = None,
    rate: bulk.Rate = None,
    dry_run: bulk.DryRun = False,
    no_wait: bulk.NoWait = False,
    yes: bulk.Yes = False,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Start new executions for the event ID, or, as an operation, for every event that matches."""
    longest = options.duration(timeout, "--timeout")
    options.check_not_empty(deployment=deployment)
    filtering = any(value is not None for value in filter.values())
    if id is None:
        if not filtering:
            raise InvalidArgument("give an event's ID, or a filter such as --source or --since")
        if wait:
            raise InvalidArgument("--wait is for one event's executions; give its ID, or leave --wait out")
        request = filter | {"test": test, "deployment": deployment, "rate": rate, "dry_run": dry_run}
        bulk.start(
            bulk.REPLAY, request, yes=yes, wait=not no_wait, timeout=longest, address=address, as_json=as_json
        )
        return
    if filtering or dry_run or rate is not None:
        raise InvalidArgument("filters, --rate and --dry-run are for an operation; give the id as --id ID")
    with options.connect(address) as client:
        receipt = client.events.replay(options.pasted(id), test=test, deployment=deployment)
    show_receipt(receipt, wait, longest, address, as_json)
