from sqlalchemy import NullPool, create_engine, text

from headrace_store import schema, tables

# As each engine reports them. Alembic's comparison leaves out keys, checks, collations and partial indexes.
PARTS = {
    "postgres": [
        "SELECT table_name, column_name, data_type, is_nullable, column_default, collation_name "
        "FROM information_schema.columns WHERE table_schema = 'public'",
        "SELECT tablename, indexdef FROM pg_indexes WHERE schemaname = 'public'",
        "SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid) FROM pg_constraint "
        "WHERE connamespace = 'public'::regnamespace",
    ],
    "sqlite": [
        'SELECT m.name, c.name, c.type, c."notnull", c.dflt_value, c.pk '
        "FROM sqlite_master m, pragma_table_info(m.name) c",
        "SELECT tbl_name, sql FROM sqlite_master WHERE type <> 'table' AND sql IS NOT NULL",
        "SELECT name, substr(sql, instr(sql, ' CHECK ')) FROM sqlite_master WHERE instr(sql, ' CHECK ')",
    ],
}


def parts_of(url, engine, declare=False):
    with create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool).begin() as db:
        if declare:
            tables.metadata.create_all(db)
        found = [{tuple(row) for row in db.execute(text(query))} for query in PARTS[engine]]
    return [{row for row in rows if row[0] != "alembic_version"} for rows in found]


async def test_the_migrations_make_the_declared_schema(db, engine, request):
    if engine == "sqlite":
        migrated, empty = f"sqlite:///{db.where}/headrace.db", "sqlite://"
    else:
        server, migrated = map(request.getfixturevalue, ("postgres", "database_url"))
        empty = server.url(server.create_database())

    declared = parts_of(empty, engine, declare=True)

    assert all(declared)
    assert parts_of(migrated, engine) == declared


async def test_migrating_again_finds_the_newest_schema(db):
    assert db.migrate() == schema.REVISIONS[-1]
