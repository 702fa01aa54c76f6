"""Pools, documents, and more about each worker."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary, Text, text

revision = "0002"
down_revision = "0001"

Word = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("deployments", Column("pool", Word))
    op.add_column("deployments", Column("put_version", Word))
    # Its rows stand for open streams, and each worker adds its own again when it connects.
    op.drop_table("workers")
    op.create_table(
        "workers",
        Column("stream", Word, primary_key=True),
        Column("name", Word, nullable=False),
        Column("live_until", BigInteger, nullable=False),
        Column("offers", LargeBinary, nullable=False),
        Column("build", Word, nullable=False),
        Column("slots", BigInteger, nullable=False),
        Column("busy", BigInteger, nullable=False),
        Column("connected_at", BigInteger, nullable=False),
        Column("steps", LargeBinary, nullable=False),
        Column("pools", LargeBinary, nullable=False),
    )
    op.create_table(
        "documents",
        Column("name", Word, primary_key=True),
        Column("stored_at", BigInteger, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
    ended = text("ended_at IS NOT NULL AND parent_id IS NOT NULL")
    op.create_index(
        "executions_by_child_end", "executions", ["ended_at"], postgresql_where=ended, sqlite_where=ended
    )
