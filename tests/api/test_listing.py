import asyncio
from datetime import UTC, datetime, timedelta, timezone

import pytest

from headrace import InvalidArgument, NotFound, Retry, TerminalError, Workflow
from tests.harness.stack import eventually


def work(ctx):
    if ctx.event.json() == "fail":
        raise TerminalError("no")
    if ctx.event.json() == "retry":
        raise OSError
    return ctx.event.json()


def other(ctx):
    return None


async def test_each_filter_selects_the_same_for_list_and_count(stack, deploy, finish):
    executions = stack.client.executions
    await deploy(work, name="a", retry=Retry(delay="1h"), build="one")
    await deploy(other, name="b", build="two")
    good = await finish("fine", "a", key="shared")
    bad = await finish("fail", "a", key="50%_'")
    [id] = (await stack.client.deliver("a", "retry")).execution_ids
    live = await executions.wait(id, "WAITING_RERUN")
    last = await finish(None, "b", key="shared")
    west = timezone(timedelta(hours=-7))
    cases = [
        ({}, [last, live, bad, good]),
        ({"deployment": "a"}, [live, bad, good]),
        ({"deployment": "unknown"}, []),
        ({"status": "SUCCEEDED"}, [last, good]),
        ({"status": ["failed", "waiting-rerun"]}, [live, bad]),
        ({"status": "STALLED"}, []),
        ({"reason": "STEP_FAILED"}, [bad]),
        ({"reason": ["FINISHED", "STEP_FAILED"]}, [last, bad, good]),
        ({"workflow_status": "RUNNING"}, [live]),
        ({"workflow_status": "FAILED"}, [bad]),
        ({"workflow_status": "TIMED_OUT"}, []),
        ({"status": "WAITING_RERUN", "reason": "FINISHED"}, []),
        ({"since": live.created_at}, [last, live]),
        ({"until": live.created_at.astimezone(west)}, [bad, good]),
        (
            {"since": datetime.min.replace(tzinfo=UTC), "until": datetime.max.replace(tzinfo=west)},
            [last, live, bad, good],
        ),
        ({"key": "shared"}, [last, good]),
        ({"key": "shared", "deployment": "a"}, [good]),
        ({"key": "50%_'"}, [bad]),
        ({"key": "%"}, []),
        ({"failed_step": "work"}, [bad]),
        ({"version": last.version}, [last]),
        ({"build": "one"}, [live, bad, good]),
    ]

    for filter, expected in cases:
        assert [execution async for execution in executions.list(**filter)] == expected, filter
        assert await executions.count(**filter) == len(expected), filter
    [brief] = [execution async for execution in executions.list(details=False, status="FAILED")]
    assert (brief.id, brief.reason, brief.steps, brief.history) == (bad.id, "STEP_FAILED", {}, [])


async def test_a_list_crosses_pages_without_gaps_or_repeats_while_more_arrive(stack, deploy):
    await deploy(other)
    receipts = await asyncio.gather(*(stack.client.deliver("flow", n) for n in range(200)))

    listed = []
    async for execution in stack.client.executions.list():
        listed.append(execution.id)
        if len(listed) % 50 == 0:
            await stack.client.deliver("flow", "newer")

    assert listed == sorted((receipt.execution_ids[0] for receipt in receipts), reverse=True)


async def test_unknown_and_malformed_names_get_clear_errors(stack):
    client = stack.client
    lookups = {
        "execution": [client.executions.get, client.executions.wait],
        "event": [client.events.get],
        "deployment": [client.deployments.get],
    }

    for name in ("0" * 32, "", "a\0b", "\ud800", "\U0001f600" * 5000):
        for what, calls in lookups.items():
            for call in calls:
                with pytest.raises(NotFound, match=f"there is no {what} .*; check the"):
                    await call(name)
    for filter in ("deployment", "failed_step", "version", "build"):
        with pytest.raises(InvalidArgument, match="cannot"):
            await client.executions.count(**{filter: "a\0b"})


async def test_a_deployment_shows_its_source_steps_and_live_workers(stack, deploy, finish):
    worker = await deploy(work, other, source="github")
    await deploy(work, other, source="github")

    deployment = await stack.client.deployments.get("flow")
    await worker.stop()

    assert (deployment.name, deployment.source, deployment.workers) == ("flow", "github", 2)
    assert deployment.steps == ["work", "other"]
    assert deployment.version == (await finish(source="github")).version

    async def one_is_left():
        return (await stack.client.deployments.get("flow")).workers == 1

    await eventually(one_is_left, "the stopped worker to be forgotten")


async def test_deployments_are_listed_by_name_across_pages(stack):
    names = [f"{prefix}{n}" for prefix in ("é", "a", "Z") for n in range(35)]
    workflows = [Workflow(name) for name in names]
    for workflow in workflows:
        workflow.step(other)
    assert [deployment async for deployment in stack.client.deployments.list()] == []

    await stack.add_worker(*workflows)

    assert [deployment.name async for deployment in stack.client.deployments.list()] == sorted(names)
