"""Setting calls against each other."""

import asyncio

from headrace import InvalidState, NotFound
from headrace_store.tables import jobs, timers
from tests.store.rows import rows_of


async def deliver(client, count):
    receipts = await asyncio.gather(*(client.deliver("flow", {}) for _ in range(count)))
    return sorted(receipt.execution_ids[0] for receipt in receipts)


async def attempt(call, after=0):
    """The call's result, or the refusal of one that lost."""
    await asyncio.sleep(max(after, 0))
    try:
        return await call
    except (InvalidState, NotFound) as refusal:
        return refusal


def winners(results):
    return [result for result in results if not isinstance(result, Exception)]


async def finish(client, operation):
    return await client.operations.wait(operation.id, timeout="60s")


async def leftovers(db):
    return await rows_of(db, jobs) + await rows_of(db, timers)
