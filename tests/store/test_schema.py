from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import NullPool, create_engine, inspect

from headrace_store import schema, tables


async def test_the_migrations_make_the_declared_schema(db, engine, request):
    if engine == "sqlite":
        url = f"sqlite:///{db.where}/headrace.db"
    else:
        url = request.getfixturevalue("database_url").replace("postgresql:", "postgresql+psycopg:")

    with create_engine(url, poolclass=NullPool).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        # Alembic compares neither primary keys nor checks.
        stored = inspect(connection)
        for name, table in tables.metadata.tables.items():
            assert stored.get_pk_constraint(name)["constrained_columns"] == table.primary_key.columns.keys()
        assert [check["name"] for check in stored.get_check_constraints("executions")] == [
            "terminal_has_ended"
        ]


async def test_migrating_again_finds_the_newest_schema(db):
    assert db.migrate() == schema.REVISIONS[-1]
