"""A step and its options as messages, for an offer or for a task that is delegated."""

from headrace.limits import Concurrency, Rate
from headrace.steps import StepDefinition, StepOptions
from headrace.v1 import workflows_pb2 as pb


def step_of(step: StepDefinition) -> pb.Step:
    message, child = terms_of(step.options), step.child
    message.name, message.external = step.name, step.external
    if child:
        message.child.CopyFrom(pb.Child(deployment=child.deployment, input=child.input))
    return message


def terms_of(options: StepOptions) -> pb.Step:
    retry = options.retry
    return pb.Step(
        retry=pb.RetryPolicy(
            attempts=retry.attempts,
            delay=retry.delay,
            backoff=f"BACKOFF_{retry.backoff.upper()}",
            max_delay=retry.max_delay,
            jitter=retry.jitter,
            jitter_time=retry.jitter_time or None,
        ),
        heartbeat_timeout=options.heartbeat_timeout,
        optional=options.optional,
        timeout=options.timeout,
        queue_timeout=options.queue_timeout,
        total_timeout=options.total_timeout,
        on_timeout=f"ON_TIMEOUT_{options.on_timeout.upper()}",
        max_reruns=options.max_reruns,
        concurrency=concurrency_of(options.concurrency),
        rate=rate_of(options.rate),
    )


def concurrency_of(limit: Concurrency | None) -> pb.Concurrency | None:
    return pb.Concurrency(limit=limit.limit, key=limit.key) if limit else None


def rate_of(limit: Rate | None) -> pb.Rate | None:
    return pb.Rate(limit=limit.limit, per=limit.per, key=limit.key) if limit else None
