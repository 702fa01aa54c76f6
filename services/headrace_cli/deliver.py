"""`headrace deliver`"""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from headrace import values
from headrace.durations import parse_duration
from headrace.errors import InvalidArgument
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
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the end; exit with 1 unless it succeeds.")
    ] = False,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", help="The longest to wait, such as 30s.")
    ] = None,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Send a delivery, and print its receipt once it is stored."""
    if timeout is not None:
        parse_duration(timeout, "--timeout")
    with options.connect(address) as client:
        receipt = client.deliver(source, _body(data), key=key)
    if not as_json:
        event = receipt.event_id + (
            " (a duplicate: this key was delivered before)" if receipt.duplicate else ""
        )
        started = [] if wait else [("Execution", id) for id in receipt.execution_ids]
        terminal.print_table([("Event", event), *started])
        sys.stdout.flush()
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
    if any(execution.status != ExecutionStatus.SUCCEEDED for execution in ended):
        raise typer.Exit(1)


def _body(data: str) -> bytes:
    if data == "@-":
        return sys.stdin.buffer.read()
    if data.startswith("@"):
        try:
            return Path(os.path.expanduser(data[1:])).read_bytes()
        except OSError as error:
            raise InvalidArgument(f"cannot read {data[1:]}: {error.strerror}") from None
    body = os.fsencode(data)
    try:
        values.decode(body, "--data")
    except InvalidArgument as error:
        raise InvalidArgument(f"{error}; check its quotes, or send any bytes with --data @FILE") from None
    return body
