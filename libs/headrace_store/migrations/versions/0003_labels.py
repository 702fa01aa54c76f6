"""Indexes for finding executions by version and by build."""

from alembic import op
from sqlalchemy import text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table, label, id in [
        ("executions", "version", "id"),
        ("executions", "build", "id"),
        ("tasks", "build", "execution_id"),
    ]:
        where = text(f"{label} <> ''")
        op.create_index(f"{table}_by_{label}", table, [label, id], postgresql_where=where, sqlite_where=where)
