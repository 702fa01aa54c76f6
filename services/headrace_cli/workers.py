"""`headrace workers`"""

from typing import Annotated

import typer

from headrace_cli import options, terminal

cli = typer.Typer(name="workers", help="See the workers that are connected.", no_args_is_help=True)


@cli.command("list")
def list_(
    deployment: Annotated[str | None, typer.Option(metavar="NAME", help="Only those that offer it.")] = None,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """List live workers."""
    options.check_not_empty(deployment=deployment)
    with options.connect(address) as client:
        workers = list(client.workers.list(deployment))
    if as_json:
        terminal.print_json(workers)
        return
    rows = [
        (
            worker.name,
            worker.build or "-",
            worker.busy,
            worker.slots,
            terminal.when(worker.connected_at),
            terminal.shortened(", ".join([*worker.versions, *(f"pool {pool}" for pool in worker.pools)]), 80),
        )
        for worker in workers
    ]
    terminal.print_table([("NAME", "BUILD", "BUSY", "SLOTS", "CONNECTED", "OFFERS"), *rows])
