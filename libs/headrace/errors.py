"""Every error that Headrace raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headrace.records import Execution


class HeadraceError(Exception):
    """The base of Headrace's errors."""


class TerminalError(HeadraceError):
    """Raise this in a step to fail it at once, with no retry."""


class ExecutionFailed(HeadraceError):
    """The execution that `run` waited for ended FAILED or CANCELLED."""

    def __init__(self, execution: Execution) -> None:
        super().__init__(execution)
        self.execution = execution

    def __str__(self) -> str:
        execution = self.execution
        text = f"execution {execution.id} of {execution.deployment} ended {execution.status} ({execution.reason})"
        if execution.failed_step:
            text += f" in step {execution.failed_step}"
        return f"{text}: {execution.error}" if execution.error else text


class SetupError(HeadraceError):
    """A service cannot start until a person puts something right."""


class NotFound(HeadraceError):
    """There is no such source, event, deployment or execution."""


class InvalidState(HeadraceError):
    """The request makes sense, but not as things stand."""


class InvalidArgument(HeadraceError, ValueError):
    """The request or the definition is wrong in itself."""


class LimitExceeded(InvalidArgument):
    """Something is larger than its limit. Sending it again cannot help."""

    @classmethod
    def of(cls, what: str, size: int, limit: int, advice: str) -> LimitExceeded:
        return cls(f"{what} is {size:,} bytes, over the limit of {limit:,}; {advice}")


class Unauthenticated(HeadraceError):
    """The token or the signature is missing or wrong."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


class PermissionDenied(HeadraceError):
    """The token lacks the role that the request needs."""


class Unavailable(HeadraceError):
    """A service or its database cannot be reached. The request may or may not have been carried out."""


class Overloaded(Unavailable):
    """The service has no room for the request just now."""


class DeadlineExceeded(HeadraceError, TimeoutError):
    """The time allowed ran out. Whatever was waited for may still happen."""
