"""The record: tables, migrations, and queries by operation, on PostgreSQL or SQLite."""
