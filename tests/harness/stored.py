"""What the `clocked` fixture has in its database."""

from tests.store.rows import everything

CATALOG = {"catalog", "sources", "deployments", "workflows", "workers"}
PENDING = {"gates", "line", "stirs", "signals", "listeners", "arrivals", "jobs", "timers"}


def tables_in_use(clocked):
    """Those that have rows, the catalog's aside."""
    clocked.settle()
    stored = clocked._submit(everything(clocked._rig.db)).result()
    return {name for name, rows in stored.items() if rows} - CATALOG


def pending(clocked):
    """The tables in use that must be empty once nothing is live and every rate's period has passed."""
    return tables_in_use(clocked) & PENDING
