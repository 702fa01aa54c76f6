"""Logs: one line each, on standard error, as text or JSON."""

import logging
import re
import sys
from contextvars import ContextVar
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from headrace import traces

_STEP_FIELDS = ("execution_id", "deployment", "step", "attempt")
STEP: ContextVar[tuple[str, str, str, int] | None] = ContextVar("headrace_step", default=None)
"""Those of the step that is running. Not its context: a connection that the step opens would keep its inputs."""
_TRACE_FIELDS = ("trace_id", "span_id")
_IN_HOOK_URL = re.compile(r"(?<=/resume/|/cancel/)[0-9a-f]{64}")
# At INFO, httpx logs whole URLs, which may hold secrets, and Alembic chats about each start.
_QUIET = ("httpx", "alembic")

_JSON = structlog.processors.JSONRenderer(skipkeys=True)
# Values are written as their repr, so that users' text cannot forge a line or steer a terminal.
_TEXT = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), repr_native_str=True)
_EXTRA = structlog.stdlib.ExtraAdder()
_renderer: Processor = _TEXT
_level = logging.INFO


def without_tokens(text: str, execution_id: str | None = None) -> str:
    """Hides the tokens in hook URLs, and those of one execution even where they stand alone."""
    if execution_id:
        text = re.sub(execution_id + "[0-9a-f]{32}", "[token]", text)
    return _IN_HOOK_URL.sub("[token]", text)


def _step_fields() -> dict[str, Any]:
    if (step := STEP.get()) is None:
        return {}
    fields = dict(zip(_STEP_FIELDS, step, strict=True))
    if parent := traces.current().get("traceparent"):
        fields.update(zip(_TRACE_FIELDS, parent.split("-")[1:3], strict=True))
    return fields


def _escaped(text: str, keep: str = "") -> str:
    return "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text)


def _render(logger: Any, method: str, fields: EventDict) -> str:
    fields = {**_step_fields(), **fields}
    if _renderer is _TEXT:
        fields["event"] = _escaped(str(fields["event"]))
        if "exception" in fields:
            fields["exception"] = _escaped(str(fields["exception"]), keep="\n")
    step = STEP.get()
    return without_tokens(str(_renderer(logger, method, fields)), step[0] if step else None)


def _drop_if_low(_: Any, method: str, fields: EventDict) -> EventDict:
    if structlog.processors.NAME_TO_LEVEL[method] < _level:
        raise structlog.DropEvent
    return fields


_FINISH: list[Processor] = [
    structlog.processors.add_log_level,
    structlog.processors.TimeStamper(fmt="iso"),
    structlog.processors.format_exc_info,
    _render,
]


class _StandardError:
    """Looks the stream up for each line, since a test runner swaps it."""

    def info(self, line: str) -> None:
        sys.stderr.write(line + "\n")

    warning = error = info


# Not structlog's global configuration, which belongs to the steps that a worker runs.
log: structlog.typing.FilteringBoundLogger = structlog.wrap_logger(
    _StandardError(),
    processors=[_drop_if_low, *_FINISH],
    wrapper_class=structlog.make_filtering_bound_logger("info"),
).bind()


def configure(format: str, level: str) -> None:
    """For a process that is Headrace's own. The standard `logging` joins in, unless an app has set that up."""
    global _renderer, _level
    as_text = sys.stderr.isatty() if format == "auto" else format == "text"
    _renderer, _level = _TEXT if as_text else _JSON, structlog.processors.NAME_TO_LEVEL[level]
    if logging.root.handlers:
        for own in logging.root.handlers:
            own.addFilter(_add_step_fields)
        return
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[_add_extra, structlog.stdlib.add_logger_name],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *_FINISH],
        )
    )
    logging.basicConfig(handlers=[handler], level=_level)
    logging.captureWarnings(True)
    for logger in map(logging.getLogger, _QUIET):
        logger.setLevel(logger.level or max(_level, logging.WARNING))


def _add_extra(logger: Any, method: str, fields: EventDict) -> EventDict:
    """One that is named `event` must not take the message's place."""
    return {**_EXTRA(logger, method, dict(fields)), **fields}


def _add_step_fields(record: logging.LogRecord) -> bool:
    fields = _step_fields()
    for name in (*_STEP_FIELDS, *_TRACE_FIELDS):
        vars(record).setdefault(name, fields.get(name, ""))
    return True


class Trouble:
    """Logs that something is wrong once, and once more when it is over."""

    def __init__(self, over: str) -> None:
        self._over = over
        self.current: str | None = None

    def set(self, problem: str | None) -> None:
        if problem and not self.current:
            log.warning(problem)
        elif self.current and not problem:
            log.info(self._over)
        self.current = problem
