"""Bringing a database to this release's schema, and checking that it is there."""

from pathlib import Path

from sqlalchemy import Engine, Text, column, select, table, text

from headrace.errors import SetupError
from headrace_store.database import Query

MIGRATIONS = Path(__file__).parent / "migrations"
# A migration's file starts with its revision. Reading names spares each service Alembic's import.
REVISIONS = sorted(path.name.split("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
REVISION = select(column("version_num", Text)).select_from(table("alembic_version"))
STORED_REVISION = Query(REVISION)
MIGRATION_LOCK = 0x68656164


def is_current(stored: str | None, where: str) -> bool:
    if stored is not None and stored not in REVISIONS:
        raise SetupError(
            f"the database at {where} has schema {stored}, which this release of Headrace does not know "
            f"(its newest is {REVISIONS[-1]}); upgrade Headrace"
        )
    return stored == REVISIONS[-1]


def check_unmoved(stored: str | None, where: str) -> None:
    """For a running service, which must not go on writing in the old way."""
    if stored != REVISIONS[-1]:
        raise SetupError(
            f"the database at {where} has moved to schema {stored}, and this release of Headrace works with "
            f"{REVISIONS[-1]}; start the release that migrated it"
        )


def migrate(engine: Engine, where: str) -> str | None:
    """Apply the missing migrations in one transaction. Returns the revision found before."""
    from alembic import command
    from alembic.config import Config
    from alembic.runtime.migration import MigrationContext

    with engine.begin() as connection:
        if engine.dialect.name == "postgresql":
            # Whatever the server's default: one that waited for the lock must see what the other did.
            connection.execute(text("SET TRANSACTION ISOLATION LEVEL READ COMMITTED"))
            connection.execute(text(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"))
        else:
            connection.execute(text("BEGIN IMMEDIATE"))
        stored = MigrationContext.configure(connection).get_current_revision()
        if not is_current(stored, where):
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")
    return stored
