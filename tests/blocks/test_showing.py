from collections import Counter

import grpc
import pytest

from headrace import InvalidArgument, InvalidState, NotFound, Retry, TerminalError, Workflow
from headrace.client import reading
from headrace.records import Progress
from headrace.v1 import executions_pb2 as pb
from headrace.v1.executions_pb2_grpc import ExecutionServiceStub
from headrace_scheduler import tallies, views
from headrace_store import lookups

TERMINAL_ERROR = "FAILED_WITH_TERMINAL_ERROR"


def ask(ctx):
    return ctx.resumed.json() if ctx.resumed else ctx.pause()


def refuse(ctx):
    raise TerminalError("no")


def over_body(work, retry=None, **options):
    flow = Workflow("flow")
    flow.step(name="items")(lambda ctx: ctx.event.json())
    with flow.for_each("items", **options):
        flow.step(name="work", retry=retry or Retry())(work)
    return flow


def settled(clocked, body, source="flow", **options):
    [id] = clocked.client.deliver(source, body, **options).execution_ids
    clocked.settle()
    return clocked.client.executions.get(id)


def shape(nodes):
    return [(node.kind, node.step, *shape(node.nodes)) for node in nodes]


def statuses(execution):
    return {name: step.status for name, step in execution.steps.items()}


@pytest.fixture
def stub(clocked):
    with grpc.insecure_channel(clocked.address) as channel:
        yield ExecutionServiceStub(channel)


def test_it_has_its_tree_the_cases_taken_and_the_turn_of_each_task(clocked):
    flow = Workflow("flow")
    flow.step(name="items")(lambda ctx: ["a", "b"])
    with flow.for_each("items"):
        flow.step(name="kind")(lambda ctx: ctx.item)
        with flow.switch("kind") as on:
            with on.case("a", 1), flow.repeat(until="again"):
                flow.step(name="again")(lambda ctx: "again" in ctx.outputs)
            with on.case("z"):
                flow.step(name="never")(refuse)
            with on.default():
                flow.step(name="other")(lambda ctx: 5)
    clocked.register(flow)

    execution = settled(clocked, {})

    cases = [("case", None, ("repeat", "again", ("step", "again")))]
    cases += [("case", None, ("step", name)) for name in ("never", "other")]
    assert shape(execution.arrangement) == [
        ("step", "items"),
        ("for_each", "items", ("step", "kind"), ("switch", "kind", *cases)),
    ]
    found = execution.arrangement[1].nodes[1].nodes
    assert [(case.values, case.taken) for case in found] == [(["a", 1], True), (["z"], False), ([], True)]
    again, never = execution.steps["again"], execution.steps["never"]
    assert [(t.step, t.item, t.iteration) for t in again.tasks] == [("again", (0,), 0), ("again", (0,), 1)]
    assert (again.status, again.output, again.task_counts) == ("SUCCEEDED", [True, None], {"COMPLETED": 2})
    assert (never.status, never.output, never.task_counts) == (None, [None, None], {})


def test_a_restart_forgets_the_case_that_was_taken(clocked):
    flow, answers = Workflow("flow"), [False, True]
    flow.step(name="choose")(lambda ctx: answers.pop())
    with flow.switch("choose") as on:
        for value in (True, False):
            with on.case(value):
                flow.step(name=f"on_{value}".lower())(lambda ctx: 1)
    clocked.register(flow)
    first = settled(clocked, {})

    clocked.client.executions.restart(first.id)
    clocked.settle()

    second = clocked.client.executions.get(first.id)
    assert [case.taken for case in first.arrangement[1].nodes] == [True, False]
    assert [case.taken for case in second.arrangement[1].nodes] == [False, True]
    assert statuses(second) == {"choose": "SUCCEEDED", "on_true": None, "on_false": "SUCCEEDED"}


def test_an_open_for_each_shows_its_progress_and_is_steered_by_item(clocked):
    flow = over_body(lambda ctx: {"ask": ask, "bad": refuse}[ctx.item](ctx), max_failures=1)
    clocked.register(flow)
    executions = clocked.client.executions

    paused = settled(clocked, ["ask", "bad", "ask", "ask"])

    assert paused.arrangement[1].progress == [Progress((), 4, 1, 1)]
    assert sorted(wait.item for wait in paused.waiting_on) == [(0,), (2,), (3,)]
    work = paused.steps["work"]
    assert (work.status, work.output) == ("RUNNING", None)
    assert work.task_counts == {"IN_PROGRESS": 3, TERMINAL_ERROR: 1}
    with pytest.raises(InvalidState, match="in that item"):
        executions.resume(paused.id, item=1)

    answer = executions.skip(paused.id, "work", "skipped", item=2)
    executions.resume(paused.id, "first", item=[0])
    operation = clocked.client.operations.start("resume", item=3, data="last", ids=[paused.id])
    assert clocked.client.operations.wait(operation.id).item == (3,)

    assert answer.arrangement[1].progress == [Progress((), 4, 2, 1)]
    done = executions.wait(paused.id, timeout="30s")
    assert done.output == ["first", None, "skipped", "last"]
    assert (done.steps["work"].status, done.arrangement[1].progress) == ("SUCCEEDED", [])


