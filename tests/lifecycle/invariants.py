"""What must hold of every decision, and of every state, whatever happens."""

from collections import Counter

from headrace import Action, ExecutionStatus, Reason, TaskStatus
from headrace.statuses import TERMINAL
from headrace_lifecycle import standing, tree
from headrace_lifecycle.actions import ALLOWED_FROM
from headrace_lifecycle.children import RejoinParent
from headrace_lifecycle.reconnects import Reconcile
from headrace_lifecycle.waits import waiting_on


def held(state):
    return {task.claim.token for task in state.tasks.values() if task.claim}


def check_decision(world, before, command, decision):
    after, action = world.state, getattr(command, "action", None)
    if before.status in TERMINAL:
        if action in (Action.RETRY, Action.RESTART):
            assert decision.history, "a revival left no trace"
        elif not isinstance(command, RejoinParent):
            assert (after.status, after.reason, decision.history) == (before.status, before.reason, [])
    if decision.history and after.status in (ExecutionStatus.FAILED, ExecutionStatus.CANCELLED):
        is_cleaned_up = after.cleanup_id != before.cleanup_id
        assert not world.not_yet_undone()
        assert after.undone == bool(is_cleaned_up and world.due_for_undoing[-1])
        assert is_cleaned_up == bool(after.ran and (after.undone or world.workflow.on_failure))
    if before.status is ExecutionStatus.HELD and action is None:
        assert after == before
    if action is not None:
        assert before.status in ALLOWED_FROM[action]
    # A claim ends by its own worker's word, or that worker is told to stop.
    if not isinstance(command, Reconcile):
        assert held(before) - held(after) <= {*decision.revoked, getattr(command, "token", None)}
    _check_pause(world, before, command)
    if task := decision.claimed:
        assert after.pause is None or (task.step, task.number, task.delegation) in world.out
        assert before.version is not None or world.switched_on or before.test_ttl is not None
        if decision.follows:
            _check_follows(world, before.claimed(command.token), task)
        world.sent[task.number] = world.view(task)
    for check in (
        _ended_has_nothing_open,
        _live_can_move,
        _limits_hold,
        _timeouts_run,
        _scopes_are_those_in_use,
    ):
        check(world, after)


def _check_pause(world, before, command):
    """Only the attempts that were out in a pool go on, and the others get their time back."""
    after = world.state
    if before.pause is None and after.pause is not None:
        world.out = [
            (task.step, task.number, task.delegation)
            for task in before.tasks.values()
            if task.pool and (task.claim or task.queued_at)
        ]
    elif getattr(command, "action", None) is Action.UNPAUSE:
        for task in before.tasks.values():
            if task.timeout_at is not None and task.number in after.tasks:
                left = after.tasks[task.number].timeout_at - world.now
                assert left == task.timeout_at - before.pause.since


def _timeouts_run(world, state):
    for task in state.tasks.values():
        options = task.options(world.workflow)
        if options.on_timeout == "alert":
            continue
        if task.claim and options.timeout:
            assert (
                standing.timers(state)["worker"]
                <= task.claim.timeout_at
                <= task.claim.since + options.timeout
            )
        if task.pool and options.total_timeout:
            assert (task.suspension.total_left if task.suspension else task.total_timeout_at) is not None


def _check_follows(world, reported, task):
    """The worker makes the next task's inputs from those of the last."""
    had, view = world.sent[reported.number], world.view(task)
    assert view.outputs == had.outputs | {reported.step: world.results[reported.number][0]}
    assert view.errors == {step: errors for step, errors in had.errors.items() if step != reported.step}


def _ended_has_nothing_open(world, state):
    assert (state.status in TERMINAL) == (state.reason is not None)
    assert state.status is not ExecutionStatus.STALLED
    if state.status in (*TERMINAL, ExecutionStatus.HELD):
        assert not (state.tasks or standing.jobs(state) or standing.timers(state) or world.tickets)
    assert world.children == {task.child.id for task in state.tasks.values() if task.child}


def _live_can_move(world, state):
    if state.status not in TERMINAL:
        assert waiting_on(world.workflow, state)
        parked = state.status is ExecutionStatus.HELD or state.pause is not None
        assert parked or standing.timers(state) or world.moves(print)
    for task in state.tasks.values():
        parts = (task.queued_at, task.claim, task.due_at, task.suspension, task.child)
        assert sum(part is not None for part in parts) == 1
        assert not task.blocked or task.options(world.workflow).limits or task.options(world.workflow).child
        assert task.claim is None or "worker" in standing.timers(state)
    assert len({(task.step, task.at) for task in state.tasks.values()}) == len(state.tasks)


def _limits_hold(world, state):
    assert set(world.tickets) == {ticket.serial for tickets in state.tickets.values() for ticket in tickets}
    assert set(state.tickets) <= {0, *state.tasks}
    if state.test_ttl is not None:
        assert not world.joined
        return
    for task in state.tasks.values():
        if task.claim or task.child:
            for holder, limits in (
                (0, world.workflow.limits),
                (task.number, task.options(world.workflow).limits),
            ):
                slots = [ticket.serial in world.slots for ticket in state.tickets.get(holder, ())]
                assert slots == [True for limit in limits if not limit.per]


def _scopes_are_those_in_use(world, state):
    """So the state cannot grow with the turns that are over."""
    if state.version is None:
        assert not (state.scopes or state.halts)
        return
    places = [place.at for place in (*state.tasks.values(), *state.unfinished, *state.halts)]
    assert set(state.scopes) == {(), *(at[:end] for at in places for end in range(0, len(at) + 1, 2))}
    turns = Counter(at[:-1] for at in state.scopes if at)
    for (*at, number), count in turns.items():
        loop = world.workflow.nodes[number]
        assert count <= getattr(loop, "concurrency", 1)
        if isinstance(loop, tree.ForEach):
            items = state.scopes[tuple(at)].items[number]
            assert count == items.opened - items.done and items.failed <= loop.max_failures
    if state.reason is Reason.FINISHED:
        assert list(state.scopes) == [()]
        assert not (places or state.scopes[()].joins or state.scopes[()].items)


def check_record(world):
    """Of all that was appended so far."""
    state = world.state
    numbers = [closed.task.number for closed in world.closed] + [*state.tasks, *world.gathered]
    assert sorted(numbers) == list(range(1, state.task_count + 1))
    assert not {closed.status for closed in world.closed} & {TaskStatus.SCHEDULED, TaskStatus.IN_PROGRESS}
    results = Counter(
        (closed.task.step, closed.task.at)
        for closed in world.closed
        if closed.output is not None
        # An error may come with an output too.
        and (closed.error is None or closed.status is TaskStatus.COMPLETED_WITH_ERRORS)
        and state.counts(closed.task.step, closed.task.number)
        # A skip ahead of time belongs to no turn yet.
        and (
            closed.status is not TaskStatus.SKIPPED
            or not tree.loops_around(world.workflow.steps[closed.task.step])
        )
    )
    assert set(results.values()) <= {1}
    assert not any((task.step, task.at) in results for task in state.tasks.values())
    assert [change.number for change in world.history] == list(range(1, state.history_count + 1))
    assert not world.history or world.history[-1].status is state.status
    assert all(change.cause and change.actor for change in world.history)
    if state.reason is Reason.FINISHED and world.parent is None:
        steps = {closed.task.number: closed.task.step for closed in world.closed} | world.gathered
        assert state.counts(steps[state.output_task], state.output_task)
