"""`headrace deployments`"""

from typing import Annotated

import typer

from headrace.records import Deployment
from headrace_cli import options, terminal

cli = typer.Typer(name="deployments", help="Look at deployments.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The deployment's name.")]


@cli.command()
def get(name: Name, address: options.Address = None, as_json: options.Json = False) -> None:
    """Show one deployment."""
    with options.connect(address) as client:
        deployment = client.deployments.get(name)
    if as_json:
        terminal.print_json(deployment)
    else:
        _print([deployment])


@cli.command("list")
def list_(address: options.Address = None, as_json: options.Json = False) -> None:
    """List deployments."""
    with options.connect(address) as client:
        deployments = list(client.deployments.list())
    (terminal.print_json if as_json else _print)(deployments)


def _print(deployments: list[Deployment]) -> None:
    rows = [
        (d.name, d.source, d.version, d.workers, terminal.shortened(", ".join(d.steps), 80))
        for d in deployments
    ]
    terminal.print_table([("NAME", "SOURCE", "VERSION", "WORKERS", "STEPS"), *rows])