def test_a_step_in_a_for_each_fails_only_with_the_execution_and_has_no_status_if_cut_short(clocked):
    flow = over_body(lambda ctx: 1, concurrency=1)
    with flow.for_each("items", concurrency=1):
        flow.step(name="first")(lambda ctx: 1)
        flow.step(name="second")(lambda ctx: {"ask": ask, "bad": refuse}[ctx.item](ctx))
    clocked.register(flow)
    before = {"items": "SUCCEEDED", "work": "SUCCEEDED"}

    midway, last, failed = (settled(clocked, body) for body in (["ask", "ask"], ["ask"], ["bad", "ask"]))

    assert statuses(midway) == before | {"first": "RUNNING", "second": "RUNNING"}
    assert statuses(last) == before | {"first": "SUCCEEDED", "second": "RUNNING"}
    assert statuses(failed) == before | {"first": None, "second": "FAILED"}
    assert statuses(clocked.client.executions.cancel(last.id))["second"] is None


def test_an_exit_from_an_item_gives_its_output(clocked):
    clocked.register(over_body(lambda ctx: ctx.exit("found")))

    assert settled(clocked, [1]).output == "found"


@pytest.mark.parametrize("engine", ["sqlite"])
def test_bad_items_steps_and_filters_are_refused_by_name(clocked):
    clocked.register(over_body(ask))
    executions, id = clocked.client.executions, settled(clocked, [1]).id

    for item in (-1, True, "0", b"0", 1.0, [], [0, None], 1 << 32):
        with pytest.raises(InvalidArgument, match="give its index from 0"):
            executions.resume(id, item=item)
    with pytest.raises(InvalidArgument, match="cancel takes no item"):
        clocked.client.operations.start("cancel", item=0, ids=[id])
    for given, message in [
        ({"step": "wrok"}, "no step 'wrok'; the steps are items, work"),
        ({"step": ""}, "the step is empty"),
        ({"status": "RUNNING"}, "not a task status"),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            list(executions.tasks(id, **given))
    with pytest.raises(NotFound):
        list(executions.tasks("0" * 32))
    for given in ({"parent": "flow\0"}, {"parent": ""}, {"cleanups": "no"}):
        with pytest.raises(InvalidArgument, match=next(iter(given))):
            executions.count(**given)


def test_a_family_is_linked_both_ways_and_can_be_filtered(clocked, stub):
    kid, flow = Workflow("kid"), Workflow("flow")
    kid.step(name="double")(lambda ctx: ctx.event.json() * 2)
    flow.step(name="items")(lambda ctx: [1, 2])
    with flow.for_each("items"):
        flow.child("kid")
    flow.step(name="last")(refuse)
    flow.undo("items", name="put_back")(lambda ctx: None)
    clocked.register(kid, flow)
    executions = clocked.client.executions

    parent = settled(clocked, {}, priority=-7)

    children = list(executions.list(parent=parent.id))
    [cleanup] = executions.list(cleanups=True)
    assert {child.id: child.output for child in children} == {
        task.child_id: (task.item[0] + 1) * 2 for task in parent.steps["kid"].tasks
    }
    assert parent.arrangement[1].nodes[0].child == "kid"
    assert (parent.parent_id, parent.cleans_up, parent.cleanup_id) == (None, None, cleanup.id)
    assert (cleanup.parent_id, cleanup.cleans_up) == (None, parent.id)
    assert shape(cleanup.arrangement) == [("undo", None, ("step", "put_back"))]
    assert cleanup.history[0].cause == f"created to clean up after {parent.id}"
    for child in children:
        assert (child.parent_id, child.cleans_up, child.priority) == (parent.id, None, -7)
        assert child.history[0].cause == f"created as a child of {parent.id}"
    assert [executions.count(cleanups=only) for only in (True, False, None)] == [1, 3, 4]
    assert clocked.client.operations.start("restart", parent=parent.id, dry_run=True).total == 2

    listed = list(executions.list())
    assert listed == [executions.get(execution.id) for execution in listed]
    page = stub.ListExecutions(pb.ListExecutionsRequest(details=True)).executions
    sent = sorted(execution.deployment for execution in page if execution.arrangement.nodes)
    assert sent == ["flow", "flow", "kid"]


def test_tasks_are_paged_in_order_whether_open_or_closed(clocked, stub):
    clocked.register(over_body(lambda ctx: ask(ctx) if ctx.item % 2 else 0))
    execution = settled(clocked, list(range(7)))
    executions, request = (
        clocked.client.executions,
        pb.ListTasksRequest(execution_id=execution.id, page_size=2),
    )

    pages = [stub.ListTasks(request)]
    while pages[-1].next_page_token:
        request.page_token = pages[-1].next_page_token
        pages.append(stub.ListTasks(request))

    assert [[task.number for task in page.tasks] for page in pages] == [[1, 2], [3, 4], [5, 6], [7, 8]]
    assert list(executions.tasks(execution.id, step="work")) == execution.steps["work"].tasks
    odd = [(1,), (3,), (5,)]
    assert [task.item for task in executions.tasks(execution.id, status="in_progress")] == odd
    executions.cancel(execution.id)
    assert [task.item for task in executions.tasks(execution.id, status=["CANCELED", "FAILED"])] == odd


def test_a_thousand_tasks_show_whole_and_a_large_list_is_fetched_apart(clocked, stub):
    async def work(ctx):
        return "x" * 100

    clocked.register(over_body(work))

    execution = settled(clocked, [0] * 999)

    assert [task.item for task in execution.steps["work"].tasks] == [(index,) for index in range(999)]
    assert execution.output == ["x" * 100] * 999
    message = stub.GetExecution(pb.GetExecutionRequest(id=execution.id)).execution
    assert message.output.size > 100_000
    assert not (message.output.HasField("data") or message.steps[1].output.HasField("data"))


def test_a_large_execution_is_bounded_exact_and_counted_only_once(clocked, monkeypatch):
    async def work(ctx):
        if ctx.item < 30 and ctx.attempt == 1:
            raise OSError("once")
        return ask(ctx) if ctx.item in (40, 41) else refuse(ctx) if ctx.item % 50 == 49 else 1

    counted, add = [], tallies.Tally.add
    monkeypatch.setattr(tallies.Tally, "add", lambda *given: counted.append(given[3]) or add(*given))
    clocked.register(over_body(work, Retry(delay="0s"), max_failures=100))
    executions = clocked.client.executions

    paused = settled(clocked, list(range(1100)))

    step = paused.steps["work"]
    assert step.task_counts == {"COMPLETED": 1076, "FAILED": 30, TERMINAL_ERROR: 22, "IN_PROGRESS": 2}
    assert step.task_counts == Counter(task.status for task in executions.tasks(paused.id, step="work"))
    assert 100 < len(step.tasks) < 120
    assert step.tasks_left_out == 1130 - len(step.tasks)
    assert {(40,), (41,), (1099,), *((index,) for index in range(49, 500, 50))} <= {
        t.item for t in step.tasks
    }
    assert (paused.steps["items"].output, len(paused.steps["items"].tasks)) == (list(range(1100)), 1)

    counted.clear()
    answer = executions.skip(paused.id, "work", item=40, request_id="once")
    assert answer.steps["work"].task_counts == step.task_counts | {"IN_PROGRESS": 1, "SKIPPED": 1}
    assert counted == [1]

    executions.resume(paused.id, item=41)
    done = executions.wait(paused.id, timeout="30s").steps["work"]
    assert done.task_counts == {"COMPLETED": 1077, "FAILED": 30, TERMINAL_ERROR: 22, "SKIPPED": 1}
    assert (done.status, len(done.output)) == ("SUCCEEDED", 1100)
    repeated = executions.skip(paused.id, "work", item=40, request_id="once")
    assert repeated.steps["work"].task_counts == answer.steps["work"].task_counts
    assert (repeated.status, repeated.history) == (answer.status, answer.history)


def test_a_long_history_loses_its_middle_and_says_how_much(clocked, monkeypatch):
    monkeypatch.setattr(views, "_WHOLE_HISTORY", 120)
    flow = Workflow("flow")
    with flow.repeat(until="again"):

        @flow.step
        async def again(ctx):
            if ctx.reruns < 35:
                ctx.rerun(0)
            return "again" in ctx.outputs

    clocked.register(flow)

    execution = clocked.client.executions.wait(clocked.client.deliver("flow", {}).execution_ids[0])

    total = execution.history_left_out + len(execution.history)
    assert total > 120
    assert [change.number for change in execution.history] == [*range(10), *range(total - 100, total)]
    assert execution.history[-1].status == "SUCCEEDED"


@pytest.mark.parametrize("engine", ["sqlite"])
def test_watching_fetches_a_large_output_once(clocked, monkeypatch):
    fetched, fetch = [], reading._output
    large = ["x" * lookups.INLINE_OUTPUT] * 2
    clocked.register(over_body(ask))
    id = settled(clocked, large).id
    monkeypatch.setattr(reading, "_output", lambda *given: fetched.append(given[2].step) or fetch(*given))
    changes = clocked.client.executions.watch(id)
    next(changes)

    operation = clocked.client.operations.start("cancel", ids=[id])
    *_, last = changes

    assert clocked.client.operations.wait(operation.id).applied == 1
    assert (last.status, last.steps["items"].output) == ("CANCELLED", large)
    assert fetched == ["items"]
