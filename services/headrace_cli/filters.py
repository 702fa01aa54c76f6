"""The flags that select executions or events, declared once for every command that takes them."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from headrace_cli.options import pasted, time_ago, words

Filter = dict[str, Any]


def _executions(
    deployment: Annotated[str | None, typer.Option(help="Of this deployment.")] = None,
    ids: Annotated[list[str] | None, typer.Option("--id", help="With this id; several may be given.")] = None,
    status: Annotated[list[str] | None, typer.Option(help="With this status; several may be given.")] = None,
    reason: Annotated[list[str] | None, typer.Option(help="Ended for this reason.")] = None,
    workflow_status: Annotated[list[str] | None, typer.Option(help="With this workflow status.")] = None,
    since: Annotated[
        str | None, typer.Option(help="Created since a time, or a while ago, such as 2h.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="Created before a time, or a while ago.")] = None,
    key: Annotated[str | None, typer.Option(help="Delivered with this key.")] = None,
    failed_step: Annotated[str | None, typer.Option(help="Failed by this step.")] = None,
    version: Annotated[str | None, typer.Option(help="Pinned to this version.")] = None,
    build: Annotated[str | None, typer.Option(help="Run by a worker of this build.")] = None,
    test: Annotated[bool | None, typer.Option("--test/--no-test", help="Only test runs, or none.")] = None,
    parent: Annotated[str | None, typer.Option(metavar="ID", help="Children of this execution.")] = None,
    cleanups: Annotated[
        bool | None,
        typer.Option("--cleanups/--no-cleanups", help="Only those that clean up after another, or none."),
    ] = None,
) -> Filter:
    return {
        "deployment": deployment,
        "ids": [pasted(id) for id in words(ids) or ()] or None,
        "status": words(status),
        "reason": words(reason),
        "workflow_status": words(workflow_status),
        "since": time_ago(since, "--since"),
        "until": time_ago(until, "--until"),
        "key": key,
        "failed_step": failed_step,
        "version": version,
        "build": build,
        "is_test": test,
        "parent": parent and pasted(parent),
        "cleanups": cleanups,
    }


def _events(
    source: Annotated[str | None, typer.Option(help="Of this source.")] = None,
    ids: Annotated[list[str] | None, typer.Option("--id", help="With this id; several may be given.")] = None,
    type: Annotated[str | None, typer.Option(help="Of exactly this type.")] = None,
    key: Annotated[str | None, typer.Option(help="With this key.")] = None,
    correlation_key: Annotated[
        str | None, typer.Option(help="With this correlation key; it needs --source.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="Received since a time, or a while ago, such as 2h.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="Received before a time, or a while ago.")] = None,
    unmatched: Annotated[
        bool | None,
        typer.Option(
            "--unmatched/--no-unmatched",
            help="Only those that no deployment took on arrival, or none of them.",
        ),
    ] = None,
) -> Filter:
    return {
        "source": source,
        "ids": [pasted(id) for id in words(ids) or ()] or None,
        "type": type,
        "key": key,
        "since": time_ago(since, "--since"),
        "until": time_ago(until, "--until"),
        "unmatched": unmatched,
        "correlation_key": correlation_key,
    }


def _with_flags(read: Callable[..., Filter], command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `filter` parameter with the flags, less those that it declares itself."""
    own = {name: given for name, given in inspect.signature(command).parameters.items() if name != "filter"}
    flags = {name: flag for name, flag in inspect.signature(read).parameters.items() if name not in own}

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        command(filter=read(**{name: given.pop(name) for name in flags}), **given)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (flags | own).values()]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


filtered = functools.partial(_with_flags, _executions)
filtered_events = functools.partial(_with_flags, _events)
