"""Logs, watching and filters."""

import grpc
import pytest

from headrace import InvalidArgument, NotFound, TerminalError
from headrace.v1 import executions_pb2 as pb
from headrace.v1 import statuses_pb2
from headrace.v1.executions_pb2_grpc import ExecutionServiceStub
from headrace.v1.workers_pb2 import LogEntry
from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually
from tests.steps.driving import Run, approve, every, flow, last, named


def test_lines_are_stored_with_their_level_task_and_time(clocked):
    def chatty(ctx):
        if ctx.attempt == 1:
            ctx.log.error("lost %d of %s", 3, "them")
            raise OSError
        ctx.log.debug("100%")
        ctx.log.info({"a": 1})
        ctx.log.warning("")

    async def after(ctx):
        ctx.log("bye")

    began = clocked.now
    run = Run(clocked, flow(chatty, after, retry=every("1h", 2)))
    clocked.advance("1h")

    assert [(line.step, line.task, line.attempt, line.at, line.level, line.text) for line in run.logs] == [
        ("chatty", 1, 1, began, "ERROR", "lost 3 of them"),
        ("chatty", 2, 2, clocked.now, "DEBUG", "100%"),
        ("chatty", 2, 2, clocked.now, "INFO", "{'a': 1}"),
        ("chatty", 2, 2, clocked.now, "WARNING", ""),
        ("after", 3, 1, clocked.now, "INFO", "bye"),
    ]


def test_awkward_lines_are_kept_and_never_fail_the_step(clocked):
    def awkward(ctx):
        ctx.log("\0 \\u0000 \ud800 \x1b[2J\n'; --")
        ctx.log(b"\xff")
        ctx.log("%d and %d", "one")
        ctx.log("%d left", float("inf"))
        ctx.log("<" + "🙂" * 100_000 + ">")

    run = Run(clocked, flow(awkward))

    *short, long = [line.text for line in run.logs]
    assert run.status == "SUCCEEDED"
    assert short == ["\0 \\u0000 \\ud800 \x1b[2J\n'; --", "b'\\xff'", "%d and %d one", "%d left inf"]
    assert (long[0], long[-1], "characters cut" in long) == ("<", ">", True)
    assert len(long) <= 4000


def test_a_task_keeps_a_thousand_lines_across_its_reruns_and_says_so_once(clocked):
    def flood(ctx):
        for number in range(600):
            ctx.log(ctx.reruns * 600 + number)
        if ctx.reruns < 2:
            ctx.rerun(0)

    run = Run(clocked, flow(flood, named("next", lambda ctx: ctx.log("next"))))

    assert [line.text for line in run.logs] == [
        *map(str, range(1000)),
        "a task keeps 1,000 lines; its later ones are dropped",
        "next",
    ]


async def test_lines_that_are_sent_again_on_a_new_stream_are_stored_once(stack, connect):
    flow = offer("flow", step("only"))
    worker = await connect(flow, name="same")
    [id] = (await stack.client.deliver("flow", None)).execution_ids
    task = await worker.take()
    lines = [LogEntry(token=task.token, number=number, text=str(number)) for number in (1, 2, 3)]
    await worker.say(logs=lines[:2])
    await eventually(lambda: stack.client.executions.logs(id), "the lines of a step that is still running")
    await worker.close()

    worker = await connect(flow, name="same", reconnecting=True, held=[task.token])
    await worker.say(logs=lines)
    await worker.complete(task)

    assert [line.text for line in await stack.client.executions.logs(id)] == ["1", "2", "3"]


def test_watch_gives_each_change_until_the_end_through_the_sdk_and_grpc(clocked):
    run = Run(clocked, flow(approve, named("rest", lambda ctx: ctx.delay("1h")), last))
    with grpc.insecure_channel(clocked.address) as channel:
        stream = ExecutionServiceStub(channel).WatchExecution(pb.WatchExecutionRequest(id=run.id), timeout=60)
        named_by = statuses_pb2.ExecutionStatus.Name
        watches = [
            (execution.status for execution in clocked.client.executions.watch(run.id)),
            (named_by(message.execution.status).removeprefix("EXECUTION_STATUS_") for message in stream),
        ]
        assert [next(watch) for watch in watches] == ["PAUSED", "PAUSED"]
        clocked.post(run.urls[0])
        assert all("DELAYED" in watch for watch in watches)
        clocked.advance("1h")
        assert [list(watch)[-1] for watch in watches] == ["SUCCEEDED", "SUCCEEDED"]

    assert list(clocked.client.executions.watch(run.id)) == [run.get()]


def test_logs_and_watch_of_an_unknown_execution_are_not_found(clocked):
    for id in ("0" * 32, "\0"):
        with pytest.raises(NotFound):
            clocked.client.executions.logs(id)
        with pytest.raises(NotFound):
            next(clocked.client.executions.watch(id))
        with grpc.insecure_channel(clocked.address) as channel, pytest.raises(grpc.RpcError) as refused:
            next(ExecutionServiceStub(channel).WatchExecution(pb.WatchExecutionRequest(id=id), timeout=60))
        assert refused.value.code() == grpc.StatusCode.NOT_FOUND


def test_filters_take_reasons_and_workflow_statuses_in_any_case_and_spelling(clocked):
    def fail(ctx):
        raise TerminalError

    calls = {
        "finished": last,
        "exited": lambda ctx: ctx.exit(),
        "failed": fail,
        "timed out": lambda ctx: ctx.delay("1d"),
        "cancelled": lambda ctx: ctx.cancel(),
        "expired": lambda ctx: ctx.pause("1m"),
        "paused": lambda ctx: ctx.pause(),
    }
    clocked.register(flow(named("call", lambda ctx: calls[ctx.event.key](ctx)), limit="1h"))
    for key in calls:
        clocked.client.deliver("flow", None, key=key)
    clocked.client.deliver("flow", None, key="scheduled", at=clocked.now.replace(year=clocked.now.year + 4))
    clocked.advance("1h")

    def found(**filter):
        keys = {execution.key for execution in clocked.client.executions.list(**filter)}
        assert clocked.client.executions.count(**filter) == len(keys)
        return keys

    assert found(workflow_status="completed") == {"finished", "exited"}
    assert found(workflow_status="FAILED") == found(reason="step_failed") == {"failed"}
    assert found(workflow_status="Timed_Out") == found(reason="TIMED_OUT") == {"timed out"}
    assert found(workflow_status="PAUSED") == {"paused"}
    assert found(workflow_status="RUNNING") == {"scheduled"}
    assert found(status="failed") == {"failed", "timed out"}
    assert found(status="canceled") == found(status="CANCELLED") == {"cancelled", "expired"}
    assert found(workflow_status="TERMINATED") == {"cancelled", "expired"}
    assert found(reason=["EXITED", "canceled_by_step"]) == {"exited", "cancelled"}
    assert found(status="stalled") == found(status="PAUSED", reason="PAUSE_EXPIRED") == set()
    assert found(status=["STALLED", "PAUSED"]) == {"paused"}
    with pytest.raises(InvalidArgument, match="PAUSE_EXPIRED"):
        found(reason="bored")
