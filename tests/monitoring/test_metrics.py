"""What the metrics say. Counters belong to the process, so each test has deployments of its own."""

import asyncio
import secrets
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import aiohttp
import psycopg
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from prometheus_client import generate_latest

from headrace import Concurrency, Retry, Workflow
from headrace.errors import NotFound, Unavailable
from headrace_runtime import metrics
from headrace_store import gauges
from headrace_store.postgres import _DIALECT, _PLAN_BY_INDEX
from tests.harness.hand_worker import offer, step
from tests.harness.stack import eventually
from tests.monitoring.pages import Page


@pytest.fixture
def name():
    return f"flow-{secrets.token_hex(4)}"


async def scrape(url):
    async with aiohttp.ClientSession() as session, session.get(f"{url}/metrics") as response:
        assert response.status == 200
        return Page(await response.text())


async def page_when(url, condition):
    async def look():
        return page if condition(page := await scrape(url)) else None

    return await eventually(look, "the metrics")


def move_clock(stack, **by):
    stack.db.stopped_at = stack.db.now() + timedelta(**by) // timedelta(microseconds=1)


@pytest.mark.parametrize("engine", ["sqlite"])
async def test_deliveries_attempts_and_endings_are_counted_once(stack, name):
    flow, client = Workflow(name), stack.client

    @flow.step(retry=Retry(attempts=2, delay="1ms"))
    async def divide(ctx):
        return 1 / ctx.event.json()

    await stack.add_worker(flow)
    for key, number, test in (("a", 1, False), ("a", 1, False), ("b", 0, False), ("c", 1, True)):
        [id] = (await client.deliver(name, number, key=key, test=test)).execution_ids
        if (await client.executions.wait(id)).status == "FAILED":
            # It changes an execution that has ended, which is no second ending.
            await client.executions.skip(id, "divide")
    with pytest.raises(NotFound):
        await client.deliver(f"{name}-not", {})

    page = await scrape(stack.url)
    assert [page("deliveries_total", source=name, outcome=how) for how in ("stored", "duplicate")] == [3, 1]
    assert page("endings_total", deployment=name) == 2
    assert page("endings_total", deployment=name, status="FAILED", reason="STEP_FAILED") == 1
    assert page("endings_total", deployment=name, status="SUCCEEDED", reason="FINISHED") == 1
    for status in ("COMPLETED", "FAILED"):
        assert page("tasks_total", deployment=name, step="divide", status=status) == 2
    assert page("step_seconds_count", deployment=name, step="divide") == 4
    assert page("refusals_total", source="(unknown)", cause="unknown_source") >= 1
    assert f"{name}-not" not in str(page.samples)
    assert len({family.name for family in page.families}) == len(page.families)


async def test_a_backlog_has_the_age_of_its_oldest_job_whatever_its_priority(stack, connect, name):
    worker = await connect(offer(name, step("work")), concurrency=1)
    await stack.client.deliver(name, {})
    await page_when(stack.url, lambda page: page("tasks_running", deployment=name) == 1)
    for priority in (-100, 0, 100, 0):
        await stack.client.deliver(name, {}, priority=priority)
        move_clock(stack, seconds=1)
    await stack.client.deliver(name, {}, at=datetime.now(UTC) + timedelta(days=1))

    page = await page_when(stack.url, lambda page: page("backlog", deployment=name, step="(start)") == 4)
    page = await page_when(stack.url, lambda page: page("backlog_age_seconds", deployment=name) >= 4)
    assert [page(what, deployment=name) for what in ("workers", "slots", "backlog_unoffered")] == [1, 1, 0]

    await worker.close()
    page = await page_when(stack.url, lambda page: page("backlog_unoffered", deployment=name) == 4)
    assert page("workers", deployment=name) == 0


async def test_held_and_limited_work_is_no_backlog_and_replicas_agree(stack, name):
    flow, other = Workflow(name, concurrency=Concurrency(1)), await stack.add_scheduler()
    flow.step(name="wait")(lambda ctx: ctx.pause())
    await stack.add_worker(flow, concurrency=7)
    for _ in range(3):
        await stack.client.deliver(name, {})
    await page_when(
        stack.url, lambda page: (page("blocked", deployment=name), page("backlog", deployment=name)) == (2, 0)
    )

    await stack.client.deployments.switch_off(name)
    await stack.client.deliver(name, {})

    pages = [
        await page_when(url, lambda page: page("held", deployment=name) == 3)
        for url in (stack.url, other.url)
    ]
    assert [page("held_age_seconds", deployment=name) > 0 for page in pages] == [True, True]
    assert [page("backlog", deployment=name) for page in pages] == [0, 0]
    assert sum(page("slots", deployment=name) or 0 for page in pages) == 7


