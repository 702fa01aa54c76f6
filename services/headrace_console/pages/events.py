"""One event, and running it again: for real, as a test, or as an edited test."""

from collections.abc import Sequence

from aiohttp import web

from headrace import bodies, values
from headrace.client import rpcs
from headrace.errors import InvalidArgument, InvalidState, Unauthenticated
from headrace.v1 import events_pb2 as pb
from headrace.v1.executions_pb2 import ExecutionFilter
from headrace.v1.intake_pb2 import DeliverRequest
from headrace_console import previews
from headrace_console.pages import sources
from headrace_console.pages.execution import id_in
from headrace_console.pages.executions import newest
from headrace_console.rendering import url
from headrace_console.visits import Visit, download, redirect

# Escaped for a form, it still fits in the 1 MiB that a request may have.
_MOST_EDITED = 128 * 1024
_MOST_LISTED = 50


async def show(visit: Visit) -> web.Response:
    response = await _get(visit, id_in(visit), previews.BODY_BYTES)
    event, ids = response.event, response.event.execution_ids[-_MOST_LISTED:]
    found = (await newest(visit, ExecutionFilter(ids=ids), _MOST_LISTED)).executions if ids else []
    return visit.page(
        "event",
        event=event,
        expires_at=response.expires_at,
        executions=found,
        collected=len(ids) - len(found),
        editable=_text_of(event) is not None,
    )


async def body(visit: Visit) -> web.Response:
    event = (await _get(visit, id_in(visit), None)).event
    return download(event.body, f"event-{event.id}{'.gz' * bodies.is_compressed(event.headers)}")


async def ask_replay(visit: Visit) -> web.Response:
    event = (await _get(visit, id_in(visit), 0)).event
    names = (await sources.get(visit, event.source)).deployments
    return visit.page("replay", event=event, names={name: name for name in names})


async def replay(visit: Visit) -> web.Response:
    test = bool(visit.field("test"))
    request = pb.ReplayEventRequest(
        id=id_in(visit), test=test, deployment=visit.field("deployment"), request_id=visit.field("request_id")
    )
    replayed = await visit.call(rpcs.REPLAY_EVENT, request)
    return _started(request.id, replayed.execution_ids, replayed.note, "test" if test else "replay")


async def ask_test(visit: Visit, problem: str | None = None) -> web.Response:
    source, original = await sources.get(visit, visit.path["name"]), await _original(visit)
    if (text := _text_of(original)) is None:
        raise InvalidArgument("this body is binary or large; download it, and use `headrace deliver --test`")
    return visit.page(
        "test_run",
        400 if problem else 200,
        source=source,
        original=original,
        text=visit.form.get("body", text),
        problem=problem,
    )


async def start_test(visit: Visit) -> web.Response:
    original, edited = await _original(visit), visit.form.get("body", "").encode()
    try:
        if bodies.content_type(original.headers.get("content-type", ""))[0].endswith("json"):
            values.decode(edited, "the body")
        request = DeliverRequest(
            source=visit.path["name"],
            body=edited,
            key=visit.field("request_id") and f"test-{visit.field('request_id')}",
            headers={name: value for name, value in original.headers.items() if name != "content-length"},
            type=visit.field("type"),
            test=True,
        )
        receipt = await visit.call(rpcs.DELIVER, request)
        return _started(receipt.event_id, receipt.execution_ids, receipt.note, "test")
    # Unauthenticated may mean that the source has no secret. If it is the token, asking again says so.
    except (InvalidArgument, InvalidState, Unauthenticated) as error:
        return await ask_test(visit, str(error))


async def _get(visit: Visit, id: str, body_limit: int | None) -> pb.GetEventResponse:
    return await visit.call(rpcs.GET_EVENT, pb.GetEventRequest(id=id, body_limit=body_limit))


async def _original(visit: Visit) -> pb.Event:
    """The event that a test run is a copy of, or a blank one."""
    if id := visit.query("event"):
        return (await _get(visit, id, _MOST_EDITED)).event
    return pb.Event(body=b"{}", body_size=2, headers={"content-type": "application/json"})


def _text_of(event: pb.Event) -> str | None:
    """None if it cannot be edited."""
    if event.body_size > _MOST_EDITED or bodies.is_compressed(event.headers):
        return None
    preview = previews.of(event.body, event.body_size, most=_MOST_EDITED)
    return None if preview.binary else preview.text


def _started(event_id: str, ids: Sequence[str], note: str, done: str) -> web.Response:
    if not ids:
        raise InvalidState(f"nothing ran: {note}")
    return redirect(
        url("executions", ids[0], done=done) if len(ids) == 1 else url("events", event_id, done="several")
    )
