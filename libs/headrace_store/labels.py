"""The newest executions that have a version, or that a build had a part in."""

from sqlalchemy import ColumnElement, bindparam, literal_column, select

from headrace_store.database import Connection, Query
from headrace_store.tables import executions, tasks

_e, _t = executions.c, tasks.c
_NO_LABEL: ColumnElement[str] = literal_column("''")


def _newest_with(label: ColumnElement[str], id: ColumnElement[str], *only: ColumnElement[bool]) -> Query:
    def before(bound: ColumnElement[str]) -> ColumnElement[str]:
        # The later conditions are the index's own, word for word.
        earlier = select(id).where(label == bindparam("label"), id < bound, label != _NO_LABEL, *only)
        return earlier.order_by(id.desc()).limit(literal_column("1")).scalar_subquery()

    # Hops from one id to the next, so that it costs nothing for the number of an execution's tasks.
    found = select(before(bindparam("before")).label("id")).cte("found", recursive=True)
    found = found.union_all(select(before(found.c.id)).where(found.c.id.is_not(None)))
    return Query(select(found.c.id).where(found.c.id.is_not(None)).limit(bindparam("limit")))


_OF_VERSION = (_newest_with(_e.version, _e.id),)
# An open task has no row yet, but its execution names the build that last took one.
_OF_BUILD = (_newest_with(_e.build, _e.id, _e.ended_at.is_(None)), _newest_with(_t.build, _t.execution_id))


async def newest(
    db: Connection, version: str | None, build: str | None, before_id: str, most: int
) -> list[str]:
    """Newest first. Given both, it goes by the build alone."""
    found = set[str]()
    for query in _OF_BUILD if build else _OF_VERSION:
        found.update(
            id for (id,) in await db.fetch(query, label=build or version, before=before_id, limit=most)
        )
    return sorted(found, reverse=True)[:most]
