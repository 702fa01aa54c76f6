import asyncio
import hmac
import importlib
import pkgutil
from contextlib import suppress

import aiohttp
import grpc
import pytest

import headrace.v1
from headrace import Client, SyncClient, Workflow
from headrace.errors import PermissionDenied, Unauthenticated
from tests.access.tokens import SECRETS, UNKNOWN, bearer

READ, OPERATE = {"read", "operate"}, {"operate"}
ALLOWED = {
    **dict.fromkeys(["Deliver", "DeliverStream", "CallHook"], frozenset({"deliver"})),
    **dict.fromkeys(["Work", "GetInput"], frozenset({"work"})),
    **dict.fromkeys(["GetDeployment", "ListDeployments", "GetEvent", "ListEvents", "GetSource"], READ),
    **dict.fromkeys(["ListSources", "GetOperation", "ListOperations", "GetExecution", "GetOutput"], READ),
    **dict.fromkeys(["ListExecutions", "CountExecutions", "WaitExecution", "WaitExecutionStream"], READ),
    **dict.fromkeys(["WatchExecution", "ListLogLines", "ListTasks"], READ),
    **dict.fromkeys(["SwitchDeployment", "ReplayEvent", "ApplyAction", "PutSource"], OPERATE),
    **dict.fromkeys(["StartOperation", "StopOperation", "DeleteExecution"], OPERATE),
    **dict.fromkeys(
        ["PollTasks", "ReportTasks", "PutDeployment", "GetWorkflow", "CountPools"], frozenset({"work"})
    ),
    **dict.fromkeys(["GetOverview", "ListWorkers", "GetDocument", "ListDocuments"], READ),
    **dict.fromkeys(["PutDocument", "DeleteDocument"], OPERATE),
    # It needs two roles, and each of these tokens has one.
    "Run": set(),
}
ANSWERED = {"OK", "INVALID_ARGUMENT", "NOT_FOUND"}


def every_method():
    for module in pkgutil.iter_modules(headrace.v1.__path__):
        if module.name.endswith("_pb2"):
            file = importlib.import_module(f"headrace.v1.{module.name}").DESCRIPTOR
            for service in file.services_by_name.values():
                yield from service.methods


async def status_of(channel, path, secret):
    """Of a call with one empty message. On the wire, every kind of call is a pair of streams."""

    def call():
        responses = channel.stream_stream(path)(
            iter([b""]), metadata=tuple(bearer(secret).items()), timeout=30
        )
        with suppress(grpc.RpcError):
            list(responses)
        return responses.code().name

    return await asyncio.to_thread(call)


@pytest.fixture
def channel(stack):
    with grpc.insecure_channel(stack.address) as channel:
        yield channel


@pytest.fixture
async def http(stack):
    async with aiohttp.ClientSession() as session:

        async def status(method, path, secret=None, headers=None):
            url = path if "://" in path else stack.url + path
            async with session.request(
                method, url, data=b"{}", headers=headers or bearer(secret)
            ) as response:
                return response.status

        yield status


@pytest.fixture
async def operator(stack):
    async with Client(stack.address, token=SECRETS["operate"], actor="ops") as client:
        yield client


@pytest.fixture
async def paused(stack, operator, http):
    """A paused execution's id, and its hook URLs by verb."""
    flow, urls = Workflow("flow"), {}

    @flow.step
    async def ask(ctx):
        urls.update(resume=ctx.resume_url, cancel=ctx.cancel_url)
        return ctx.resumed.json() if ctx.resumed else ctx.pause()

    await stack.add_worker(flow)
    assert await http("POST", "/hooks/flow", SECRETS["deliver"]) == 202
    [execution] = [one async for one in operator.executions.list()]
    await operator.executions.wait(execution.id, "PAUSED", timeout="30s")
    return execution.id, urls


