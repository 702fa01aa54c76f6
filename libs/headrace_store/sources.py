"""Sources, and the counts of what they refused."""

from collections.abc import Mapping
from datetime import timedelta

import msgspec
from sqlalchemy import bindparam, select, text, update

from headrace import sources as declared
from headrace import wire
from headrace.durations import microseconds
from headrace.v1.sources_pb2 import SourceSettings
from headrace_store.database import Connection, Query, insert_into
from headrace_store.tables import refusals, sources


class Source(msgspec.Struct, frozen=True):
    """In the order of the table's columns."""

    name: str
    created_at: int
    provider: str | None = None
    secret_env: str | None = None
    secrets: bytes | None = None
    retention: int | None = None
    public: bool = False
    correlate: str | None = None

    def __repr__(self) -> str:
        return f"Source({self.name!r})"


_ALL = Query(select(sources).order_by(sources.c.name))
_ADD = insert_into(sources)
_CHANGE = Query(
    update(sources)
    .where(sources.c.name == bindparam("source"))
    .values({name: bindparam(name) for name in Source.__struct_fields__[2:]})
)
REFUSALS = Query(select(refusals).order_by(refusals.c.source, refusals.c.cause))
# The two engines spell this alike, and SQLAlchemy has a construct only for each apart.
_COUNT_REFUSALS = Query(
    text(
        "INSERT INTO refusals (source, cause, total, last_at) VALUES (:source, :cause, :more, :at) "
        "ON CONFLICT (source, cause) DO UPDATE SET total = refusals.total + excluded.total, last_at = excluded.last_at"
    )
)


def with_settings(source: Source, settings: SourceSettings) -> Source:
    """The source with the settings that are given. The SDK's class checks them, for callers in every language."""
    retention = None if source.retention is None else timedelta(microseconds=source.retention)
    if settings.HasField("retention"):
        retention = wire.timedelta_of(settings.retention, "retention")
    checked = declared.Source(
        source.name,
        provider=(settings.provider if settings.HasField("provider") else source.provider) or None,
        secret_env=(settings.secret_env if settings.HasField("secret_env") else source.secret_env) or None,
        retention=retention,
        correlate=(settings.correlate if settings.HasField("correlate") else source.correlate) or None,
    )
    return msgspec.structs.replace(
        source,
        provider=checked.provider,
        secret_env=checked.secret_env,
        correlate=checked.correlate,
        retention=None if retention is None else microseconds(retention),
        public=settings.public if settings.HasField("public") else source.public,
    )


async def by_name(db: Connection) -> dict[str, Source]:
    return {row[0]: Source(*row) for row in await db.fetch(_ALL)}


async def save(tx: Connection, old: Source | None, new: Source) -> bool:
    """Returns whether anything changed. The caller holds the catalog's lock."""
    if new != old:
        await tx.fetch(_CHANGE if old else _ADD, source=new.name, **msgspec.structs.asdict(new))
    return new != old


async def count_refusals(tx: Connection, counts: Mapping[tuple[str, str], tuple[int, int]]) -> None:
    """Add how many and when last, for each source and cause. In order, so that intakes cannot deadlock."""
    for (source, cause), (more, at) in sorted(counts.items()):
        await tx.fetch(_COUNT_REFUSALS, source=source, cause=cause, more=more, at=at)
