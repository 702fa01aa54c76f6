"""A little of everything that the engine does."""

from datetime import timedelta

from headrace import Concurrency, Cron, Rate, Retry, Source, TerminalError, Workflow

PAID, STOP = Source("paid", correlate="id"), Source("stop", correlate="id")


def workflows():
    child = Workflow("child")
    child.step(lambda ctx: ctx.event.json(), name="echo")
    nightly = Workflow("nightly", schedule=Cron("0 0 1 * *"))
    nightly.step(lambda ctx: None, name="tick")
    flow = Workflow(
        "flow", key="id", cancel_on=STOP, timeout="30d", concurrency=Concurrency(2), rate=Rate(100, per="1s")
    )

    @flow.step(concurrency=Concurrency(1), retry=Retry(attempts=2, delay="1s"))
    async def items(ctx):
        ctx.log.info("begun")
        if ctx.attempt == 1 and ctx.event.json()["then"] == "fail":
            raise RuntimeError("once")
        return [1, 2, 3]

    flow.undo("items", name="undo")(lambda ctx: ctx.outputs["items"])
    with flow.for_each("items", concurrency=2):
        flow.step(lambda ctx: ctx.item, name="item")
        flow.child("child", input="item")
    with flow.parallel():
        flow.step(lambda ctx: "x" * 20_000, name="large")
        flow.step(lambda ctx: ctx.state or ctx.rerun(1, "again"), name="twice")
    with flow.repeat(until="done"):
        flow.step(lambda ctx: bool(ctx.outputs["large"]), name="done")
    flow.step(lambda ctx: ctx.event.json()["then"], name="then")
    with flow.switch("then") as on:
        with on.case("wait"):
            flow.step(lambda ctx: ctx.resumed.json() if ctx.resumed else ctx.wait_for(PAID, 1), name="wait")
        with on.case("pause"):
            flow.step(lambda ctx: ctx.resumed.json() if ctx.resumed else ctx.pause("1d"), name="pause")
        with on.case("fail"):
            flow.step(fail)
    chooser = Workflow("chooser")
    chooser.step(lambda ctx: ctx.delegate("x" * 300_000, pool="gpu", concurrency=Concurrency(1)), name="pool")
    chooser.step(lambda ctx: ctx.delegate({"then": 0}, child="stuck"), name="child")
    stuck = Workflow("stuck")
    stuck.step(lambda ctx: ctx.pause(), name="pause")
    return flow, child, nightly, chooser, stuck


def fail(ctx):
    raise TerminalError("as asked")


def delegate(clocked):
    client = clocked.client
    [id] = client.deliver("chooser", {}).execution_ids
    clocked.settle()
    assert client.pools.count("gpu") == 1
    [task] = client.pools.poll("gpu")
    clocked.settle()
    assert client.pools.heartbeat(task) and client.pools.complete(task.address)
    for action in ("cancel", "retry", "cancel"):
        clocked.settle()
        getattr(client.executions, action)(id, **{"keep_children": True} if action == "retry" else {})
    clocked.settle()
    client.executions.delete(id)
    client.documents.put("a", 1, only_new=True)
    client.documents.put("a", 2)
    assert list(client.documents.list("a")) == [client.documents.get("a")]
    client.documents.delete("a")
    assert list(client.events.list(source="paid", correlation_key=1))


def run(clocked):
    client = clocked.client
    executions = client.executions
    clocked.register(PAID, STOP, *workflows())

    def send(id, then, **options):
        return client.deliver("flow", {"id": id, "then": then}, key=str(id), **options)

    receipts = [send(id, then) for id, then in enumerate(["pause", "wait", "fail", "pause"])]
    assert send(0, "pause").duplicate
    resumed, paid, failed, stopped = (receipt.execution_ids[0] for receipt in receipts)
    clocked.advance("10s")
    executions.resume(resumed, "yes", request_id="once")
    client.deliver("paid", {"id": 1})
    clocked.advance("10s")
    client.deliver("stop", {"id": 3})
    clocked.advance("10s")
    reasons = [executions.get(id).reason for id in (resumed, paid, failed, stopped)]
    assert reasons == ["FINISHED", "FINISHED", "STEP_FAILED", "CANCELLED_BY_EVENT"]

    delegate(clocked)
    client.deliver("child", 1, at=clocked.now + timedelta(seconds=5))
    client.run("child", 2, test=True)
    # A wait that comes after the ending reads the outcome. One that comes before is told of it.
    client.executions.wait(next(client.executions.list(status="SUCCEEDED")).id)
    client.deployments.switch_off("child")
    held = [client.deliver("child", number).execution_ids[0] for number in range(3)]
    client.deployments.switch_on("child")
    operations = [
        client.deployments.discard("child", ids=held[:1]),
        client.deployments.release("child"),
        client.operations.start("restart", deployment="flow", status="FAILED"),
        client.operations.start("cancel", deployment="flow"),
        client.operations.replay(source="paid"),
    ]
    clocked.advance("10s")
    assert {client.operations.get(operation.id).status for operation in operations} == {"DONE"}
    client.events.replay(receipts[0].event_id)
    clocked.advance("32d")
    clocked.stop_workers()
    return resumed
