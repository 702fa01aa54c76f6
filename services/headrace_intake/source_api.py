"""SourceService."""

from collections import defaultdict
from datetime import timedelta
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from headrace.errors import InvalidArgument
from headrace.names import check_name
from headrace.providers import PROVIDERS
from headrace.v1 import sources_pb2 as pb
from headrace.v1 import sources_pb2_grpc
from headrace_intake.committer import no_such_source
from headrace_intake.refusals import UNKNOWN_SOURCE, Refusals
from headrace_intake.screening import secrets_of
from headrace_runtime import paging, rpc
from headrace_runtime.settings import Settings
from headrace_store import catalog, sources
from headrace_store.database import Database
from headrace_store.events import timestamp
from headrace_store.routes import Routes

_Counts = defaultdict[str, list[pb.RefusalCount]]


class SourceApi(sources_pb2_grpc.SourceServiceServicer):
    def __init__(self, db: Database, routes: Routes, refusals: Refusals, settings: Settings) -> None:
        self._public_url = settings.public_url
        self._db, self._routes, self._refusals = db, routes, refusals

    @rpc.refusing
    async def PutSource(self, request: pb.PutSourceRequest, context: rpc.Context) -> pb.PutSourceResponse:
        name = check_name(request.name, "source")
        # "Move", so that once this has answered, nothing is stored on the old terms.
        async with self._db.transaction("move") as tx:
            await tx.fetch(catalog.LOCK)
            old = (await sources.by_name(tx)).get(name)
            if await sources.save(tx, old, _changed(old or sources.Source(name, self._db.now()), request)):
                await tx.fetch(catalog.RAISE_REVISION)
        return pb.PutSourceResponse(source=await self._get(name))

    @rpc.refusing
    async def GetSource(self, request: pb.GetSourceRequest, context: rpc.Context) -> pb.GetSourceResponse:
        return pb.GetSourceResponse(source=await self._get(request.name))

    @rpc.refusing
    async def ListSources(
        self, request: pb.ListSourcesRequest, context: rpc.Context
    ) -> pb.ListSourcesResponse:
        size, after = (
            paging.page_size(request.page_size),
            paging.last_of(request.page_token, str.isprintable) or "",
        )
        counts = await self._refresh()
        names = [name for name in self._routes.sources if name > after]
        return pb.ListSourcesResponse(
            sources=[self._view(name, counts) for name in names[:size]],
            next_page_token=paging.token_of(names[size - 1]) if len(names) > size else None,
            unknown_source_refusals=counts[UNKNOWN_SOURCE],
        )

    async def _get(self, name: str) -> pb.Source:
        counts = await self._refresh()
        if name not in self._routes.sources:
            raise no_such_source(name)
        return self._view(name, counts)

    async def _refresh(self) -> _Counts:
        await self._refusals.store()
        counts: _Counts = defaultdict(list)
        for source, cause, total, last_at in await self._db.fetch(sources.REFUSALS):
            counts[source].append(pb.RefusalCount(cause=cause, count=total, last_at=timestamp(last_at)))
        await self._routes.refresh(self._db)
        return counts

    def _view(self, name: str, counts: _Counts) -> pb.Source:
        source = self._routes.sources[name]
        retention = None if source.retention is None else timedelta(microseconds=source.retention)
        return pb.Source(
            name=name,
            settings=pb.SourceSettings(
                provider=source.provider,
                secret_env=source.secret_env,
                retention=retention,
                public=bool(source.public),
                correlate=source.correlate,
            ),
            secret_count=len(secrets_of(source)),
            deployments=self._routes.deployments(name),
            refusals=counts[name],
            created_at=timestamp(source.created_at),
            url=f"{self._public_url}/hooks/{quote(name)}",
        )


def _changed(source: sources.Source, request: pb.PutSourceRequest) -> sources.Source:
    settings = request.settings
    if request.secrets and settings.secret_env:
        raise InvalidArgument("give secrets or secret_env, not both")
    if settings.HasField("provider") and settings.provider.strip().lower() != (source.provider or ""):
        # One provider's secret is no good to another.
        source = replace(source, secrets=None, secret_env=None)
    # A secret that came from a file often brings its last line end along.
    secrets = [secret.strip() for secret in request.secrets]
    if secrets:
        source = replace(source, secrets=msgspec.json.encode(secrets), secret_env=None)
    elif settings.secret_env:
        source = replace(source, secrets=None)
    source = sources.with_settings(source, settings)
    if secrets:
        _check_secrets(source.provider, secrets)
    return source


def _check_secrets(provider: str | None, secrets: list[str]) -> None:
    if provider is None:
        raise InvalidArgument("the source has secrets but no provider, so nothing would be checked; give one")
    if len(secrets) > 2 or any(len(secret) > 1000 for secret in secrets):
        raise InvalidArgument("give one secret, or two during a rotation, each of at most 1,000 characters")
    try:
        usable = all(PROVIDERS[provider].secret(secret) for secret in secrets)
    except ValueError:
        usable = False
    if not usable:
        raise InvalidArgument(f"a secret is empty, or not in the form that {provider} uses; copy it again")
