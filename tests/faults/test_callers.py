"""Callers that race, come early or send awkward data, against one cluster of processes with two schedulers."""

import asyncio
import io
import json
from hashlib import sha256
from pathlib import Path

import aiohttp
import pytest

from headrace import Client, InvalidState, LimitExceeded, NotFound
from tests.harness.processes import Cluster
from tests.harness.stack import eventually
from tests.races.contests import attempt

APP = Path(__file__).with_name("callers_app.py")
BODY_LIMIT, OUTPUT_LIMIT = 25 << 20, 2 << 20


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres, nats):
    url = postgres.url(postgres.create_database(template=postgres.migrated))
    with Cluster(tmp_path_factory.mktemp("callers"), database_url=url, nats_url=nats.url) as cluster:
        cluster.other = cluster.start("serve", "scheduler")
        yield cluster.start_all(APP)
        for process in cluster.processes:
            assert "Traceback" not in process.log(), process.log()


@pytest.fixture
async def client(cluster):
    """It calls the scheduler that has neither the worker nor the hook calls."""
    async with Client(
        intake_address=cluster.intake.address, scheduler_address=cluster.other.address
    ) as client:
        yield client


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:

        async def call(method, url, data=None):
            async with session.request(method, url, data=data and io.BytesIO(data)) as answer:
                return answer.status, await answer.text()

        yield call


async def start(client, source, data=b"{}", **options):
    [id] = (await client.deliver(source, data, **options)).execution_ids
    return id


async def paused(client, source="approval", data=b"{}"):
    """The execution, its resume URL and its cancel URL."""
    await client.executions.wait(id := await start(client, source, data), "PAUSED")
    return id, *(line.text for line in await client.executions.logs(id))


def notes(cluster, id):
    path = cluster.folder / id
    return path.read_text().split() if path.exists() else []


def digest(data):
    return sha256(data).hexdigest()


async def test_of_fifty_resumes_at_once_one_wins_and_the_step_is_entered_once_more(cluster, client, http):
    id, resume, _ = await paused(client)

    async def by_url(n):
        return (await http("POST", resume, b"%d" % n))[0] == 200

    async def by_api(n):
        return not isinstance(await attempt(client.executions.resume(id, n)), InvalidState)

    accepted = await asyncio.gather(*((by_url if n % 2 else by_api)(n) for n in range(50)))

    output = (await client.executions.wait(id)).output
    [winner] = [n for n in range(50) if digest(b"%d" % n) == output["approve"]]
    # Every call to a URL is a repeat of the one that won, so it gets the same answer.
    assert [n for n in range(50) if accepted[n]] == (list(range(1, 50, 2)) if winner % 2 else [winner])
    assert notes(cluster, id) == ["approve"] * 2


async def test_a_resume_from_inside_the_step_before_it_pauses_is_applied_with_its_body(client):
    id = await start(client, "approval", b'"early"', headers={"x-early": "yes"})

    assert (await client.executions.wait(id)).output["approve"] == digest(b'"early"')


async def test_get_and_head_on_both_hook_urls_leave_it_paused(client, http):
    id, *urls = await paused(client)
    before = await client.executions.get(id)

    assert [(await http(method, url))[0] for method in ("GET", "HEAD") for url in urls] == [200] * 4

    assert await client.executions.get(id) == before
    await http("POST", urls[0])
    assert (await client.executions.wait(id)).status == "SUCCEEDED"


async def test_the_reply_to_a_cancel_near_completion_agrees_with_the_final_status(client):
    offset, endings = 0.02, []
    while len(endings) < 40 or len(set(endings)) < 2:
        id = await start(client, "napping")
        reply = await attempt(client.executions.cancel(id), offset)

        ended = await client.executions.wait(id)
        if isinstance(reply, InvalidState):
            assert ended.status == "SUCCEEDED" and "is SUCCEEDED" in str(reply)
        else:
            assert ended.status == "CANCELLED" and ended == reply
        endings.append(ended.status)
        # It homes in on the moment of completion, however fast the machine is.
        offset *= 1.1 if ended.status == "CANCELLED" else 0.9


async def test_a_cancelled_step_that_raises_is_not_retried(cluster, client):
    id = await start(client, "stubborn")
    await eventually(lambda: notes(cluster, id), "the step")

    reply = await client.executions.cancel(id)
    await eventually(lambda: "raised" in notes(cluster, id), "the step to raise")
    await client.run("napping", {})

    assert await client.executions.get(id) == reply
    assert [task.status for task in reply.steps["resist"].tasks] == ["CANCELED"]
    assert notes(cluster, id) == ["entered", "raised"]


