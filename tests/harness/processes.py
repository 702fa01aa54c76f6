"""Headrace's services as real processes."""

import http.client
import os
import signal
import ssl
import subprocess
import sys
from pathlib import Path

from tests.harness.servers import Freezable, free_port, until

HEADRACE = Path(sys.executable).with_name("headrace")


def environment(settings):
    """This process's environment, with only the given HEADRACE_* settings."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("HEADRACE_")}
    return others | {f"HEADRACE_{name.upper()}": str(value) for name, value in settings.items()}


def run(*arguments, program=HEADRACE, cwd=None, input=None, **settings):
    """Run a command to its end."""
    command = [program, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(settings), cwd=cwd, input=input, capture_output=True, text=True, timeout=100
    )


class Process(Freezable):
    """A service that keeps its ports when it is started again."""

    def __init__(self, program, arguments, settings, folder, ports=None):
        self.grpc_port, self.http_port = ports or (free_port(), free_port())
        self.address = f"127.0.0.1:{self.grpc_port}"
        self.name = arguments[1] if arguments[0] == "serve" else arguments[0]
        ports = ["--grpc-port", self.grpc_port, "--http-port", self.http_port]
        self._command = [program, *map(str, [*arguments, *ports])]
        self._settings, self._folder = settings, folder
        self._log = folder / f"{self.name}-{self.grpc_port}.log"

    def start(self):
        with self._log.open("a") as log:
            env = environment(self._settings)
            self.popen = subprocess.Popen(self._command, env=env, cwd=self._folder, stdout=log, stderr=log)
        return self

    def ready(self):
        until(self._is_ready, f"{self.name} to be ready", 90)
        return self

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def terminate(self):
        """Send SIGTERM, and return the exit code."""
        self.popen.send_signal(signal.SIGTERM)
        return self.popen.wait(60)

    def log(self):
        return self._log.read_text()

    def peak_mib(self):
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def http(self, method, path, body=None, headers=None):
        """Returns the status, the headers and the body."""
        if "tls_cert" in self._settings:
            trust = ssl.create_default_context(cafile=self._settings["tls_ca"])
            connection = http.client.HTTPSConnection("127.0.0.1", self.http_port, timeout=30, context=trust)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=30)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.headers, response.read()
        finally:
            connection.close()

    @property
    def _running(self):
        return self.popen

    def _is_ready(self):
        if self.popen.poll() is not None:
            raise RuntimeError(f"{self.name} exited with {self.popen.returncode}:\n{self.log()}")
        try:
            return self.http("GET", "/readyz")[0] == 200
        except OSError:
            return False


class Cluster:
    """Starts processes that share settings, and kills what is left of them at the end."""

    def __init__(self, folder, program=HEADRACE, **settings):
        self.folder, self.program, self.settings = Path(folder), program, settings
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()

    def start(self, *arguments, ports=None, **settings):
        """Start a command without waiting for it; `ready()` on the result waits."""
        process = Process(self.program, arguments, self.settings | settings, self.folder, ports).start()
        self.processes.append(process)
        return process

    def run(self, *arguments, **settings):
        return run(*arguments, program=self.program, cwd=self.folder, **self.settings | settings)

    def start_all(self, app):
        """One of each service, ready."""
        ports = free_port(), free_port()
        scheme = "https" if "tls_cert" in self.settings else "http"
        self.settings |= {
            "public_url": f"{scheme}://127.0.0.1:{ports[1]}",
            "intake_address": f"127.0.0.1:{ports[0]}",
        }
        self.scheduler = self.start("serve", "scheduler")
        self.settings |= {"scheduler_address": self.scheduler.address}
        self.intake, self.retention = (
            self.start("serve", "intake", ports=ports),
            self.start("serve", "retention"),
        )
        self.worker = self.start("worker", app)
        for process in self.processes:
            process.ready()
        return self

    def start_dev(self, app):
        """All four in one process, ready."""
        self.intake = self.scheduler = self.retention = self.worker = self.start("dev", app).ready()
        self.settings |= {"address": self.intake.address}
        return self

    @property
    def addresses(self):
        """Keyword arguments for a client."""
        return {"intake_address": self.intake.address, "scheduler_address": self.scheduler.address}
