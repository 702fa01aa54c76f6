"""Finding workflows. Headrace's indexes narrow a search, and the gateway looks at a bounded number of the rest."""

import heapq
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product

from google.protobuf.timestamp_pb2 import Timestamp

from headrace import wire
from headrace.client import rpcs
from headrace.errors import InvalidArgument, NotFound
from headrace.v1 import executions_pb2 as pb
from headrace.v1.events_pb2 import EventFilter, ListEventsRequest
from headrace.v1.statuses_pb2 import REASON_STEP_FAILED
from headrace.values import encodable
from headrace_conductor import calls
from headrace_conductor.core import Core
from headrace_conductor.queries import Query
from headrace_conductor.registry import Registry
from headrace_conductor.runs import Run, Runs, status_of
from headrace_conductor.shapes import Json

BUDGET = 10_000
"""How many executions one search may look at. One that must be read whole counts for more."""
_COST_OF_ENDING, _COST_OF_CONTENT = 4, 19
_MOST_DEPLOYMENTS, _MOST_LOOKUPS, _PAGE, _LONGEST_TEXT = 100, 1000, 500, 10_000
# What else Headrace may call a workflow of each status; `status_of` tells them apart.
_ALSO = {"RUNNING": "PAUSED", "TIMED_OUT": "FAILED", "TERMINATED": "FAILED"}
_Executions = AsyncIterator[pb.Execution]


