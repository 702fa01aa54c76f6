"""How each execution must end, given its script and what its callers were told."""

from tests.long.chaos.workflows import ITEMS

_STEPS = {
    "plain": ["first", "in_thread"],
    "slow": ["long", "last"],
    "flaky": ["stumble", "last"],
    "delayed": ["first", "last"],
    "approval": ["ask", "last"],
    "invoice": ["wait"],
    "held": ["first"],
    "fan": ["first", "beside", *["item"] * ITEMS, "last"],
    "parent": ["offspring", "last"],
    "saga": ["book", "pay"],
    "narrow_step": ["first"],
    "narrow_flow": ["first", "last"],
    "metered": ["first"],
    "steered": ["first", "middle", "last"],
}
OFFSHOOTS = {"parent": [["first"]], "saga": [["refund", "unbook", "tell"]]}
"""The steps of each child or cleanup, in order."""

_AFTER = {
    ("approval", "cancel"): "CANCELLED_BY_HOOK",
    ("steered", "cancel"): "CANCELLED_BY_OPERATOR",
    ("steered", "fail"): "FORCED",
}


def _reason(source, verbs):
    return "STEP_FAILED" if source == "saga" else _AFTER.get((source, verbs[-1] if verbs else ""), "FINISHED")


def possible_verbs(execution, calls):
    """Each list of the calls that may have taken effect.

    A call whose answer was lost can be repeated after its execution was collected, and then tells nothing.
    """
    lists = [[]]
    for call in calls:
        if call.answer == "done":
            lists = [[*verbs, call.verb] for verbs in lists]
        elif call.answer == "not found" and execution.gone_by(call.answered_at):
            lists += [[*verbs, call.verb] for verbs in lists]
    return lists


def reasons(source, execution, calls):
    if source == "held":
        return {"FINISHED", "DISCARDED"}
    return {_reason(source, verbs) for verbs in possible_verbs(execution, calls)}


def steps(source, execution):
    """Those that must have a result, or None if it was cut short."""
    return _STEPS[source] if execution.reason in ("FINISHED", "STEP_FAILED") else None
