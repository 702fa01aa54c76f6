import pytest
from sqlalchemy import bindparam, select

from headrace import Concurrency, Rate, Source, TerminalError, Workflow
from headrace_store import expiry
from headrace_store.database import Query
from headrace_store.tables import executions
from tests.harness.stack import eventually
from tests.harness.stored import tables_in_use
from tests.steps.driving import ONCE, Run, flow, last


def refuse(ctx):
    raise TerminalError("no stock")


def linger(ctx):
    if ctx.resumed is None:
        ctx.pause("3650d")
    return [ctx.event.json(), ctx.outputs["first"]]


def test_a_live_execution_keeps_its_children_and_then_they_go_with_it(clocked):
    parent = Workflow("parent")
    parent.child("kid", name="first")
    parent.step(linger)
    clocked.register(flow(last, name="kid"))
    run, count = Run(clocked, parent), clocked.client.executions.count

    clocked.advance("200d")
    clocked.client.executions.resume(run.id)
    clocked.advance("89d")
    assert count() == 2

    clocked.advance("2d")
    assert tables_in_use(clocked) == set()


@pytest.mark.parametrize("origin_succeeds", [False, True])
def test_a_live_cleanup_keeps_its_origin_and_their_event(clocked, origin_succeeds):
    workflow = Workflow("flow")
    workflow.step(last, name="first")
    workflow.step(refuse)
    workflow.on_failure(linger)
    run, executions = Run(clocked, workflow, "body"), clocked.client.executions
    cleanup = run.get().cleanup_id
    if origin_succeeds:
        clocked.stub(workflow, "refuse", last)
        executions.retry(run.id)

    clocked.advance("200d")
    executions.resume(cleanup)

    assert run.status == ("SUCCEEDED" if origin_succeeds else "FAILED")
    assert executions.get(cleanup).output == ["body", "last"]


def test_a_family_larger_than_a_batch_leaves_no_row_in_any_table(clocked):
    paid = Source("paid", correlate="id")
    kid = Workflow("kid", concurrency=Concurrency(50), key="id", cancel_on=paid)
    kid.step(lambda ctx: ctx.log("hello"), name="greet", rate=Rate(1000, per="1h"))
    kid.step(lambda ctx: refuse(ctx) if ctx.event.json() % 100 == 99 else None, name="check")
    kid.undo("greet")(last)
    parent = Workflow("parent")
    parent.step(lambda ctx: list(range(230)) if ctx.resumed else ctx.wait_for(paid, 7), name="rows")
    with parent.for_each("rows", max_failures=2):
        parent.child("kid", retry=ONCE)
    with parent.for_each("rows", concurrency=1):
        parent.step(lambda ctx: 1 / (2 - ctx.item), name="divide", retry=ONCE)
    parent.undo("divide")(last)
    clocked.register(kid)
    run = Run(clocked, parent)
    clocked.client.deliver("paid", {"id": 7})
    assert run.get().failed_step == "divide" and clocked.client.executions.count() == 234
    assert tables_in_use(clocked) >= {"parts", "undoables", "attachments", "log_lines", "gates", "stirs"}
    everyone = expiry.count_ended(clocked._rig.db, 2**62)
    assert clocked._submit(everyone).result() == 234

    clocked.advance("91d")

    assert tables_in_use(clocked) == set()


@pytest.mark.parametrize("engine", ["postgres"])
async def test_a_cleanup_that_is_being_retried_keeps_the_child_whose_outputs_it_reads(stack):
    kid, parent = flow(refuse, name="kid"), Workflow("parent")
    kid.on_failure(refuse, name="tell")
    parent.child("kid", retry=ONCE)
    await stack.add_worker(kid, parent)
    client, db = stack.client.executions, stack.db
    await stack.client.deliver("parent", None)

    async def all_failed():
        return await client.count(status="FAILED") == 3

    await eventually(all_failed, "three failures")
    [cleanup] = [one.id async for one in client.list(deployment="kid") if one.cleans_up]
    lock = Query(select(executions.c.id).where(executions.c.id == bindparam("id")).with_for_update())

    async with db.transaction() as retry:
        await retry.fetch(lock, id=cleanup)
        await expiry.collect_executions(db, 2**62, 10)
        assert await client.count() == 3

    assert (await expiry.collect_executions(db, 2**62, 10)).collected == 3
