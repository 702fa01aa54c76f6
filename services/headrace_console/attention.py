"""What needs an operator, most urgent first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from headrace.overview import Overview
from headrace.statuses import ExecutionStatus
from headrace.v1.sources_pb2 import RefusalCount, Source
from headrace_console import words
from headrace_console.rendering import url


class Concern(NamedTuple):
    tone: str
    subject: str
    title: str
    detail: str
    link: str
    invitation: str


def of_deployments(views: Sequence[Overview]) -> list[Concern]:
    return [concern for find in (_unoffered, _held, _failures) for view in views for concern in find(view)]


def of_sources(sources: Sequence[Source], unknown: Sequence[RefusalCount]) -> list[Concern]:
    found: list[Concern] = []
    for source in sources:
        link = url("sources", source.name)
        found += _refused(source.name, source.refusals, link)
        if source.settings.provider and not source.secret_count:
            title, detail = "The source has no secret", "Until intake has one, every delivery is refused."
            found.append(Concern("bad", source.name, title, detail, link, "See the source"))
    return [*found, *_refused("unknown sources", unknown, url("sources"))]


def _unoffered(view: Overview) -> Iterator[Concern]:
    lacks = {
        f"offers step {step}" if step else "offers this workflow": count
        for step, count in view.unoffered.items()
    } | {f"serves pool {pool}": count for pool, count in view.unserved.items()}
    for lack, count in lacks.items():
        yield Concern(
            "bad",
            view.name,
            f"No worker {lack}",
            f"{words.counted(count, 'execution')} will go on once a worker with that code connects.",
            # One with another branch at work is RUNNING.
            url("executions", deployment=view.name, status="WAITING,RUNNING,DRAFT"),
            "See what waits",
        )


def _held(view: Overview) -> Iterator[Concern]:
    if count := view.counts.get(ExecutionStatus.HELD):
        switch = (
            "It is on again, but holds these until they are released."
            if view.switched_on
            else "It is switched off."
        )
        yield Concern(
            "hold",
            view.name,
            f"{words.counted(count, 'execution')} held",
            f"{switch} The oldest came {words.ago(view.oldest[ExecutionStatus.HELD])}.",
            url("deployments", view.name, "backlog"),
            "Open the backlog",
        )


def _failures(view: Overview) -> Iterator[Concern]:
    for group in view.failures:
        where = f" at step {group.step}" if group.step else f": {words.label(group.reason).lower()}"
        error = f"{group.error} · " if group.error else ""
        yield Concern(
            "bad",
            view.name,
            f"{group.executions} failed{where}",
            f"{error}the latest {words.ago(group.last_at)}",
            url(
                "executions",
                deployment=view.name,
                status="FAILED",
                reason=group.reason,
                failed_step=group.step,
                is_test="false",
            ),
            "See the failures",
        )


def _refused(subject: str, refusals: Sequence[RefusalCount], link: str) -> Iterator[Concern]:
    for refusal in refusals:
        if words.is_recent(refusal.last_at):
            advice = words.REFUSALS.get(refusal.cause, "")
            yield Concern(
                "bad",
                subject,
                f"Deliveries refused: {words.label(refusal.cause).lower()}",
                f"{advice} {refusal.count:,} so far, the last {words.ago(refusal.last_at)}.",
                link,
                "See the source",
            )
