"""What steps say that they did. Each worker process writes a file of its own, unbuffered, so a kill loses nothing."""

import functools
import json
import os
import re
import secrets
import time
from contextlib import contextmanager

import msgspec

RUN_ID = re.compile(r"run-[0-9a-f]{16}")


class Run(msgspec.Struct, array_like=True, tag=True, gc=False):
    """One entry into a step's code. Its id is the step's output, so a stored result names the run that gave it."""

    id: str
    execution: str
    step: str
    index: int | None
    attempt: int
    task: str
    """With `attempt`, this differs wherever a step may be entered anew: rerun, resume, retry and restart."""
    idempotency_key: str
    worker: str
    n: int
    """The number of the delivery, as read from the event."""
    saw: list[str]
    """The runs whose results it was given."""
    resumed_by: int | None
    began_at: int
    ended_at: int | None = None
    returned: bool = False


class _End(msgspec.Struct, array_like=True, tag=True):
    id: str
    at: int
    returned: bool


def now():
    """In microseconds, as stored times are. The whole run is on one machine, and so on one clock."""
    return time.time_ns() // 1000


@functools.cache
def _file():
    return os.open(f"journal-{secrets.token_hex(8)}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def _write(line):
    os.write(_file(), msgspec.json.encode(line) + b"\n")


@contextmanager
def running(ctx, step):
    """Gives the run's id."""
    run = Run(
        f"run-{secrets.token_hex(8)}",
        ctx.execution_id,
        step,
        ctx.index,
        ctx.attempt,
        f"{ctx.resume_url[-12:]}/{ctx.reruns}",
        ctx.idempotency_key,
        os.environ["HEADRACE_BUILD"],
        ctx.event.json()["n"],
        RUN_ID.findall(json.dumps(dict(ctx.outputs))),
        ctx.resumed and ctx.resumed.json()["n"],
        now(),
    )
    _write(run)
    returned = False
    try:
        yield run.id
        returned = True
    finally:
        _write(_End(run.id, now(), returned))


def read(folder):
    """Every run, by id. One whose worker was killed has no end."""
    runs, decode = {}, msgspec.json.Decoder(Run | _End).decode
    for path in folder.glob("journal-*"):
        # A kill can cut the last line short.
        for line in map(decode, path.read_bytes().split(b"\n")[:-1]):
            if isinstance(line, Run):
                runs[line.id] = line
            else:
                runs[line.id].ended_at, runs[line.id].returned = line.at, line.returned
    return runs
