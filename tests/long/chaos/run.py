"""One run: deliveries and faults in step with each other, then a wait for the end, then the evidence."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.long.chaos import journal, stored
from tests.long.chaos.callers import Callers
from tests.long.chaos.evidence import Evidence
from tests.long.chaos.faults import KINDS
from tests.long.chaos.installation import Installation

_SECONDS_A_FAULT = 1.6
_FAULTS_AT_ONCE = 4
# Sending waits at this many unfinished, so that on a slow machine the work does not outlast the faults.
_BACKLOG = 4000
_STUCK_SECONDS = 90
_FAULTS_AN_AUDIT = 15


class Run:
    def __init__(self, installation, seed):
        self._installation, self._seed = installation, seed
        self._evidence = Evidence()
        self._striking = {}
        """The fault in force at each target."""
        self._audits = []
        self._live = 0
        self._began = time.monotonic()

    async def through(self, orders, faults):
        # A fault must not wait for a thread behind calls that another fault holds up.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
        async with Callers(self._installation, self._evidence, self._seed) as self._callers:
            try:
                with suppress(TimeoutError):
                    await self._send_and_strike(orders, faults)
            finally:
                await asyncio.gather(*self._striking.values(), *self._audits)
            self._callers.switching = False
            self._say("every fault is over")
            with suppress(TimeoutError):
                await self._until_at_most(0)
        if unsent := len(orders) - len(self._evidence.deliveries):
            self._evidence.mishaps.append(f"work stood still, so {unsent:,} deliveries were never sent")
        return self._evidence

    async def _send_and_strike(self, orders, faults):
        turns = len(faults) or math.ceil(len(orders) / 500)
        for turn in range(turns):
            unfinished = await self._until_at_most(_BACKLOG)
            if turn % _FAULTS_AN_AUDIT == _FAULTS_AN_AUDIT // 2:
                self._audits.append(asyncio.create_task(self._audit()))
            share = orders[turn * len(orders) // turns : (turn + 1) * len(orders) // turns]
            # The fault comes amid its share of the deliveries.
            for tick in range(16):
                if tick == 8 and faults:
                    await self._strike(faults[turn], f"{turn + 1}/{turns}, {unfinished:,} unfinished")
                for order in share[tick * len(share) // 16 : (tick + 1) * len(share) // 16]:
                    self._callers.send(order)
                await asyncio.sleep(_SECONDS_A_FAULT / 16)

    async def _strike(self, fault, progress):
        while fault.target in self._striking or len(self._striking) >= _FAULTS_AT_ONCE:
            await asyncio.wait(self._striking.values(), return_when=asyncio.FIRST_COMPLETED)
        self._say(f"{progress}: {fault.kind} {fault.target}, {fault.seconds} s")

        async def strike():
            try:
                await asyncio.to_thread(KINDS[fault.kind], self._installation, fault.target, fault.seconds)
            except Exception as error:
                self._evidence.mishaps.append(f"at {fault.kind} {fault.target}: {error}")
            finally:
                del self._striking[fault.target]

        self._striking[fault.target] = asyncio.create_task(strike())

    async def _audit(self):
        """Under way, since by the end retention has taken most of what there was to audit."""
        if (problems := await asyncio.to_thread(self._installation.audit)) is not None:
            self._evidence.audits.append(problems)

    async def _until_at_most(self, most):
        """Returns how many executions and calls are unfinished. However slowly that falls, it waits on."""
        least, give_up = math.inf, time.monotonic() + _STUCK_SECONDS
        while time.monotonic() < give_up:
            # Calls are counted first, since one that ends may leave a live execution.
            calls = len(self._callers.tasks)
            # Sending goes on while the database is away, by the last count.
            if "postgres" not in self._striking:
                self._live = await asyncio.to_thread(self._installation.count_live)
            if (unfinished := calls + self._live) <= most:
                return unfinished
            if unfinished < least:
                least, give_up = unfinished, time.monotonic() + _STUCK_SECONDS
            await asyncio.sleep(0.5)
        raise TimeoutError

    def _say(self, text):
        print(f"{time.strftime('%T')} {time.monotonic() - self._began:6.1f} s  {text}", flush=True)


def gather_evidence(folder, seed, orders, faults, module="headrace_cli"):
    with Installation(folder, module) as installation:
        installation.start()
        evidence = asyncio.run(Run(installation, seed).through(orders, faults))
        # A rate's last tickets are given up a period after their use.
        give_up = time.monotonic() + 30
        while stored.pending(installation.postgres) and time.monotonic() < give_up:
            time.sleep(0.5)
        if (problems := installation.audit()) is None:
            evidence.mishaps.append("headrace check gave no answer")
        else:
            evidence.audits.append(problems)
        evidence.mishaps += installation.mishaps()
        installation.parts["retention"].terminate()
        stored.read(installation.postgres, evidence)
    evidence.runs = journal.read(folder)
    return evidence
