"""`headrace serve` and `headrace migrate`: one service to a process, which imports no other."""

import asyncio
import logging
import os
from contextlib import AsyncExitStack

from headrace.client.transport import address_of
from headrace.credentials import Credentials
from headrace.errors import SetupError
from headrace_cli import assembly
from headrace_runtime import tls
from headrace_runtime.bus import NatsBus
from headrace_runtime.service import Peer, Service
from headrace_runtime.serving import Host
from headrace_runtime.settings import Settings
from headrace_store import schema
from headrace_store.postgres import Postgres

# They differ, so that one of each can run on a machine with no flags.
_PORTS = {
    "intake": (7440, 7480),
    "scheduler": (7441, 7481),
    "retention": (7442, 7482),
    "console": (7443, 7483),
    "conductor": (7444, 7484),
}


async def serve(name: str, settings: Settings) -> None:
    await (_serve_edge if name in ("console", "conductor") else _serve_on_database)(name, settings)


async def _serve_edge(name: str, settings: Settings) -> None:
    from headrace_cli.edges import EDGES
    from headrace_runtime.edge import Upstream

    host = Host(settings, *_PORTS[name])
    # The console calls as whoever has signed in, and the gateway as itself.
    credentials = Credentials(None if name == "conductor" else "")
    if name == "conductor" and bool(credentials.metadata) != bool(host.tokens):
        raise SetupError(
            "the gateway needs both HEADRACE_TOKENS, for its callers, and HEADRACE_TOKEN, with the roles "
            "deliver, work and operate, for itself; set both, or neither"
        )
    intake, scheduler = (Peer(_address(peer), credentials) for peer in ("intake", "scheduler"))
    edge = EDGES[name](settings, Upstream(intake, scheduler))
    await assembly.serve(host, [edge], lambda: assembly.announce_ports(name, host))


async def _serve_on_database(name: str, settings: Settings) -> None:
    # The pool logs each failed connection; the services say once that the database is away.
    logging.getLogger("psycopg").setLevel(logging.ERROR)
    db = database_of(settings)
    host = Host(settings, *_PORTS[name])
    async with AsyncExitStack() as stack:
        await db.open()
        stack.push_async_callback(db.close)
        service: Service
        if name == "retention":
            from headrace_retention.service import Retention

            service = Retention(settings, db)
        else:
            bus = NatsBus(settings.nats_url.get_secret_value(), tls.nats_context(settings))
            if name == "intake":
                from headrace_intake.service import Intake

                service = Intake(settings, db, bus, _scheduler(host))
            else:
                from headrace_scheduler.service import Scheduler

                service = Scheduler(settings, db, bus)
            stack.callback(asyncio.create_task(bus.run()).cancel)
        await assembly.serve(host, [service], lambda: assembly.announce_ports(name, host))


def _scheduler(host: Host) -> Peer:
    """For intake's hook calls. Its own list comes first: a shared HEADRACE_TOKEN may be the workers'."""
    token = host.tokens.for_delivering or os.environ.get("HEADRACE_TOKEN", "").strip()
    if host.tokens and not host.tokens.for_delivering and (not token or token in host.tokens):
        raise SetupError(
            "intake needs a token with the role deliver to pass hook calls to the scheduler; "
            "add one to HEADRACE_TOKENS"
        )
    return Peer(_address("scheduler"), Credentials(token))


def _address(name: str) -> str:
    return address_of(name, None, None, default=f"127.0.0.1:{_PORTS[name][0]}")


def migrate(settings: Settings) -> str:
    db, newest = database_of(settings), schema.REVISIONS[-1]
    if db.migrate() == newest:
        return f"The database at {db.where} already has schema {newest}."
    return f"Migrated the database at {db.where} to schema {newest}."


def database_of(settings: Settings) -> Postgres:
    if settings.database_url is None:
        raise SetupError(
            "HEADRACE_DATABASE_URL is not set; set it to postgresql://USER:PASSWORD@HOST:5432/NAME, "
            "or use `headrace dev`, which needs no database server"
        )
    return Postgres(settings.database_url.get_secret_value(), prepare=settings.prepared_statements)
