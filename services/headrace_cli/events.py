"""`headrace events`"""

from typing import Annotated

import typer

from headrace.errors import InvalidArgument
from headrace_cli import options, terminal
from headrace_cli.deliver import show_receipt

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
            ("Key", event.key),
            ("Received", terminal.when(event.received_at)),
            *(("Execution", execution) for execution in event.execution_ids),
            *(("Header", f"{name}: {value}") for name, value in sorted(event.headers.items())),
            ("Size", terminal.counted(len(event.body), "byte")),
            ("Body", terminal.shortened(event.body.decode(errors="backslashreplace"), 2000)),
        ]
    )


@cli.command()
def replay(
    id: Id,
    test: options.Test = False,
    deployment: Annotated[str | None, typer.Option(help="Only on this deployment of its source.")] = None,
    wait: options.Wait = False,
    timeout: options.Timeout = None,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Start new executions for a stored event."""
    longest = options.duration(timeout, "--timeout")
    if deployment == "":
        # As from a shell variable that is not set. It would replay on all of them.
        raise InvalidArgument("--deployment is empty; give a name, or leave it out")
    with options.connect(address) as client:
        receipt = client.events.replay(id, test=test, deployment=deployment)
    show_receipt(receipt, wait, longest, address, as_json)
