"""The loop that fires schedules. A tick is an event, and its key makes it fire once."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile

from headrace import values
from headrace.errors import Unavailable
from headrace.names import new_id
from headrace.schedules import Cron
from headrace.v1.notices_pb2 import Notice
from headrace_runtime.logs import log
from headrace_scheduler.rounds import Rounds
from headrace_store import catalog, events
from headrace_store.database import Connection, Database
from headrace_store.routes import Routes, notice_of

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_MOST_MISSED = 1000


def first_tick(cron: Cron, after: int) -> int | None:
    tick = next(cron.after(_EPOCH + after * _MICROSECOND), None)
    return None if tick is None else (tick - _EPOCH) // _MICROSECOND


def latest_tick(cron: Cron, due_at: int, now: int) -> tuple[datetime, int]:
    """The last tick up to now, and how many from `due_at` on came before it, counted up to a limit."""
    first, end = _EPOCH + due_at * _MICROSECOND, _EPOCH + now * _MICROSECOND
    ticks = [first, *islice(_until(cron, first, end), _MOST_MISSED)]
    if len(ticks) <= _MOST_MISSED:
        return ticks[-1], len(ticks) - 1
    # After a long outage, halve the time in which a later tick could be, instead of walking through it.
    latest = ticks[-1]
    while end - latest >= timedelta(seconds=1):
        middle = latest + (end - latest) / 2
        if later := next(_until(cron, middle, end), None):
            latest = later
        else:
            end = middle
    return latest, _MOST_MISSED


def _until(cron: Cron, start: datetime, end: datetime) -> Iterator[datetime]:
    return takewhile(lambda tick: tick <= end, cron.after(start))


class Ticking(Rounds):
    def __init__(self, db: Database, routes: Routes, announce: Callable[[Notice], None]) -> None:
        super().__init__(db, catalog.NEXT_TICK)
        self._routes, self._announce = routes, announce

    async def _round(self, now: int) -> bool:
        try:
            async with self._db.transaction("read") as tx:
                due = [catalog.Deployment(*row) for row in await tx.fetch(catalog.CLAIM_DUE_TICKS, now=now)]
                fired = await self._fire(tx, due, now) if due else []
            if notice := notice_of(execution for event in fired for execution in event.executions):
                self._announce(notice)
            await self.poll()
        except Unavailable:
            return False
        except Exception:
            log.exception("schedules could not be fired, and will be tried again")
            return False
        return bool(due)

    async def _fire(self, tx: Connection, due: list[catalog.Deployment], now: int) -> list[events.NewEvent]:
        routes, ticks = self._routes, {}
        for deployment in due:
            cron = Cron(deployment.cron or "", deployment.timezone or "")
            tick, missed = latest_tick(cron, deployment.next_tick_at or now, now)
            body = values.encode({"scheduled_at": tick, "missed": missed}, "a tick")
            # With a part that senders do not know, so that none takes the key first and stops the tick.
            key = f"tick {deployment.name} {tick:%Y-%m-%dT%H:%M:%SZ}/{deployment.created_at}".encode()
            ticks[deployment.name] = events.NewEvent(new_id(), deployment.source, key, "tick", {}, body)
            await tx.fetch(catalog.SET_NEXT_TICK, deployment=deployment.name, at=first_tick(cron, now))
        while True:
            await routes.refresh(tx)
            revision = routes.revision
            for name, event in ticks.items():
                event.executions = routes.executions(event.source, event.type, now, only=name)
            stored = await events.insert_if_new(tx, list(ticks.values()), revision, now)
            if stored or await tx.fetch(catalog.REVISION) == [(revision,)]:
                return [event for event in ticks.values() if event.id in stored]
