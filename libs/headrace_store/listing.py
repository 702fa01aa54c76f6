"""Finding and counting the executions that match a filter.

Every index slows every run, so there are few, and a search is cut into pieces that they can serve. Left to
itself, a planner reads from the newest execution back, which is slow when the matches are all old.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, bindparam, exists, false, func, or_, select, union_all
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from headrace.statuses import ExecutionStatus, Reason
from headrace_store import labels
from headrace_store.database import Commas, Connection, Query, Row, each, one_of, probe
from headrace_store.lookups import SUMMARIES
from headrace_store.tables import (
    ID_SLACK,
    UNUSUAL,
    deployments,
    events,
    executions,
    replays,
    tasks,
    workflows,
)
from headrace_store.transitions import STATE_COLUMNS

_Conditions = list[ColumnElement[bool]]
_e, _t = executions.c, tasks.c
_UNUSUAL_REASONS = [str(reason) for reason in Reason if reason is not Reason.FINISHED]
_PAST_ALL_IDS = "g"
_STATUS_WIDTH = max(map(len, ExecutionStatus))

_with_key = events.c.key == bindparam("key")
_IDS_BY_KEY = Query(
    union_all(
        select(events.c.execution_ids).where(_with_key),
        select(replays.c.execution_ids).join(events, events.c.id == replays.c.event_id).where(_with_key),
    )
)
_DEPLOYMENTS = Query(select(deployments.c.name))
_WITH_VERSION = Query(select(workflows.c.deployment).where(workflows.c.version == bindparam("version")))


@dataclass(slots=True)
class Filter:
    """None matches everything."""

    deployment: str | None = None
    standings: Sequence[tuple[str, Sequence[str] | None]] | None = None
    """Any of these statuses, each with any of its reasons."""
    since: int | None = None
    until: int | None = None
    key: bytes | None = None
    failed_step: str | None = None
    version: str | None = None
    build: str | None = None
    ids: Sequence[str] | None = None
    is_test: bool | None = None
    parent: str | None = None
    cleanups: bool | None = None

    @property
    def has_own_index(self) -> bool:
        return bool(self.key or self.ids is not None or self.parent or self.cleanups)


class _Unusual(FunctionElement[bool]):
    """The condition of executions_unusual, word for word, without which no planner uses that index."""

    inherit_cache = False


@compiles(_Unusual)
def _unusual(element: _Unusual, compiler: SQLCompiler, **options: Any) -> str:
    return f"({UNUSUAL[compiler.dialect.name]})"


async def page(db: Connection, filter: Filter, before_id: str | None, size: int) -> list[Row]:
    """Rows like SUMMARY's, newest first."""
    conditions = await _conditions(db, filter)
    older = [] if before_id is None else [_e.id < before_id]
    if filter.has_own_index:
        ids = await _newest(db, conditions + older, size)
    elif filter.is_test:
        ids = await _newest_unusual(db, conditions + _unindexed(older), size)
    else:
        in_step, out_of_step = _by_time(filter)
        span = older + in_step
        if filter.version or filter.build:
            ids = await _newest_by_label(db, filter, conditions + span, before_id, size)
        else:
            ids = await _newest_by_standing(db, filter, conditions + span, size)
        if out_of_step:
            ids += await _newest_unusual(db, conditions + out_of_step + _unindexed(older), size)
    return await db.fetch(SUMMARIES, ids=sorted(set(ids), reverse=True)[:size]) if ids else []


async def lock_next(db: Connection, filter: Filter, after_id: str, size: int) -> list[Row]:
    """The oldest matches past an id, as STATE_COLUMNS. It waits for their locks, in id order."""
    matches = select(*STATE_COLUMNS).where(*await _conditions(db, filter), _e.id > after_id)
    # The best index depends on the filter and on the table's size, so no plan is kept.
    return await db.fetch(
        Query(matches.order_by(_e.id).limit(size).with_for_update(of=executions), prepare=False)
    )


async def count(db: Connection, filter: Filter, most: int | None = None) -> int:
    conditions = await _conditions(db, filter)
    statuses, reasons = _standings(filter)
    if filter.is_test or (reasons and not statuses):
        conditions.append(_Unusual())
    elif filter.standings is not None or filter.version is not None:
        conditions.append(one_of(_e.deployment, "deployments", await _deployments(db, filter)))
    in_step, out_of_step = _by_time(filter)
    total = 0
    for some in (in_step, [*out_of_step, _Unusual()]) if out_of_step else (in_step,):
        matches = select(_e.id).where(*conditions, *some)
        if most is not None:
            matches = matches.limit(most - total)
        [(found,)] = await db.fetch(Query(select(func.count()).select_from(matches.subquery())))
        total += found
    return total


def _by_time(filter: Filter) -> tuple[_Conditions, _Conditions]:
    """The range of ids that the filter's times stand for, and its opposite, where any match is unusual."""
    within: _Conditions = []
    if filter.since is not None:
        within.append(_e.id >= _first_id_at(filter.since - ID_SLACK))
    if filter.until is not None:
        within.append(_e.id < _first_id_at(filter.until + ID_SLACK))
    return within, _unindexed([or_(*(~bound for bound in within))] if within else [])


def _unindexed(conditions: _Conditions) -> _Conditions:
    """The same, in a form that does not draw a planner to the primary key."""
    return [condition.is_(True) for condition in conditions]


def _first_id_at(time: int) -> str:
    return f"{min(max(time, 0), 16**14 - 1):014x}"


