"""`headrace documents`"""

import sys
from typing import Annotated

import typer

from headrace_cli import options, terminal

cli = typer.Typer(name="documents", help="Keep small named values.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The document's name.")]


@cli.command()
def put(
    name: Name,
    data: Annotated[str, typer.Option(metavar="JSON|@FILE", help="Its content; @- reads standard input.")],
    only_new: Annotated[bool, typer.Option("--only-new", help="Refuse if the name is in use.")] = False,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Store a document, in place of any with its name."""
    with options.connect(address) as client:
        client.documents.put(name, options.body(data), only_new=only_new)
    terminal.print_json({"stored": True}) if as_json else print("Stored.")


@cli.command()
def get(name: Name, address: options.Address = None, as_json: options.Json = False) -> None:
    """Print a document. A pipe gets its very bytes; with --json they are in base64."""
    with options.connect(address) as client:
        document = client.documents.get(name)
    if as_json:
        terminal.print_json(document)
    elif sys.stdout.isatty():
        print(*map(terminal.plain, document.data.decode(errors="backslashreplace").split("\n")), sep="\n")
    else:
        sys.stdout.buffer.write(document.data)


@cli.command("list")
def list_(
    prefix: Annotated[str, typer.Argument(metavar="[PREFIX]", help="What their names start with.")] = "",
    limit: options.Limit = 50,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """List documents, by name."""
    with options.connect(address) as client:
        shown = terminal.first(client.documents.list(prefix), limit)
    if as_json:
        terminal.print_json(shown)
    elif shown:
        rows = [(d.name, terminal.counted(len(d.data), "byte"), terminal.when(d.stored_at)) for d in shown]
        terminal.print_table([("NAME", "SIZE", "STORED"), *rows])
    else:
        print("No documents match.")


@cli.command()
def delete(name: Name, address: options.Address = None, as_json: options.Json = False) -> None:
    """Delete a document."""
    with options.connect(address) as client:
        client.documents.delete(name)
    terminal.print_json({"deleted": True}) if as_json else print("Deleted.")
