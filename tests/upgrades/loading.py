"""Databases made from the dumps that earlier releases wrote."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg

from headrace_store.postgres import Postgres
from headrace_store.sqlite import Sqlite

DUMPS = Path(__file__).with_name("dumps")
RELEASES = sorted({path.name.partition(".")[0] for path in DUMPS.glob("*.sql")})


def load(release, place):
    """Into a folder, or the empty database at a URL. Returns it unopened, with the clock where it stood."""
    if isinstance(place, Path):
        text, db = (DUMPS / f"{release}.sqlite.sql").read_text(), Sqlite(place)
        with closing(sqlite3.connect(place / "headrace.db")) as connection:
            connection.executescript(text)
    else:
        text, db = (DUMPS / f"{release}.postgres.sql").read_text(), Postgres(place)
        with psycopg.connect(place) as connection:
            connection.execute(text)
    db.stopped_at = int(re.search(r" at (\d+)", text)[1])
    return db
