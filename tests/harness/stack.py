"""The real services in the test's own loop, on real ports. Quicker than processes, but none can be killed."""

import asyncio
from contextlib import AsyncExitStack

from headrace import Client
from headrace_intake.service import Intake
from headrace_retention.service import Retention
from headrace_runtime.bus import LocalBus, NatsBus
from headrace_runtime.serving import Host
from headrace_runtime.settings import Settings
from headrace_scheduler.service import Scheduler
from headrace_worker.service import Worker


async def eventually(condition, what, seconds=30):
    """Poll a plain or async `condition` until it gives something true, and return that."""
    try:
        async with asyncio.timeout(seconds):
            while True:
                result = condition()
                if result := await result if asyncio.iscoroutine(result) else result:
                    return result
                await asyncio.sleep(0.01)
    except TimeoutError:
        raise TimeoutError(f"gave up waiting for {what}") from None


class Stack(AsyncExitStack):
    """Intake, a scheduler and retention behind `host`, with a `client`. Tests add workers."""

    def __init__(self, db, nats_url=None, **settings):
        super().__init__()
        self.db, self._nats_url, self._settings = db, nats_url, settings
        self._ends = []

    async def __aenter__(self):
        await self.db.open()
        self.push_async_callback(self.db.close)
        self.host = Host(Settings(**self._settings), 0, 0)
        self.address, self.url = self.host.grpc_address, self.host.url
        self._settings = {"public_url": self.url} | self._settings
        settings = Settings(**self._settings)
        self.retention = Retention(settings, self.db)
        intake = Intake(settings, self.db, self._bus(), self.host.inside)
        self.schedulers = [Scheduler(settings, self.db, self._bus())]
        await self._serve(settings, [intake, *self.schedulers, self.retention], self.host)
        self.client = await self.enter_async_context(Client(self.address))
        return self

    async def add_scheduler(self):
        """Another replica. Returns its host."""
        settings = Settings(**self._settings)
        self.schedulers.append(Scheduler(settings, self.db, self._bus()))
        return await self._serve(settings, self.schedulers[-1:])

    async def add_worker(self, *workflows, address=None, **settings):
        """Returns its host, once it is connected. `await host.stop()` drains it."""
        settings = Settings(**self._settings | settings)
        worker = Worker(
            settings, workflows, self.host.inside._replace(address=address or self.host.inside.address)
        )
        host = await self._serve(settings, [worker])
        # At the end of a test, steps that are still running are not waited for.
        self.callback(worker.abandon)
        return host

    def _bus(self):
        bus = LocalBus(self._ends) if self._nats_url is None else NatsBus(self._nats_url)
        self._ends += [] if self._nats_url is None else [bus]
        return bus

    async def _serve(self, settings, services, host=None):
        for bus in self._ends:
            if not bus.connected:
                self.callback(asyncio.create_task(bus.run()).cancel)
                await eventually(lambda bus=bus: bus.connected, "NATS")
        host = host or Host(settings, 0, 0)
        running = asyncio.create_task(host.run(services))

        async def stop():
            host.stopping.set()
            await running

        host.stop = stop
        self.push_async_callback(stop)
        ready = asyncio.create_task(host.until_ready())
        await asyncio.wait([running, ready], return_when=asyncio.FIRST_COMPLETED)
        ready.cancel()
        if running.done():
            running.result()
        return host
