"""Logs: one line each, on standard error."""

import sys

import structlog


class _StandardError:
    """Looks the stream up for each line, since a test runner swaps it."""

    def info(self, line: str) -> None:
        sys.stderr.write(line + "\n")

    warning = error = info


# Not structlog's global configuration, which belongs to the steps that a worker runs.
log: structlog.typing.FilteringBoundLogger = structlog.wrap_logger(
    _StandardError(),
    processors=[
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Values are written as their repr, so that users' text cannot forge a line or steer a terminal.
        structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(),
            repr_native_str=True,
            exception_formatter=structlog.dev.plain_traceback,
        ),
    ],
    wrapper_class=structlog.make_filtering_bound_logger("info"),
).bind()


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
