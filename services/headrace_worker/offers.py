"""Workflows as a worker offers them to the scheduler."""

from headrace.v1 import workflows_pb2 as pb
from headrace.v1.sources_pb2 import SourceSettings
from headrace.v1.workers_pb2 import Offer, Schedule
from headrace.workflow import StepDefinition, Workflow


def offer_of(workflow: Workflow) -> Offer:
    nodes = [pb.Node(step=_step(step)) for step in workflow.steps.values()]
    source, cron = workflow.source, workflow.schedule
    return Offer(
        deployment=workflow.name,
        source=source.name,
        workflow=pb.Workflow(nodes=nodes, timeout=workflow.timeout),
        source_settings=SourceSettings(
            provider=source.provider,
            secret_env=source.secret_env,
            retention=source.retention,
            public=source.public,
        ),
        events=workflow.events,
        schedule=Schedule(cron=cron.line, timezone=cron.timezone) if cron else None,
    )


def _step(step: StepDefinition) -> pb.Step:
    options, retry = step.options, step.options.retry
    return pb.Step(
        name=step.name,
        retry=pb.RetryPolicy(
            attempts=retry.attempts,
            delay=retry.delay,
            backoff=f"BACKOFF_{retry.backoff.upper()}",
            max_delay=retry.max_delay,
            jitter=retry.jitter,
        ),
        heartbeat_timeout=options.heartbeat_timeout,
        optional=options.optional,
        timeout=options.timeout,
        queue_timeout=options.queue_timeout,
        total_timeout=options.total_timeout,
        on_timeout=f"ON_TIMEOUT_{options.on_timeout.upper()}",
        max_reruns=options.max_reruns,
    )
