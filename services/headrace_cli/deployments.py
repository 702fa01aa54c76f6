"""`headrace deployments`"""

from typing import Annotated

import typer

from headrace.records import Deployment
from headrace.statuses import Action, ExecutionStatus
from headrace_cli import bulk, options, terminal
from headrace_cli.filters import Filter, filtered

cli = typer.Typer(
    name="deployments", help="Switch deployments, and release what they hold.", no_args_is_help=True
)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The deployment's name.")]


@cli.command()
def get(name: Name, address: options.Address = None, as_json: options.Json = False) -> None:
    """Show one deployment."""
    _show("get", name, address, as_json)


@cli.command("list")
def list_(address: options.Address = None, as_json: options.Json = False) -> None:
    """List deployments."""
    with options.connect(address) as client:
        deployments = list(client.deployments.list())
    if as_json:
        terminal.print_json(deployments)
        return
    rows = [
        (
            d.name,
            _switch(d),
            d.source,
            _events(d, 40),
            _schedule(d) or "-",
            terminal.when(d.next_tick_at) or "-",
            d.version,
            d.workers,
            terminal.shortened(", ".join(d.steps), 80),
        )
        for d in deployments
    ]
    heading = ("NAME", "SWITCH", "SOURCE", "EVENTS", "SCHEDULE", "NEXT TICK", "VERSION", "WORKERS", "STEPS")
    terminal.print_table([heading, *rows])


@cli.command("switch-off")
@cli.command("switch_off", hidden=True)
def switch_off(name: Name, address: options.Address = None, as_json: options.Json = False) -> None:
    """Hold new deliveries, and what has yet to start."""
    _show("switch_off", name, address, as_json)


@cli.command("switch-on")
@cli.command("switch_on", hidden=True)
def switch_on(name: Name, address: options.Address = None, as_json: options.Json = False) -> None:
    """Let new deliveries run. What is HELD stays so."""
    _show("switch_on", name, address, as_json)


@cli.command()
@filtered
def release(
    deployment: Name,
    filter: Filter,
    rate: bulk.Rate = None,
    dry_run: bulk.DryRun = False,
    no_wait: bulk.NoWait = False,
    yes: bulk.Yes = False,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Let HELD executions run, oldest first."""
    request = filter | {"deployment": deployment, "rate": rate, "dry_run": dry_run}
    bulk.start(Action.RELEASE, request, yes=yes, wait=not no_wait, address=address, as_json=as_json)


@cli.command()
@filtered
def discard(
    deployment: Name,
    filter: Filter,
    note: options.Note = "",
    rate: bulk.Rate = None,
    dry_run: bulk.DryRun = False,
    no_wait: bulk.NoWait = False,
    yes: bulk.Yes = False,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Cancel HELD executions."""
    request = filter | {"deployment": deployment, "rate": rate, "dry_run": dry_run, "note": note}
    bulk.start(Action.DISCARD, request, yes=yes, wait=not no_wait, address=address, as_json=as_json)


def _show(verb: str, name: str, address: str | None, as_json: bool) -> None:
    with options.connect(address) as client:
        deployment: Deployment = getattr(client.deployments, verb)(name)
        if as_json:
            terminal.print_json(deployment)
            return
        held = client.executions.count(deployment=name, status=ExecutionStatus.HELD)
    at = terminal.when(deployment.switched_at)
    terminal.print_facts(
        [
            ("Deployment", deployment.name),
            ("Switch", _switch(deployment) + (f", since {at}, by {deployment.switched_by}" if at else "")),
            ("Held", f"{held:,}"),
            ("Source", deployment.source),
            ("Events", _events(deployment, 2000)),
            ("Schedule", _schedule(deployment)),
            ("Next tick", terminal.when(deployment.next_tick_at)),
            ("Version", deployment.version),
            ("Workers", str(deployment.workers)),
            ("Steps", terminal.shortened(", ".join(deployment.steps), 2000)),
        ]
    )
    if held and deployment.switched_on:
        release = options.command("deployments", "release", name, address=address)
        terminal.aside(f"What is held stays so until you run: {release}")


def _events(deployment: Deployment, most: int) -> str:
    return terminal.shortened(", ".join(deployment.events or ["all"]), most)


def _schedule(deployment: Deployment) -> str | None:
    return deployment.cron and f"{deployment.cron} ({deployment.timezone})"


def _switch(deployment: Deployment) -> str:
    return "on" if deployment.switched_on else "off"
