"""Builds the examples as docs/other-languages.md says, and runs them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.harness.processes import environment
from tests.harness.servers import until

ROOT = Path(__file__).parents[3]
TOOLS = ROOT / ".tools"
# Left to choose, apt gives gRPC protobuf 1.3, which panics on these stubs. The race detector needs gcc.
_DEBIAN_GO = """
    golang-go protoc-gen-go protoc-gen-go-grpc golang-google-grpc-dev golang-github-golang-protobuf-1-5-dev
    gcc libc6-dev
"""


def _run(command, cwd=ROOT, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path} | variables
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


def build_go():
    """Against Debian's libraries, which need no module proxy. Returns the command of each program."""
    if subprocess.run(["dpkg", "-s", *_DEBIAN_GO.split()], capture_output=True).returncode:
        apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        _run([*apt, "update"])
        _run([*apt, "install", "-y", "--no-install-recommends", *_DEBIAN_GO.split()])
    example, gopath = ROOT / "examples/go", TOOLS / "go"
    _run(["buf", "generate"], example)
    assert _run(["gofmt", "-l", "."], example) == ""
    module = gopath / "src/example.com/parcels"
    shutil.rmtree(module, ignore_errors=True)
    shutil.copytree(example, module)
    variables = {"GO111MODULE": "off", "GOPATH": f"{gopath}:/usr/share/gocode", "GOBIN": str(gopath / "bin")}
    # A data race in the worker ends it, and so fails a test.
    _run(["go", "install", "-race", "./client", "./worker"], module, **variables)
    return {name: ["env", "GORACE=halt_on_error=1", gopath / "bin" / name] for name in ("client", "worker")}


def build_typescript():
    example = ROOT / "examples/typescript"
    _run(["npm", "install", "--no-audit", "--no-fund"], example)
    _run(["npm", "run", "build"], example)
    return {name: ["node", example / f"dist/{name}.js"] for name in ("client", "worker")}


def install_grpcurl():
    """With jq beside it, which the manual uses."""
    prefix = TOOLS / "grpcurl"
    if not (prefix / "bin/jq").exists():
        _run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", "grpcurl=1.9.3", "jq"])
    return prefix / "bin/grpcurl"


class Program:
    """A running client or worker."""

    def __init__(self, command, log, settings, stdin):
        self._log = log
        with log.open("w") as out:
            self.popen = subprocess.Popen(
                command, env=environment(settings), stdin=subprocess.PIPE, stdout=out, stderr=out, text=True
            )
        with self.popen.stdin:
            self.popen.stdin.write(stdin)

    def log(self):
        return self._log.read_text()

    def wait_for(self, text, times=1):
        def said():
            running = self.popen.poll() is None
            found = self.log().count(text) >= times
            assert found or running, f"it exited with {self.popen.returncode}:\n{self.log()}"
            return found

        until(said, f"{text!r} in {self._log}", 60)
        return self

    def finish(self):
        """Waits for it to succeed, and returns the lines that it printed."""
        assert self.popen.wait(90) == 0, self.log()
        return self.log().splitlines()
