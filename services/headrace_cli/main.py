"""The `headrace` command. Each command imports what it needs, so that all of them start quickly."""

import gc
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from headrace.errors import HeadraceError, InvalidArgument
from headrace_cli import (
    deliver,
    deployments,
    documents,
    events,
    executions,
    operations,
    options,
    overview,
    pools,
    sources,
    workers,
)
from headrace_cli.terminal import plain

cli = typer.Typer(
    name="headrace",
    help="A durable workflow engine for webhooks and events.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


class ServiceName(StrEnum):
    intake = "intake"
    scheduler = "scheduler"
    retention = "retention"
    console = "console"
    conductor = "conductor"


App = Annotated[
    str,
    typer.Argument(
        metavar="APP", envvar="HEADRACE_APP", help="A .py file or a module that defines workflows."
    ),
]
Host = Annotated[
    str | None, typer.Option(help="Where to listen; beyond loopback it needs tokens. [default: 127.0.0.1]")
]
GrpcPort = Annotated[int | None, typer.Option(help="The gRPC port; 0 takes any that is free.")]
HttpPort = Annotated[int | None, typer.Option(help="The HTTP port; 0 takes any that is free.")]
Concurrency = Annotated[int | None, typer.Option(help="How many steps run at once. [default: 256]")]
Build = Annotated[
    str | None, typer.Option(metavar="LABEL", help="Names this code on each task that it runs.")
]


@cli.command()
def dev(
    app: App = "",
    data: Annotated[
        Path, typer.Option(metavar="DIR", envvar="HEADRACE_DATA", help="Where to keep data.")
    ] = Path(".headrace"),
    host: Host = None,
    grpc_port: GrpcPort = None,
    http_port: HttpPort = None,
    concurrency: Concurrency = None,
    build: Build = None,
) -> None:
    """Run everything in one process, on SQLite. Without an APP it has no worker, as for Conductor's workflows."""
    from headrace_cli import assembly, dev
    from headrace_runtime.settings import Settings
    from headrace_worker.app import load

    settings = Settings.load(
        host=host, grpc_port=grpc_port, http_port=http_port, concurrency=concurrency, build=build
    )
    assembly.run(dev.dev(settings, load(app) if app else None, data))


@cli.command()
def migrate() -> None:
    """Create or upgrade the schema in PostgreSQL."""
    from headrace_cli import serve
    from headrace_runtime.settings import Settings

    print(serve.migrate(Settings.load()))


@cli.command()
def check(
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", envvar="HEADRACE_DATA", help="Check the data of `headrace dev` instead."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Audit what is stored in PostgreSQL, and exit with 1 if anything is wrong."""
    from headrace_cli import assembly, check
    from headrace_runtime.settings import Settings

    assembly.run(check.check(Settings.load(), data, as_json))


@cli.command()
def serve(
    service: ServiceName,
    host: Host = None,
    grpc_port: GrpcPort = None,
    http_port: HttpPort = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="For retention: count what it would collect, and exit.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", envvar="HEADRACE_JSON", help="Print a dry run as JSON.")
    ] = False,
) -> None:
    """Run one service, on PostgreSQL and NATS."""
    from headrace_cli import assembly, serve
    from headrace_cli.dry_run import dry_run as count
    from headrace_runtime.settings import Settings

    if dry_run and service != ServiceName.retention:
        raise InvalidArgument(f"{service} has no dry run; only retention does")
    settings = Settings.load(host=host, grpc_port=grpc_port, http_port=http_port)
    assembly.run(count(settings, as_json) if dry_run else serve.serve(service, settings))


@cli.command()
def worker(
    app: App,
    concurrency: Concurrency = None,
    build: Build = None,
    address: options.Address = None,
    host: Host = None,
    grpc_port: GrpcPort = None,
    http_port: HttpPort = None,
) -> None:
    """Run the steps of APP for a scheduler."""
    from headrace.client.transport import address_of
    from headrace_cli import assembly, work
    from headrace_runtime.settings import Settings
    from headrace_worker.app import load

    settings = Settings.load(
        host=host, grpc_port=grpc_port, http_port=http_port, concurrency=concurrency, build=build
    )
    assembly.run(work.work(settings, load(app), address_of("scheduler", None, address)))


cli.command()(deliver.deliver)
cli.command()(overview.overview)
cli.add_typer(executions.cli)
cli.add_typer(deployments.cli)
cli.add_typer(operations.cli)
cli.add_typer(sources.cli)
cli.add_typer(events.cli)
cli.add_typer(workers.cli)
cli.add_typer(pools.cli)
cli.add_typer(documents.cli)


def main() -> None:
    # What was imported lives for good. Searching it for garbage at exit is a tenth of a short command.
    gc.freeze()
    # gRPC's core logs ordinary events, such as a peer that went away.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Users' text may hold characters that the terminal's encoding lacks.
    # A pipe gets each line at once, since a command may go on waiting after it.
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    # Typer builds every command at each start, which for the groups that were not named is another tenth.
    for group in cli.registered_groups:
        if group.typer_instance and group.typer_instance.info.name not in sys.argv:
            group.typer_instance.registered_commands.clear()
    try:
        cli()
    except HeadraceError as error:
        sys.exit(f"headrace: {plain(str(error))}")