async def test_bodies_outputs_and_resume_data_pass_up_to_their_limits_and_fail_once_past_them(client, http):
    for size in (BODY_LIMIT - 1, BODY_LIMIT):
        assert await client.run("digest", bytes(size)) == digest(bytes(size))
    with pytest.raises(LimitExceeded, match="26,214,401 bytes, over the limit of 26,214,400"):
        await client.deliver("digest", bytes(BODY_LIMIT + 1))

    over = "2,097,153 bytes, over the limit of 2,097,152"
    for size in (OUTPUT_LIMIT - 1, OUTPUT_LIMIT):
        assert len(await client.run("sized", size)) == size - 2
        id, resume, _ = await paused(client)
        status, refusal = await http("POST", resume, bytes(OUTPUT_LIMIT + 1))
        assert status == 413 and over in refusal
        await http("POST", resume, bytes(size))
        assert (await client.executions.wait(id)).output["approve"] == digest(bytes(size))
    failed = await client.executions.wait(await start(client, "sized", OUTPUT_LIMIT + 1))
    assert over in failed.error.message and len(failed.steps["text"].tasks) == 1


async def test_nul_surrogates_and_stray_bytes_stick_nowhere(cluster, client, http):
    for body in (b"\0", b"\\u0000", b"\xed\xa0\x80", b"\xff"):
        _, text = await http("POST", f"{cluster.settings['public_url']}/hooks/digest", body)
        receipt = json.loads(text)
        assert (await client.events.get(receipt["event_id"])).body == body
        assert (await client.executions.wait(receipt["execution_ids"][0])).output == digest(body)

    stray = b"\xff".decode(errors="surrogateescape")
    for value, shown in [("a\0b", "a\0b"), ("\\u0000", "\\u0000"), ("\ud800", "\\ud800"), (stray, "\\udcff")]:
        ended = await client.executions.wait(await start(client, "echo", value))
        [line] = await client.executions.logs(ended.id)
        assert (ended.output, ended.steps["repeat"].tasks[0].error.message, line.text) == (
            value,
            shown,
            shown,
        )


async def test_wide_integers_keep_their_digits_in_the_step_the_api_and_the_command_line(cluster, client):
    numbers = [10**18 + 1, 10**29 + 1]

    ended = await client.executions.wait(await start(client, "echo", numbers))

    [line] = await client.executions.logs(ended.id)
    assert (ended.output, line.text) == (numbers, str(numbers))
    plain, as_json = await asyncio.gather(
        *(asyncio.to_thread(cluster.run, "executions", "get", ended.id, *flags) for flags in ([], ["--json"]))
    )
    assert all(str(number) in plain.stdout for number in numbers)
    assert json.loads(as_json.stdout)["output"] == numbers


async def test_what_is_held_or_paused_outlasts_both_retention_periods(cluster, client, http):
    body = b"\0\xff kept"
    waiting, resume, _ = await paused(client, data=body)
    await client.deployments.switch_off("approval")
    held = await start(client, "approval", body, headers={"x-early": "yes"})
    younger = await client.executions.wait(await start(client, "digest"))

    async def is_collected():
        gone = [
            await attempt(client.executions.get(younger.id)),
            await attempt(client.events.get(younger.event_id)),
        ]
        return all(isinstance(each, NotFound) for each in gone)

    periods = {"execution_retention": "1s", "event_retention": "1s", "retention_interval": "100ms"}
    retention = cluster.start("serve", "retention", **periods)
    await eventually(is_collected, "a younger execution and its event to be collected")
    assert await asyncio.to_thread(retention.terminate) == 0

    await client.deployments.switch_on("approval")
    await client.deployments.release("approval")
    await http("POST", resume, body)
    for id in (waiting, held):
        output = (await client.executions.wait(id)).output
        assert output == {"before": body.hex(), "approve": digest(body), "body": body.hex()}


async def test_a_paused_execution_ends_correctly_after_a_deploy_or_says_what_it_waits_for(
    cluster, client, http
):
    async def deploy(build):
        old, cluster.worker = cluster.worker, cluster.start("worker", APP, build=build)
        await asyncio.to_thread(cluster.worker.ready)
        assert await asyncio.to_thread(old.terminate) == 0

    id, resume, _ = await paused(client, "changing")
    await deploy("renamed")
    await http("POST", resume)

    async def waits_for():
        return [str(wait) for wait in (await client.executions.get(id)).waiting_on if wait.step == "ship"]

    assert await eventually(waits_for, "its wait") == ["a worker that offers step ship (none is connected)"]
    await deploy("reordered")
    assert (await client.executions.wait(id)).status == "SUCCEEDED"
    assert notes(cluster, id) == ["before@first", "approve", "approve", "pack@renamed", "ship@reordered"]
