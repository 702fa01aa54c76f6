"""Definitions, kept as documents, and the deployments that they come to."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

from headrace.client import rpcs
from headrace.errors import InvalidArgument, InvalidState, NotFound, PermissionDenied
from headrace.keys import digest
from headrace.names import new_id
from headrace.v1 import documents_pb2
from headrace.v1 import workers_pb2 as pb
from headrace_conductor import calls, checks, core
from headrace_conductor.core import Core
from headrace_conductor.naming import POOL, deployment_of, name_for
from headrace_conductor.plans import Plan
from headrace_conductor.shapes import Json, without_nulls
from headrace_conductor.task_defs import TaskDef, check_timeouts, read_task_def

_T = TypeVar("_T")
_WORKFLOWS, _TASKS, _DEPLOYMENTS = "conductor/workflows/", "conductor/tasks/", "conductor/deployments/"
_REPLACED = "conductor/replaced-tasks/"
# How long another gateway's change can go unseen, in seconds.
_FRESH, _FOR_GOOD = 1.0, float("inf")
_MOST_KEPT = 4096


class Registry:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._kept: dict[tuple[str, ...], tuple[float, asyncio.Future[Any]]] = {}

    async def put_workflows(self, given: list[object], overwrite: bool, repeatable: bool = False) -> None:
        """None is stored unless all are valid. With `repeatable`, storing the same again is no overwriting."""
        for plan in [await self.validated(one) for one in given]:
            name, version = plan.definition.name, plan.definition.version
            document, content = f"{_folder(name)}{version}", plan.given | {"version": version}
            try:
                if overwrite:
                    await self._deploy(plan, deployment_of(name, version))
                    await self._put(document, content)
                elif not await self._create(plan, document, content, repeatable):
                    raise InvalidState(
                        f"workflow {name!r} already has version {version}; use another, or overwrite it"
                    )
            finally:
                self._kept.pop(("versions", name), None)

    async def workflows(self, name: str | None = None) -> list[Json]:
        """As they were given, in order of name and version."""
        found = [
            _shown(one) async for one in self._core.documents(_WORKFLOWS if name is None else _folder(name))
        ]
        return sorted(found, key=lambda one: (one["name"], one["version"]))

    async def workflow(self, name: str, version: int) -> Json:
        """With version 0, the latest."""
        if not (found := [one for one in await self.workflows(name) if version in (0, one["version"])]):
            raise no_such_workflow(name, version)
        return found[-1]

    async def deployments(self, name: str | None) -> AsyncIterator[tuple[str, int]]:
        """Each that a workflow of this name has ever had, with its version."""
        async for one in self._core.documents(
            _DEPLOYMENTS if name is None else f"{_DEPLOYMENTS}{name_for(name)}/"
        ):
            yield one.name.rpartition("/")[2], calls.decode(one.data)["version"]

    async def drop_workflow(self, name: str, version: int) -> None:
        """Its deployment stays, for the executions that it has."""
        await self._drop(f"{_folder(name)}{version}", no_such_workflow(name, version))
        self._kept.pop(("versions", name), None)

    async def version_of(self, name: str, version: int | None) -> int:
        """Checks that it is registered. With none, the latest."""

        async def read() -> list[int]:
            return [one["version"] for one in await self.workflows(name)]

        for _ in range(2):
            versions = await self._cached(("versions", name), _FRESH, read)
            if version in versions or (versions and not version):
                return version or versions[-1]
            self._kept.pop(("versions", name), None)
        raise no_such_workflow(name, version)

    async def deployment(self, name: str, version: int | None, definition: object = None) -> str:
        """A definition that comes with a start gets a deployment of its own, and replaces no registered one."""
        if not definition:
            return deployment_of(name, await self.version_of(name, version))
        content = digest(calls.encode(definition).decode())

        async def deploy() -> str:
            plan = await self.validated(definition)
            deployment = f"{deployment_of(plan.definition.name, plan.definition.version)}.{content[:16]}"
            await self._deploy(plan, deployment)
            return deployment

        return await self._cached(("given", content), _FOR_GOOD, deploy)

    async def plan(self, deployment: str, version: str) -> Plan | None:
        """With no version, the current one. None for a workflow that is not the gateway's."""

        async def read() -> Plan | None:
            request = pb.GetWorkflowRequest(deployment=deployment, version=version)
            workflow = (await self._core.call(core.GET_WORKFLOW, request)).workflow
            return Plan(calls.decode(workflow.annotation)) if workflow.pool == POOL else None

        return await self._cached(("plan", deployment, version), _FOR_GOOD if version else _FRESH, read)

    async def put_task_defs(self, given: list[object]) -> None:
        definitions = [read_task_def(one) for one in given]
        for definition in definitions:
            check_timeouts(definition)
            checks.check_template(definition)
        for definition, one in zip(definitions, given, strict=True):
            await self._keep_replaced(definition.name, definition)
            await self._put(_task_document(definition.name), without_nulls(one, "") | definition.in_full())
            self._kept.pop(("task", definition.name), None)

    async def task_defs(self) -> list[Json]:
        return [_shown(one) async for one in self._core.documents(_TASKS)]

    async def stored_task_def(self, name: str) -> Json | None:
        document = await self._core.document(_task_document(name))
        return _shown(document) if document else None

    async def drop_task_def(self, name: str) -> None:
        await self._keep_replaced(name, None)
        await self._drop(_task_document(name), no_such_task_def(name))
        self._kept.pop(("task", name), None)
        self._kept.pop(("replaced", name, "0"), None)

    async def task_def(self, name: str, at: int | None = None) -> TaskDef | None:
        """As it is, or as it was `at` a time in microseconds. Runs share its limits, so those are today's."""
        since, current = await self._cached(("task", name), _FRESH, lambda: self._task_def_now(name))
        if at is None or (current and since <= at):
            return current

        async def read() -> list[documents_pb2.Document]:
            return [one async for one in self._core.documents(_replaced_folder(name))]

        for replaced in await self._cached(("replaced", name, str(since)), _FRESH, read):
            if replaced.stored_at.ToMicroseconds() > at:
                earlier = read_task_def(fields) if (fields := calls.decode(replaced.data)) else None
                return earlier.with_limits_of(current) if earlier and current else earlier
        return current

    async def validated(self, given: object) -> Plan:
        plan = checked(given)
        await checks.check_inputs(plan.definition, self.task_def)
        return plan

    async def _task_def_now(self, name: str) -> tuple[int, TaskDef | None]:
        """With when it was stored."""
        if (document := await self._core.document(_task_document(name))) is None:
            return 0, None
        return document.stored_at.ToMicroseconds(), read_task_def(calls.decode(document.data))

    async def _keep_replaced(self, name: str, by: TaskDef | None) -> None:
        """For the runs that have started. Unlike a copy in each, this costs a start nothing, and none can forge it."""
        _, old = await self._task_def_now(name)
        if old != by:
            await self._put(_replaced_folder(name) + new_id(), old.in_full() if old else {})

    async def _create(self, plan: Plan, document: str, content: Json, repeatable: bool) -> bool:
        """The document comes first, so that of several creates at once only the one that stored it deploys."""
        try:
            await self._put(document, content, only_new=True)
            is_new = True
        except InvalidState:
            old, is_new = await self._core.document(document), False
            if not old or calls.decode(old.data) != content:
                return False
        try:
            # A repeat deploys too, since the first may have been cut off before it did.
            await self._deploy(plan, deployment_of(plan.definition.name, plan.definition.version))
        except (InvalidArgument, InvalidState, PermissionDenied):
            if is_new:
                await self._core.call(
                    rpcs.DELETE_DOCUMENT, documents_pb2.DeleteDocumentRequest(name=document)
                )
            raise
        return is_new or repeatable

    async def _deploy(self, plan: Plan, deployment: str) -> None:
        await self._core.call(core.PUT_DEPLOYMENT, pb.PutDeploymentRequest(offer=plan.offer(deployment)))
        self._kept.pop(("plan", deployment, ""), None)
        name, version = plan.definition.name, plan.definition.version
        await self._put(f"{_DEPLOYMENTS}{name_for(name)}/{deployment}", {"version": version})

    async def _put(self, name: str, content: Json, only_new: bool = False) -> None:
        request = documents_pb2.PutDocumentRequest(name=name, data=calls.encode(content), only_new=only_new)
        await self._core.call(rpcs.PUT_DOCUMENT, request)

    async def _drop(self, name: str, missing: NotFound) -> None:
        try:
            await self._core.call(rpcs.DELETE_DOCUMENT, documents_pb2.DeleteDocumentRequest(name=name))
        except NotFound:
            raise missing from None

    async def _cached(self, key: tuple[str, ...], seconds: float, read: Callable[[], Awaitable[_T]]) -> _T:
        """Callers share one read. A failure is not kept."""
        until, reading = self._kept.get(key, (0, None))
        if reading is None or time.monotonic() > until or (reading.done() and reading.exception()):
            self._kept.pop(key, None)
            self._kept[key] = time.monotonic() + seconds, (reading := asyncio.ensure_future(read()))
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        result: _T = reading.result() if reading.done() else await asyncio.shield(reading)
        return result


def checked(given: object) -> Plan:
    plan = Plan(given)
    try:
        checks.check_workflow(plan.definition)
        plan.offer("")
        for inner in checks.definitions_in(plan.definition):
            checked(inner)
    except InvalidArgument as error:
        raise InvalidArgument(f"in workflow {plan.definition.name!r}, {error}") from None
    return plan


def no_such_workflow(name: str, version: int | None) -> NotFound:
    which = f"version {version} of a workflow" if version else "workflow"
    return NotFound(f"there is no {which} named {name!r:.200}; register it first")


def no_such_task_def(name: str) -> NotFound:
    return NotFound(f"there is no task definition named {name!r:.200}; check the name")


def _folder(name: str) -> str:
    return f"{_WORKFLOWS}{name_for(name)}/"


def _task_document(name: str) -> str:
    return _TASKS + name_for(name)


def _replaced_folder(name: str) -> str:
    return f"{_REPLACED}{name_for(name)}/"


def _shown(document: documents_pb2.Document) -> Json:
    at = document.stored_at.ToMilliseconds()
    stored: Json = calls.decode(document.data)
    return stored | {"createTime": stored.get("createTime") or at, "updateTime": at}
