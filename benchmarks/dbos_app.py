"""The reference workload on DBOS, in the caller's process and with no queue, which is its fastest.

It runs in the peers' environment, takes a database URL and seconds, and prints its figures as JSON.
"""

import asyncio
import json
import sys

import uvloop
from dbos import DBOS, SetWorkflowID

from benchmarks import workload


@DBOS.step()
async def increment(n):
    return n + 1


@DBOS.workflow()
async def flow(payload):
    n = payload["n"]
    for _ in range(workload.STEPS):
        n = await increment(n)
    return n


async def run(key, payload):
    with SetWorkflowID(key):
        return await flow(payload)


async def main(url, seconds):
    # By default it pings before each use of a connection.
    engine = {"pool_pre_ping": False}
    DBOS(
        config={"name": "bench", "system_database_url": url, "log_level": "ERROR", "db_engine_kwargs": engine}
    )
    await asyncio.to_thread(DBOS.launch)
    try:
        print(json.dumps(await workload.measure(run, float(seconds))))
    finally:
        await asyncio.to_thread(DBOS.destroy)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
