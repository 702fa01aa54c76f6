"""`headrace sources`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from headrace.errors import InvalidArgument
from headrace.providers import PROVIDERS
from headrace.records import Refusals, StoredSource
from headrace_cli import options, terminal

cli = typer.Typer(name="sources", help="Set up sources, and see what they refuse.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The source's name.")]


@cli.command()
def put(
    name: Name,
    provider: Annotated[
        str | None, typer.Option(help=f"Who signs its webhooks: {', '.join(PROVIDERS)}, or none.")
    ] = None,
    secret_file: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE|-",
            help="Holds the secret; - reads standard input, or asks on a terminal. Give two during a rotation.",
            readable=False,
        ),
    ] = None,
    secret_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="The variable that holds the secret, on intake.")
    ] = None,
    retention: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How long its events are kept.")
    ] = None,
    public: Annotated[
        bool | None, typer.Option("--public/--no-public", help="Take unsigned webhooks without a token.")
    ] = None,
    correlate: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Where its events have their correlation key, such as order.id."),
    ] = None,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Create a source, or change what is given and keep the rest."""
    options.check_not_empty(provider=provider, secret_env=secret_env)
    period = options.duration(retention, "--retention")
    with options.connect(address) as client:
        source = client.sources.put(
            name,
            provider="" if provider and provider.strip().lower() == "none" else provider,
            secrets=[_secret(file) for file in secret_file] if secret_file else None,
            secret_env=secret_env,
            retention=period,
            public=public,
            correlate=correlate,
        )
    _show(source, address, as_json)


@cli.command()
def get(name: Name, address: options.Address = None, as_json: options.Json = False) -> None:
    """Show one source, and its refusals by cause."""
    with options.connect(address) as client:
        _show(client.sources.get(name), address, as_json)


@cli.command("list")
def list_(address: options.Address = None, as_json: options.Json = False) -> None:
    """List sources, with their refusals."""
    with options.connect(address) as client:
        sources, unknown = list(client.sources.list()), client.sources.unknown_refusals()
    if as_json:
        terminal.print_json(sources)
    elif sources:
        rows = [
            (
                s.name,
                s.provider or ("none (public)" if s.public else "none"),
                (s.secret_count or "MISSING") if s.provider else "-",
                _retention(s),
                terminal.shortened(", ".join(s.deployments), 80) or "-",
                _counts(s.refusals),
            )
            for s in sources
        ]
        terminal.print_table([("NAME", "PROVIDER", "SECRETS", "RETENTION", "DEPLOYMENTS", "REFUSED"), *rows])
    else:
        print("There are no sources.")
    if unknown:
        last = terminal.when(max(refused.last_at for refused in unknown.values()))
        line = f"Refused for names that are no source's: {_counts(unknown)}; the last at {last}."
        (terminal.aside if as_json else print)(line)
    for source in sources:
        _warn_of_missing_secret(source, address)


def _secret(file: Path) -> str:
    """No error shows the file's name, in case it is the secret itself."""
    try:
        if file != Path("-"):
            text = file.read_bytes().decode("utf-8-sig")
        elif sys.stdin.isatty():
            text = typer.prompt("Secret", hide_input=True, err=True)
        else:
            text = sys.stdin.buffer.read().decode("utf-8-sig")
    except OSError as error:
        raise InvalidArgument(
            f"cannot read --secret-file ({error.strerror}); give a file's path, or -"
        ) from None
    except UnicodeDecodeError:
        raise InvalidArgument("--secret-file is not UTF-8 text; save it as UTF-8") from None
    # As intake does with secret_env.
    secret = text.strip()
    if not secret:
        raise InvalidArgument("--secret-file is empty; put the secret in it")
    # Stored as it is, it would make every signature wrong, and could not be read back to see why.
    if not secret.isprintable():
        raise InvalidArgument(
            "--secret-file has several lines or invisible characters; put only the secret in it, as UTF-8"
        )
    return secret


def _show(source: StoredSource, address: str | None, as_json: bool) -> None:
    if as_json:
        terminal.print_json(source)
    else:
        origin = f"from {source.secret_env}" if source.secret_env else "stored"
        secrets = f"{source.secret_count}, {origin}" if source.secret_count else "MISSING"
        terminal.print_facts(
            [
                ("Source", source.name),
                ("Provider", source.provider or "none"),
                ("Secrets", source.provider and secrets),
                ("Public", source.public and not source.provider and "yes: its webhooks need no token"),
                ("Retention", _retention(source)),
                ("Correlate", source.correlate),
                ("Deployments", terminal.shortened(", ".join(source.deployments), 2000) or "none"),
                ("URL", source.url),
                ("Created", terminal.when(source.created_at)),
                *(
                    ("Refused", f"{refused.count:,} {cause}, the last at {terminal.when(refused.last_at)}")
                    for cause, refused in source.refusals.items()
                ),
            ]
        )
    _warn_of_missing_secret(source, address)


def _warn_of_missing_secret(source: StoredSource, address: str | None) -> None:
    if source.provider and not source.secret_count:
        put = options.command("sources", "put", source.name, "--secret-file", "-", address=address)
        advice = f"Set {source.secret_env} on intake, or run" if source.secret_env else "Run"
        terminal.aside(f"Source {source.name} has no secret, so it refuses every delivery. {advice}: {put}")


def _retention(source: StoredSource) -> str:
    return terminal.span(source.retention) if source.retention else "default"


def _counts(refusals: dict[str, Refusals]) -> str:
    return ", ".join(f"{refused.count:,} {cause}" for cause, refused in refusals.items())
