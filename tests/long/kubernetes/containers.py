"""A container as a plain process. Each has a loopback address of its own, and so keeps the ports that it was given."""

import os
import subprocess
from contextlib import suppress
from itertools import count
from pathlib import Path

_numbers = count()


def new_address():
    number = next(_numbers)
    return f"127.{1 + os.getpid() % 250}.{number // 250}.{1 + number % 250}"


class Container:
    def __init__(self, image, command, env, log, address, swaps):
        """`swaps` maps what only a cluster has, such as a Service's name, to what stands for it here."""
        self.address, self._log = address, log
        swaps = swaps | {"0.0.0.0": address}
        for name, value in (env := dict(env)).items():
            for theirs, ours in swaps.items():
                value = value.replace(theirs, ours)
            env[name] = value
        # The setting tells tini that it is not process 1.
        self.env = image.env | env | {"TINI_SUBREAPER": "1"}
        with log.open("a") as output:
            self.process = subprocess.Popen(
                [*image.entrypoint, *(command or image.command)],
                env=self.env,
                cwd=image.workdir,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def kill(self):
        """With what tini started, which has a process group of its own."""
        if self.process.poll() is None:
            pid = self.process.pid
            for group in [*Path(f"/proc/{pid}/task/{pid}/children").read_text().split(), pid]:
                with suppress(ProcessLookupError):
                    os.killpg(int(group), 9)
            self.process.wait()

    def log(self):
        return self._log.read_text()
