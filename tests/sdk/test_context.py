"""What a step sees of the task that a worker is given, and what the worker reports."""

import asyncio
import json
from datetime import timedelta

import pytest
from rich.pretty import pretty_repr

from headrace import Ending, Failure, Source, Workflow
from headrace.v1 import errors_pb2
from headrace.v1 import workers_pb2 as pb
from headrace.v1.events_pb2 import Event
from headrace.v1.executions_pb2 import Output
from headrace_worker.holdings import Holdings
from headrace_worker.shelf import InputName


class Bench:
    def __init__(self):
        self.stored, self.fetched, self.seen = {}, [], []
        self.code = self.seen.append
        flow = Workflow("flow")
        flow.step(self._run, name="work")
        flow.undo("work", name="reverse")(self._run)
        self.holdings = Holdings([flow], self._fetch, asyncio.get_running_loop())

    def give(self, *tasks):
        self.holdings.receive(pb.WorkResponse(welcome=pb.Welcome(output_limit=1000), tasks=tasks))

    async def reports(self, count=1):
        reports = []
        while len(reports) < count:
            await self.holdings.to_send.wait()
            self.holdings.to_send.clear()
            while message := self.holdings.take():
                reports += message.reports
        return reports

    async def run(self, **fields):
        self.give(task(**fields))
        return (await self.reports())[0]

    async def _run(self, ctx):
        return self.code(ctx)

    async def _fetch(self, name):
        self.fetched.append(name)
        return self.stored[name]


def task(token="t", step="work", event=None, **fields):
    event = event or Event(body=b"{}")
    return pb.Task(
        token=token, execution_id="own", deployment="flow", step=step, lease_ms=600_000, event=event, **fields
    )


@pytest.fixture
async def bench():
    bench = Bench()
    yield bench
    bench.holdings.close()


async def test_a_plain_step_is_in_no_loop(bench):
    await bench.run()

    (ctx,) = bench.seen
    assert (ctx.item, ctx.index, ctx.iteration, ctx.ending, ctx.errors) == (None, None, None, None, {})


@pytest.mark.parametrize("show", [repr, pretty_repr])
async def test_showing_a_context_shows_no_url(bench, show):
    await bench.run(resume_url="/resume/secret", cancel_url="/cancel/secret")

    (ctx,) = bench.seen
    assert show(ctx) == "<Context of step work in execution own>"
    assert "secret" not in show(ctx.log) + show(bench.holdings.held)


async def test_a_context_that_cannot_be_built_fails_its_task_and_no_other(bench):
    bench.give(task("bad", repeat=True, state=pb.Attachment(number=1, data=b"{")), task("good"))

    bad, good = await bench.reports(2)

    assert bad.token == "bad" and bad.error.message.startswith("the step's state is not JSON")
    assert (good.token, good.output, len(bench.seen)) == ("good", b"null", 1)


async def test_a_following_task_has_its_own_place_and_not_the_old_error(bench):
    failed = Output(step="work", data=b"null", error=errors_pb2.Failure(type="Oops"))
    bench.code = lambda ctx: [ctx.item, ctx.index, ctx.iteration, list(ctx.errors), ctx.outputs["work"]]

    first = await bench.run(item=b'{"a":1}', index=0, iteration=0, outputs=[failed])
    second = await bench.run(token="next", follows="t", iteration=1)

    assert json.loads(first.output) == [{"a": 1}, 0, 0, ["work"], None]
    assert json.loads(second.output) == [None, None, 1, [], json.loads(first.output)]


async def test_items_share_one_fetch_of_a_large_body(bench):
    bench.stored[InputName("own")] = body = bytes(25 << 20)

    bench.give(*(task(f"t{index}", event=Event(body_size=len(body))) for index in range(1000)))
    await bench.reports(1000)

    assert bench.fetched == [InputName("own")]
    assert [ctx.event.body is body for ctx in bench.seen] == [True] * 1000


async def test_draining_hands_back_tasks_that_wait_for_inputs(bench):
    bench.give(task(event=Event(body_size=5)))

    bench.holdings.drain()

    assert await bench.reports() == [pb.Report(token="t", handed_back=True)]
    assert bench.seen == []


async def test_an_undo_step_reads_the_outputs_and_item_errors_of_the_execution_that_ended(bench):
    errors = [{"item": item, "type": "Oops", "message": str(item)} for item in ([2, 1], [0, 3], [2], [0, 0])]
    bench.stored = {
        InputName("own"): b'"body"',
        InputName("ended", 4): b"[1]",
        InputName("ended", 4, item_errors=True): json.dumps(errors).encode(),
    }

    await bench.run(
        step="reverse",
        event=Event(body_size=6),
        outputs=[Output(step="work", task=4, size=3, item_errors_size=200)],
        ending=pb.Ending(
            execution_id="ended", status="EXECUTION_STATUS_FAILED", reason="REASON_FORCED", note="enough"
        ),
    )

    (ctx,) = bench.seen
    assert ctx.ending == Ending("ended", "FAILED", "FORCED", None, None, "enough")
    assert (ctx.event.json(), ctx.outputs["work"]) == ("body", [1])
    assert ctx.errors == {
        "work": {
            0: {0: Failure("Oops", "[0, 0]", ""), 3: Failure("Oops", "[0, 3]", "")},
            2: Failure("Oops", "[2]", ""),
        }
    }


@pytest.mark.parametrize(
    ("source", "key", "sent"), [("paid", 7.0, "7"), (Source("paid"), 0, "0"), ("paid", "a", "a")]
)
async def test_wait_for_reports_its_source_and_key(bench, source, key, sent):
    bench.code = lambda ctx: ctx.wait_for(source, key, "1h", on_expiry="resume")

    report = await bench.run()

    assert report.pause == pb.Pause(
        expires_in=timedelta(hours=1), resume_on_expiry=True, source="paid", key=sent
    )


@pytest.mark.parametrize("key", [None, "", True, float("nan"), {"id": 7}])
async def test_wait_for_refuses_what_is_no_key(bench, key):
    bench.code = lambda ctx: ctx.wait_for("paid", key)

    report = await bench.run()

    assert report.error.message.startswith(f"the key to wait for from 'paid' is {key!r}")