class Search:
    """One search."""

    def __init__(self, core: Core, registry: Registry, runs: Runs, query: Query) -> None:
        self._core, self._registry, self._runs, self._query = core, registry, runs, query
        self._left = BUDGET
        self._must_read = bool(query.words or "correlationId" in query.values)

    async def find(self, needed: int, most: int) -> list[str]:
        """Up to `most` ids, newest first. It refuses if the budget ends before the first `needed`."""
        ids: list[str] = []
        async for execution in await self._candidates():
            if len(ids) >= most or (self._left <= 0 and len(ids) >= needed):
                break
            if self._left <= 0:
                raise too_wide()
            self._left -= 1
            # It may be deleted meanwhile.
            with suppress(NotFound):
                if await self._matches(execution):
                    ids.append(execution.id)
        return ids

    async def _matches(self, execution: pb.Execution) -> bool:
        query, plan = self._query, await self._runs.plan_of(execution)
        definition = plan.definition
        if not (
            query.allows("workflowType", definition.name) and query.allows("version", definition.version)
        ):
            return False
        if (
            "status" in query.values
            and execution.reason == REASON_STEP_FAILED
            and any(task.type in ("SUB_WORKFLOW", "FORK_JOIN_DYNAMIC") for task in plan.tasks.values())
        ):
            # A child's ending decides its status, and a list leaves that out.
            self._left -= _COST_OF_ENDING
            execution = await self._core.execution(execution.id)
        if not query.allows("status", status_of(execution)):
            return False
        if not self._must_read:
            return True
        self._left -= _COST_OF_CONTENT
        shown = await summary(await self._runs.read(execution.id, settled=False), longest=None)
        text = "\n".join(map(str, shown.values())).lower()
        return query.allows("correlationId", shown.get("correlationId")) and all(
            word in text for word in query.words
        )

    async def _candidates(self) -> _Executions:
        values = self._query.values
        if not all(values.values()):
            return _merged([])
        if "workflowId" in values:
            return self._listed(ids=sorted(map(encodable, values["workflowId"])))
        deployments = await self._deployments()
        if deployments is None:
            return self._listed()
        if "correlationId" not in values:
            size = max(_PAGE // max(len(deployments), 1), 20)
            return _merged([self._listed(size, deployment=name) for name in deployments])
        pairs = list(product(deployments, filter(None, values["correlationId"])))
        if len(pairs) > _MOST_LOOKUPS:
            raise too_wide()
        self._must_read = bool(self._query.words)
        return _merged([self._correlated(*pair) for pair in pairs])

    async def _deployments(self) -> list[str] | None:
        """Those that can have matches, or None if they are too many to ask one by one."""
        found = []
        for name in self._query.values.get("workflowType") or [None]:
            async for deployment, version in self._registry.deployments(name):
                found.append((deployment, version))
                if len(found) > _MOST_DEPLOYMENTS:
                    return None
        return [deployment for deployment, version in found if self._query.allows("version", version)]

    async def _listed(
        self, size: int = _PAGE, deployment: str = "", ids: list[str] | None = None
    ) -> _Executions:
        query, statuses = self._query, self._query.values.get("status", set())
        words = statuses | {_ALSO[status] for status in statuses & _ALSO.keys()}
        filter = pb.ExecutionFilter(
            deployment=deployment,
            ids=ids,
            workflow_statuses=[wire.WORKFLOW_STATUSES.number[word] for word in words],
            since=_at(query.since) if query.since else None,
            until=_at(query.until) if query.until != Query.until else None,
            is_test=False,
            cleanups=False,
        )
        request = pb.ListExecutionsRequest(filter=filter, page_size=size)
        async for page in self._core.pages(rpcs.LIST_EXECUTIONS, request):
            for execution in page.executions:
                yield execution

    async def _correlated(self, deployment: str, key: str) -> _Executions:
        """A deployment's source has its name."""
        filter = EventFilter(source=deployment, correlation_key=encodable(key))
        async for page in self._core.pages(
            rpcs.LIST_EVENTS, ListEventsRequest(filter=filter, page_size=_PAGE)
        ):
            ids = [id for event in page.events for id in event.execution_ids]
            # Events are not listed by status, so those of other statuses have a cost too.
            self._left -= len(ids) // 2
            if self._left <= -BUDGET:
                raise too_wide()
            async for execution in self._listed(ids=ids) if ids else _merged([]):
                yield execution


async def _merged(streams: list[_Executions]) -> _Executions:
    """Newest first, as each of them is. Ids sort by time."""
    heads: list[tuple[int, int, pb.Execution]] = []

    async def advance(place: int) -> None:
        if (execution := await anext(streams[place], None)) is not None:
            heapq.heappush(heads, (-int(execution.id, 16), place, execution))

    for place in range(len(streams)):
        await advance(place)
    while heads:
        _, place, execution = heapq.heappop(heads)
        yield execution
        await advance(place)


async def summary(run: Run, longest: int | None = _LONGEST_TEXT) -> Json:
    """Conductor's WorkflowSummary. Its input and output are text, cut to `longest`."""
    shown = await run.shown(with_tasks=False)
    input, output = (calls.encode(shown[key]) for key in ("input", "output"))
    kept = ("workflowId", "correlationId", "status", "reasonForIncompletion", "priority", "failedTaskNames")
    return {
        **{key: shown[key] for key in kept if key in shown},
        **{key: _in_words(shown[key]) for key in ("startTime", "updateTime", "endTime") if shown[key]},
        "workflowType": shown["workflowName"],
        "version": shown["workflowVersion"],
        "input": input.decode()[:longest],
        "output": output.decode()[:longest],
        "inputSize": len(input),
        "outputSize": len(output),
        "executionTime": max(shown["endTime"] - shown["startTime"], 0),
        "failedReferenceTaskNames": ",".join(shown["failedReferenceTaskNames"]),
    }


def too_wide() -> InvalidArgument:
    return InvalidArgument(
        "the search would have to look at too many workflows; narrow it by workflowType, status or startTime"
    )


def _at(milliseconds: int) -> Timestamp:
    return Timestamp(seconds=milliseconds // 1000, nanos=milliseconds % 1000 * 1_000_000)


def _in_words(milliseconds: int) -> str:
    return f"{datetime.fromtimestamp(milliseconds // 1000, UTC):%Y-%m-%dT%H:%M:%S}.{milliseconds % 1000:03}Z"
