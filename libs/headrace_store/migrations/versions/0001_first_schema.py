"""The first schema."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, CheckConstraint, Column, Index, LargeBinary, Text, text

revision = "0001"
down_revision = None

Word = Text().with_variant(Text(collation="C"), "postgresql")


def _partial(name: str, where: str, *columns: str) -> Index:
    return Index(name, *columns, postgresql_where=text(where), sqlite_where=text(where))


def _create(table: str, *items: Any) -> None:
    """Alembic makes indexes in any order, and PostgreSQL's planner breaks ties by that order."""
    op.create_table(table, *(item for item in items if not isinstance(item, Index)))
    for index in (item for item in items if isinstance(item, Index)):
        columns = [str(column) for column in index.expressions]
        op.create_index(index.name, table, columns, unique=index.unique, **index.dialect_kwargs)


def upgrade() -> None:
    _create(
        "catalog",
        Column("id", BigInteger, primary_key=True, autoincrement=False),
        Column("revision", BigInteger, nullable=False),
    )
    _create(
        "sources",
        Column("name", Word, primary_key=True),
        Column("created_at", BigInteger, nullable=False),
        Column("provider", Word),
        Column("secret_env", Word),
        Column("secrets", LargeBinary),
        Column("retention", BigInteger),
        Column("public", Boolean, nullable=False),
        Column("correlate", Word),
    )
    _create(
        "deployments",
        Column("name", Word, primary_key=True),
        Column("source", Word, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("switched_on", Boolean, nullable=False),
        Column("switched_by", Word),
        Column("switched_at", BigInteger),
        Column("start_timeout", BigInteger),
        Column("events", LargeBinary),
        Column("cron", Word),
        Column("timezone", Word),
        Column("next_tick_at", BigInteger),
        Column("key_path", Word),
        Column("steered_by", LargeBinary),
        Index("deployments_by_tick", "next_tick_at"),
    )
    _create(
        "workflows",
        Column("deployment", Word, primary_key=True),
        Column("version", Word, primary_key=True),
        Column("created_at", BigInteger, nullable=False),
        Column("definition", LargeBinary, nullable=False),
    )
    _create(
        "workers",
        Column("stream", Word, primary_key=True),
        Column("name", Word, nullable=False),
        Column("live_until", BigInteger, nullable=False),
        Column("offers", LargeBinary, nullable=False),
    )
    _create(
        "events",
        Column("id", Word, primary_key=True),
        Column("source", Word, nullable=False),
        Column("key", LargeBinary, nullable=False),
        Column("received_at", BigInteger, nullable=False),
        Column("type", Word),
        Column("is_test", Boolean, nullable=False),
        Column("note", Word),
        Column("due_from", BigInteger, nullable=False),
        Column("expired_at", BigInteger),
        Column("correlation", Word),
        Column("execution_ids", Word, nullable=False),
        Column("headers", LargeBinary, nullable=False),
        Column("body", LargeBinary, nullable=False),
        Index("events_by_key", "key", "source", unique=True),
        Index("events_by_source", "source", "id"),
        Index("events_by_due", "source", "due_from"),
        _partial("events_by_correlation", "correlation IS NOT NULL", "correlation"),
    )
    _create(
        "executions",
        Column("id", Word, primary_key=True),
        Column("deployment", Word, nullable=False),
        Column("event_id", Word, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("first_status", Word, nullable=False),
        Column("start_at", BigInteger),
        Column("first_timer_at", BigInteger),
        Column("priority", BigInteger),
        Column("correlation", Word),
        Column("parent_id", Word),
        Column("cleans_up", Word),
        Column("root_id", Word),
        Column("revision", BigInteger, nullable=False),
        Column("status", Word, nullable=False),
        Column("reason", Word),
        Column("version", Word),
        Column("build", Word),
        Column("failed_step", Word),
        Column("result_task", BigInteger),
        Column("ended_at", BigInteger),
        Column("state", LargeBinary),
        CheckConstraint(
            "(status IN ('SUCCEEDED', 'FAILED', 'CANCELLED')) = (ended_at IS NOT NULL)",
            name="terminal_has_ended",
        ),
        Index("executions_by_status", "deployment", "status", "id"),
        _partial("executions_by_end", "ended_at IS NOT NULL AND root_id IS NULL", "ended_at"),
        _partial("executions_by_correlation", "correlation IS NOT NULL AND ended_at IS NULL", "correlation"),
        _partial("executions_by_parent", "parent_id IS NOT NULL", "parent_id", "id"),
        _partial("executions_by_origin", "cleans_up IS NOT NULL", "cleans_up"),
        _partial("executions_by_root", "root_id IS NOT NULL", "root_id", "ended_at"),
        Index(
            "executions_unusual",
            *("reason", "id", "deployment", "status", "failed_step", "first_status", "created_at"),
            postgresql_where=text(
                "reason <> 'FINISHED' OR first_status = 'DRAFT' OR id NOT BETWEEN "
                "lpad(to_hex(created_at - 2000000), 14, '0') AND lpad(to_hex(created_at + 2000000), 14, '0')"
            ),
            sqlite_where=text(
                "reason <> 'FINISHED' OR first_status = 'DRAFT' OR id NOT BETWEEN "
                "printf('%014x', created_at - 2000000) AND printf('%014x', created_at + 2000000)"
            ),
        ),
    )
    _create(
        "tasks",
        Column("execution_id", Word, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("step", Word, nullable=False),
        Column("attempt", BigInteger, nullable=False),
        Column("status", Word, nullable=False),
        Column("worker", Word),
        Column("build", Word),
        Column("scheduled_at", BigInteger, nullable=False),
        Column("started_at", BigInteger),
        Column("ended_at", BigInteger, nullable=False),
        Column("detail", LargeBinary),
        Column("error", LargeBinary),
        Column("output", LargeBinary),
    )
    _create(
        "history",
        Column("execution_id", Word, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("status", Word, nullable=False),
        Column("at", BigInteger, nullable=False),
        Column("cause", Word, nullable=False),
        Column("actor", Word, nullable=False),
    )
    _create(
        "jobs",
        Column("queue", Word, primary_key=True),
        Column("rank", BigInteger, primary_key=True),
        Column("execution_id", Word, primary_key=True),
        Column("task", BigInteger, primary_key=True),
    )
    _create(
        "timers",
        Column("worker", Word, primary_key=True),
        Column("execution_id", Word, primary_key=True),
        Column("due_at", BigInteger, nullable=False),
        Index("timers_by_due", "due_at"),
    )
    _create(
        "replays",
        Column("id", Word, primary_key=True),
        Column("event_id", Word, nullable=False),
        Column("request", Word, nullable=False),
        Column("execution_ids", Word, nullable=False),
        Index("replays_by_event", "event_id", "request", unique=True),
    )
    _create(
        "attachments",
        Column("execution_id", Word, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("about", LargeBinary),
        Column("data", LargeBinary, nullable=False),
    )
    _create(
        "log_lines",
        Column("execution_id", Word, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("step", Word, nullable=False),
        Column("task", BigInteger, nullable=False),
        Column("attempt", BigInteger, nullable=False),
        Column("at", BigInteger, nullable=False),
        Column("level", Word, nullable=False),
        Column("line", LargeBinary, nullable=False),
    )
    _create(
        "answers",
        Column("execution_id", Word, primary_key=True),
        Column("request", Word, primary_key=True),
        Column("answer", LargeBinary, nullable=False),
    )
    _create(
        "operations",
        Column("id", Word, primary_key=True),
        Column("request", Word, nullable=False),
        Column("releasing", Word),
        Column("status", Word, nullable=False),
        Column("total", BigInteger, nullable=False),
        Column("applied", BigInteger, nullable=False),
        Column("refused", BigInteger, nullable=False),
        Column("message", LargeBinary, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("ended_at", BigInteger),
        Column("due_at", BigInteger),
        Column("last_id", Word, nullable=False),
        Column("definition", LargeBinary, nullable=False),
        Index("operations_by_request", "request", unique=True),
        Index("operations_by_due", "due_at"),
    )
    _create(
        "refusals",
        Column("source", Word, primary_key=True),
        Column("cause", Word, primary_key=True),
        Column("total", BigInteger, nullable=False),
        Column("last_at", BigInteger, nullable=False),
    )
    _create(
        "parts",
        Column("execution_id", Word, primary_key=True),
        Column("loop", BigInteger, primary_key=True),
        Column("step", Word, primary_key=True),
        Column("item", BigInteger, primary_key=True),
        Column("task", BigInteger, nullable=False),
    )
    _create(
        "undoables",
        Column("execution_id", Word, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    _create(
        "signals",
        Column("execution_id", Word, primary_key=True),
        Column("id", Word, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    _create(
        "listeners",
        Column("topic", Word, primary_key=True),
        Column("execution_id", Word, primary_key=True),
    )
    _create(
        "arrivals",
        Column("position", Word, primary_key=True),
        Column("source", Word, nullable=False),
        Column("key", Word, nullable=False),
        Column("is_test", Boolean, nullable=False),
    )
    _create(
        "gates",
        Column("name", Word, primary_key=True),
        Column("taken", BigInteger, nullable=False),
        Column("size", BigInteger, nullable=False),
    )
    _create(
        "line",
        Column("id", Word, primary_key=True),
    )
    _create(
        "stirs",
        Column("due_at", BigInteger, primary_key=True),
        Column("id", Word, primary_key=True),
        Column("deployment", Word, nullable=False),
        Column("gate", Word, nullable=False),
        Column("size", BigInteger),
        Column("leaving", Word),
    )
    op.execute("INSERT INTO catalog (id, revision) VALUES (1, 0)")
    if op.get_bind().dialect.name == "postgresql":
        # A volatile function reads with a snapshot of its own, taken after it has waited for the lock.
        op.execute(
            "CREATE FUNCTION headrace_catalog_revision(switch_lock bigint) RETURNS bigint VOLATILE "
            "LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(switch_lock); "
            "RETURN (SELECT revision FROM catalog WHERE id = 1); END $$"
        )
        # Room on the page lets a step's update skip the indexes.
        op.execute("ALTER TABLE executions SET (fillfactor = 70)")
        # On an empty table, all indexes that have the id cost the same to a planner, and it takes the newest.
        for table in ("events", "executions"):
            op.execute(f"ALTER TABLE {table} DROP CONSTRAINT {table}_pkey, ADD PRIMARY KEY (id)")
        # The default compression would take most of the time that a large body needs. Not every build has lz4.
        has_lz4 = (
            "SELECT 1 FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
        )
        if op.get_bind().execute(text(has_lz4)).first():
            for table, column in (("events", "body"), ("tasks", "output"), ("attachments", "data")):
                op.execute(f"ALTER TABLE {table} ALTER {column} SET COMPRESSION lz4")
        # These churn far faster than they grow, so they are vacuumed by count and not by share.
        # Truncating would take a lock that stalls dispatch.
        for table in ("jobs", "timers", "workers", "signals", "arrivals", "gates", "line", "stirs"):
            op.execute(
                f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0, "
                "autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false)"
            )
