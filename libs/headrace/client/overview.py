"""Reading an overview."""

from datetime import UTC

from headrace import wire
from headrace.overview import Count, Endings, FailureGroup, Overview
from headrace.v1 import overview_pb2 as pb
from headrace.v1.deployments_pb2 import GetOverviewResponse


def overviews_of(response: GetOverviewResponse) -> list[Overview]:
    since, interval = response.since.ToDatetime(UTC), response.interval.ToTimedelta()
    status = wire.STATUSES.word
    return [
        Overview(
            view.name,
            view.switched_on,
            view.workers,
            {status[entry.status]: _count(entry.executions) for entry in view.statuses},
            {status[entry.status]: entry.oldest_at.ToDatetime(UTC) for entry in view.statuses},
            [_failure_group(group) for group in view.failures],
            {entry.step: _count(entry.executions) for entry in view.unoffered},
            {entry.pool: _count(entry.executions) for entry in view.unserved},
            [
                Endings(
                    since + place * interval,
                    since + (place + 1) * interval,
                    ended.succeeded,
                    ended.failed,
                    ended.cancelled,
                )
                for place, ended in enumerate(view.endings)
            ],
        )
        for view in response.deployments
    ]


def _count(message: pb.CappedCount) -> Count:
    return Count(message.count, message.capped)


def _failure_group(group: pb.FailureGroup) -> FailureGroup:
    return FailureGroup(
        wire.REASONS.word[group.reason],
        group.step or None,
        wire.failure_of(group),
        _count(group.executions),
        group.last_id,
        group.last_at.ToDatetime(UTC),
    )
