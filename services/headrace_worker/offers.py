"""Workflows and sources as a worker offers them to the scheduler."""

from collections.abc import Iterable, Mapping, Sequence

from headrace.arrangement import Block
from headrace.limits import Concurrency, Rate
from headrace.sources import Source
from headrace.steps import StepDefinition
from headrace.v1 import workflows_pb2 as pb
from headrace.v1.sources_pb2 import SourceSettings
from headrace.v1.workers_pb2 import DeclaredSource, Offer, Schedule
from headrace.workflow import Workflow


def offer_of(workflow: Workflow) -> Offer:
    outline, steps, cron = workflow.outline, workflow.steps, workflow.schedule
    return Offer(
        deployment=workflow.name,
        source=workflow.source.name,
        workflow=pb.Workflow(
            nodes=_nodes(outline.finished(), steps),
            timeout=workflow.timeout,
            concurrency=_concurrency(workflow.concurrency),
            rate=_rate(workflow.rate),
            undos=[pb.Undo(of=of, step=_step(steps[undo])) for of, undo in outline.undos.items()],
            on_failure=_step(steps[outline.on_failure]) if outline.on_failure else None,
        ),
        source_settings=_settings(workflow.source),
        events=workflow.events,
        schedule=Schedule(cron=cron.line, timezone=cron.timezone) if cron else None,
        key=workflow.key,
        cancel_on=workflow.cancel_on,
        pause_on=workflow.pause_on,
    )


def declared_sources(workflows: Sequence[Workflow], others: Iterable[Source]) -> list[DeclaredSource]:
    """Each source that no offer has as its own, once."""
    offered = {workflow.source for workflow in workflows}
    steering = [source for workflow in workflows for source in workflow.steering_sources]
    return [
        DeclaredSource(name=source.name, settings=_settings(source))
        for source in dict.fromkeys([*others, *steering])
        if source not in offered
    ]


def _settings(source: Source) -> SourceSettings:
    return SourceSettings(
        provider=source.provider,
        secret_env=source.secret_env,
        retention=source.retention,
        public=source.public,
        correlate=source.correlate,
    )


def _nodes(block: Block, steps: Mapping[str, StepDefinition]) -> list[pb.Node]:
    return [_node(node, steps) for node in block.nodes]


def _node(node: Block | str, steps: Mapping[str, StepDefinition]) -> pb.Node:
    if isinstance(node, str):
        return pb.Node(step=_step(steps[node]))
    if node.kind == "switch":
        cases = [
            pb.Case(values=[value.encode() for value in case.values], nodes=_nodes(case, steps))
            for case in node.nodes
            if isinstance(case, Block)
        ]
        return pb.Node(switch=pb.Switch(step=node.step, cases=cases))
    nodes = _nodes(node, steps)
    match node.kind:
        case "parallel":
            return pb.Node(parallel=pb.Block(nodes=nodes))
        case "for_each":
            loop = pb.ForEach(
                step=node.step, nodes=nodes, concurrency=node.concurrency, max_failures=node.max_failures
            )
            return pb.Node(for_each=loop)
        case "repeat":
            return pb.Node(repeat=pb.Repeat(until=node.step, nodes=nodes, max_iterations=node.max_iterations))
    return pb.Node(sequence=pb.Block(nodes=nodes))


def _step(step: StepDefinition) -> pb.Step:
    options, retry, child = step.options, step.options.retry, step.child
    return pb.Step(
        name=step.name,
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
        concurrency=_concurrency(options.concurrency),
        rate=_rate(options.rate),
        child=pb.Child(deployment=child.deployment, input=child.input) if child else None,
        external=step.external,
    )


def _concurrency(limit: Concurrency | None) -> pb.Concurrency | None:
    return pb.Concurrency(limit=limit.limit, key=limit.key) if limit else None


def _rate(limit: Rate | None) -> pb.Rate | None:
    return pb.Rate(limit=limit.limit, per=limit.per, key=limit.key) if limit else None
