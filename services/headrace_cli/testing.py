"""What the `headrace` fixture gives a test: one class for plain tests, and one for async tests."""

import asyncio
import http.client
import json
import threading
from collections.abc import Coroutine, Generator, Mapping
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from typing import Any, Self, TypeVar
from urllib.parse import quote

import uvloop

from headrace import values, wire
from headrace.client import Client, SyncClient
from headrace.durations import Duration, microseconds, parse_duration
from headrace.records import Receipt
from headrace.sources import Source
from headrace.steps import StepFunction
from headrace.workflow import Workflow
from headrace_cli.rig import Rig
from headrace_store.database import Database

_T = TypeVar("_T")


class _Done:
    """Lets an async test await a call that has already finished, or not."""

    def __await__(self) -> Generator[None, None, None]:
        yield from ()


class _Headrace:
    patience: Duration = "2s"
    """How long, in real time, `settle` and `advance` wait for a step before they take it to be hung."""

    def __init__(self, db: Database) -> None:
        self._rig = Rig(db)
        # A loop of its own, so that the engine runs while a plain test blocks.
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="headrace-engine", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._submit(self._rig.start()).result()
        self.address = self._rig.host.grpc_address
        self.url = f"http://{self._rig.host.http_address}"
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._submit(self._rig.stop()).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    @property
    def now(self) -> datetime:
        """The engine's time."""
        return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=self._rig.db.now())

    def register(self, *workflows: Workflow | Source) -> _Done:
        """Start a worker for these workflows. In an async test, async steps run on the test's loop.

        A `Source` among them is created, as one at the top level of a worker's file is.
        """
        # First, since a workflow that only names a source would create it with no settings.
        if sources := [source for source in workflows if isinstance(source, Source)]:
            self._submit(self._rig.declare(sources)).result()
        for workflow in workflows:
            if not isinstance(workflow, Source):
                self._submit(self._rig.register(workflow, self._steps_loop())).result()
        return _Done()

    def stop_workers(self) -> _Done:
        """Let running steps finish and start no more, as in an outage, until `register` is called again."""
        self._submit(self._rig.stop_workers()).result()
        return _Done()

    def stub(self, workflow: Workflow | str, step: str, fn: StepFunction) -> _Done:
        """Run `fn` in place of a step's code or its child, for this test only. The step keeps its options."""
        self._submit(self._rig.stub(workflow, step, fn)).result()
        return _Done()

    def _steps_loop(self) -> asyncio.AbstractEventLoop | None:
        return None

    def _submit(self, work: Coroutine[Any, Any, _T]) -> Future[_T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def _settle(self) -> Future[None]:
        return self._submit(self._rig.settle(self._patience()))

    def _advance(self, duration: Duration) -> Future[None]:
        return self._submit(
            self._rig.advance(microseconds(parse_duration(duration, "the advance")), self._patience())
        )

    def _patience(self) -> float:
        return parse_duration(self.patience, "patience").total_seconds()

    def _post(self, source: str, body: Any, headers: Mapping[str, str] | None) -> Any:
        is_hook = source.startswith(f"{self.url}/")
        path = source.removeprefix(self.url) if is_hook else f"/hooks/{quote(source, safe='')}"
        connection = http.client.HTTPConnection(self._rig.host.http_address)
        try:
            connection.request(
                "POST", path, b"" if body is None else values.body_of(body), dict(headers or {})
            )
            response = connection.getresponse()
            answer = json.load(response)
        finally:
            connection.close()
        if response.status >= 400:
            raise wire.error_of_refusal(answer["reason"], answer["message"])
        if is_hook:
            return None
        # A provider's challenge is answered and not stored, so it has no receipt.
        return answer if "challenge" in answer else Receipt(**answer)


class SyncHeadrace(_Headrace):
    def __enter__(self) -> Self:
        super().__enter__()
        self.client = SyncClient(self.address, token="", tls=False)
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        super().__exit__()

    def settle(self) -> None:
        """Wait until nothing more can happen without the clock moving."""
        self._settle().result()

    def advance(self, duration: Duration) -> None:
        """Move the clock. Each timer on the way fires at its own time, and what it starts is settled."""
        self._advance(duration).result()

    def post(self, source: str, body: Any = None, headers: Mapping[str, str] | None = None) -> Any:
        """POST to a source, for its `Receipt`, or to a resume or cancel URL. Anything but bytes goes as JSON."""
        return self._post(source, body, headers)


class AsyncHeadrace(_Headrace):
    """As `SyncHeadrace`, with methods to await."""

    def __enter__(self) -> Self:
        super().__enter__()
        self.client = Client(self.address, token="", tls=False)
        # Its calls run on the engine's loop, since the test's may be closed before the client can be.
        transport = self.client._transport
        call = transport.call

        async def relayed(*arguments: Any, **options: Any) -> Any:
            return await asyncio.wrap_future(self._submit(call(*arguments, **options)))

        transport.call = relayed  # type: ignore[method-assign]
        return self

    def __exit__(self, *_: object) -> None:
        self._submit(self.client.close()).result()
        super().__exit__()

    def _steps_loop(self) -> asyncio.AbstractEventLoop | None:
        # There is none while a plain fixture of the test's is being set up.
        return asyncio._get_running_loop()

    async def settle(self) -> None:
        await asyncio.wrap_future(self._settle())

    async def advance(self, duration: Duration) -> None:
        await asyncio.wrap_future(self._advance(duration))

    async def post(self, source: str, body: Any = None, headers: Mapping[str, str] | None = None) -> Any:
        return await asyncio.to_thread(self._post, source, body, headers)
