"""Records what the services send to PostgreSQL, and what comes back."""

import re
from contextvars import ContextVar
from dataclasses import dataclass

from headrace_scheduler.service import Scheduler
from headrace_store.postgres_link import Link

_WRITES = re.compile(r"\b(INSERT INTO|DELETE FROM|UPDATE \w+ SET)\b")


@dataclass
class Statement:
    sql: str
    values: list
    prepared: bool
    by_the_clock: bool
    """It came from the poll that keeps real time, so how many there are depends on the machine."""
    commits: bool = False
    """It ended a transaction that wrote."""
    received: int = 0

    @property
    def sent(self):
        return size_of(self.values)


def size_of(values):
    return sum(
        size_of(value) if isinstance(value, list) else len(value) if isinstance(value, bytes | str) else 8
        for value in values
    )


class Tap:
    def __init__(self, monkeypatch):
        self.all = []
        send, run, keep_polling = Link.send, Link.run, Scheduler._keep_polling
        polling, last, wrote = ContextVar("polling", default=False), {}, {}

        def sending(link, sql, values=(), prepare=False, binary=False):
            last[link] = statement = Statement(sql.decode(), list(values), prepare, polling.get())
            self.all.append(statement)
            if sql.startswith(b"BEGIN"):
                wrote[link] = False
            elif sql in (b"COMMIT", b"ROLLBACK"):
                statement.commits = wrote.pop(link, False) and sql == b"COMMIT"
            elif _WRITES.search(statement.sql):
                if link in wrote:
                    wrote[link] = True
                else:
                    statement.commits = True
            send(link, sql, values, prepare, binary)

        async def running(link, of=-1):
            statement, rows = last[link], await run(link, of)
            statement.received = sum(map(size_of, rows))
            return rows

        async def marked(scheduler):
            polling.set(True)
            await keep_polling(scheduler)

        monkeypatch.setattr(Link, "send", sending)
        monkeypatch.setattr(Link, "run", running)
        monkeypatch.setattr(Scheduler, "_keep_polling", marked)

    @property
    def mark(self):
        return len(self.all)

    def between(self, start, end=None):
        return [statement for statement in self.all[start:end] if not statement.by_the_clock]
