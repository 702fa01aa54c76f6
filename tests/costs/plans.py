"""Generic plans, as the services' connections would make them, and what is wrong with one."""

import re

import psycopg
from sqlalchemy import BigInteger, Boolean, LargeBinary

from headrace_store.postgres import _PLAN_BY_INDEX
from headrace_store.tables import metadata

# These grow with what is deployed, and not with what is run.
SMALL = {"alembic_version", "catalog", "sources", "refusals", "deployments", "workflows", "workers"}
_TYPES = {int: "int8", bool: "bool"}
_INDEXES = {
    name: [column.name for column in columns]
    for table in metadata.tables.values()
    for name, columns in [
        (f"{table.name}_pkey", table.primary_key),
        *((index.name, index.columns) for index in table.indexes),
    ]
}
_LIVE_OPERATIONS = ("operations_by_due", "(due_at IS NOT NULL)")


def plans_of(url, statements):
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
        connection.execute(_PLAN_BY_INDEX)
        for number, statement in enumerate(statements):
            types = ", ".join(_TYPES.get(type(value), "unknown") for value in statement.values)
            nulls = ", ".join(["NULL"] * len(statement.values))
            connection.execute(f"PREPARE s{number} {types and f'({types})'} AS {statement.sql}")
            explain = f"EXPLAIN (FORMAT JSON) EXECUTE s{number} {nulls and f'({nulls})'}"
            yield statement, connection.execute(explain).fetchone()[0][0]["Plan"]


def faults(node, looped=False, limited=False):
    """`looped` says that the node runs once for each row of another, and `limited` that it is stopped early."""
    kind, table = node["Node Type"], node.get("Relation Name")
    if kind.endswith("Scan") and "TID Cond" not in node and table and table not in SMALL:
        index, condition = node.get("Index Name"), node.get("Index Cond", "")
        columns = _INDEXES.get(index, [])
        bound = [bool(re.search(rf'\("?{column}"? (=|<|>|IS NULL)', condition)) for column in columns]
        if not index:
            yield f"reads all of {table}"
        elif not bound[0] and (looped or not limited) and (index, condition) != _LIVE_OPERATIONS:
            yield f"reads all of {index}"
        elif looped and not (all(bound) or limited):
            yield f"reads {index} by a prefix, in a loop"
        elif looped and not limited and not re.search(r'\w\."?\w|= \(unnest\(', condition):
            yield f"reads the same part of {index} in a loop"
    for child in node.get("Plans", ()):
        if (kind == "Aggregate" or (kind == "Sort" and limited)) and _is_range(child):
            yield f"reads a whole range of {child['Index Name']} for its first rows"
        role = child["Parent Relationship"]
        repeats = (role == "Inner" and kind == "Nested Loop") or (
            role == "SubPlan" and f"hashed {child['Subplan Name']}" not in str(node)
        )
        streams = role in ("Outer", "Subquery", "Member") and kind not in ("Sort", "Aggregate")
        yield from faults(
            child, role != "InitPlan" and (looped or repeats), streams and (limited or kind == "Limit")
        )


def _is_range(node):
    condition = node.get("Index Cond", "")
    return node.get("Relation Name") not in SMALL and re.search("[<>]", condition) and "ANY" not in condition


def fill(connection, rows):
    """Made-up rows, enough for the statistics of a large table: seven to an execution, in a few groups."""
    for table in metadata.tables.values():
        if table.name not in SMALL:
            values = ", ".join(_made_up(column) for column in table.c)
            connection.execute(f"INSERT INTO {table} SELECT {values} FROM generate_series(1, {rows}) n")


def _made_up(column):
    if column.name == "status":
        return "(ARRAY['SUCCEEDED', 'FAILED', 'HELD', 'PAUSED'])[mod(n, 4) + 1]"
    if column.name == "ended_at" and column.nullable:
        return "CASE WHEN mod(n, 4) < 2 THEN n END"
    if isinstance(column.type, Boolean):
        return "false"
    value = "md5(n::text)"
    if isinstance(column.type, BigInteger):
        value = "n"
    elif isinstance(column.type, LargeBinary):
        value = "int4send(n)"
    elif column.name in ("deployment", "source", "queue", "step", "worker"):
        value = "mod(n, 7)::text"
    elif column.name == "execution_id":
        value = "md5((n / 7)::text)"
    return f"CASE WHEN mod(n, 10) = 0 THEN {value} END" if column.nullable else value
