"""The servers and services of a run, with a proxy in every connection between them."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.harness.processes import Cluster, Process
from tests.harness.proxy import Proxy
from tests.harness.servers import NatsServer, PostgresServer, free_port
from tests.long.chaos import stored
from tests.long.chaos.plan import INTAKES, SCHEDULERS, SERVICES, WORKERS

_START_SECONDS = 180


class Installation(ExitStack):
    def __init__(self, folder, module):
        """`module` is the program to run, in place of `headrace`."""
        super().__init__()
        self.folder, self._module = folder, module
        self.parts, self.links = {}, {}
        """Servers and services by name, and the proxies of each link."""
        self.intakes = []
        """The gRPC address and the URL of each, for senders."""

    def start(self):
        (self.folder / "links").mkdir()
        # Frequent checkpoints keep each crash's recovery short.
        self.postgres = self.parts["postgres"] = self.enter_context(PostgresServer(max_wal_size="256MB"))
        self.parts["nats"] = self.enter_context(NatsServer())
        self._cluster = self.enter_context(Cluster(self.folder, self._write_program()))
        migrated = self.command("migrate")
        assert migrated.returncode == 0, migrated.stderr
        self.postgres.sql(stored.KEEP_COLLECTED)

        self._ports = {name: (free_port(), free_port()) for name in SERVICES}
        self.scheduler_address = self._to_schedulers("callers", 0)
        for name in SERVICES:
            self.parts[name] = self._start(name)
        for name in INTAKES:
            grpc, http = (self._link(f"senders to {name}", port) for port in self._ports[name])
            self.intakes.append((grpc.address, f"http://{http.address}"))
        for name in SERVICES:
            self.keep_starting(name)

    def command(self, *arguments):
        return self._cluster.run(*arguments, database_url=self.postgres.url())

    def keep_starting(self, name):
        """Until it is ready, as a supervisor would. A service refuses to start while the database is away."""
        process, give_up = self.parts[name], time.monotonic() + _START_SECONDS
        while time.monotonic() < give_up:
            if process.popen.poll() is not None:
                process.start()
            with suppress(RuntimeError, TimeoutError):
                return process.ready()
            time.sleep(0.5)
        raise TimeoutError(f"{name} was not ready within {_START_SECONDS} s; its log is in {self.folder}")

    def count_live(self):
        return self.postgres.sql("SELECT count(*) FROM executions WHERE ended_at IS NULL")[0][0]

    def audit(self):
        """What `headrace check` finds, or None if it gave no answer, as when the database is away."""
        try:
            checked = self.command("check", "--json")
        except subprocess.TimeoutExpired:
            return None
        return json.loads(checked.stdout)["problems"] if checked.stdout else None

    def mishaps(self):
        """What no fault excuses."""
        for name, part in self.parts.items():
            if isinstance(part, Process):
                if part.popen.poll() is not None:
                    yield f"{name} exited with {part.popen.returncode}, and nothing had told it to"
                if count := part.log().count("Traceback"):
                    yield f"{name} logged {count} tracebacks, in {part.name}-{part.grpc_port}.log"

    def _start(self, name):
        role = name.partition("-")[0]
        if role == "worker":
            arguments = "worker", "tests.long.chaos.workflows"
            settings = {"build": name, "scheduler_address": self._to_schedulers(name, WORKERS.index(name))}
        else:
            arguments = "serve", role
            database = self._link(f"{name} to postgres", self.postgres.port)
            settings = {
                "database_url": database.before(self.postgres.url()),
                "scheduler_address": self.scheduler_address,
                "public_url": f"http://127.0.0.1:{self._ports[INTAKES[0]][1]}",
                "execution_retention": f"{stored.RETENTION_SECONDS}s",
                "event_retention": f"{stored.RETENTION_SECONDS}s",
                "retention_interval": "2s",
                # Streams then move between replicas many times in a run.
                "connection_age": "20s",
            }
            if role != "retention":
                nats = self.parts["nats"]
                settings["nats_url"] = self._link(f"{name} to nats", nats.port).before(nats.url)
        return self._cluster.start(*arguments, ports=self._ports[name], **settings)

    def _to_schedulers(self, name, first):
        """gRPC takes the first of these addresses that answers."""
        in_turn = SCHEDULERS[first:] + SCHEDULERS[:first]
        proxies = [self._link(f"{name} to schedulers", self._ports[each][0]) for each in in_turn]
        return "ipv4:" + ",".join(proxy.address for proxy in proxies)

    def _link(self, name, port):
        self.links.setdefault(name, []).append(proxy := self.enter_context(Proxy(port)))
        return proxy

    def _write_program(self):
        program = self.folder / "program"
        program.write_text(
            f"#!{sys.executable}\nimport runpy, sys\n"
            f"sys.path.insert(0, {str(Path(__file__).parents[3])!r})\n"
            f"runpy.run_module({self._module!r}, run_name='__main__')\n"
        )
        os.chmod(program, 0o700)
        return program
