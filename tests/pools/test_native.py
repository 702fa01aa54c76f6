"""Delegating and serving pools from Python, on a clock that the test moves."""

from datetime import timedelta

import pytest

from headrace import Concurrency, InvalidState, NotFound, Retry, Source, TerminalError, Workflow


@pytest.fixture
def engine():
    return "sqlite"


def start(clocked, work, *others, body=None, **options):
    flow = Workflow("flow")
    flow.step(work, name="work", **options)
    clocked.register(flow, *others)
    [id] = clocked.client.deliver("flow", body or {}).execution_ids
    clocked.settle()
    return id


def test_a_pool_works_on_the_steps_own_terms_but_for_those_given(clocked):
    pools, large = clocked.client.pools, "x" * 100_000
    options = {"optional": True, "retry": Retry(attempts=2, delay="0s"), "concurrency": Concurrency(1, "id")}
    id = start(clocked, lambda ctx: ctx.delegate([large], pool="gpu", heartbeat_timeout="1m"), **options)
    assert pools.count("gpu") == 1

    [first] = pools.poll("gpu", worker="renderer")
    assert pools.heartbeat(first) and pools.fail(first, ValueError("no memory"))
    [second] = pools.poll(["cpu", "gpu"], count=5)
    assert pools.fail(second.address, "again", output=7)

    assert (first.input, first.lease, second.attempt) == ([large], timedelta(minutes=1), 2)
    assert first.idempotency_key == second.idempotency_key
    assert not (pools.heartbeat(first) or pools.complete(second, 1))
    done = clocked.client.executions.get(id)
    task = done.steps["work"].tasks[0]
    assert (done.output, task.pool, task.worker, task.error.type) == (7, "gpu", "renderer", "ValueError")
    with pytest.raises(NotFound, match="no task"):
        pools.complete(f"{id}.9")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({}, "either a pool or a child"),
        ({"pool": "gpu", "colour": 1}, "'colour' is not an option"),
        ({"pool": "gpu", "input": object()}, "cannot be encoded"),
        ({"pool": "gpu", "concurrency": Concurrency(1, key="id")}, "or key"),
    ],
)
def test_a_bad_call_fails_the_step_and_says_why(clocked, call, cause):
    id = start(clocked, lambda ctx: ctx.delegate(**call), retry=Retry(attempts=1))

    assert cause in clocked.client.executions.get(id).error.message


def test_a_retry_keeps_a_chosen_child_and_can_begin_paused(clocked):
    kid, broken, executions = Workflow("kid"), [True], clocked.client.executions

    @kid.step
    def double(ctx):
        if broken:
            raise TerminalError("broken")
        return 2 * ctx.event.json()

    id = start(clocked, lambda ctx: ctx.delegate(21, child=kid), kid, retry=Retry(attempts=1))
    broken.clear()

    assert executions.retry(id, paused=True, keep_children=True).status == "PAUSED"
    executions.unpause(id)
    clocked.settle()

    assert (executions.get(id).output, executions.count(deployment="kid")) == (42, 1)


@pytest.mark.parametrize("data", [{"street": "High"}, "x" * 100_000], ids=["small", "large"])
def test_every_step_gets_the_data_of_the_latest_restart(clocked, data):
    flow, executions = Workflow("flow"), clocked.client.executions
    flow.step(lambda ctx: ctx.restart_data, name="first")
    flow.step(lambda ctx: [ctx.outputs["first"], ctx.restart_data], name="second")
    clocked.register(flow)
    [id] = clocked.client.deliver("flow", {}).execution_ids
    outputs = [executions.wait(id).output]

    for given in (data, None):
        executions.restart(id, data=given)
        outputs.append(executions.wait(id).output)

    assert outputs == [[None, None], [data, data], [None, None]]


def test_only_an_ended_root_is_deleted_and_its_child_goes_with_it(clocked):
    kid, executions = Workflow("kid"), clocked.client.executions
    kid.step(lambda ctx: ctx.pause(), name="wait")
    id = start(clocked, lambda ctx: ctx.delegate(child="kid"), kid)
    with pytest.raises(InvalidState, match="has not ended"):
        executions.delete(id)
    executions.cancel(id)
    clocked.settle()
    with pytest.raises(InvalidState, match=f"stems from {id}"):
        executions.delete(next(executions.list(parent=id)).id)

    executions.delete(id)

    assert executions.count() == 0
    assert next(clocked.client.events.list(source="flow")).execution_ids == [id]


def test_events_are_found_by_their_correlation_key(clocked):
    clocked.register(Source("paid", correlate="id"))
    ids = [clocked.client.deliver("paid", {"id": key}).event_id for key in (0, 70, "0")]

    found = clocked.client.events.list(source="paid", correlation_key=0)

    assert {event.id for event in found} == {ids[0], ids[2]}
