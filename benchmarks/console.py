"""The console's pages, on a large database and for an execution with 100,000 items.

Each page is fetched over HTTP from `headrace serve console`. Its first fetch is shown apart, since that
compiles templates and fills caches.
"""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from benchmarks import million, on_headrace, suite
from benchmarks.suite import Figure

MOST_MS, REPEATS = 200, 7


async def _measured(services, console, pages):
    """`pages` has, by name, a path and something that the page must say."""
    for name, (path, expected) in pages.items():
        times = []
        for turn in range(REPEATS + 1):
            if turn == 1:
                before = services.cpu()
            began = time.perf_counter()
            status, _, body = await asyncio.to_thread(console.http, "GET", path)
            times.append((time.perf_counter() - began) * 1000)
            assert status == 200 and expected in body.decode(), f"{path} answered {status}: {body[-1500:]}"
        after = services.cpu()
        spent = sum(after[of] - before[of] for of in after if of.split()[0] not in ("all", "client"))
        yield Figure(f"{name}, ms", times[1:], at_most=MOST_MS)
        yield Figure(f"{name}, first fetch, ms", times[0])
        yield Figure(f"{name}, CPU of all services, ms", spent / 1000 / REPEATS)


async def pages(bench):
    """On the database of `million.py`."""
    async with on_headrace.running("million", await million.database(bench)) as services:
        console, client = services.start("serve", "console").ready(), services.client
        failed = await anext(client.executions.list(deployment="orders", status="FAILED"))
        large = await client.deliver("approval", b"x" * (25 << 20))
        operation = await client.operations.start("retry", ids=[failed.id], dry_run=True)
        long_ago = quote((datetime.now(UTC) - timedelta(days=15)).isoformat())
        listed = "Waits for"
        measured = {
            "overview": ("/", "held"),
            "overview of a week": ("/?period=7d", "succeeded"),
            "deployment": ("/deployments/flow?period=24h", "Activity"),
            "backlog": ("/deployments/flow/backlog", "are held"),
            "executions": ("/executions", listed),
            "by deployment": ("/executions?deployment=flow", listed),
            "by status": ("/executions?status=PAUSED", listed),
            "by rare status": ("/executions?status=CANCELLED", "Cancelled by operator after"),
            "by reason": ("/executions?reason=FINISHED", "Finished after"),
            "by failed step": ("/executions?failed_step=charge", "Step failed:"),
            "by time": (f"/executions?until={long_ago}", listed),
            "by deployment and time": ("/executions?deployment=approval&since=10d", listed),
            "by key": (f"/executions?key={failed.key}", failed.id),
            "test runs": ("/executions?is_test=true", "1 execution"),
            "real executions": ("/executions?is_test=false", listed),
            "count before a retry": (
                "/operations/new?action=retry&deployment=orders&failed_step=charge",
                "Retry ",
            ),
            "count before a discard": (
                "/operations/new?action=discard&deployment=flow&status=HELD",
                "Discard ",
            ),
            "count before a cancel": ("/operations/new?action=cancel&status=PAUSED&since=20d", "Cancel "),
            "execution": (f"/executions/{failed.id}", "declined"),
            "sources": ("/sources", "Latest deliveries"),
            "source": ("/sources/flow", "1 execution"),
            "rare source": ("/sources/rare", "1 execution"),
            "event": (f"/events/{failed.event_id}", failed.id),
            "event of 25 MiB": (f"/events/{large.event_id}", "25.0 MiB"),
            "operations": ("/operations", operation.id),
            "operation": (f"/operations/{operation.id}", "dry run"),
            "workers": ("/workers", "reminder"),
        }
        async for figure in _measured(services, console, measured):
            yield figure


async def items(bench):
    """The scheduler is restarted first, so that it has kept nothing of the execution."""
    count = bench.count(100_000)
    async with on_headrace.running("structure") as services:
        console, client = services.start("serve", "console").ready(), services.client
        [id] = (await client.deliver("items", count)).execution_ids
        assert (await client.executions.wait(id)).status == "SUCCEEDED"
        services.scheduler.terminate()
        services.scheduler.start().ready()
        small = await client.executions.wait((await client.deliver("items", 1)).execution_ids[0])
        assert console.http("GET", f"/executions/{small.id}")[0] == 200
        measured = {
            f"execution of {count:,} items": (f"/executions/{id}", f"List {count + 1:,} tasks"),
            "its tasks": (f"/executions/{id}/tasks", "increment[0]"),
            "its failed tasks": (f"/executions/{id}/tasks?status=FAILED", "No task matches"),
        }
        async for figure in _measured(services, console, measured):
            yield figure


if __name__ == "__main__":
    suite.main("console", __doc__, [pages, items])
