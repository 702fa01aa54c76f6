"""`headrace check`. It only reads and takes no ports, so it can run beside the services."""

from pathlib import Path

from headrace.errors import InvalidState
from headrace_cli import terminal
from headrace_cli.serve import database_of
from headrace_runtime.settings import Settings
from headrace_scheduler.audit import Findings, audit
from headrace_store.sqlite import Sqlite


async def check(settings: Settings, data: Path | None, as_json: bool) -> None:
    db = database_of(settings) if data is None else Sqlite(data, read_only=True)
    try:
        await db.open()
        findings = await audit(db, settings)
    finally:
        await db.close()
    if as_json:
        terminal.print_json(findings)
    else:
        _show(findings)
    if total := sum(findings.counts.values()):
        shown = "" if total == len(findings.problems) else f", of which {len(findings.problems):,} are shown"
        raise InvalidState(
            f"the database at {db.where} has {terminal.counted(total, 'problem')}{shown}; "
            "take a backup before you change anything"
        )


def _show(findings: Findings) -> None:
    if findings.problems:
        rows = [(one.rule, one.execution_id or "-", one.message) for one in findings.problems]
        terminal.print_table([("RULE", "EXECUTION", "PROBLEM"), *rows])
    for what in findings.unchecked:
        print(terminal.plain(f"Not checked: {what}."))
    verdict = "" if findings.problems else ", and found nothing wrong"
    print(f"Checked {terminal.counted(findings.executions, 'execution')}{verdict}.")
