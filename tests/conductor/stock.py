"""conductor-python, unmodified, in front of real services."""

import asyncio
import threading
from contextlib import contextmanager, suppress

import grpc
import pytest
from conductor.client.configuration.configuration import Configuration
from conductor.client.configuration.settings.authentication_settings import AuthenticationSettings
from conductor.client.http.models import StartWorkflowRequest, TaskResult
from conductor.client.http.rest import ApiException
from conductor.client.orkes_clients import OrkesClients

from headrace import InvalidState, SyncClient
from headrace_conductor.service import Gateway
from headrace_runtime.edge import Upstream
from headrace_runtime.settings import Settings
from headrace_store.postgres import Postgres
from tests.conductor.shapes import task
from tests.harness.servers import until
from tests.harness.stack import Stack, eventually

_SHORT = {
    "COMPLETED": "C", "SCHEDULED": "S", "IN_PROGRESS": "IP", "FAILED": "F", "TIMED_OUT": "TO", "CANCELED": "X",
    "COMPLETED_WITH_ERRORS": "CWE", "FAILED_WITH_TERMINAL_ERROR": "FT", "SKIPPED": "SKIPPED",
}  # fmt: skip
_LIVE = ["WAITING", "HELD", "DRAFT", "RUNNING", "DELAYED", "WAITING_RERUN", "PAUSED"]


class Engine:
    """A `Stack` and a gateway on a loop of their own, since the stock client blocks. `native` has the last token."""

    def __init__(self, database_url, nats_url, clock_stands, **settings):
        self._db, self._settings = Postgres(database_url), settings
        self._db.stopped_at = self._db.now() if clock_stands else None
        self._stack = Stack(self._db, nats_url, **settings)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.url = self._run(self._start())
        self.address, self._token = self._stack.address, self._settings.get("tokens", "").rpartition(":")[2]
        self.native = SyncClient(self.address, token=self._token)
        return self

    def __exit__(self, *_):
        self.native.close()
        self._run(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def now(self):
        """In milliseconds."""
        return self._db.now() // 1000

    def advance(self, seconds):
        self._run(self._advance(round(seconds * 1e6)))

    def cancel_all(self):
        for execution in list(self.native.executions.list(status=_LIVE)):
            with suppress(InvalidState):
                self.native.executions.cancel(execution.id)

    def call(self, rpc, request):
        """For what the native client does not offer."""
        with grpc.insecure_channel(self.address) as channel:
            return rpc.unary(channel)(request, metadata=[("authorization", f"Bearer {self._token}")])

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self):
        stack, settings = await self._stack.__aenter__(), Settings(**self._settings)
        host = await stack._serve(
            settings, [Gateway(settings, Upstream(stack.host.inside, stack.host.inside))]
        )
        return f"{host.url}/api"

    async def _advance(self, microseconds):
        [scheduler], end = self._stack.schedulers, self._db.now() + microseconds
        while True:
            for _ in range(2):
                await scheduler.poll()
                await eventually(lambda: scheduler.idle, "the scheduler to rest")
            if self._db.now() >= end:
                return
            # After a longer jump, the scheduler would think that it had been deaf to heartbeats.
            self._db.stopped_at = max(
                min(scheduler.next_due, self._db.now() + 2_900_000, end), self._db.now() + 1
            )


class Stock:
    """Short ways to make the calls that most tests make. Definitions go as JSON, which the client passes on."""

    def __init__(self, url, key=None, secret=None):
        access = AuthenticationSettings(key, secret) if key else None
        self.configuration = Configuration(server_api_url=url, authentication_settings=access)
        self.clients = OrkesClients(self.configuration)
        self.metadata, self.tasks = self.clients.get_metadata_client(), self.clients.get_task_client()
        self.executor = self.clients.get_workflow_executor()
        self.workflows = self.executor.workflow_client

    def define(self, *names, **fields):
        """Task definitions: by default one retry, at once."""
        for name in names:
            self.metadata.register_task_def({"name": name, "retryCount": 1, "retryDelaySeconds": 0} | fields)

    def register(self, *tasks, name="flow", **fields):
        tasks = [task(one) if isinstance(one, str) else one for one in tasks]
        self.metadata.register_workflow_def({"name": name, "tasks": tasks, **fields})

    def start(self, name="flow", **fields):
        return self.workflows.start_workflow(StartWorkflowRequest(name=name, **fields))

    def run(self, *tasks, input=None, **fields):
        """Registers and starts, and returns once the first tasks are scheduled."""
        self.register(*tasks, **fields)
        return self.get(self.start(fields.get("name", "flow"), input=input)).workflow_id

    def get(self, id):
        return self.workflows.get_workflow(id)

    def state(self, id):
        """As in "RUNNING C S": the status, and then that of each row."""
        workflow = self.get(id)
        return " ".join([workflow.status, *(_SHORT[row.status] for row in workflow.tasks)])

    def reach(self, id, state):
        """For what takes another execution, or real time."""
        with suppress(TimeoutError):
            until(lambda: self.state(id) == state, state)
        assert (found := self.state(id)) == state, found

    def poll(self, name, count=10, **options):
        """What is there now."""
        return self.tasks.batch_poll_tasks(name, "tester", count, 1, **options)

    def take(self, name, **options):
        return until(lambda: self.tasks.batch_poll_tasks(name, "tester", 1, 1000, **options), name)[0]

    def update(self, row, status="COMPLETED", output=None, **fields):
        result = TaskResult(
            row.workflow_instance_id, row.task_id, status=status, output_data=output, **fields
        )
        return self.tasks.update_task(result)

    def finish(self, *names, status="COMPLETED", output=None, **fields):
        """Returns the last task, as it was polled."""
        for name in names:
            self.update(row := self.take(name), status, output, **fields)
        return row

    def fail(self, *names, **fields):
        return self.finish(*names, status="FAILED", reason_for_incompletion="it broke", **fields)


@contextmanager
def refused(status, words=""):
    with pytest.raises(ApiException) as caught:
        yield
    assert (caught.value.status, words in caught.value.body) == (status, True), caught.value.body
