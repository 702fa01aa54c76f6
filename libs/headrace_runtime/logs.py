"""Logs: one line each, on standard error."""

import logging
import sys

import structlog

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


def configure() -> None:
    # Values are written as their repr, so that users' text cannot forge a line or steer a terminal.
    renderer = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), repr_native_str=True, exception_formatter=structlog.dev.plain_traceback
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # The pool logs each failed connection; the services say once that the database is away.
    logging.getLogger("psycopg").setLevel(logging.ERROR)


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