async def test_a_late_timer_and_what_retention_has_yet_to_collect_show(stack, name):
    flow = Workflow(name)
    flow.step(name="work")(lambda ctx: None)
    await stack.add_worker(flow)
    await stack.client.run(name, {})
    before = await scrape(stack.url)
    assert before("retention_lag_seconds") == before("timer_overdue_seconds") == 0
    await stack.client.deliver(name, {}, at=datetime.now(UTC) + timedelta(days=1))

    move_clock(stack, days=91)

    page = await page_when(stack.url, lambda page: page("retention_lag_seconds", kind="executions"))
    for kind in ("executions", "events"):
        assert page("retention_lag_seconds", kind=kind) == pytest.approx(86_400, rel=0.01)
    late = before("timer_lateness_seconds_sum") or 0
    page = await page_when(stack.url, lambda page: (page("timer_lateness_seconds_sum") or 0) > late)
    assert page("timer_lateness_seconds_sum") - late == pytest.approx(90 * 86_400, rel=0.001)
    await stack.retention.collect()
    page = await page_when(stack.url, lambda page: page("retention_lag_seconds") == 0)
    collected = "retention_collected_total"
    assert page(collected, kind="executions") - before(collected, kind="executions") == 1


@pytest.mark.parametrize("engine", ["postgres"])
async def test_a_timer_that_cannot_fire_is_overdue(stack, connect, database_url, name):
    await connect(offer(name, step("work")))
    await stack.client.deliver(name, {}, at=datetime.now(UTC) + timedelta(days=1))
    with psycopg.connect(database_url) as locker:
        locker.execute("SELECT FROM executions FOR UPDATE")
        move_clock(stack, days=2)

        page = await page_when(stack.url, lambda page: page("timer_overdue_seconds"))

    assert page("timer_overdue_seconds") == pytest.approx(86_400, rel=0.01)


def test_counting_reads_no_more_rows_than_the_cap(database_url):
    with psycopg.connect(database_url, autocommit=True, cursor_factory=psycopg.RawCursor) as db:
        db.execute(
            "INSERT INTO deployments (name, source, created_at, switched_on) VALUES ('a', 'a', 0, false)"
        )
        db.execute("INSERT INTO jobs SELECT 'a/', n, md5(n::text), 0 FROM generate_series(1, 3000) n")
        db.execute(
            "INSERT INTO executions (id, deployment, event_id, created_at, first_status, revision, status) "
            "SELECT md5(n::text), 'a', '', 0, '', 0, (ARRAY['HELD', 'PAUSED', 'DELAYED'])[mod(n, 3) + 1] "
            "FROM generate_series(1, 6000) n"
        )
        db.execute("ANALYZE")
        db.execute(_PLAN_BY_INDEX)
        for query, second in ((gauges.JOBS, 50), (gauges.HELD, 50), (gauges.FIRST_RANKS, 1)):
            sql, values = query.bind(_DIALECT, {"queues": ["a/"], "cap": 50})
            assert [row[1] for row in db.execute(sql, values)] == [second]
            [[[explained]]] = db.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}", values)
            assert 0 < rows_read(explained["Plan"]) < 60


def rows_read(node):
    own = node["Actual Rows"] + node.get("Rows Removed by Filter", 0) if "Relation Name" in node else 0
    return own * node["Actual Loops"] + sum(map(rows_read, node.get("Plans", ())))


async def test_scrapes_share_a_reading_and_do_not_wait_for_a_silent_database(monkeypatch):
    answers, reads = asyncio.Queue(), []

    async def read():
        reads.append(True)
        if isinstance(answer := await answers.get(), Exception):
            raise answer
        return answer

    sparing = metrics.Sparing(read)
    answers.put_nowait(Unavailable("away"))
    assert await sparing.read() == []
    monkeypatch.setattr(metrics, "_PATIENCE", 0.1)
    assert await asyncio.gather(sparing.read(), sparing.read()) == [[], []]
    answers.put_nowait(["gauge"])

    assert [await sparing.read(), await sparing.read()] == [["gauge"], ["gauge"]]
    assert len(reads) == 2


@examples(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 1000) | st.sampled_from([0.001, 1.0, 600.0]), min_size=1))
def test_each_bucket_counts_what_is_no_greater_than_its_bound(times):
    histogram = metrics.Histogram("headrace_example_seconds", "An example.")
    collect = metrics._COLLECTORS.pop()
    for seconds in times:
        histogram.observe(seconds)

    page = Page(generate_latest(metrics._Page(collect())).decode())

    buckets = {float(sample.labels["le"]): sample.value for sample in page.samples if sample.labels}
    assert buckets == {bound: sum(seconds <= bound for seconds in times) for bound in buckets}
    assert page("example_seconds_count") == len(times)
    assert page("example_seconds_sum") == pytest.approx(sum(times))


@pytest.mark.parametrize("engine", ["postgres"])
async def test_without_the_database_the_page_says_so_and_gives_no_stale_figures(
    stack, postgres, database_url
):
    name = urlsplit(database_url).path[1:]
    assert (await scrape(stack.url))("connected", to="database") == 3

    postgres.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")

    page = await page_when(stack.url, lambda page: page("connected", to="database") == 0)
    assert page("connected", to="nats") == 2
    assert page("timer_overdue_seconds") is page("retention_lag_seconds") is None
    postgres.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
