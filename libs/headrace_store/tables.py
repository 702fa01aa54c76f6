"""The schema. Times are microseconds since 1970, and users' data is always bytes.

There are no foreign keys: each would cost a lookup per row, and every writer already changes
an execution and all that hangs on it in one commit.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Index,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()
# Byte order is the same on both engines, and much cheaper to compare than a locale's.
Word = Text().with_variant(Text(collation="C"), "postgresql")


def _partial(name: str, where: str, *columns: str) -> Index:
    return Index(name, *columns, postgresql_where=text(where), sqlite_where=text(where))


ID_SLACK = 2_000_000
"""How far the time in an execution's id is, ordinarily, from `created_at`, which is by another clock."""
_UNUSUAL = "reason <> 'FINISHED' OR first_status = 'DRAFT' OR id NOT BETWEEN {} AND {}"
UNUSUAL = {
    engine: _UNUSUAL.format(*(in_hex.format(f"created_at {sign} {ID_SLACK}") for sign in "-+"))
    for engine, in_hex in (("postgresql", "lpad(to_hex({}), 14, '0')"), ("sqlite", "printf('%014x', {})"))
}
"""For each engine, the executions that did not simply finish, are tests, or have an id out of step."""

# One row. Its revision rises with each change to sources, deployments or workflows.
catalog = Table(
    "catalog",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
)

sources = Table(
    "sources",
    metadata,
    Column("name", Word, primary_key=True),
    Column("created_at", BigInteger, nullable=False),
    Column("provider", Word),
    Column("secret_env", Word),
    Column("secrets", LargeBinary),  # JSON
    Column("retention", BigInteger),
    Column("public", Boolean, nullable=False),
    Column("correlate", Word),
)

refusals = Table(
    "refusals",
    metadata,
    Column("source", Word, primary_key=True),
    Column("cause", Word, primary_key=True),
    Column("total", BigInteger, nullable=False),
    Column("last_at", BigInteger, nullable=False),
)

