"""Matching events that have correlation keys with the executions that they concern."""

from collections import defaultdict

from headrace.keys import digest
from headrace.names import new_id
from headrace_lifecycle import Command
from headrace_lifecycle.correlations import Hear, HearNothing, heard_by
from headrace_lifecycle.effects import Payload
from headrace_lifecycle.signals import EventCame, Look, Signal
from headrace_lifecycle.state import Task
from headrace_scheduler.entries import Entry
from headrace_scheduler.records import encode
from headrace_store import events, signalling
from headrace_store.database import Connection
from headrace_store.routes import Routes

_ARRIVALS_PER_COMMIT = 250


async def pass_on(tx: Connection, routes: Routes) -> bool:
    """Turn new events into signals. Returns whether there were any."""
    if not (arrivals := await tx.fetch(signalling.CLAIM_ARRIVALS, limit=_ARRIVALS_PER_COMMIT)):
        return False
    await routes.refresh(tx)
    steering = defaultdict(list)
    for position, source, key, is_test in arrivals:
        for deployment, cancels in routes.steered_by.get(source, {}).items():
            came = EventCame(source, events.id_at(position), cancels, bool(is_test))
            steering[digest(deployment, key)].append((position, came))
    topics = list({digest(source, key) for _, source, key, _ in arrivals})
    signals: list[tuple[str, Signal]] = [
        (id, Look(topic)) for topic, id in await tx.fetch(signalling.LISTENERS, topics=topics)
    ]
    live = await tx.fetch(signalling.LIVE_WITH_KEYS, keys=list(steering)) if steering else []
    for key, id, created_at, event_id in live:
        own = events.position_of(created_at, event_id)
        later = [came for position, came in steering[key] if position > own]
        # More of the same would change nothing.
        signals += {(came.cancels, came.is_test): (id, came) for came in reversed(later)}.values()
    await tx.write_all(
        (signalling.DROP_ARRIVALS, [row[:1] for row in arrivals]),
        (signalling.SEND, [("", id, new_id(), encode(signal)) for id, signal in signals]),
    )
    return True


async def look(tx: Connection, routes: Routes, entry: Entry, task: Task, own_position: str) -> Command | None:
    """What a waiting task is to hear, if anything."""
    assert task.suspension is not None
    name, heard = task.suspension.source, heard_by(entry.record.workflow, entry.state, task)
    if (source := routes.sources.get(name or "")) is None or not source.correlate:
        problem = "does not exist" if source is None else "has no correlation key"
        advice = (
            f'declare Source("{name}", correlate="PATH") beside the workflow, or use `headrace sources put`'
        )
        return HearNothing(
            task.number, f"step {task.step} waits for source {name}, which {problem}; {advice}"
        )
    topic = heard.topic
    rows = await tx.fetch(
        signalling.FIRST_EVENT,
        after=topic + max(own_position, heard.floor),
        before=topic + "g",
        heard=[topic + position for position in heard.positions],
        tests_too=entry.state.test_ttl is not None,
    )
    if not rows:
        return None
    correlation, *about, body = rows[0]
    payload = Payload(body, events.message_of((*about, None)).SerializeToString())
    return Hear(task.number, correlation.removeprefix(topic), payload)
