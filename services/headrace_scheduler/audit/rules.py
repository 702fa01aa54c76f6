"""What must hold of each execution. A rule yields a sentence for each thing that is wrong."""

from collections.abc import Callable, Iterator

from headrace_lifecycle import signals, standing
from headrace_lifecycle.tickets import OWN, has_passed
from headrace_lifecycle.tree import ForEach, Repeat, loops_around
from headrace_scheduler.audit.dossiers import Dossier, Numbers, Page
from headrace_scheduler.audit.findings import Problem

Said = Iterator[str]


def problems_of(page: Page) -> Iterator[Problem]:
    for one in page.dossiers.values():
        for name, rule in _RULES.items():
            yield from (Problem(name, one.id, message) for message in rule(one, page))


def _state(one: Dossier, _: Page) -> Said:
    state = one.state
    if (status := standing.status_of(state)) is not state.status:
        yield f"its state says {state.status}, but what is open in it makes it {status}"
    if state.reason is not None and (state.tasks or state.tickets):
        yield "it has ended, but still has open tasks or tickets"
    for task in state.tasks.values():
        if task.step not in one.record.workflow.steps:
            yield f"task {task.number} is of step {task.step}, which its workflow lacks"
        if [task.queued_at, task.claim, task.due_at, task.suspension, task.child].count(None) != 4:
            yield f"task {task.number} does not wait for exactly one thing"


def _columns(one: Dossier, _: Page) -> Said:
    state = one.state
    expected = {
        "status": state.status,
        "reason": state.reason,
        "version": state.version,
        "build": state.build,
        "failed_step": state.failed_step,
        "result_task": state.output_task,
        "ended_at": None if state.reason is None else state.since,
    }
    expected["parent_id" if state.cleanup is None else "cleans_up"] = state.parent
    for name, value in expected.items():
        if one.columns[name] != value:
            yield f"its column {name} holds {one.columns[name]}, and its state says {value}"


def _jobs(one: Dossier, page: Page) -> Said:
    for row in one.standing.jobs:
        if row not in page.jobs:
            yield f"it has no job in the queue {row[1]}, so no worker will be given its task"


def _timers(one: Dossier, page: Page) -> Said:
    for worker, due_at in one.standing.timers.items():
        which = f"timer for the lease of {worker}" if worker else "timer"
        if (stored := page.timers.get((one.id, worker))) is None:
            yield f"it has no {which}, so nothing will wake it"
        # An early one only costs a look.
        elif stored > due_at:
            yield f"its {which} is {(stored - due_at) / 1e6:,.3f}s late"


def _listeners(one: Dossier, page: Page) -> Said:
    if not page.listeners.issuperset(one.standing.listeners):
        yield "a step waits for an event and has no listener, so it will not hear of one"


def _tickets(one: Dossier, page: Page) -> Said:
    admitted = {signal.serial for signal in one.signals if isinstance(signal, signals.Admitted)}
    for id, ticket in one.tickets.items():
        gate, has_slot = id.partition(" ")[0], ticket.admitted or ticket.serial in admitted
        if has_slot and id in page.line:
            yield f"it was admitted at {gate}, and is still in the line"
        elif not has_slot and id not in page.line:
            yield f"it waits at {gate}, and is not in the line"
    for task in one.state.tasks.values():
        if (task.claim or task.child) and not all(has_passed(one.state, n) for n in (OWN, task.number)):
            yield f"task {task.number} runs without having passed a limit"


def _signals(one: Dossier, _: Page) -> Said:
    state, pending = one.state, one.signals
    if None in pending:
        yield "a signal for it cannot be read"
    undoing = state.reason is None and any(halt.due_at is None for halt in state.halts)
    if undoing and not any(isinstance(signal, signals.NextUndo) for signal in pending):
        yield "it waits to be told what to undo next, and no signal is on its way"


def _history(one: Dossier, page: Page) -> Said:
    state, count = one.state, one.state.history_count
    if one.history != Numbers(count, 1, count):
        yield f"its status changed {count:,} times, and its history has {_spelt(one.history)}"
        return
    status, at = page.changes[one.id, count] if count else (one.columns["first_status"], state.since)
    if (status, at) != (state.status, state.since):
        yield f"its history ends with {status} at {at}, and it has been {state.status} since {state.since}"


def _tasks(one: Dossier, page: Page) -> Said:
    state, closed = one.state, one.tasks
    count, still_open = state.task_count, len(state.tasks)
    if closed.rows + still_open != count or closed.lowest < 1 or closed.highest > count:
        yield f"it has had {count:,} tasks, {still_open:,} are open, and the rest have {_spelt(closed)}"
    for number in state.tasks:
        if (one.id, number) in page.closed:
            yield f"task {number} is both open and closed"
    for name, first in one.repeated:
        if state.counts(name, first) and _turns_are_told_apart(one, name):
            yield f"step {name} has more than one result, the first in task {first}"


def _turns_are_told_apart(one: Dossier, name: str) -> bool:
    """A closed task names its items and its innermost iteration. An undo step's turns have no name."""
    if (step := one.record.workflow.steps.get(name)) is None:
        return False
    others = [loop for loop in loops_around(step) if not isinstance(loop, ForEach)]
    return not others or (len(others) == 1 and isinstance(others[0], Repeat))


def _inputs(one: Dossier, page: Page) -> Said:
    if one.state.reason is None and one.columns["event_id"] not in page.events:
        yield f"it is live, and its event {one.columns['event_id']} is gone"
    for number in sorted(one.attachments):
        if (one.id, number) not in page.attachments:
            yield f"an open task needs attachment {number}, which is gone"
    if one.undoables != Numbers(count := one.state.undo_count, 1, count):
        yield f"it finished {count:,} steps that can be undone, and they have {_spelt(one.undoables)}"


def _family(one: Dossier, page: Page) -> Said:
    state, pending = one.state, one.signals
    # Retention takes a family in parts. Only these two are sure to outlast it.
    for name, role in (("root_id", "stems from"), ("cleans_up", "cleans up after")):
        if (elder := one.columns[name]) and elder not in page.elders:
            yield f"the execution that it {role}, {elder}, is gone"
    told = {signal.task for signal in pending if isinstance(signal, signals.ChildEnded)}
    for task in state.tasks.values():
        if task.child and task.child.id not in page.live_children and task.number not in told:
            yield f"task {task.number} waits for the child {task.child.id}, which has ended or is gone"
    # A child that an operator has retried runs on by itself.
    if state.reason is None and (id := one.columns["parent_id"]) and not one.endings:
        if id not in page.parents:
            yield f"its parent {id} is gone"
        elif (parent := page.parents[id]) and not any(isinstance(s, signals.ParentEnded) for s in pending):
            waiting = parent.state.tasks.get(state.parent_task)
            if not (waiting and waiting.child and waiting.child.id == one.id):
                yield f"its parent {id} no longer waits for it, and it was not told"


def _spelt(numbers: Numbers) -> str:
    if not numbers.rows:
        return "no rows"
    return f"{numbers.rows:,} of the rows from {numbers.lowest:,} to {numbers.highest:,}"


_RULES: dict[str, Callable[[Dossier, Page], Said]] = {
    "state": _state,
    "columns": _columns,
    "jobs": _jobs,
    "timers": _timers,
    "listeners": _listeners,
    "tickets": _tickets,
    "signals": _signals,
    "history": _history,
    "tasks": _tasks,
    "inputs": _inputs,
    "family": _family,
}
