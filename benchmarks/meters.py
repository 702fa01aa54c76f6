"""Running totals of what processes and PostgreSQL have used."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

_TICK_US = 1_000_000 / os.sysconf("SC_CLK_TCK")


def cpu(pids):
    """Microseconds used by each named process and its descendants, living or ended. "client" is this one alone."""
    ticks, children = {}, defaultdict(list)
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            fields = (path / "stat").read_text().rpartition(")")[2].split()
            ticks[int(path.name)] = sum(map(int, fields[11:15]))
            children[int(fields[1])].append(int(path.name))

    def family(pid):
        return ticks[pid] + sum(map(family, children[pid]))

    used = {"client": sum(os.times()[:2]) * 1_000_000}
    used |= {name: family(pid) * _TICK_US for name, pid in pids.items()}
    return {f"{name} CPU µs": total for name, total in (used | {"all": sum(used.values())}).items()}


def storage(postgres):
    """Commits are transactions that wrote. These are exact, where the pg_stat views lag by seconds."""
    [totals] = postgres.sql(
        "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::int8, "
        "(pg_current_wal_insert_lsn() - '0/0')::int8, pg_database_size(current_database())"
    )
    return dict(zip(("commits", "WAL bytes", "disk bytes"), totals, strict=True))
