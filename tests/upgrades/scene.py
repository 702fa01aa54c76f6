"""Live executions in every kind of wait, and how each must end.

The committed dumps hold this scene as earlier releases stored it, so it may grow but must not change.
Each execution is known by its delivery's key.
"""

import asyncio
import time
from datetime import timedelta

from headrace import Concurrency, Cron, Rate, Retry, Source, TerminalError, Workflow

payments, refunds = Source("payments", correlate="order"), Source("refunds", correlate="order")

waits = Workflow("waits", key="order", cancel_on=refunds, timeout="30d")
waits.step(lambda ctx: 1 << 70, name="first")


@waits.step(retry=Retry(attempts=2, delay="1h"), timeout="2h")
async def wait(ctx):
    match ctx.event.json()["for"]:
        case "delay":
            ctx.delay("1h")
        case "retry" if ctx.attempt == 1:
            raise ConnectionError("not yet")
        case "report" if ctx.attempt == 1:
            await asyncio.Event().wait()
        case "rerun" if not ctx.reruns:
            ctx.rerun("1h", state="kept")
        case "hook" if not ctx.resumed:
            ctx.log.info(ctx.resume_url.removeprefix("http://").partition("/")[2])
            ctx.pause()
        case "expiry" if not ctx.expired:
            ctx.pause("1h", on_expiry="resume")
        case "event" if not ctx.resumed:
            ctx.wait_for(payments, ctx.event.json()["order"])
    return ctx.resumed.json()["says"] if ctx.resumed else ctx.state or ctx.attempt


waits.step(lambda ctx: [ctx.outputs["first"] >> 70, ctx.outputs["wait"]], name="last")

loops = Workflow("loops")
loops.step(lambda ctx: [0, 1, 2, 3], name="items")
with loops.for_each("items", concurrency=2), loops.repeat("enough"):
    loops.step(lambda ctx: ctx.delay("1h") if ctx.item and ctx.iteration else None, name="rest")
    loops.step(lambda ctx: 10 * ctx.item + ctx.iteration, name="turn")
    loops.step(lambda ctx: ctx.iteration == 1, name="enough")
loops.step(lambda ctx: ctx.outputs["turn"], name="turns")

parent = Workflow("parent")
with parent.parallel():
    parent.child("waits")
    parent.step(lambda ctx: "beside", name="other")
parent.step(lambda ctx: [ctx.outputs["waits"], ctx.outputs["other"]], name="both")

trip = Workflow("trip")
trip.step(lambda ctx: "room 12", name="hotel")
trip.step(lambda ctx: ctx.delay("1h") if ctx.event.json()["slow"] else None, name="think")


@trip.undo("hotel")
def give_up(ctx):
    return f"gave up {ctx.outputs['hotel']}" if ctx.reruns else ctx.rerun("1h")


@trip.step
def flight(ctx):
    raise TerminalError("no seats")


narrow = Workflow("narrow", concurrency=Concurrency(1, key="app"))
narrow.step(lambda ctx: ctx.delay("1h"), name="hold")
paced = Workflow("paced")
paced.step(lambda ctx: None, name="call", rate=Rate(1, per="1h"))
idle, off, clock = Workflow("idle"), Workflow("off"), Workflow("clock", schedule=Cron("0 */6 * * *"))
for plain in (idle, off, clock):
    plain.step(lambda ctx: "done", name="only")

