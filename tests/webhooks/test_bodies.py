import asyncio
import codecs
import gzip
import json
import zlib
from urllib.parse import urlencode

import pytest
from cloudevents.core.bindings.http import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent

from headrace import Event, InvalidArgument
from headrace_intake.screening import Screening
from tests.webhooks.signers import SECRET, signed

VALUE = {"name": "Zoë", "sum": "a=b&c", "big": 2**70}
TEXT = json.dumps(VALUE, ensure_ascii=False)
CLEAN = TEXT.encode()
FORM, STRUCTURED = "application/x-www-form-urlencoded", "application/cloudevents+json"
READABLE = [
    (CLEAN, {}),
    (codecs.BOM_UTF8 + CLEAN + b"\r\n", {"Content-Type": "application/json; charset=utf-8"}),
    (CLEAN, {"CONTENT-TYPE": 'Application/JSON;Charset="UTF-8"'}),
    (CLEAN, {"Content-Type": "text/plain; charset="}),
    (CLEAN, {"Content-Type": "application/json; charset*=a; charset*0=b"}),
    (TEXT.encode("latin-1"), {"Content-Type": "application/json; v=1; charset=ISO-8859-1"}),
    (TEXT.encode("utf-16"), {"Content-Type": "application/json; charset=utf-16"}),
    (TEXT.encode("utf-16"), {}),
    (CLEAN, {"Content-Type": FORM}),
    (codecs.BOM_UTF8 + CLEAN, {"Content-Type": FORM}),
    (TEXT.encode("utf-16"), {"Content-Type": FORM}),
    (codecs.BOM_UTF8 + urlencode({"payload": TEXT}).encode(), {"Content-Type": FORM}),
    (urlencode({"payload": TEXT}, encoding="cp1252").encode(), {"Content-Type": f"{FORM}; charset=cp1252"}),
    (CLEAN, {"Content-Encoding": "identity"}),
    (gzip.compress(CLEAN), {"content-encoding": "GZIP"}),
    (gzip.compress(CLEAN[:9]) + gzip.compress(CLEAN[9:]), {"Content-Encoding": "gzip"}),
    (zlib.compress(CLEAN), {"Content-Encoding": "deflate"}),
]
UNREADABLE = [
    (b"", {}, "is empty"),
    (b"", {"Content-Encoding": "gzip"}, "is empty"),
    (b"<a/>", {"Content-Type": "text/xml"}, "is not JSON"),
    (TEXT.encode("latin-1"), {}, "'utf-8' codec can't decode"),
    (CLEAN, {"Content-Type": "application/json; charset=us-ascii"}, "not in its charset, 'us-ascii'"),
    (CLEAN, {"Content-Type": "application/json; charset=klingon"}, "unknown encoding: klingon"),
    (b"[1]-", {"Content-Type": "application/json; charset=punycode"}, "unknown encoding: punycode"),
    (b"a=%ff", {"Content-Type": FORM}, "not in its charset, 'utf-8'"),
    (b"payload=%7B", {"Content-Type": FORM}, "the form's payload is not JSON"),
    (CLEAN, {"Content-Encoding": "gzip"}, "not valid gzip"),
    (gzip.compress(CLEAN)[:-4], {"Content-Encoding": "gzip"}, "ends too soon"),
    (CLEAN, {"Content-Encoding": "br"}, "Content-Encoding 'br'"),
    (
        gzip.compress(gzip.compress(CLEAN)),
        {"Content-Encoding": "gzip, gzip"},
        "Content-Encoding 'gzip, gzip'",
    ),
]


def event_of(body, content_type):
    return Event("id", "s", "k", {"content-type": content_type}, body, None, [])


async def test_a_body_is_stored_as_it_came_and_gives_the_clean_value(stack, workflow, post):
    await stack.add_worker(workflow("flow"))
    await stack.client.sources.put("flow", provider="github", secrets=SECRET)

    for number, (body, headers) in enumerate(READABLE):
        signature = signed("github", body, key=str(number))
        del signature["Content-Type"]
        answer = await post("flow", body, {name.upper(): text for name, text in signature.items()} | headers)

        assert answer.status == 202, headers
        assert (await stack.client.events.get(answer.json["event_id"])).body == body
        execution = await stack.client.executions.wait(*answer.json["execution_ids"])
        assert (execution.error, execution.output) == (None, VALUE), headers


async def test_an_unreadable_body_is_stored_and_the_step_hears_the_cause(stack, workflow, post):
    await stack.add_worker(workflow("flow"))

    for body, headers, cause in UNREADABLE:
        answer = await post("flow", body, headers)

        assert (await stack.client.events.get(answer.json["event_id"])).body == body
        assert cause in str((await stack.client.executions.wait(*answer.json["execution_ids"])).error)


async def test_a_chunked_body_is_signed_and_unpacked_as_a_whole(stack, begin, stored):
    await stack.client.sources.put("s", provider="shopify", secrets=SECRET)
    body = gzip.compress(CLEAN)
    headers = signed("shopify", body) | {"Transfer-Encoding": "chunked", "Content-Encoding": "gzip"}

    _, answer = await begin("s", headers, b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n")

    assert (await answer).status == 202
    assert [(event.body, event.json()) for event in await stored()] == [(body, VALUE)]


def test_a_field_that_a_form_repeats_keeps_all_its_values():
    assert event_of(b"tag=a&one=1&tag=b", FORM).json() == {"tag": ["a", "b"], "one": "1"}


async def test_a_cloud_event_has_one_key_one_type_and_the_same_data_in_both_modes(stack, post):
    for mode in ("binary", "structured"):
        await stack.client.sources.put(mode)

    for number, (media, data, expected) in enumerate(
        [
            ("application/json", VALUE, VALUE),
            ("application/json", CLEAN, VALUE),
            ("text/plain", "12 é", "12 é"),
            ("application/xml", "<a/>", "<a/>"),
            ("application/octet-stream", b"\xff\0", b"\xff\0"),
            ("application/json", None, None),
        ]
    ):
        attributes = {"source": "/a%20b", "id": f'é "{number}"', "type": "made.é", "datacontenttype": media}
        event = CloudEvent(attributes, data)
        binary, structured = to_binary_event(event), to_structured_event(event)
        for source, first, second in [("binary", binary, structured), ("structured", structured, binary)]:
            receipt = (await post(source, first.body, first.headers)).json
            assert not receipt["duplicate"]
            assert (await post(source, second.body, second.headers)).json == receipt | {"duplicate": True}
            found = await stack.client.events.get(receipt["event_id"])
            assert (found.type, found.data()) == ("made.é", expected)

    elsewhere = to_binary_event(CloudEvent(attributes | {"source": "/b"}, None))
    assert not (await post("binary", elsewhere.body, elsewhere.headers)).json["duplicate"]


@pytest.mark.parametrize("packed", ["a", "!!!!", 7])
def test_bad_base64_in_a_cloud_event_names_the_field(packed):
    with pytest.raises(InvalidArgument, match="data_base64 is not base64"):
        event_of(json.dumps({"data_base64": packed}).encode(), STRUCTURED).data()


async def test_a_fault_in_reading_one_delivery_fails_no_other(stack, monkeypatch):
    await stack.client.sources.put("s")
    screen = Screening.screen

    def faulty(self, delivery, source):
        if delivery.body == b"10":
            raise RuntimeError("a bug")
        return screen(self, delivery, source)

    monkeypatch.setattr(Screening, "screen", faulty)
    results = await asyncio.gather(*(stack.client.deliver("s", n) for n in range(20)), return_exceptions=True)

    assert [number for number, result in enumerate(results) if isinstance(result, Exception)] == [10]