def _standings(filter: Filter) -> tuple[list[str], list[str]]:
    """Each match has one of these statuses, or one of these unusual reasons."""
    statuses: list[str] = []
    reasons: set[str] = set()
    for status, some in filter.standings or [(status, None) for status in ExecutionStatus]:
        # A step is blamed only by an ending, and never by FINISHED.
        if filter.failed_step is not None:
            reasons.update(some or _UNUSUAL_REASONS)
        elif some is None or (status == ExecutionStatus.SUCCEEDED and Reason.FINISHED in some):
            statuses.append(status)
        else:
            reasons.update(some)
    return statuses, [reason for reason in _UNUSUAL_REASONS if reason in reasons]


async def _deployments(db: Connection, filter: Filter) -> list[str]:
    """Those that can have matches."""
    if filter.version is not None:
        having = await db.fetch(_WITH_VERSION, version=filter.version)
        return [name for (name,) in having if filter.deployment in (None, name)]
    return [filter.deployment] if filter.deployment else [name for (name,) in await db.fetch(_DEPLOYMENTS)]


async def _newest(db: Connection, conditions: _Conditions, size: int, by: Any = _e.id) -> list[str]:
    matches = select(_e.id).where(*conditions).order_by(by.desc()).limit(size)
    return [id for (id,) in await db.fetch(Query(matches))]


async def _newest_by_label(
    db: Connection, filter: Filter, conditions: _Conditions, before_id: str | None, size: int
) -> list[str]:
    """Goes through those with the version or build, unless the rest of the filter turns most of them away."""
    end = _PAST_ALL_IDS if filter.until is None else _first_id_at(filter.until + ID_SLACK)
    ids = await labels.newest(db, filter.version, filter.build, min(before_id or end, end), most := 3 * size)
    found = await _newest(db, [one_of(_e.id, "labelled", ids), *_unindexed(conditions)], size, by=_e.id + "")
    if len(found) < size and len(ids) == most:
        found += await _newest_by_standing(db, filter, [*conditions, _e.id < ids[-1]], size)
    return found


async def _newest_unusual(db: Connection, conditions: _Conditions, size: int) -> list[str]:
    # No index has this order, so the small one is read and its matches are sorted.
    return await _newest(db, [*conditions, _Unusual()], size, by=_e.id + "")


async def _newest_by_standing(
    db: Connection, filter: Filter, conditions: _Conditions, size: int
) -> list[str]:
    """The newest matches are among these."""
    if filter.standings is None and not (filter.deployment or filter.version or filter.failed_step):
        return await _newest(db, conditions, size)
    names, (statuses, reasons) = await _deployments(db, filter), _standings(filter)
    if not names:
        return []
    group = each("groups").c.value
    status, name = func.rtrim(func.substr(group, 1, _STATUS_WIDTH)), func.substr(group, _STATUS_WIDTH + 1)
    pairs = [status.ljust(_STATUS_WIDTH) + name for name in names for status in statuses]
    return [
        *await _of_groups(db, group, pairs, _e.deployment, name, [*conditions, _e.status == status], size),
        *await _of_groups(db, group, reasons, _e.reason, group, [*conditions, _Unusual()], size),
    ]


async def _of_groups(
    db: Connection,
    group: ColumnElement[str],
    groups: list[str],
    column: ColumnElement[str],
    value: ColumnElement[str],
    conditions: _Conditions,
    size: int,
) -> list[str]:
    """The newest of each group, from the index that starts with `column`."""
    if not groups:
        return []
    newest = (
        select(_e.id)
        .where(probe(column, value), *conditions, _e.id >= bindparam("floor"))
        .order_by(column.desc(), _e.id.desc())
        .limit(bindparam("limit"))
        .correlate_except(executions)
        .subquery()
    )
    query, floor = Query(select(select(Commas(newest.c.id)).scalar_subquery(), group)), ""
    if len(groups) > size:
        # Only the groups with the newest heads can have a part in the page.
        heads = [row for row in await db.fetch(query, groups=groups, floor=floor, limit=1) if row[0]]
        heads = sorted(heads, reverse=True)[:size]
        groups, floor = [name for _, name in heads], heads[-1][0] if len(heads) == size else ""
    rows = await db.fetch(query, groups=groups, floor=floor, limit=size)
    return [id for ids, _ in rows if ids for id in ids.split(",")]


async def _conditions(db: Connection, filter: Filter) -> _Conditions:
    equal: list[tuple[ColumnElement[Any], str | None]] = [
        (_e.deployment, filter.deployment),
        (_e.failed_step, filter.failed_step),
        (_e.version, filter.version),
        (_e.parent_id, filter.parent),
    ]
    conditions = [column == value for column, value in equal if value is not None]
    if filter.standings is not None:
        choices = [
            _e.status == status
            if reasons is None
            else (_e.status == status) & one_of(_e.reason, status, reasons)
            for status, reasons in filter.standings
        ]
        conditions.append(or_(false(), *choices))
    if filter.since is not None:
        conditions.append(_e.created_at >= filter.since)
    if filter.until is not None:
        conditions.append(_e.created_at < filter.until)
    if filter.key is not None:
        ids = [id for (ids,) in await db.fetch(_IDS_BY_KEY, key=filter.key) for id in ids.split()]
        conditions.append(one_of(_e.id, "ids", ids))
    if filter.ids is not None:
        conditions.append(one_of(_e.id, "given_ids", filter.ids))
    if filter.is_test is not None:
        is_test = _e.first_status == ExecutionStatus.DRAFT.value
        conditions.append(is_test if filter.is_test else ~is_test)
    if filter.cleanups is not None:
        conditions.append(_e.cleans_up.is_not(None) if filter.cleanups else _e.cleans_up.is_(None))
    if filter.build is not None:
        had = exists().where(_t.execution_id == _e.id, _t.build == filter.build)
        conditions.append(((_e.build == filter.build) & _e.ended_at.is_(None)) | had)
    return conditions
