"""`headrace serve retention --dry-run`. It takes no ports, so it can run beside the service."""

from headrace_cli import terminal
from headrace_cli.serve import database_of
from headrace_retention.service import Retention
from headrace_runtime.settings import Settings


async def dry_run(settings: Settings, as_json: bool) -> None:
    db = database_of(settings)
    await db.open()
    try:
        due = await Retention(settings, db).dry_run()
    finally:
        await db.close()
    if as_json:
        terminal.print_json(due._asdict())
        return
    executions = terminal.counted(due.executions, "execution")
    events = terminal.counted(sum(due.events.values()), "event")
    print(f"A dry run: this would collect {executions} and {events}.")
    if due.events:
        rows = [(name, f"{count:,}", f"{due.events_needed[name]:,}") for name, count in due.events.items()]
        terminal.print_table([("SOURCE", "TO COLLECT", "STILL NEEDED"), *rows])
