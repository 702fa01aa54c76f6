"""Workflows as a worker offers them to the scheduler."""

from headrace.v1 import workflows_pb2 as pb
from headrace.v1.workers_pb2 import Offer
from headrace.workflow import StepDefinition, Workflow


def offer_of(workflow: Workflow) -> Offer:
    nodes = [pb.Node(step=_step(step)) for step in workflow.steps.values()]
    return Offer(deployment=workflow.name, source=workflow.source, workflow=pb.Workflow(nodes=nodes))


def _step(step: StepDefinition) -> pb.Step:
    retry = pb.RetryPolicy(
        attempts=step.retry.attempts,
        delay=step.retry.delay,
        backoff=f"BACKOFF_{step.retry.backoff.upper()}",
        max_delay=step.retry.max_delay,
        jitter=step.retry.jitter,
    )
    return pb.Step(name=step.name, retry=retry, heartbeat_timeout=step.heartbeat_timeout)
