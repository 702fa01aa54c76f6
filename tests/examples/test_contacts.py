import asyncio

import pytest

from examples import contacts


def test_ten_thousand_rows_go_in_at_the_rate_and_the_bad_ones_are_reported(headrace, monkeypatch):
    monkeypatch.setattr(contacts, "api", api := contacts.AddressBook(lambda: headrace.now.timestamp()))
    emails = [f"user{row}@example.com" for row in range(10_000)]
    emails[4] = "nobody"
    headrace.patience = "60s"
    headrace.register(contacts.contacts)

    [id] = headrace.post("contacts", "\r\n".join(["email", *emails]).encode("utf-8-sig")).execution_ids
    headrace.settle()
    assert len(api.contacts) == 899
    # 900 a second, with no time to spare for retrying a refused call.
    headrace.advance("11s")

    report = headrace.client.executions.get(id).output
    assert report == {"imported": 9_999, "rejected_rows": {"5": "'nobody' is not an address"}}
    assert sorted(api.contacts.values()) == sorted(set(emails) - {"nobody"})


def test_a_file_without_the_column_fails_at_once(headrace):
    headrace.register(contacts.contacts)

    [id] = headrace.post("contacts", b"name;email\nA;a@example.com").execution_ids

    assert "one must be email" in headrace.client.executions.wait(id).error.message


async def test_the_api_refuses_calls_past_its_rate():
    api = contacts.AddressBook(lambda: 0)
    await asyncio.gather(*(api.add("a@example.com", str(call)) for call in range(1000)))

    with pytest.raises(contacts.TooManyRequests):
        await api.add("a@example.com", "one more")
