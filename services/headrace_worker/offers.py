"""Workflows and sources as a worker offers them to the scheduler."""

from collections.abc import Iterable, Mapping, Sequence

from headrace.arrangement import Block
from headrace.sources import Source
from headrace.steps import StepDefinition
from headrace.v1 import workflows_pb2 as pb
from headrace.v1.sources_pb2 import SourceSettings
from headrace.v1.workers_pb2 import DeclaredSource, Offer, Schedule
from headrace.workflow import Workflow
from headrace_worker.step_messages import concurrency_of, rate_of, step_of


def offer_of(workflow: Workflow) -> Offer:
    outline, steps, cron = workflow.outline, workflow.steps, workflow.schedule
    return Offer(
        deployment=workflow.name,
        source=workflow.source.name,
        workflow=pb.Workflow(
            nodes=_nodes(outline.finished(), steps),
            timeout=workflow.timeout,
            concurrency=concurrency_of(workflow.concurrency),
            rate=rate_of(workflow.rate),
            undos=[pb.Undo(of=of, step=step_of(steps[undo])) for of, undo in outline.undos.items()],
            on_failure=step_of(steps[outline.on_failure]) if outline.on_failure else None,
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
        return pb.Node(step=step_of(steps[node]))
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
