import asyncio
import gzip
import json
from datetime import timedelta
from urllib.parse import quote

import pytest

from headrace import Source, Workflow
from tests.harness.stored import pending
from tests.steps.driving import ONCE, Run, approve, flow, named

PAID = Source("paid", correlate="order.id")


def wait(ctx):
    if ctx.resumed is None:
        ctx.wait_for(PAID, ctx.event.json())
    return ctx.resumed.json()["n"]


def payment(key, n):
    return {"order": {"id": key}, "n": n}


@pytest.fixture
def pay(clocked):
    clocked.register(PAID)

    def pay(key, n, **delivery):
        receipt = clocked.client.deliver("paid", payment(key, n), **delivery)
        clocked.settle()
        return receipt

    return pay


def test_the_first_event_with_its_key_resumes_every_step_that_waits_for_it(clocked, pay):
    runs = [Run(clocked, flow(wait), 7), Run(clocked, "flow", 7), Run(clocked, "flow", 8)]
    [what] = runs[0].get().waiting_on
    assert (runs[0].status, what.kind, what.until) == ("PAUSED", "EVENT", clocked.now + timedelta(days=7))
    assert "an event of paid with the key 7" in what.description

    for key, n in [(70, "other"), (None, "keyless"), (7, "first"), (7, "second")]:
        pay(key, n)

    assert [run.get().output for run in runs] == ["first", "first", None]


def test_an_event_that_came_early_counts_unless_it_came_before_the_executions_own(clocked, pay):
    pay(7, "too early")
    run = Run(clocked, flow(approve, wait), 7)
    pay(7, "early")
    pay(7, "later")
    clocked.advance("1d")

    clocked.client.executions.resume(run.id)

    assert run.get().output == "early" and not pending(clocked)


def test_an_event_counts_that_came_while_the_execution_was_held(clocked, pay):
    clocked.register(flow(wait))
    clocked.client.deployments.switch_off("flow")
    run = Run(clocked, "flow", 7)
    pay(7, "meanwhile")

    clocked.client.deployments.switch_on("flow")
    clocked.client.deployments.release("flow")

    assert run.get().output == "meanwhile"


async def test_no_event_is_missed_that_comes_as_the_wait_is_being_committed(stack):
    sending, loop = [], asyncio.get_running_loop()

    async def race(ctx):
        async def send(key):
            await asyncio.sleep(key % 10 / 1000)
            await stack.client.deliver("paid", payment(key, key))

        if ctx.resumed is None:
            sending.append(asyncio.run_coroutine_threadsafe(send(ctx.event.json()), loop))
            await asyncio.sleep(0.005)
        return wait(ctx)

    await stack.client.sources.put("paid", correlate="order.id")
    await stack.add_worker(flow(race), concurrency=4)

    outputs = await asyncio.gather(*(stack.client.run("flow", key, timeout="60s") for key in range(100)))

    assert outputs == list(range(100))
    await asyncio.gather(*map(asyncio.wrap_future, sending))


def test_a_step_that_waits_again_gets_the_next_event(clocked, pay):
    workflow, heard = Workflow("flow"), []
    with workflow.repeat(until="enough"):
        workflow.step(wait)
        workflow.step(lambda ctx: heard.append(ctx.outputs["wait"]) or len(heard) == 14, name="enough")
    run = Run(clocked, workflow, 7)
    clocked.stop_workers()
    for n in range(12):
        pay(7, n)
    clocked.register(workflow)
    assert run.status == "PAUSED"

    pay(7, 12)
    pay(7, 13)

    assert (run.status, heard) == ("SUCCEEDED", list(range(14)))


def test_each_item_waits_for_its_own_key_and_many_may_share_one(clocked, pay):
    workflow = flow(named("keys", lambda ctx: [1, 2, *[3] * 200]))
    with workflow.for_each("keys", concurrency=1000):
        workflow.step(lambda ctx: wait(ctx) if ctx.resumed else ctx.wait_for(PAID, ctx.item), name="each")
    run = Run(clocked, workflow)

    for key in (3, 1, 2):
        assert run.status == "PAUSED"
        pay(key, -key)

    assert run.get().output == [-1, -2, *[-3] * 200] and not pending(clocked)


