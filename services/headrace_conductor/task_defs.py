"""Task definitions, and the options of a Headrace task that they come to."""

from datetime import timedelta
from typing import Annotated, Literal

import msgspec

from headrace.errors import InvalidArgument
from headrace.limits import LARGEST_LIMIT
from headrace.v1 import workflows_pb2 as pb
from headrace_conductor import shapes
from headrace_conductor.shapes import Count, Json, Name, Shape

FOREVER = timedelta(days=36_500)
_Positive = Annotated[int, msgspec.Meta(ge=1, le=(1 << 31) - 1)]
_BACKOFFS = {
    "FIXED": pb.BACKOFF_FIXED,
    "LINEAR_BACKOFF": pb.BACKOFF_LINEAR,
    "EXPONENTIAL_BACKOFF": pb.BACKOFF_EXPONENTIAL,
}
_POLICIES = {
    "RETRY": pb.ON_TIMEOUT_RETRY,
    "TIME_OUT_WF": pb.ON_TIMEOUT_FAIL_EXECUTION,
    "ALERT_ONLY": pb.ON_TIMEOUT_ALERT,
}
MOST_RETRIES = 999_999


class TaskDef(Shape):
    name: Name
    retry_count: Count = 3
    retry_logic: Literal["FIXED", "LINEAR_BACKOFF", "EXPONENTIAL_BACKOFF"] = "FIXED"
    retry_delay_seconds: Count = 60
    backoff_scale_factor: _Positive = 1
    max_retry_delay_seconds: Count = 0
    backoff_jitter_ms: Count = 0
    timeout_seconds: Count = 0
    response_timeout_seconds: Count = 3600
    poll_timeout_seconds: Count = 0
    total_timeout_seconds: Count = 0
    timeout_policy: Literal["TIME_OUT_WF", "RETRY", "ALERT_ONLY"] = "TIME_OUT_WF"
    concurrent_exec_limit: Count = 0
    rate_limit_per_frequency: Count = 0
    rate_limit_frequency_in_seconds: Count = 1
    input_template: Json = {}

    def in_full(self) -> Json:
        return {field.encode_name: getattr(self, field.name) for field in _FIELDS}

    def with_limits_of(self, other: "TaskDef") -> "TaskDef":
        return msgspec.structs.replace(
            self,
            concurrent_exec_limit=other.concurrent_exec_limit,
            rate_limit_per_frequency=other.rate_limit_per_frequency,
            rate_limit_frequency_in_seconds=other.rate_limit_frequency_in_seconds,
        )

    def wait_before(self, retry: int) -> int:
        """In seconds, without jitter. Retries count from 0."""
        factor = {"FIXED": 1, "LINEAR_BACKOFF": retry + 1, "EXPONENTIAL_BACKOFF": 1 << min(retry, 64)}[
            self.retry_logic
        ]
        return int(min(self._delay.total_seconds() * factor, self._longest_delay.total_seconds()))

    def options(self, attempts: int) -> pb.Step:
        # Java's largest integer is a common way to write that there is no limit.
        limit = min(self.concurrent_exec_limit, LARGEST_LIMIT)
        rate = min(self.rate_limit_per_frequency, LARGEST_LIMIT)
        per = _span(self.rate_limit_frequency_in_seconds)
        return pb.Step(
            retry=pb.RetryPolicy(
                attempts=attempts,
                delay=self._delay,
                backoff=_BACKOFFS[self.retry_logic],
                max_delay=self._longest_delay,
                jitter_time=timedelta(milliseconds=self.backoff_jitter_ms),
            ),
            heartbeat_timeout=_span(self.response_timeout_seconds) or FOREVER,
            timeout=_span(self.timeout_seconds),
            queue_timeout=_span(self.poll_timeout_seconds),
            total_timeout=_span(self.total_timeout_seconds),
            on_timeout=_POLICIES[self.timeout_policy],
            concurrency=pb.Concurrency(limit=limit) if limit else None,
            rate=pb.Rate(limit=rate, per=per) if rate and per else None,
        )

    @property
    def _delay(self) -> timedelta:
        scale = self.backoff_scale_factor if self.retry_logic == "LINEAR_BACKOFF" else 1
        return timedelta(seconds=min(self.retry_delay_seconds * scale, FOREVER.total_seconds()))

    @property
    def _longest_delay(self) -> timedelta:
        return _span(self.max_retry_delay_seconds) or FOREVER


_FIELDS = msgspec.structs.fields(TaskDef)


def read_task_def(given: object, what: str = "") -> TaskDef:
    fields = shapes.without_nulls(given, what or "a task definition")
    what = what or f"task definition {fields.get('name', '')!r:.200}"
    shapes.refuse_set(fields, what, "isolationGroupId", "executionNameSpace")
    shapes.refuse_schemas(fields, what)
    return shapes.read(TaskDef, fields, what)


def check_timeouts(definition: TaskDef) -> None:
    """Conductor asks this of a definition that is registered, and not of one inside a workflow."""
    timeout, response = definition.timeout_seconds, definition.response_timeout_seconds
    what = f"task definition {definition.name!r}"
    if not response:
        raise InvalidArgument(f"{what} has responseTimeoutSeconds 0; give at least 1")
    if 0 < timeout < response:
        raise InvalidArgument(
            f"{what} has responseTimeoutSeconds {response}, over its timeoutSeconds {timeout}; lower the first"
        )
    if 0 < definition.total_timeout_seconds < timeout:
        raise InvalidArgument(
            f"{what} has timeoutSeconds {timeout}, over its totalTimeoutSeconds "
            f"{definition.total_timeout_seconds}; lower the first"
        )


def _span(seconds: int) -> timedelta | None:
    return timedelta(seconds=seconds) if seconds else None
