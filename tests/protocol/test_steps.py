import pytest

from headrace.v1 import workers_pb2 as pb
from headrace_runtime.bus import Bus
from tests.harness.hand_worker import offer, outputs_of, parallel, sequence, step
from tests.harness.stack import eventually


async def take_steps(worker, *steps):
    tasks = {task.step: task for task in [await worker.take() for _ in steps]}
    assert set(tasks) == set(steps)
    return [tasks[name] for name in steps]


async def test_a_task_follows_its_predecessor_only_if_the_worker_keeps_inputs(stack, connect):
    worker = await connect(offer("flow", step("a"), step("b"), step("c")))
    await stack.client.deliver("flow", b"\0\xff")
    a = await worker.take()

    await worker.complete(a, 1, keeps_inputs=True)
    assert worker.tasks, "the acknowledgement overtook the task that follows"
    b = await worker.take()
    await worker.complete(b, 2)
    c = await worker.take()

    assert (a.follows, a.event.body) == ("", b"\0\xff")
    assert (b.follows, b.HasField("event"), outputs_of(b)) == (a.token, False, {})
    assert (c.follows, c.event.body, outputs_of(c)) == ("", b"\0\xff", {"a": 1, "b": 2})


async def test_large_inputs_are_named_and_fetched(stack, connect):
    body, output = b"b" * 300_000, b'"' + b"o" * 300_000 + b'"'
    worker = await connect(offer("flow", step("a"), step("b")))
    await stack.client.deliver("flow", body)
    await worker.report(await worker.take(), output=output)
    task = await worker.take()

    [named] = task.outputs
    assert not task.event.HasField("body") and not named.HasField("data")
    assert (task.event.body_size, named.size) == (len(body), len(output))
    for number, expected in ((0, body), (named.task, output)):
        request = pb.GetInputRequest(execution_id=task.execution_id, task=number)
        assert (await worker.stub.GetInput(request)).data == expected


async def test_nested_blocks_join_before_what_follows_them(stack, connect):
    inner = sequence(step("b"), parallel(step("c"), step("d")), step("e"))
    worker = await connect(offer("flow", parallel(step("a"), inner), step("f")))
    await stack.client.deliver("flow", {})

    async def open_steps():
        return {wait.step for wait in (await stack.client.executions.get(a.execution_id)).waiting_on}

    a, b = await take_steps(worker, "a", "b")
    await worker.complete(b, "B", keeps_inputs=True)
    c, d = await take_steps(worker, "c", "d")
    await worker.complete(d, "D", keeps_inputs=True)
    assert await open_steps() == {"a", "c"}
    await worker.complete(c, "C", keeps_inputs=True)
    [e] = await take_steps(worker, "e")
    await worker.complete(e, "E", keeps_inputs=True)
    assert await open_steps() == {"a"}
    await worker.complete(a, "A", keeps_inputs=True)
    [f] = await take_steps(worker, "f")
    await worker.complete(f, "F")

    assert (e.follows, outputs_of(e)) == ("", {"b": "B", "c": "C", "d": "D"})
    assert (f.follows, outputs_of(f)) == ("", {name: name.upper() for name in "abcde"})
    execution = await stack.client.executions.get(f.execution_id)
    assert (execution.status, execution.output) == ("SUCCEEDED", "F")


async def test_a_failed_branch_revokes_its_sibling_on_another_replica(stack, connect):
    flow = offer("flow", parallel(step("a", attempts=1), step("b"), step("c")), step("d"))
    replica = await stack.add_scheduler()
    near = await connect(flow, concurrency=1)
    await stack.client.deliver("flow", {})
    a = await near.take()
    far = await connect(flow, concurrency=1, address=replica.grpc_address)
    sibling = await far.take()
    await near.say(draining=True)

    await near.fail(a)
    await eventually(lambda: far.revoked == [sibling.token], "the revocation")
    await far.complete(sibling, "late")

    execution = await stack.client.executions.get(a.execution_id)
    assert (execution.status, execution.reason, execution.failed_step) == ("FAILED", "STEP_FAILED", "a")
    statuses = {name: [task.status for task in step.tasks] for name, step in execution.steps.items()}
    assert statuses == {"a": ["FAILED"], "b": ["CANCELED"], "c": ["CANCELED"], "d": []}
    receipt = await stack.client.deliver("flow", {})
    assert [(await far.take()).execution_id] == receipt.execution_ids


@pytest.mark.parametrize("settings", [{"output_limit": 100}])
async def test_an_output_that_is_garbage_fails_its_step_once(stack, connect):
    worker = await connect(offer("flow", step("only")))
    for output, cause in {
        b"": "not JSON",
        b"{oops": "not JSON",
        b'"\xff"': "not JSON",
        b'"' + b"x" * 99 + b'"': "101",
    }.items():
        await stack.client.deliver("flow", {})
        task = await worker.take()

        await worker.report(task, output=output)

        execution = await stack.client.executions.get(task.execution_id)
        assert [task.status for task in execution.steps["only"].tasks] == ["FAILED_WITH_TERMINAL_ERROR"]
        assert cause in execution.error.message


async def test_waiting_for_an_execution_that_has_just_ended_needs_no_poll(stack, connect, monkeypatch):
    monkeypatch.setattr(Bus, "poll_interval", 600)
    worker = await connect(offer("flow", step("only")))
    await stack.client.deliver("flow", {})
    task = await worker.take()
    await worker.complete(task, "done")

    assert (await stack.client.executions.wait(task.execution_id, timeout="10s")).output == "done"