_DELIVERIES = {
    "ended": ("waits", {"for": "nothing"}),
    **{kind: ("waits", {"for": kind}) for kind in ("delay", "retry", "rerun", "hook", "expiry")},
    "operator": ("waits", {"for": "hook"}),
    "event": ("waits", {"for": "event", "order": 1}),
    "paid": ("waits", {"for": "event", "order": 2}),
    "refunded": ("waits", {"for": "event", "order": 3}),
    "loops": ("loops", {}),
    "child": ("parent", {"for": "delay"}),
    "child ended": ("parent", {"for": "hook"}),
    "abandoned": ("parent", {"for": "delay"}),
    "undoing": ("trip", {"slow": False}),
    "will undo": ("trip", {"slow": True}),
    "cut short": ("trip", {"slow": True}),
    **{f"slot {n}": ("narrow", {"app": "api"}) for n in (1, 2, 3)},
    **{f"rate {n}": ("paced", {}) for n in (1, 2)},
    "held": ("off", {}),
    "worker": ("idle", {}),
}
OUTPUTS = {
    **{key: [1, 1] for key in ("ended", "delay", "expiry", "scheduled", "test run")},
    **{key: [1, 2] for key in ("retry", "report")},
    "rerun": [1, "kept"],
    **{key: [1, key] for key in ("hook", "operator", "event", "paid")},
    "loops": [1, 11, 21, 31],
    "child": [[1, 1], "beside"],
    "child ended": [[1, "child"], "beside"],
    **dict.fromkeys(("slot 2", "slot 3", "rate 1", "rate 2")),
    **dict.fromkeys(("held", "worker"), "done"),
}
REASONS = {
    **dict.fromkeys(OUTPUTS, "FINISHED"),
    "refunded": "CANCELLED_BY_EVENT",
    **dict.fromkeys(("abandoned", "cut short", "slot 1"), "CANCELLED_BY_OPERATOR"),
    **dict.fromkeys(("undoing", "will undo"), "STEP_FAILED"),
}
_SERVED = (payments, refunds, waits, loops, parent, trip, narrow, paced, off, clock)


def find(headrace, key):
    [execution] = headrace.client.executions.list(key=key, cleanups=False)
    return execution


def fill(headrace, patch):
    """Until `patch` is undone, signals are stored and not applied, as in the moment before a stop."""
    client = headrace.client
    headrace.register(idle)
    headrace.stop_workers()
    headrace.register(*_SERVED)
    client.deployments.switch_off("off")
    for key, (source, body) in _DELIVERIES.items():
        client.deliver(source, body, key=key)
    client.deliver("waits", {"for": "nothing"}, key="scheduled", at=headrace.now + timedelta(hours=1))
    client.deliver("waits", {"for": "delay"}, key="test run", test=True)
    headrace.settle()
    client.executions.pause(find(headrace, "operator").id)
    client.executions.resume(find(headrace, "operator").id, {"says": "operator"})

    async def claim_none(*_):
        return []

    patch.setattr("headrace_scheduler.signalling.Signalling._claim", claim_none)
    [child] = client.executions.list(parent=find(headrace, "child ended").id)
    client.executions.resume(child.id, {"says": "child"})
    client.executions.wait(child.id)
    client.deliver("payments", {"order": 2, "says": "paid"})
    client.deliver("refunds", {"order": 3})
    for key in ("abandoned", "cut short", "slot 1"):
        client.executions.cancel(find(headrace, key).id)
    client.deliver("waits", {"for": "report"}, key="report")
    while (
        "wait" not in find(headrace, "report").steps or find(headrace, "report").steps["wait"].status is None
    ):
        time.sleep(0.01)


def finish(headrace):
    client = headrace.client
    headrace.register(*_SERVED, idle)
    [path] = client.executions.logs(find(headrace, "hook").id)
    headrace.post(f"{headrace.url}/{path.text}", {"says": "hook"})
    client.executions.unpause(find(headrace, "operator").id)
    client.deliver("payments", {"order": 1, "says": "event"})
    client.deployments.switch_on("off")
    client.operations.wait(client.deployments.release("off").id)
    assert client.deliver("waits", {}, key="ended").duplicate
    headrace.advance("6h")

    ended = {key: find(headrace, key) for key in REASONS}
    assert {key: one.reason for key, one in ended.items()} == REASONS
    assert {key: ended[key].output for key in OUTPUTS} == OUTPUTS
    for key in ("undoing", "will undo", "cut short"):
        assert client.executions.get(ended[key].cleanup_id).output == "gave up room 12"
    [child] = client.executions.list(parent=ended["abandoned"].id)
    assert child.reason == "CANCELLED_BY_PARENT"
    assert client.executions.count(deployment="clock", status="SUCCEEDED") == 1
    assert client.executions.count(workflow_status=["RUNNING", "PAUSED"]) == 0
    assert "not yet" in next(iter(client.executions.tasks(ended["retry"].id, status="FAILED"))).error.message
