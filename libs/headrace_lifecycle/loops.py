"""Opening and closing the turns of a for_each and of a repeat."""

from msgspec.structs import replace

from headrace.arrangement import MOST_ITEMS_AT_ONCE
from headrace_lifecycle import scopes
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import Gathered, Part
from headrace_lifecycle.moves import Move, Stuck, in_words
from headrace_lifecycle.progress import At, Items, Output, Result, Scope
from headrace_lifecycle.tree import ForEach, Repeat


def open_items(decision: Decision, loop: ForEach, at: At, direct: bool) -> list[Move]:
    """Open as many items as there is room for, or finish if all are done."""
    state, most = decision.state, decision.workflow.bounds.gathered
    items = state.scopes[at].items.get(loop.number) or _count_items(decision, loop, at)
    if items.size > most:
        _keep(decision, loop, at, items)
        message = (
            f"the outputs of for_each({loop.step!r}) come to {items.size:,} bytes after {items.done:,} items, "
            f"and the limit is {most:,}; return less from its steps, or raise HEADRACE_GATHER_LIMIT"
        )
        raise Stuck(loop, at, loop.step, "LimitExceeded", message)
    if items.done == items.total:
        _keep(decision, loop, at, None)
        _gather(decision, loop, at, items)
        return [Move(loop, at, False, False)]
    busy = items.opened - items.done
    # Nested loops would multiply. Each may always have one item open, so none is starved.
    room = max(min(loop.concurrency - busy, MOST_ITEMS_AT_ONCE + 1 - len(state.scopes)), int(not busy))
    indexes = range(items.opened, min(items.opened + room, items.total))
    _keep(decision, loop, at, replace(items, opened=indexes.stop))
    return [open_turn(decision, loop, at, index, direct) for index in indexes]


def close_item(decision: Decision, loop: ForEach, inside: At, failed: bool = False) -> None:
    workflow, state, at = decision.workflow, decision.state, inside[:-2]
    items = state.scopes[at].items[loop.number]
    size = items.size
    for ordinal, output in scopes.outputs_in(workflow, state, inside):
        decision.effects.append(
            Part(items.number, workflow.names[ordinal], inside[-1], scopes.task_of(output))
        )
        size += output.size if isinstance(output, Result) else 0
    del state.scopes[inside]
    _keep(decision, loop, at, replace(items, done=items.done + 1, failed=items.failed + failed, size=size))


def open_turn(decision: Decision, loop: ForEach | Repeat, at: At, turn: int, direct: bool) -> Move:
    inside = (*at, loop.number, turn)
    decision.state.scopes[inside] = Scope()
    return Move(loop.nodes[0], inside, True, direct)


def close_iteration(decision: Decision, loop: Repeat, inside: At, direct: bool) -> Move:
    said = carry_out(decision, inside).get(decision.workflow.steps[loop.step].span.start)
    gist, at, turn = said.gist if isinstance(said, Result) else "null", inside[:-2], inside[-1] + 1
    if gist == "true":
        return Move(loop, at, False, direct)
    # Opened in any case: a retry goes on with it.
    move = open_turn(decision, loop, at, turn, direct)
    if gist not in ("false", "null"):
        message = (
            f"repeat(until={loop.step!r}) needs true or false, and step {loop.step} gave {in_words(gist)}"
        )
        raise Stuck(move.node, move.at, loop.step, "NotABoolean", message)
    if turn % loop.max_iterations == 0:
        message = (
            f"step {loop.step} has not returned true in {turn:,} iterations, "
            f"and its repeat has max_iterations={loop.max_iterations:,}"
        )
        raise Stuck(move.node, move.at, loop.step, "TooManyIterations", message)
    return move


def carry_out(decision: Decision, inside: At) -> dict[int, Output]:
    """Close a turn whose outputs replace those of the turns before. Returns them by ordinal."""
    outputs = dict(scopes.outputs_in(decision.workflow, decision.state, inside))
    for ordinal, output in outputs.items():
        scopes.set_output(decision.workflow, decision.state, inside[:-2], ordinal, output)
    del decision.state.scopes[inside]
    return outputs


def _count_items(decision: Decision, loop: ForEach, at: At) -> Items:
    found, most = scopes.read_by(decision.workflow, decision.state, loop, at), decision.workflow.bounds.items
    if found is None or not isinstance(found.gist, int):
        gave = "did not run" if found is None else f"gave {found.gist}"
        message = f"for_each({loop.step!r}) needs a list, and step {loop.step} {gave}"
        raise Stuck(loop, at, loop.step, "NotAList", message)
    if found.gist > most:
        message = (
            f"for_each({loop.step!r}) was given {found.gist:,} items, and the limit is {most:,}; "
            "make each item a batch, or raise HEADRACE_ITEM_LIMIT"
        )
        raise Stuck(loop, at, loop.step, "LimitExceeded", message)
    return Items(decision.new_serial(), found.task, found.gist)


def _keep(decision: Decision, loop: ForEach, at: At, items: Items | None) -> None:
    scope = decision.state.scopes[at]
    kept = {number: other for number, other in scope.items.items() if number != loop.number}
    if items is not None:
        kept[loop.number] = items
    decision.state.scopes[at] = replace(scope, items=kept)


def _gather(decision: Decision, loop: ForEach, at: At, items: Items) -> None:
    workflow, state = decision.workflow, decision.state
    # Only the sum of the sizes matters, to a for_each around this one. Each place in a list takes a little.
    size = items.size + items.total * len(loop.span)
    for ordinal in loop.span:
        state.task_count += 1
        decision.effects.append(
            Gathered(items.number, workflow.names[ordinal], items.total, state.task_count, decision.now)
        )
        scopes.set_output(workflow, state, at, ordinal, Result(state.task_count, size, items.total))
        size = 0
