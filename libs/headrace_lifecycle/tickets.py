"""Concurrency and rate limits, as an execution sees them.

There is a gate for each limit and key. What must pass one joins its line with a ticket, and has no job
until the ticket is admitted. Giving a ticket up frees its slot: at once, or under a rate a period
after it was used. Which tickets are held follows from the state, so none can leak.
"""

from msgspec import Struct
from msgspec.structs import replace

from headrace.keys import digest
from headrace.priorities import rank_of
from headrace.statuses import ExecutionStatus
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import Joined, Left
from headrace_lifecycle.standing import status_of
from headrace_lifecycle.state import State, Ticket
from headrace_lifecycle.tree import Limit, Workflow

OWN = 0
"""Stands for the execution itself, among the numbers of tasks."""
SHARED = "@/"
"""Starts the name of a gate that belongs to no deployment."""


class Admit(Struct, frozen=True, gc=False):
    serial: int
    deployed: Workflow | None = None
    """The version whose limits admitted it. A rate's size makes sense only with its own period."""

    def apply(self, decision: Decision) -> None:
        state = decision.state
        for holder, held in state.tickets.items():
            # Only the last can be waiting.
            if (ticket := held[-1]).serial == self.serial:
                step = ticket.gate.partition("/")[0]
                limit = self.deployed and limit_of(ticket.gate, self.deployed.limits_of(step))
                ticket = replace(ticket, admitted=True, per=limit.per if limit else ticket.per)
                state.tickets = {**state.tickets, holder: (*held[:-1], ticket)}
                decision.touched.append(holder)
                decision.cause = "its turn came at a limit"
                return


def in_order(limits: list[Limit]) -> tuple[Limit, ...]:
    """The order to pass them in. A slot that all keys share is not held while one key waits."""
    return tuple(sorted(limits, key=lambda limit: not limit.key))


def gate_of(step: str, limit: Limit, state: State) -> str:
    key = state.keys.get(limit.key)
    step = SHARED + limit.shared_as if limit.shared_as else step
    return f"{step}/{'rate' if limit.per else 'concurrency'}/{digest(key) if key else ''}"


def full_name(deployment: str, gate: str) -> str:
    """DEPLOYMENT/STEP/KIND/KEY, by which all executions know it."""
    return gate if gate.startswith(SHARED) else f"{deployment}/{gate}"


def limit_of(gate: str, limits: tuple[Limit, ...]) -> Limit | None:
    """Of a step's or a workflow's limits, the one that a gate is for."""
    return next((limit for limit in limits if bool(limit.per) == (gate.split("/")[-2] == "rate")), None)


def may_start(decision: Decision) -> bool:
    """Line up at the workflow's limits. Starts come here from one queue, which keeps their order."""
    decision.state.blocked = True
    _settle_own(decision)
    return not decision.state.blocked


def settle(decision: Decision, before: State) -> None:
    """Take and give up tickets, so that they fit the new state."""
    state = decision.state
    _settle_own(decision)
    frozen = state.pause is not None or state.blocked
    if frozen != (before.pause is not None or before.blocked) or state.blocked != before.blocked:
        decision.touched += state.tasks
    for number in dict.fromkeys(decision.touched):
        if (task := state.tasks.get(number)) is None:
            if number != OWN and number in state.tickets:
                _fit(decision, number, "", (), False, 0)
            continue
        step = task.options(decision.workflow)
        if task.queued_at is not None and (state.blocked or before.blocked):
            # Time at the workflow's limit is not time in a step's queue.
            timeout_at = None if state.blocked else decision.deadline(step.queue_timeout)
            task = state.tasks[number] = replace(task, queue_timeout_at=timeout_at)
        # A step that has delegated its task gives up its own tickets.
        if not (step.limits or number in state.tickets) or state.test_ttl is not None:
            continue
        if task.claim or task.child:
            _fit(decision, number, task.step, _slots(step.limits), True, 0)
            continue
        stands = state.blocked or state.holds_back(task)
        wanted = () if stands or task.queued_at is None else step.limits
        passed = _fit(decision, number, task.step, wanted, False, task.queued_at or 0) and not stands
        blocked = bool(step.limits) and not passed
        if task.queued_at is not None and step.child is None and task.blocked != blocked:
            state.tasks[number] = replace(task, blocked=blocked)
    if not decision.switched_on and has_only_lined_up(state):
        decision.cause, decision.touched = "the deployment is off", list(state.tasks)
        state.task_count, state.version, state.held = state.void_upto, None, True
        state.tasks, state.scopes = {}, {}
        settle(decision, before)


def has_only_lined_up(state: State) -> bool:
    """It has opened its first tasks, to wait at their limits, and done no more. So it can still be held."""
    return (
        not state.ran
        and bool(state.tickets)
        and state.parent is None
        and 0 < len(state.tasks) == state.task_count - state.void_upto
        and state.pause is None
    )


def has_passed(state: State, holder: int) -> bool:
    return holder not in state.tickets or state.tickets[holder][-1].admitted


def _settle_own(decision: Decision) -> None:
    state, wanted, since = decision.state, decision.workflow.limits, decision.now
    if state.reason is not None or state.test_ttl is not None:
        wanted = ()
    elif state.version is None:
        lined_up = state.blocked or OWN in state.tickets
        wanted, since = (
            wanted if lined_up and status_of(state) is ExecutionStatus.WAITING else (),
            state.since,
        )
    elif state.ran:
        wanted = _slots(wanted)
    waited = not has_passed(state, OWN) or OWN in decision.touched
    state.blocked = not _fit(decision, OWN, "", wanted, state.ran, since)
    if waited and not state.blocked:
        state.admitted_at = decision.now


def _slots(limits: tuple[Limit, ...]) -> tuple[Limit, ...]:
    return tuple(limit for limit in limits if not limit.per)


def _fit(
    decision: Decision, holder: int, step: str, wanted: tuple[Limit, ...], running: bool, since: int
) -> bool:
    """Returns whether the holder has passed all the limits wanted. It waits at one at a time."""
    state = decision.state
    had, kept = state.tickets.get(holder, ()), list[Ticket]()
    gates = {gate_of(step, limit, state): limit for limit in wanted}
    for ticket in had:
        # A task that is queued again, as for a rerun, goes to the back of the line.
        if ticket.gate in gates and (running or not ticket.used):
            kept.append(replace(ticket, used=True) if running and not ticket.used else ticket)
            del gates[ticket.gate]
        else:
            decision.effects.append(Left(ticket, decision.now + (ticket.per if running else 0)))
    if gates and all(ticket.admitted for ticket in kept):
        gate, limit = next(iter(gates.items()))
        kept.append(
            Ticket(gate, decision.new_serial(), rank_of(state.priority, since), limit.per, used=running)
        )
        decision.effects.append(Joined(kept[-1], limit.size, decision.now))
    if (has := tuple(kept)) != had:
        state.tickets = {**state.tickets, holder: has}
        if not has:
            del state.tickets[holder]
    return has_passed(state, holder)
