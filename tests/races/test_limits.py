import asyncio
from collections import Counter, defaultdict

import pytest

from headrace import Concurrency, Rate
from headrace_store import tables
from tests.flow.lines import limited
from tests.harness.stack import eventually
from tests.races.contests import attempt
from tests.store.rows import rows_of

either = pytest.mark.parametrize("where", ["workflow", "step"])


class Watch:
    """A step that notes, for each key, the order of its starts and the most that ran at once."""

    def __init__(self):
        self.running, self.most, self.order = Counter(), Counter(), defaultdict(list)

    async def work(self, ctx):
        key = ctx.event.json()["key"]
        self.order[key].append(ctx.execution_id)
        self.running[key] += 1
        self.most[key] = max(self.most[key], self.running[key])
        try:
            await asyncio.sleep(0.01)
        finally:
            self.running[key] -= 1


async def serve(stack, second, work, where, **limits):
    """A worker on each scheduler."""
    workflow = limited(work, **limits) if where == "workflow" else limited(work, limits)
    for address in (None, second):
        await stack.add_worker(workflow, address=address, concurrency=4)


async def deliver(client, keys):
    """One at a time, so that their order is known."""
    return [(await client.deliver("flow", {"key": key})).execution_ids[0] for key in keys]


async def until_all_is_free(db):
    async def free():
        kept = (tables.gates, tables.line, tables.stirs, tables.signals, tables.jobs)
        return not any([await rows_of(db, table) for table in kept])

    await eventually(free, "every slot to be freed")


async def finished(client, ids):
    return await asyncio.gather(*(client.executions.wait(id, timeout="60s") for id in ids))


@either
async def test_two_replicas_run_one_at_a_time_and_first_in_first_out_for_each_key(stack, second, where):
    watch = Watch()
    await serve(stack, second, watch.work, where, concurrency=Concurrency(1, key="key"))

    lines = await asyncio.gather(*(deliver(stack.client, key * 15) for key in "abcdef"))

    done = await finished(stack.client, [id for line in lines for id in line])
    assert watch.order == dict(zip("abcdef", lines, strict=True)) and set(watch.most.values()) == {1}
    assert len({execution.steps["work"].tasks[0].worker for execution in done}) == 2
    await until_all_is_free(stack.db)


@either
async def test_two_replicas_never_exceed_a_limit_together(stack, second, where):
    watch = Watch()
    await serve(stack, second, watch.work, where, concurrency=Concurrency(3))

    await asyncio.gather(*(stack.client.run("flow", {"key": "all"}, timeout="60s") for _ in range(100)))

    assert 1 < watch.most["all"] <= 3 and len(watch.order["all"]) == 100


@either
async def test_two_replicas_keep_to_a_rate_in_every_window(stack, second, where):
    await serve(stack, second, Watch().work, where, rate=Rate(10, per="200ms"))

    done = await finished(stack.client, await deliver(stack.client, "a" * 60))

    starts = sorted(execution.steps["work"].tasks[0].started_at for execution in done)
    assert min((b - a).total_seconds() for a, b in zip(starts, starts[10:], strict=False)) >= 0.2


@either
async def test_actions_that_race_with_admission_leak_no_slot(stack, second, clients, where):
    await serve(stack, second, Watch().work, where, concurrency=Concurrency(2, key="key"))
    ids = await deliver(stack.client, "ab" * 30)

    async def meddle(place, id):
        one, other = (client.executions for client in clients)
        first, then = [(one.cancel, other.retry), (other.pause, one.unpause), (other.fail, one.restart)][
            place % 3
        ]
        if not isinstance(await attempt(first(id), after=place % 20 / 100), Exception):
            # One that is paused in its last step still succeeds.
            await attempt(then(id))

    await asyncio.gather(*(meddle(place, id) for place, id in enumerate(ids)))

    assert {execution.status for execution in await finished(stack.client, ids)} == {"SUCCEEDED"}
    await until_all_is_free(stack.db)


async def test_a_killed_scheduler_leaks_no_slot_and_breaks_no_order(stack, cluster):
    """It shares the stack's database, and is the only scheduler with a worker."""
    watch, doomed = Watch(), cluster.start("serve", "scheduler")
    await asyncio.to_thread(doomed.ready)
    workflow = limited(watch.work, {"concurrency": Concurrency(2)}, concurrency=Concurrency(1, key="key"))
    await stack.add_worker(workflow, address=doomed.address)
    lines = await asyncio.gather(*(deliver(stack.client, key * 20) for key in "abc"))
    await eventually(lambda: len(watch.order["a"]) >= 3, "some to run")

    doomed.kill()
    await asyncio.to_thread(doomed.start().ready)

    await finished(stack.client, [id for line in lines for id in line])
    assert watch.order == dict(zip("abc", lines, strict=True)) and set(watch.most.values()) == {1}
    await until_all_is_free(stack.db)


async def test_a_replica_that_has_not_heard_of_a_new_limit_does_not_lift_it(stack, second, monkeypatch):
    watch, unaware = Watch(), stack.schedulers[0]
    await stack.add_worker(limited(watch.work))
    monkeypatch.setattr(unaware._catalog, "refresh", lambda: asyncio.sleep(0))
    workflow = limited(watch.work, {"concurrency": Concurrency(1)})
    await stack.add_worker(workflow, address=second)
    # Only the other replica starts executions, so that all take the new version.
    unaware._agenda.dispatch.streams[0].draining = True

    async def nudge():
        while True:
            unaware._agenda.signal_by(1)
            await asyncio.sleep(0)

    stack.callback(asyncio.create_task(nudge()).cancel)
    await finished(stack.client, await deliver(stack.client, "a" * 40))

    assert watch.most["a"] == 1
