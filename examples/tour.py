"""What `make run` shows: start `headrace dev`, send it a delivery, see the execution finish, and stop."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HEADRACE = Path(sys.executable).with_name("headrace")
APP = os.path.relpath(Path(__file__).with_name("hello.py"))
# Settings meant for another Headrace would send the delivery there.
ENV = {name: value for name, value in os.environ.items() if not name.startswith("HEADRACE_")}


def shown(*arguments: str) -> list[str]:
    print(f"\n$ headrace {shlex.join(arguments)}", flush=True)
    return [str(HEADRACE), *arguments]


def read_address(server: subprocess.Popen[str]) -> str:
    """Pass on the server's greeting, which says where it listens."""
    assert server.stdout
    greeting = {}
    for line in server.stdout:
        print(line, end="")
        label, _, value = line.strip().partition(" ")
        greeting[label] = value.strip()
        if label == "Data":
            return greeting["gRPC"]
    sys.exit("headrace dev did not start; its message is above")


def tour(data: str) -> None:
    dev = shown("dev", APP, "--data", data, "--grpc-port", "0", "--http-port", "0")
    with subprocess.Popen(dev, env=ENV, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = ("--address", read_address(server))
            deliver = shown("deliver", "hello", "--data", '{"name": "Headrace"}', "--wait", *address)
            subprocess.run(deliver, env=ENV, check=True)
            subprocess.run(shown("executions", "list", *address), env=ENV, check=True)
            print(flush=True)
        finally:
            server.terminate()
    if server.returncode:
        sys.exit(f"headrace dev exited with {server.returncode}")
    print(f"\nThe server has stopped. To keep one running:\n  {os.path.relpath(HEADRACE)} dev {APP}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="headrace-tour-") as folder:
        tour(folder)
