"""Running users' JavaScript and jq, in processes that can be killed and that hold nothing worth having."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from headrace import values
from headrace.errors import InvalidArgument

Language = Literal["javascript", "jq"]
_MODULES = {"javascript": "quickjs", "jq": "jq"}
_PROGRAM = Path(__file__).with_name("sandboxed.py")
SECONDS, MEMORY = 4, 512 << 20
"""Of CPU time for one script, and of address space for its process."""
_PATIENCE, _LONGEST_ANSWER, _MOST_PROCESSES = 60, 8 << 20, 4


class ScriptFailed(Exception):
    pass


def require(language: Language, who: str) -> None:
    if find_spec(_MODULES[language]) is None:
        raise InvalidArgument(
            f"{who} needs {language}, which this gateway lacks; install headrace[conductor]"
        )


class Sandbox:
    def __init__(self) -> None:
        self._idle: list[Process] = []
        self._slots = asyncio.Semaphore(_MOST_PROCESSES)

    async def run(self, language: Language, script: str, data: Any) -> Any:
        """A script's value, with `data` as its `$`; or the list of a jq query's results."""
        require(language, "the task")
        question = values.encode([language, script, values.encode(data, "the input").decode()], "the script")
        async with self._slots:
            self._idle = [process for process in self._idle if process.returncode is None]
            process = self._idle.pop() if self._idle else await _start()
            try:
                answer = await _ask(process, question)
            except BaseException:
                await _end(process)
                raise
            self._idle.append(process)
        error, value = values.decode(answer, "the script's result")
        if error is not None:
            raise ScriptFailed(error)
        return value

    async def close(self) -> None:
        while self._idle:
            await _end(self._idle.pop())


async def _start() -> Process:
    # Some builds of Python need this to start. The program forgets it.
    env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    return await asyncio.create_subprocess_exec(
        sys.executable, "-I", str(_PROGRAM), str(SECONDS), str(MEMORY), *sys.path,
        stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env, cwd="/", limit=_LONGEST_ANSWER, start_new_session=True,
    )  # fmt: skip


async def _ask(process: Process, question: bytes) -> bytes:
    assert process.stdin and process.stdout
    process.stdin.write(question + b"\n")
    try:
        async with asyncio.timeout(_PATIENCE):
            if (answer := await process.stdout.readline()).endswith(b"\n"):
                return answer
            out_of_time = await process.wait() == -signal.SIGPROF
    except ValueError:
        raise ScriptFailed(f"its result is over the limit of {_LONGEST_ANSWER:,} bytes") from None
    except TimeoutError:
        out_of_time = True
    raise ScriptFailed(
        f"it ran for more than {SECONDS} s" if out_of_time else f"it needed more than {MEMORY >> 20} MiB"
    )


async def _end(process: Process) -> None:
    if process.returncode is None:
        process.kill()
    await process.wait()
