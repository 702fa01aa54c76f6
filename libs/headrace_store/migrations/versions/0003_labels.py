"""Indexes for finding executions by version and by build."""

from alembic import op
from sqlalchemy import text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table, label, id, condition in [
        ("executions", "version", "id", "version <> ''"),
        ("executions", "build", "id", "build <> '' AND ended_at IS NULL"),
        ("tasks", "build", "execution_id", "build <> ''"),
    ]:
        where = text(condition)
        op.create_index(f"{table}_by_{label}", table, [label, id], postgresql_where=where, sqlite_where=where)
    if op.get_bind().dialect.name == "postgresql":
        # A batch revises all of a page's rows at once. If each finds room there, no index is touched.
        op.execute("ALTER TABLE executions SET (fillfactor = 50)")
