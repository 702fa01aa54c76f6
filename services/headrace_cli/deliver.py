"""`headrace deliver`"""

from dataclasses import asdict
from datetime import timedelta
from typing import Annotated

import typer

from headrace.errors import InvalidArgument
from headrace.records import Receipt
from headrace.statuses import ExecutionStatus
from headrace_cli import options, terminal
from headrace_cli.timeline import print_execution


def deliver(
    source: Annotated[str, typer.Argument(help="The source to deliver to; by default a workflow's name.")],
    data: Annotated[
        str,
        typer.Option(
            metavar="JSON|@FILE", help="The body: JSON, any file as it is, or @- for standard input."
        ),
    ],
    key: Annotated[str | None, typer.Option(help="A repeat of this key gets the first receipt.")] = None,
    type: Annotated[str | None, typer.Option(help="The event's type, which workflows filter on.")] = None,
    header: Annotated[
        list[str] | None, typer.Option(metavar="'NAME: VALUE'", help="A header; several may be given.")
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When to start, such as 2027-01-31T09:00Z.")
    ] = None,
    priority: Annotated[int, typer.Option(metavar="N", help="From -100 to 100; higher goes first.")] = 0,
    test: options.Test = False,
    wait: options.Wait = False,
    timeout: options.Timeout = None,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Send a delivery, and print its receipt once it is stored."""
    longest = options.duration(timeout, "--timeout")
    start, headers = None if at is None else options.time(at, "--at"), _headers(header or [])
    with options.connect(address) as client:
        receipt = client.deliver(
            source,
            options.body(data),
            key=key,
            headers=headers,
            type=type,
            at=start,
            test=test,
            priority=priority,
        )
    show_receipt(receipt, wait, longest, address, as_json)


def show_receipt(
    receipt: Receipt, wait: bool, timeout: timedelta | None, address: str | None, as_json: bool
) -> None:
    if not as_json:
        event = receipt.event_id + (
            " (a duplicate: this key was delivered before)" if receipt.duplicate else ""
        )
        started = [] if wait else [("Execution", id) for id in receipt.execution_ids]
        terminal.print_facts([("Event", event), *started, ("Note", receipt.note)])
    elif not wait:
        terminal.print_json(receipt)
    if not wait:
        return
    with options.connect(address, patient=True) as client:
        ended = [client.executions.wait(id, timeout=timeout) for id in receipt.execution_ids]
    if as_json:
        terminal.print_json(asdict(receipt) | {"executions": ended})
    else:
        for execution in ended:
            print()
            print_execution(execution)
    if not ended or any(execution.status != ExecutionStatus.SUCCEEDED for execution in ended):
        raise typer.Exit(1)


def _headers(lines: list[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in lines:
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not (name and colon):
            raise InvalidArgument(f"--header is {line!r}; write it as 'NAME: VALUE'")
        name = name.lower()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers
