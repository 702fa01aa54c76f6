"""Makes a large database quickly, by copying the rows of real executions in SQL."""

from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import BigInteger, Text

from headrace_store.tables import events, executions, metadata

TABLES = [events, executions, *(table for table in metadata.tables.values() if "execution_id" in table.c)]
"""All that hold rows of an execution."""
EARLIEST_TIME = 10**15
"""No other number in those rows is as large as a time in microseconds."""
DAY = 86_400_000_000


def clone(postgres, ids, count, first_at, last_at):
    """`count` copies of the executions `ids` in turn, with their events, created evenly between two times.

    Copies get time-ordered ids and random keys, and each time in a column moves with its execution's.
    Times inside `state` stay as they were.
    """
    originals = "SELECT id, event_id, created_at FROM executions WHERE id = %s"
    rows = [postgres.sql(originals, [id])[0] for id in ids]
    arguments = dict(zip(("ids", "events", "times"), map(list, zip(*rows, strict=True)), strict=True))
    copies = f"""
        SELECT (%(ids)s::text[])[turn] AS old_id, (%(events)s::text[])[turn] AS old_event,
            lpad(to_hex(at), 14, '0') || '1' || lpad(to_hex(n), 17, '0') AS id,
            lpad(to_hex(at), 14, '0') || '0' || lpad(to_hex(n), 17, '0') AS event,
            at - (%(times)s::int8[])[turn] AS shift
        FROM generate_series(0, {count - 1}) n, LATERAL (
            SELECT mod(n, {len(ids)}) + 1 AS turn, {first_at} + n::int8 * {(last_at - first_at) // count} AS at
        ) place OFFSET 0"""

    def statement(table):
        owner = "execution_id" if "execution_id" in table.c else "id"
        old, among = ("old_event", "events") if table is events else ("old_id", "ids")
        if postgres.sql(f"SELECT 1 FROM {table} WHERE {owner} = ANY(%({among})s) LIMIT 1", arguments):
            return (
                f"INSERT INTO {table} ({', '.join(table.c.keys())}) SELECT {', '.join(map(_copied, table.c))} "
                f"FROM ({copies}) copy JOIN {table} original ON original.{owner} = copy.{old} "
                f"WHERE original.{owner} = ANY(%({among})s)"
            )
        return None

    def fill(table):
        if insert := statement(table):
            postgres.sql(insert, arguments)

    # With the small tables' statistics known, the copies stream through a hash join in their own order.
    postgres.sql("ANALYZE")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fill, TABLES))
        # Only now: while an insert is open, a vacuum cannot mark pages as visible to all.
        list(pool.map(lambda table: postgres.sql(f"VACUUM ANALYZE {table}"), TABLES))
    postgres.sql("CHECKPOINT")


def _copied(column):
    old = f"original.{column.name}"
    if column is events.c.key:
        return "md5(copy.id)::bytea"
    if isinstance(column.type, Text):
        return f"CASE {old} WHEN copy.old_id THEN copy.id WHEN copy.old_event THEN copy.event ELSE {old} END"
    if isinstance(column.type, BigInteger):
        return f"CASE WHEN {old} > {EARLIEST_TIME} THEN {old} + copy.shift ELSE {old} END"
    return old
