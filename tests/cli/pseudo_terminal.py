import os
import pty
import select
import subprocess
from contextlib import suppress

from tests.harness.processes import HEADRACE, environment
from tests.harness.servers import until


class Terminal:
    """A command on a pseudo-terminal."""

    def __init__(self, arguments, settings):
        self._fd, far = pty.openpty()
        env = environment(settings) | {"TERM": "xterm", "COLUMNS": "120", "PYTHONIOENCODING": "utf-8"}
        # A test run in the background ignores SIGINT, and would pass that on.
        command = ["env", "--default-signal=INT", HEADRACE, *arguments]
        self.popen = subprocess.Popen(command, env=env, stdin=far, stdout=far, stderr=far)
        os.close(far)
        self._shown = b""

    def screen(self):
        # Reading fails once the command has ended and all of its output is read.
        with suppress(OSError):
            while select.select([self._fd], [], [], 0)[0]:
                self._shown += os.read(self._fd, 1 << 16)
        return self._shown.decode(errors="replace")

    def expect(self, text):
        until(lambda: text in self.screen(), repr(text))

    def type(self, line):
        os.write(self._fd, f"{line}\n".encode())

    def exit_code(self):
        until(lambda: self.screen() and self.popen.poll() is not None, "the command to end")
        return self.popen.returncode

    def close(self):
        self.popen.kill()
        self.popen.wait()
        os.close(self._fd)
