"""`headrace overview`"""

from collections.abc import Iterator
from typing import Annotated

import typer

from headrace.overview import Overview
from headrace.statuses import ExecutionStatus
from headrace_cli import options, terminal


def overview(
    deployment: Annotated[str | None, typer.Option(metavar="NAME", help="Only this deployment.")] = None,
    period: Annotated[str, typer.Option(metavar="DURATION", help="How far back to count endings.")] = "1h",
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Show how the deployments are doing, and what needs attention."""
    options.check_not_empty(deployment=deployment)
    with options.connect(address) as client:
        views = client.deployments.overview(deployment, period=options.duration(period, "--period"))
    if as_json:
        terminal.print_json(views)
        return
    rows = [
        (
            view.name,
            "on" if view.switched_on else "off",
            view.workers,
            f"{sum(ended.succeeded + ended.failed + ended.cancelled for ended in view.endings):,}",
            ", ".join(f"{count} {status}" for status, count in view.counts.items()) or "-",
        )
        for view in views
    ]
    span = terminal.span(views[0].endings[-1].until - views[0].endings[0].since) if views else period
    terminal.print_table([("NAME", "SWITCH", "WORKERS", f"ENDED IN {span}", "EXECUTIONS"), *rows])
    if troubles := [(view.name, trouble) for view in views for trouble in _troubles(view)]:
        print("\nNeeds attention")
        terminal.print_table(troubles)


def _troubles(view: Overview) -> Iterator[str]:
    if held := view.counts.get(ExecutionStatus.HELD):
        yield f"{held} held since {terminal.when(view.oldest[ExecutionStatus.HELD])}"
    for step, count in view.unoffered.items():
        yield f"{count} waiting for a worker that offers {f'step {step}' if step else 'the workflow'}"
    for pool, count in view.unserved.items():
        yield f"{count} waiting for a worker of pool {pool}"
    for group in view.failures:
        where = f"at step {group.step}" if group.step else f"as {group.reason}"
        yield f"{group.executions} failed {where}" + (f": {group.error}" if group.error else "")
