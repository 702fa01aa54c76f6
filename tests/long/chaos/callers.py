"""Senders, people who follow links, and operators. Each repeats a call until it has an answer, and notes that."""

import asyncio
import itertools
import json
import random
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

import aiohttp

from headrace import Client
from headrace.errors import DeadlineExceeded, InvalidState, NotFound, Unavailable
from tests.long.chaos.evidence import OPERATOR, Call, Delivery
from tests.long.chaos.journal import now

# Seconds. A sender has another intake to turn to.
_PATIENCE, _OPERATOR_PATIENCE = 4, 15
_NO_ANSWER = (Unavailable, DeadlineExceeded, aiohttp.ClientError, TimeoutError)
# How long a request that got no answer may still take effect, in microseconds.
_LINGERS = 30_000_000


async def insist(call):
    """`call` is given the number of the try."""
    tries = itertools.count()
    while True:
        with suppress(*_NO_ANSWER):
            return await call(next(tries))
        await asyncio.sleep(random.uniform(0.1, 0.5))


class Callers(AsyncExitStack):
    def __init__(self, installation, evidence, seed):
        super().__init__()
        self._installation, self._evidence, self._seed = installation, evidence, seed
        self.tasks = set()
        """The calls that have yet to be answered."""
        self._sendings = {}
        self.switching = True

    async def __aenter__(self):
        async def client(timeout, retry_for="1s", **address):
            made = Client(**address, timeout=f"{timeout}s", retry_for=retry_for, actor=OPERATOR)
            return await self.enter_async_context(made)

        installation = self._installation
        self._senders = [
            await client(_PATIENCE, intake_address=address) for address, _ in installation.intakes
        ]
        self._operator = await client(_OPERATOR_PATIENCE, scheduler_address=installation.scheduler_address)
        # It makes no resends of its own, so every try that went unanswered is known.
        self._switcher = await client(_PATIENCE, "1ms", scheduler_address=installation.scheduler_address)
        session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_PATIENCE))
        self._http = await self.enter_async_context(session)
        self._loops = [self._spawn(self._follow_links()), self._spawn(self._switch_and_release())]
        self.tasks.clear()
        self.push_async_callback(self._hang_up)
        return self

    async def _hang_up(self):
        left = [*self._loops, *self.tasks]
        for task in left:
            task.cancel()
        await asyncio.wait(left)

    def _spawn(self, calling):
        def ended(task):
            self.tasks.discard(task)
            if not task.cancelled() and task.exception():
                self._evidence.mishaps.append(f"a caller was told {task.exception()!r}")

        self.tasks.add(task := asyncio.create_task(calling))
        task.add_done_callback(ended)
        return task

    def send(self, order):
        task = self._spawn(self._send(order, random.Random(f"{self._seed} {order.n}")))
        if order.source == "invoice":
            self._sendings[order.n] = task

    async def _send(self, order, chance):
        if order.source == "payment":
            # Only an event that comes after the execution's own counts.
            await self._sendings.pop(order.n - 1)
            await asyncio.sleep(chance.random())
        delivery = self._evidence.deliveries[order.n] = Delivery(order, now())
        if order.script == "at":
            delivery.start_at = now() + 2_000_000
        by_http, first = not delivery.start_at and chance.random() < 0.1, chance.randrange(2)

        async def deliver(intake):
            way = self._post if by_http else self._deliver
            delivery.receipts.append(await insist(lambda tries: way(delivery, (intake + tries) % 2)))
            delivery.acknowledged_at = delivery.acknowledged_at or now()

        if chance.random() < 0.03:
            # The same key at both intakes at once.
            await asyncio.gather(deliver(0), deliver(1))
        else:
            await deliver(first)
        if order.source == "steered":
            [id] = delivery.receipts[0][1]
            await self._steer(id, order.script, chance)

    async def _deliver(self, delivery, intake):
        order = delivery.order
        at = datetime.fromtimestamp(delivery.start_at / 1e6, UTC) if delivery.start_at else None
        receipt = await self._senders[intake].deliver(order.source, order.body, key=str(order.n), at=at)
        return receipt.event_id, tuple(receipt.execution_ids)

    async def _post(self, delivery, intake):
        order = delivery.order
        _, receipt = await self._request(
            intake, f"/hooks/{order.source}", order.body, {202}, {"Idempotency-Key": str(order.n)}
        )
        return receipt["event_id"], tuple(receipt["execution_ids"])

    async def _request(self, intake, path, body, answers, headers=None):
        url = self._installation.intakes[intake][1] + path
        async with self._http.post(url, json=body, headers=headers) as response:
            if response.status in (408, 429, 503):
                raise Unavailable(response.reason)
            if response.status not in answers:
                raise RuntimeError(f"{response.status} {await response.text()}")
            return response.status, await response.json()

    async def _steer(self, id, script, chance):
        for verb in script.split():
            await asyncio.sleep(chance.uniform(0, 1.5))
            act, step = getattr(self._operator.executions, verb), ["last"] * (verb == "skip")
            try:
                await insist(lambda _, act=act, step=step, verb=verb: act(id, *step, request_id=id + verb))
                answer = "done"
            except InvalidState:
                answer = "refused"
            except NotFound:
                answer = "not found"
            self._evidence.calls[id].append(Call(verb, answer, now()))

    async def _follow_links(self):
        seen = set()
        while True:
            await asyncio.sleep(0.1)
            for path in (self._installation.folder / "links").iterdir():
                n, *urls = json.loads(path.read_text())
                path.unlink()
                if path.name not in seen:
                    seen.add(path.name)
                    for verb, url in zip(("resume", "cancel"), urls, strict=True):
                        if verb in self._evidence.deliveries[n].order.script:
                            self._spawn(self._call_hook(path.name, n, verb, urlsplit(url).path))

    async def _call_hook(self, id, n, verb, path):
        first = n + (verb == "cancel")
        status, _ = await insist(lambda tries: self._request((first + tries) % 2, path, {"n": n}, {200, 404}))
        self._evidence.calls[id].append(Call(verb, "done" if status == 200 else "not found", now()))

    async def _switch_and_release(self):
        """Once `switching` is unset it only switches on and releases, so that everything can end."""
        chance, deployments = random.Random(f"{self._seed} switch"), self._switcher.deployments
        unsure_until = 0

        async def switch_on(_):
            nonlocal unsure_until
            try:
                await deployments.switch_on("held")
            except _NO_ANSWER:
                unsure_until = now() + _LINGERS
                raise

        for turn in itertools.count():
            if self.switching:
                await insist(lambda _: deployments.switch_off("held"))
                off_at = now()
                await asyncio.sleep(chance.uniform(1, 4))
                if off_at > unsure_until:
                    self._evidence.times_off.append((off_at, now()))
            await insist(switch_on)
            verb = "discard" if self.switching and chance.random() < 0.2 else "release"
            await self._operate(verb, chance.choice([None, 100]), f"turn {turn}")
            await asyncio.sleep(chance.uniform(1, 4))

    async def _operate(self, verb, rate, request_id):
        start = self._operator.operations.start
        # A switch_off that went unanswered can arrive late, and then a release is refused.
        with suppress(InvalidState):
            operation = await insist(
                lambda _: start(verb, deployment="held", rate=rate, request_id=request_id)
            )
            self._evidence.operations_begun[operation.id] = verb
