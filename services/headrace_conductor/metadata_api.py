"""/api/metadata: workflow and task definitions."""

from typing import Any

from aiohttp.web import Request, Response

from headrace_conductor import web
from headrace_conductor.registry import Registry, no_such_task_def
from headrace_runtime.access import Role


class MetadataApi:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def routes(self) -> list[web.Route]:
        return [
            ("POST", "/metadata/workflow", Role.OPERATE, self._create_workflow),
            ("PUT", "/metadata/workflow", Role.OPERATE, self._put_workflows),
            ("GET", "/metadata/workflow", Role.READ, self._all_workflows),
            ("POST", "/metadata/workflow/validate", Role.OPERATE, self._validate),
            ("GET", "/metadata/workflow/{name}", Role.READ, self._get_workflow),
            ("DELETE", "/metadata/workflow/{name}/{version}", Role.OPERATE, self._drop_workflow),
            ("POST", "/metadata/taskdefs", Role.OPERATE, self._create_task_defs),
            ("PUT", "/metadata/taskdefs", Role.OPERATE, self._update_task_def),
            ("GET", "/metadata/taskdefs", Role.READ, lambda _: self._registry.task_defs()),
            ("GET", "/metadata/taskdefs/{name}", Role.READ, self._get_task_def),
            ("DELETE", "/metadata/taskdefs/{name}", Role.OPERATE, self._drop_task_def),
        ]

    async def _create_workflow(self, request: Request) -> Any:
        await self._registry.put_workflows([await web.body(request, dict)], web.flag(request, "overwrite"))
        return Response()

    async def _put_workflows(self, request: Request) -> Any:
        given = await web.body(request, list)
        await self._registry.put_workflows(given, web.flag(request, "overwrite", True), repeatable=True)
        return {"bulkErrorResults": {}, "bulkSuccessfulResults": [one["name"] for one in given]}

    async def _validate(self, request: Request) -> Any:
        await self._registry.validated(await web.body(request, dict))
        return Response()

    async def _all_workflows(self, request: Request) -> Any:
        return [_DEFAULTS | one for one in await self._registry.workflows()]

    async def _get_workflow(self, request: Request) -> Any:
        name, version = request.match_info["name"], web.number(request, "version", 0)
        return _DEFAULTS | await self._registry.workflow(name, version)

    async def _drop_workflow(self, request: Request) -> Any:
        await self._registry.drop_workflow(request.match_info["name"], web.number(request, "version", 0))
        return Response()

    async def _create_task_defs(self, request: Request) -> Any:
        await self._registry.put_task_defs(await web.body(request, list))
        return Response()

    async def _update_task_def(self, request: Request) -> Any:
        given = await web.body(request, dict)
        if (
            isinstance(name := given.get("name"), str)
            and name
            and not await self._registry.stored_task_def(name)
        ):
            raise no_such_task_def(name)
        await self._registry.put_task_defs([given])
        return Response()

    async def _get_task_def(self, request: Request) -> Any:
        if (found := await self._registry.stored_task_def(request.match_info["name"])) is None:
            raise no_such_task_def(request.match_info["name"])
        return found

    async def _drop_task_def(self, request: Request) -> Any:
        await self._registry.drop_task_def(request.match_info["name"])
        return Response()


_DEFAULTS = {"schemaVersion": 2, "restartable": True, "timeoutPolicy": "ALERT_ONLY", "timeoutSeconds": 0}