def test_a_wait_is_a_pause_with_its_hooks_and_its_expiry(clocked, pay):
    def patient(ctx):
        if ctx.resumed is None and not ctx.expired:
            ctx.log(ctx.resume_url)
            ctx.wait_for(PAID, 7, "1h", on_expiry=ctx.event.json())
        return "expired" if ctx.expired else ctx.resumed.json()

    clocked.register(flow(patient))
    hooked, cancelled, resumed = (Run(clocked, "flow", then) for then in ("cancel", "cancel", "resume"))

    clocked.post(hooked.logs[0].text, "by hand")
    clocked.advance("1h")
    pay(7, "late")

    assert [hooked.get().output, resumed.get().output] == ["by hand", "expired"]
    assert cancelled.get().reason == "PAUSE_EXPIRED" and not pending(clocked)


def test_an_event_is_kept_through_an_operators_pause_and_through_a_cancel_and_retry(clocked, pay):
    paused, cancelled, executions = (
        Run(clocked, flow(wait), 7),
        Run(clocked, "flow", 7),
        clocked.client.executions,
    )
    executions.pause(paused.id)
    executions.cancel(cancelled.id)
    pay(7, "kept")
    assert (paused.status, cancelled.status) == ("PAUSED", "CANCELLED")

    executions.unpause(paused.id)
    executions.retry(cancelled.id)

    assert paused.get().output == cancelled.get().output == "kept"


def test_a_test_event_resumes_only_test_runs(clocked, pay):
    real, test = Run(clocked, flow(wait), 7), Run(clocked, "flow", 7, test=True)

    pay(7, "test", test=True)
    pay(7, "real")

    assert (real.get().output, test.get().output) == ("real", "test")


def test_keys_match_by_value_and_in_full(clocked, pay):
    long, huge = "x" * 5000, 2**70
    same = [
        (7, "7"),
        ("8", 8.0),
        (9.0, 9),
        (huge, str(huge)),
        (long, long),
        ("a\0b", "a\0b"),
        ("\ud800é", "\ud800é"),
    ]
    different = [(1, "01"), ("a", "A"), (huge + 1, huge + 2), (long + "1", long + "2"), ("c\0d", "c d")]
    clocked.register(flow(wait))
    runs = [Run(clocked, "flow", json.dumps(waited).encode()) for waited, _ in same + different]

    for _, sent in same + different:
        clocked.client.deliver("paid", json.dumps(payment(sent, "heard")).encode())

    assert [run.get().output for run in runs] == ["heard"] * len(same) + [None] * len(different)


def test_the_key_is_read_as_json_reads_the_body_and_a_body_without_one_is_still_accepted(clocked, pay):
    body, form = b'{"order": {"id": %d}, "n": "heard"}', {"Content-Type": "application/x-www-form-urlencoded"}
    clocked.register(flow(wait))
    runs = [Run(clocked, "flow", key) for key in (1, 2, 3)]
    deep = b'{"order": {"id": %b}}' % (b"[" * 100_000 + b"]" * 100_000)
    for keyless in (b"", b"\xff", b"[1]", b'{"order": 1}', b'{"order": {"id": 1},}', deep):
        assert "steers nothing" in clocked.client.deliver("paid", keyless).note

    clocked.post("paid", gzip.compress(body % 1), {"Content-Encoding": "gzip"})
    clocked.post("paid", b"\xef\xbb\xbf" + body % 2)
    clocked.post("paid", b"payload=" + quote(body % 3).encode(), form)

    assert [run.get().output for run in runs] == ["heard"] * 3


@pytest.mark.parametrize(
    ("source", "why"), [("absent", "does not exist"), ("flow", "has no correlation key")]
)
def test_waiting_for_a_source_that_can_never_answer_fails_and_says_why(clocked, source, why):
    run = Run(clocked, flow(named("wait", lambda ctx: ctx.wait_for(source, 7)), retry=ONCE))

    assert run.status == "FAILED" and f"source {source}, which {why}" in run.get().error.message


def test_a_deploy_can_change_the_path_and_cannot_remove_it(clocked, pay):
    run = Run(clocked, flow(wait), 7)

    clocked.register(Source("paid", correlate="ref"))
    clocked.register(Source("paid"))
    pay(7, "old path")
    clocked.post("paid", {"ref": 7, "n": "new path"})

    assert run.get().output == "new path"


def test_an_event_that_starts_nothing_says_whether_it_can_steer(clocked, pay):
    assert pay(7, "").note.endswith("it can still steer executions, by the key '7'")
    assert pay(None, "").note.endswith("since its body is not JSON or has no order.id")
