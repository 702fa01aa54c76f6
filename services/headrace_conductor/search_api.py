"""The calls of /api/workflow that find workflows."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp.web import Request

from headrace.errors import InvalidArgument, NotFound
from headrace_conductor import search, web
from headrace_conductor.core import Core
from headrace_conductor.queries import Query, read_query
from headrace_conductor.registry import Registry
from headrace_conductor.runs import Run, Runs, for_each
from headrace_conductor.search import BUDGET, Search
from headrace_conductor.shapes import Json
from headrace_runtime.access import Role

_MOST_SHOWN = 1000
_COUNTED_AHEAD = 1000
"""How far past the page totalHits counts."""
_LIVE = {"RUNNING", "PAUSED"}
_LATEST_TIME = (1 << 63) - 1


class SearchApi:
    def __init__(self, core: Core, registry: Registry, runs: Runs) -> None:
        self._core, self._registry, self._runs = core, registry, runs

    def routes(self) -> list[web.Route]:
        return [
            ("GET", "/workflow/search", Role.READ, lambda request: self._search(request, search.summary)),
            ("GET", "/workflow/search-v2", Role.READ, lambda request: self._search(request, _whole)),
            ("GET", "/workflow/running/{name}", Role.READ, self._running),
            ("POST", "/workflow/correlated/batch", Role.READ, self._correlated_in_batch),
            ("POST", "/workflow/{name}/correlated", Role.READ, self._correlated_with_each),
            ("GET", "/workflow/{name}/correlated/{key}", Role.READ, self._correlated_with_one),
        ]

    async def _search(self, request: Request, show: Callable[[Run], Awaitable[Json]]) -> Json:
        query = read_query(request.query.get("query", ""), request.query.get("freeText", ""))
        start, size = web.number(request, "start", 0, BUDGET), web.number(request, "size", 100, _MOST_SHOWN)
        end, sort = start + size, request.query.get("sort") or "startTime:DESC"
        if sort.lower() == "starttime:desc":
            ids = await self._find(query).find(end, end + _COUNTED_AHEAD)
        elif sort.lower() in ("starttime", "starttime:asc"):
            ids = (await self._all(query, BUDGET))[::-1]
        else:
            raise InvalidArgument(
                f"Headrace cannot sort by {sort!r:.100}; use startTime:DESC or startTime:ASC"
            )
        return {"totalHits": len(ids), "results": await self._shown(ids[start:end], show)}

    async def _running(self, request: Request) -> list[str]:
        version = str(web.number(request, "version", 1))
        query = Query({"workflowType": {request.match_info["name"]}, "version": {version}, "status": _LIVE})
        query.bound(">=", web.number(request, "startTime", 0, _LATEST_TIME))
        query.bound("<=", web.number(request, "endTime", _LATEST_TIME, _LATEST_TIME))
        return await self._all(query, BUDGET)

    async def _correlated_with_one(self, request: Request) -> list[Json]:
        key = request.match_info["key"]
        return (await self._correlated(request, [request.match_info["name"]], [key]))[key]

    async def _correlated_with_each(self, request: Request) -> Json:
        keys = web.texts(await web.body(request, list), "correlation ids")
        return await self._correlated(request, [request.match_info["name"]], keys)

    async def _correlated_in_batch(self, request: Request) -> Json:
        given = await web.body(request, dict)
        names, keys = (web.texts(given.get(field), field) for field in ("workflowNames", "correlationIds"))
        return await self._correlated(request, names, keys)

    async def _correlated(self, request: Request, names: list[str], keys: list[str]) -> dict[str, list[Json]]:
        query = Query({"workflowType": set(names), "correlationId": set(keys)})
        if not web.flag(request, "includeClosed"):
            query.require("status", _LIVE)
        found: dict[str, list[Json]] = {key: [] for key in keys}
        with_tasks = web.flag(request, "includeTasks")
        for shown in await self._shown(
            await self._all(query, _MOST_SHOWN), lambda run: run.shown(with_tasks)
        ):
            # A rerun may have given it another.
            found.get(shown.get("correlationId", ""), []).append(shown)
        return found

    def _find(self, query: Query) -> Search:
        return Search(self._core, self._registry, self._runs, query)

    async def _all(self, query: Query, most: int) -> list[str]:
        if len(ids := await self._find(query).find(most + 1, most + 1)) > most:
            raise InvalidArgument(
                f"more than {most:,} workflows match; page through /workflow/search instead"
            )
        return ids

    async def _shown(self, ids: list[str], show: Callable[[Run], Awaitable[Json]]) -> list[Json]:
        async def unless_deleted(id: str) -> Json | None:
            with suppress(NotFound):
                return await show(await self._runs.read(id, settled=False))
            return None

        return [shown for shown in await for_each(ids, unless_deleted) if shown]


async def _whole(run: Run) -> Json:
    return await run.shown(with_tasks=True)
