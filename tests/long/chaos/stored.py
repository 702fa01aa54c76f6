"""Reading what is stored. Retention really deletes during a run, so triggers keep a copy of what it takes."""

from collections import defaultdict

from headrace_scheduler.records import Detail, decode_detail
from tests.harness.stored import PENDING
from tests.long.chaos.evidence import Change, Event, Execution, Task
from tests.long.chaos.journal import RUN_ID

RETENTION_SECONDS = 20

KEEP_COLLECTED = "CREATE SCHEMA collected;" + "".join(
    f"""
    CREATE TABLE collected.{table} (LIKE public.{table}, collected_at bigint);
    CREATE FUNCTION collected.keep_{table}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO collected.{table} SELECT *, extract(epoch FROM clock_timestamp()) * 1000000 FROM gone;
        RETURN NULL;
    END $$;
    CREATE TRIGGER keep AFTER DELETE ON public.{table} REFERENCING OLD TABLE AS gone
        FOR EACH STATEMENT EXECUTE FUNCTION collected.keep_{table}();
    """
    for table in ("executions", "tasks", "history", "operations")
)


def pending(postgres):
    counts = ", ".join(f"(SELECT count(*) FROM {table})" for table in sorted(PENDING))
    [row] = postgres.sql(f"SELECT {counts}")
    return {table: count for table, count in zip(sorted(PENDING), row, strict=True) if count}


def read(postgres, evidence):
    """Retention must have stopped, since these are several statements."""

    def ever(table, columns, rest=""):
        both = (
            f"SELECT *, NULL::bigint AS collected_at FROM {table} UNION ALL SELECT * FROM collected.{table}"
        )
        return postgres.sql(f"SELECT {columns} FROM ({both}) AS ever {rest}")

    columns = "id, deployment, status, reason, ended_at, parent_id, cleans_up, collected_at"
    executions = evidence.executions = {row[0]: Execution(*row) for row in ever("executions", columns)}

    columns = "execution_id, step, detail, output, attempt, status, build, scheduled_at, started_at, ended_at"
    for id, step, detail, output, *rest in ever("tasks", columns, "WHERE attempt > 0 ORDER BY number"):
        detail = decode_detail(detail) if detail else Detail()
        result = RUN_ID.search((output or b"").decode())
        if id in executions:
            index = detail.item[-1] if detail.item else None
            executions[id].tasks.append(Task(step, index, *rest, detail.child, result and result[0]))

    for id, *change in ever("history", "execution_id, status, cause, actor", "ORDER BY number"):
        if id in executions:
            executions[id].history.append(Change(*change))

    evidence.events = defaultdict(list)
    for key, id, execution_ids, body in postgres.sql(
        "SELECT key, id, execution_ids, CASE WHEN expired_at IS NULL THEN body END "
        "FROM events WHERE type IS DISTINCT FROM 'child'"
    ):
        evidence.events[int(key)].append(Event(id, tuple(execution_ids.split()), body))
    evidence.operations = dict(ever("operations", "id, applied"))
    evidence.pending = pending(postgres)
