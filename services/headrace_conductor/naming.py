"""Conductor's names and ids as Headrace's. Conductor's may hold any character."""

import re

from headrace.errors import NotFound
from headrace.keys import digest
from headrace.values import encodable

POOL = "conductor"
"""The gateway's own: every step, and the system tasks that are over at once."""
SLOW_POOL = "conductor-slow"
"""Also its own: the system tasks that wait for something."""
OPEN_JOIN = "-join"
"""After a fork's id, this makes that of its join, which has a row before it has a task."""

_FIT = re.compile(r"\w[\w.-]{0,79}")
_TASK_ID = re.compile(r"([0-9a-f]{32})-([1-9][0-9]{0,8})")


def name_for(text: str) -> str:
    if _FIT.fullmatch(text):
        return text
    return f"{re.sub(r'[^A-Za-z0-9]', '_', text)[:60]}-{digest(encodable(text))[:16]}"


def deployment_of(name: str, version: int) -> str:
    return f"{name_for(name)}.v{version}"


def pool_of(task_type: str, domain: str | None = None) -> str:
    return "task." + name_for(f"{task_type}\n{domain}" if domain else task_type)


def task_id_of(execution_id: str, number: int) -> str:
    return f"{execution_id}-{number}"


def parts_of(task_id: str) -> tuple[str, int]:
    """A task's execution and number."""
    if not (match := _TASK_ID.fullmatch(task_id)):
        raise no_such_task(task_id)
    return match[1], int(match[2])


def address_of(task_id: str) -> str:
    return "{}.{}".format(*parts_of(task_id))


def no_such_task(task_id: str) -> NotFound:
    return NotFound(f"there is no task {task_id!r:.200}; check the id")