async def test_every_rpc_refuses_no_token_and_each_wrong_role_and_takes_the_right_one(channel):
    methods = list(every_method())
    assert sorted(method.name for method in methods) == sorted(ALLOWED)

    for method in methods:
        path = f"/{method.containing_service.full_name}/{method.name}"
        for secret in (None, UNKNOWN):
            assert await status_of(channel, path, secret) == "UNAUTHENTICATED", path
        for role, secret in SECRETS.items():
            expected = ANSWERED if role in ALLOWED[method.name] else {"PERMISSION_DENIED"}
            assert await status_of(channel, path, secret) in expected, (path, role)


async def test_reflection_needs_any_token_and_health_needs_none(channel):
    path = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"

    assert [await status_of(channel, path, secret) for secret in (None, UNKNOWN)] == ["UNAUTHENTICATED"] * 2
    assert {await status_of(channel, path, secret) for secret in SECRETS.values()} == {"OK"}
    assert await status_of(channel, "/grpc.health.v1.Health/Check", None) == "OK"


@pytest.mark.parametrize(
    ("secret", "error", "says"),
    [
        ("", Unauthenticated, "needs a token; set HEADRACE_TOKEN"),
        (UNKNOWN, Unauthenticated, "not known; set HEADRACE_TOKEN"),
        (SECRETS["read"], PermissionDenied, "needs the role deliver, which the token for-read lacks"),
    ],
)
async def test_both_clients_say_what_is_wrong_with_the_token(stack, secret, error, says):
    async with Client(stack.address, token=secret) as client:
        with pytest.raises(error, match=says):
            await client.deliver("flow", {})
    with SyncClient(stack.address, token=secret) as client, pytest.raises(error, match=says):
        await asyncio.to_thread(client.deliver, "flow", {})


async def test_an_unsigned_source_needs_a_deliver_token_unless_it_is_public(operator, http):
    await operator.sources.put("plain")
    refused = [None, UNKNOWN, SECRETS["work"], SECRETS["read"], SECRETS["operate"]]

    assert [await http("POST", "/hooks/plain", secret) for secret in refused] == [401, 401, 403, 403, 403]
    assert [event async for event in operator.events.list()] == []
    assert await http("POST", "/hooks/plain", SECRETS["deliver"]) == 202
    [event] = [event async for event in operator.events.list()]
    assert "hush" not in repr(dict(event.headers))

    for public, status in [(True, 202), (False, 401)]:
        await operator.sources.put("plain", public=public)
        assert await http("POST", "/hooks/plain") == status


async def test_a_signed_source_needs_its_signature_and_no_token(operator, http):
    await operator.sources.put("signed", provider="github", secrets="shared")
    signature = "sha256=" + hmac.new(b"shared", b"{}", "sha256").hexdigest()

    assert await http("POST", "/hooks/signed", headers={"X-Hub-Signature-256": signature}) == 202
    assert await http("POST", "/hooks/signed", SECRETS["deliver"]) == 401


@pytest.mark.parametrize(("verb", "status"), [("resume", "SUCCEEDED"), ("cancel", "CANCELLED")])
async def test_a_hook_url_needs_no_token(paused, operator, http, verb, status):
    id, urls = paused

    assert [await http(method, urls[verb]) for method in ("GET", "POST")] == [200, 200]
    assert (await operator.executions.wait(id, timeout="30s")).status == status


async def test_metrics_need_read_and_health_pages_need_nothing(http):
    secrets = [None, UNKNOWN, *SECRETS.values()]

    assert [await http("GET", "/metrics", secret) for secret in secrets] == [401, 401, 403, 403, 200, 200]
    assert [await http("GET", path) for path in ("/healthz", "/readyz")] == [200, 200]


async def test_the_name_of_the_token_is_recorded_with_what_it_did(paused, operator):
    id, _ = paused

    cancelled = await operator.executions.cancel(id)
    switched = await operator.deployments.switch_off("flow")
    operation = await operator.operations.start("restart", ids=[id])
    await operator.operations.wait(operation.id, timeout="30s")
    restarted = await operator.executions.get(id)

    for actor in (
        cancelled.history[-1].actor,
        switched.switched_by,
        operation.actor,
        restarted.history[-1].actor,
    ):
        assert "ops (token for-operate)" in actor
