"""Private PostgreSQL, PgBouncer and NATS servers. A missing program is an error, never a skip."""

import collections
import contextlib
import glob
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

_ports = itertools.count(os.getpid() * 100)
_claims = collections.deque()


def free_port():
    """From below the kernel's range for outgoing connections, so that none takes it before its server does.

    Test processes that run side by side keep off each other's ports by binding a name for each.
    """
    while True:
        port, claim = 20_000 + next(_ports) % 12_000, socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0headrace-test-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > 200:
            _claims.popleft().close()
        return port


def until(condition, what, seconds=30):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return result


def program(name):
    debian = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", *debian]))
    if found is None:
        raise FileNotFoundError(f"{name} is not installed; run `make servers`")
    return found


def unprivileged(folder):
    """What to put before a command that refuses to run as root. It is given the folder."""
    if os.geteuid() != 0:
        return []
    shutil.chown(folder, "nobody")
    # Popen's own user= forks, which is unsafe once gRPC has threads.
    return [program("setpriv"), "--reuid=nobody", "--clear-groups"]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Freezable:
    """A frozen process keeps its connections open and answers nothing. Its children freeze with it."""

    def freeze(self):
        self._signal_family(signal.SIGSTOP)

    def thaw(self):
        self._signal_family(signal.SIGCONT)

    @property
    def _running(self):
        return self.process

    def _signal_family(self, number):
        if self._running.poll() is not None:
            return
        self._running.send_signal(number)
        for status in Path("/proc").glob("[0-9]*/status"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if f"\nPPid:\t{self._running.pid}\n" in status.read_text():
                    os.kill(int(status.parent.name), number)


class PostgresServer(Freezable):
    """With PostgreSQL's defaults, so fsync and synchronous_commit are on.

    `files` are put in its data folder, by name, before it starts.
    """

    def __init__(self, files=None, **settings):
        self._files = files or {}
        self.port = free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="headrace-postgres-"))
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        self._names = itertools.count()
        self._as = unprivileged(self._folder)

    def __enter__(self):
        initdb = [
            program("initdb"),
            "-D",
            self._folder / "data",
            "-U",
            "headrace",
            "-A",
            "trust",
            "-E",
            "UTF8",
        ]
        subprocess.run(
            [*self._as, *initdb, "--no-locale", "--no-sync"], check=True, capture_output=True, cwd="/"
        )
        for name, content in self._files.items():
            path = self._folder / "data" / name
            path.write_bytes(content)
            path.chmod(0o600)
            shutil.chown(path, self._folder.stat().st_uid)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        command = [program("postgres"), "-D", self._folder / "data", "-p", str(self.port), *settings]
        with open(self._folder / "log", "a") as log:
            self.process = subprocess.Popen([*self._as, *command], stdout=log, stderr=log, cwd="/")
        until(self._answers, "PostgreSQL")

    def stop(self):
        """Without a checkpoint, as in a crash."""
        self.thaw()
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, database="postgres"):
        return f"postgresql://headrace@127.0.0.1:{self.port}/{database}"

    def create_database(self, template="template0"):
        """Returns the new database's name."""
        name = f"db{next(self._names)}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def sql(self, statement, arguments=None, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement, arguments)
            return cursor.fetchall() if cursor.description else None

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError((self._folder / "log").read_text())
        try:
            return self.sql("SELECT 1")
        except psycopg.OperationalError:
            return None


class PgBouncer(Freezable):
    """In transaction mode, before every database of a `PostgresServer`."""

    def __init__(self, postgres, **settings):
        self._postgres, self.port = postgres, free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="headrace-pgbouncer-"))
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "any",
            "pool_mode": "transaction",
            **settings,
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgres.port} user=headrace", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self._folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        command = [*unprivileged(self._folder), program("pgbouncer"), self._folder / "pgbouncer.ini"]
        with open(self._folder / "log", "a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd="/")
        until(self._answers, "PgBouncer")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def before(self, url):
        """The same database's URL, by way of PgBouncer."""
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def log(self):
        return (self._folder / "log").read_text()

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError(self.log())
        return listens(self.port)


class NatsServer(Freezable):
    def __init__(self, *flags):
        self._flags = flags
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [program("nats-server"), "--addr", "127.0.0.1", "--port", str(self.port), *self._flags]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        until(lambda: listens(self.port), "nats-server")

    def stop(self):
        self.process.kill()
        self.process.wait()