deployments = Table(
    "deployments",
    metadata,
    Column("name", Word, primary_key=True),
    Column("source", Word, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("switched_on", Boolean, nullable=False),
    Column("switched_by", Word),
    Column("switched_at", BigInteger),
    Column("start_timeout", BigInteger),  # until a first step's timeout passes, if no worker comes
    Column("events", LargeBinary),  # JSON: the types that it takes
    Column("cron", Word),
    Column("timezone", Word),
    Column("next_tick_at", BigInteger),
    Column("key_path", Word),
    Column("steered_by", LargeBinary),  # JSON: for each source, true if it cancels and false if it pauses
    Column("pool", Word),  # whose workers run all its steps
    Column("put_version", Word),  # the current one, if it has a pool
    Index("deployments_by_tick", "next_tick_at"),
)

workflows = Table(
    "workflows",
    metadata,
    Column("deployment", Word, primary_key=True),
    Column("version", Word, primary_key=True),
    Column("created_at", BigInteger, nullable=False),
    Column("definition", LargeBinary, nullable=False),  # headrace.v1.Workflow
)

# One row for each open worker stream.
workers = Table(
    "workers",
    metadata,
    Column("stream", Word, primary_key=True),
    Column("name", Word, nullable=False),
    Column("live_until", BigInteger, nullable=False),
    Column("offers", LargeBinary, nullable=False),  # JSON: deployment to version, which may be empty
    Column("build", Word, nullable=False),
    Column("slots", BigInteger, nullable=False),
    Column("busy", BigInteger, nullable=False),  # as of the last renewal
    Column("connected_at", BigInteger, nullable=False),
    Column("steps", LargeBinary, nullable=False),  # JSON: deployment to steps, where it names them
    Column("pools", LargeBinary, nullable=False),  # JSON
)

documents = Table(
    "documents",
    metadata,
    Column("name", Word, primary_key=True),
    Column("stored_at", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("id", Word, primary_key=True),
    Column("source", Word, nullable=False),
    Column("key", LargeBinary, nullable=False),
    Column("received_at", BigInteger, nullable=False),
    Column("type", Word),
    Column("is_test", Boolean, nullable=False),
    Column("note", Word),  # why nothing ran
    Column("due_from", BigInteger, nullable=False),  # retention looks at it one period after this
    Column("expired_at", BigInteger),  # set once only its key and receipt are kept
    Column("correlation", Word),  # a digest of source and correlation key, then its position in time
    Column("execution_ids", Word, nullable=False),  # separated by spaces
    Column("headers", LargeBinary, nullable=False),  # JSON
    Column("body", LargeBinary, nullable=False),
    Index("events_by_key", "key", "source", unique=True),
    Index("events_by_source", "source", "id"),
    Index("events_by_due", "source", "due_from"),
    _partial("events_by_correlation", "correlation IS NOT NULL", "correlation"),
)

# `state` is the truth; the columns between `status` and `ended_at` repeat parts of it for queries.
executions = Table(
    "executions",
    metadata,
    Column("id", Word, primary_key=True),
    Column("deployment", Word, nullable=False),
    Column("event_id", Word, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("first_status", Word, nullable=False),  # DRAFT marks a test run for life
    Column("start_at", BigInteger),
    Column("first_timer_at", BigInteger),
    Column("priority", BigInteger),
    Column("correlation", Word),  # a digest of deployment and key, for cancel_on and pause_on
    Column("parent_id", Word),  # of a child
    Column("cleans_up", Word),  # the execution whose undo and on_failure steps it runs
    Column("root_id", Word),  # for both: the delivered execution that it stems from
    Column("revision", BigInteger, nullable=False),
    Column("status", Word, nullable=False),
    Column("reason", Word),
    Column("version", Word),
    Column("build", Word),
    Column("failed_step", Word),
    Column("result_task", BigInteger),
    Column("ended_at", BigInteger),
    Column("state", LargeBinary),  # null until the scheduler first changes it
    CheckConstraint(
        "(status IN ('SUCCEEDED', 'FAILED', 'CANCELLED')) = (ended_at IS NOT NULL)", name="terminal_has_ended"
    ),
    Index("executions_by_status", "deployment", "status", "id"),
    _partial("executions_by_end", "ended_at IS NOT NULL AND root_id IS NULL", "ended_at"),
    _partial("executions_by_correlation", "correlation IS NOT NULL AND ended_at IS NULL", "correlation"),
    _partial("executions_by_parent", "parent_id IS NOT NULL", "parent_id", "id"),
    _partial("executions_by_origin", "cleans_up IS NOT NULL", "cleans_up"),
    _partial("executions_by_root", "root_id IS NOT NULL", "root_id", "ended_at"),
    _partial("executions_by_child_end", "ended_at IS NOT NULL AND parent_id IS NOT NULL", "ended_at"),
    _partial("executions_by_version", "version <> ''", "version", "id"),
    _partial("executions_by_build", "build <> '' AND ended_at IS NULL", "build", "id"),
    # One index for all that people search for and an ordinary run is not, since each index slows every write.
    Index(
        "executions_unusual",
        *("reason", "id", "deployment", "status", "failed_step", "first_status", "created_at"),
        postgresql_where=text(UNUSUAL["postgresql"]),
        sqlite_where=text(UNUSUAL["sqlite"]),
    ),
)

# Terminal tasks, written once. Open ones are in their execution's state.
# A row of attempt 0 never ran: it holds a step's outputs from a whole for_each, and their errors as JSON.
tasks = Table(
    "tasks",
    metadata,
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
    Column("detail", LargeBinary),  # its item, iteration and child, if it has any
    Column("error", LargeBinary),
    Column("output", LargeBinary),
    _partial("tasks_by_build", "build <> ''", "build", "execution_id"),
)

# Changes of status after the first, which is on the execution.
history = Table(
    "history",
    metadata,
    Column("execution_id", Word, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("status", Word, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("cause", Word, nullable=False),
    Column("actor", Word, nullable=False),
)

# Work that is ready. The key is the order of claiming, so one index serves claims and deletes.
jobs = Table(
    "jobs",
    metadata,
    Column("queue", Word, primary_key=True),
    Column("rank", BigInteger, primary_key=True),
    Column("execution_id", Word, primary_key=True),
    Column("task", BigInteger, primary_key=True),
)

# When to look at an execution again: for a worker's leases, or with no worker for a due time.
# A row may be early, so a heartbeat or a handoff to the same worker need not touch it.
timers = Table(
    "timers",
    metadata,
    Column("worker", Word, primary_key=True),
    Column("execution_id", Word, primary_key=True),
    Column("due_at", BigInteger, nullable=False),
    Index("timers_by_due", "due_at"),
)

# Each time that an event was run again.
replays = Table(
    "replays",
    metadata,
    Column("id", Word, primary_key=True),
    Column("event_id", Word, nullable=False),
    Column("request", Word, nullable=False),
    Column("execution_ids", Word, nullable=False),  # separated by spaces
    Index("replays_by_event", "event_id", "request", unique=True),
)

# What resumed a step, and the state that it gave to a rerun.
attachments = Table(
    "attachments",
    metadata,
    Column("execution_id", Word, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("about", LargeBinary),  # headrace.v1.Event, without a body
    Column("data", LargeBinary, nullable=False),
)

log_lines = Table(
    "log_lines",
    metadata,
    Column("execution_id", Word, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("step", Word, nullable=False),
    Column("task", BigInteger, nullable=False),
    Column("attempt", BigInteger, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("level", Word, nullable=False),
    Column("line", LargeBinary, nullable=False),
)

# The first answer to each action and hook call, for when it is repeated.
answers = Table(
    "answers",
    metadata,
    Column("execution_id", Word, primary_key=True),
    Column("request", Word, primary_key=True),
    Column("answer", LargeBinary, nullable=False),
)

operations = Table(
    "operations",
    metadata,
    Column("id", Word, primary_key=True),
    Column("request", Word, nullable=False),
    Column("releasing", Word),  # the deployment, for a release
    Column("status", Word, nullable=False),
    Column("total", BigInteger, nullable=False),
    Column("applied", BigInteger, nullable=False),
    Column("refused", BigInteger, nullable=False),
    Column("message", LargeBinary, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("ended_at", BigInteger),
    Column("due_at", BigInteger),  # of its next batch; null once it has ended
    Column("last_id", Word, nullable=False),  # the last execution that it has been through
    Column("definition", LargeBinary, nullable=False),  # headrace.v1.StartOperationRequest
    Index("operations_by_request", "request", unique=True),
    Index("operations_by_due", "due_at"),
)

# What each item of an open for_each gave at each step.
parts = Table(
    "parts",
    metadata,
    Column("execution_id", Word, primary_key=True),
    Column("loop", BigInteger, primary_key=True),
    Column("step", Word, primary_key=True),
    Column("item", BigInteger, primary_key=True),
    Column("task", BigInteger, nullable=False),
)

# The finished steps that have an undo step, in the order that they finished.
undoables = Table(
    "undoables",
    metadata,
    Column("execution_id", Word, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# What executions have yet to be told.
signals = Table(
    "signals",
    metadata,
    Column("execution_id", Word, primary_key=True),
    Column("id", Word, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# Executions with a step that waits for an event. The topic is a digest of source and correlation key.
listeners = Table(
    "listeners",
    metadata,
    Column("topic", Word, primary_key=True),
    Column("execution_id", Word, primary_key=True),
)

# Events with a correlation key that have yet to be matched with executions.
arrivals = Table(
    "arrivals",
    metadata,
    Column("position", Word, primary_key=True),
    Column("source", Word, nullable=False),
    Column("key", Word, nullable=False),
    Column("is_test", Boolean, nullable=False),
)

# One for each limit and key that is in use.
gates = Table(
    "gates",
    metadata,
    Column("name", Word, primary_key=True),
    Column("taken", BigInteger, nullable=False),
    Column("size", BigInteger, nullable=False),
)

# Tickets that wait. An id starts with its gate, and sorts in the order of admission.
line = Table(
    "line",
    metadata,
    Column("id", Word, primary_key=True),
)

# When a gate needs a look: a ticket has joined its line, or one is given up then.
stirs = Table(
    "stirs",
    metadata,
    Column("due_at", BigInteger, primary_key=True),
    Column("id", Word, primary_key=True),
    Column("deployment", Word, nullable=False),
    Column("gate", Word, nullable=False),
    Column("size", BigInteger),  # the limit, as the one that joined knows it
    Column("leaving", Word),
)
