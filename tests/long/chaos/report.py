"""What a run prints at its end."""

from collections import Counter

from tests.long.chaos import limits

_EXAMPLES = 5


def _listed(counter):
    return ", ".join(f"{count:,} {name}" for name, count in counter.most_common()) or "none"


def describe(evidence, faults):
    """What the run reached. A rule that held says little unless its case came up."""
    executions = evidence.executions.values()
    recorded = {task.result for execution in executions for task in execution.completed}
    calls = [call for calls in evidence.calls.values() for call in calls]
    lines = {
        "Faults planned": _listed(Counter(fault.kind for fault in faults)),
        "Deliveries acknowledged": f"{sum(bool(each.receipts) for each in evidence.deliveries.values()):,}",
        "Executions": _listed(Counter(execution.reason or "live" for execution in executions)),
        "Collected by retention": f"{sum(bool(execution.collected_at) for execution in executions):,}",
        "Tasks": _listed(Counter(task.status for execution in executions for task in execution.tasks)),
        "Runs of steps": f"{len(evidence.runs):,}",
        "Results that were not recorded": (
            f"{sum(run.returned and id not in recorded for id, run in evidence.runs.items()):,}"
        ),
        "Actions and hook calls": _listed(Counter(call.answer for call in calls)),
        "Operations": _listed(Counter(evidence.operations_begun.values())),
        "Runs of headrace check": len(evidence.audits),
        "Spells certainly switched off": len(evidence.times_off),
        **{f"Peak at {name}": f"{peak} of {size}" for name, (size, peak) in limits.peaks(evidence).items()},
    }
    print()
    for name, value in lines.items():
        print(f"{name:<34}{value}")
    print()


def judge(breaches):
    for name, lines in breaches.items():
        print(f"{'BROKEN' if lines else 'held':<8}{name}" + f" ({len(lines):,})" * bool(lines))
        for line in lines[:_EXAMPLES]:
            print(f"          {line}")
