"""`client.sources`"""

from collections.abc import AsyncIterator, Iterable
from datetime import UTC

from headrace.client import blocking, rpcs
from headrace.client.transport import Transport
from headrace.durations import Duration, parse_duration
from headrace.errors import InvalidArgument
from headrace.keys import check_path
from headrace.records import Refusals, StoredSource
from headrace.v1 import sources_pb2 as pb
from headrace.values import encodable


class Sources:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def put(
        self,
        name: str,
        *,
        provider: str | None = None,
        secrets: str | Iterable[str] | None = None,
        secret_env: str | None = None,
        retention: Duration | None = None,
        public: bool | None = None,
        correlate: str | None = None,
    ) -> StoredSource:
        """Create a source, or change what is given and keep the rest. `provider=""` removes the provider.

        `secrets` is one secret, or two during a rotation. They can never be read back.
        `correlate` is the dotted path of its events' correlation key.
        """
        given = list(secrets) if isinstance(secrets, Iterable) and not isinstance(secrets, str) else [secrets]
        texts = [encodable(secret) for secret in given if isinstance(secret, str) and secret]
        if secrets is not None and not 0 < len(texts) == len(given):
            raise InvalidArgument("secrets must be one or two texts that are not empty")
        if not isinstance(public, bool | None):
            raise InvalidArgument(f"public is {public!r}; give True or False")
        settings = pb.SourceSettings(
            provider=None if provider is None else encodable(str(provider)),
            secret_env=None if secret_env is None else encodable(str(secret_env)),
            retention=None if retention is None else parse_duration(retention, "retention"),
            public=public,
            correlate=None if correlate is None else check_path(correlate, "correlate"),
        )
        request = pb.PutSourceRequest(name=encodable(name), settings=settings, secrets=texts)
        return _read((await self._transport.call(rpcs.PUT_SOURCE, request)).source)

    async def get(self, name: str) -> StoredSource:
        """One source, with what it has refused."""
        return _read(
            (await self._transport.call(rpcs.GET_SOURCE, pb.GetSourceRequest(name=encodable(name)))).source
        )

    async def list(self) -> AsyncIterator[StoredSource]:
        """Every source, by name."""
        async for page in self._transport.pages(rpcs.LIST_SOURCES, pb.ListSourcesRequest()):
            for source in page.sources:
                yield _read(source)

    async def unknown_refusals(self) -> dict[str, Refusals]:
        """Refusals of deliveries to names that are no source's, by cause."""
        page = await self._transport.call(rpcs.LIST_SOURCES, pb.ListSourcesRequest(page_size=1))
        return _refusals(page.unknown_source_refusals)


class SyncSources(blocking.Blocking):
    put = blocking.method(Sources.put)
    get = blocking.method(Sources.get)
    list = blocking.iterator(Sources.list)
    unknown_refusals = blocking.method(Sources.unknown_refusals)


def _read(message: pb.Source) -> StoredSource:
    settings = message.settings
    return StoredSource(
        name=message.name,
        provider=settings.provider or None,
        secret_env=settings.secret_env or None,
        secret_count=message.secret_count,
        retention=settings.retention.ToTimedelta() if settings.HasField("retention") else None,
        public=settings.public,
        correlate=settings.correlate or None,
        deployments=message.deployments[:],
        refusals=_refusals(message.refusals),
        created_at=message.created_at.ToDatetime(UTC),
        url=message.url,
    )


def _refusals(counts: Iterable[pb.RefusalCount]) -> dict[str, Refusals]:
    return {count.cause: Refusals(count.count, count.last_at.ToDatetime(UTC)) for count in counts}
