import asyncio

import pytest

from headrace import InvalidState, NotFound


async def test_documents_are_stored_listed_by_prefix_and_deleted(stack):
    documents, large = stack.client.documents, bytes(range(256)) * 6000
    for name, data in {"a/1": large, "a/2": large, "a/é": {"n": 1}, "b": 1}.items():
        await documents.put(name, data)
    await documents.put("a/2", b"")
    await documents.delete("b")

    listed = [(document.name, document.data) async for document in documents.list("a/")]

    assert listed == [("a/1", large), ("a/2", b""), ("a/é", b'{"n":1}')]
    assert (await documents.get("a/é")).json() == {"n": 1}
    with pytest.raises(NotFound, match="'b'"):
        await documents.get("b")


async def test_of_many_who_store_a_new_document_one_wins(stack):
    documents = stack.client.documents

    puts = (documents.put("leader", number, only_new=True) for number in range(10))
    results = await asyncio.gather(*puts, return_exceptions=True)

    assert sum(isinstance(result, InvalidState) for result in results) == 9
    assert (await documents.get("leader")).json() == results.index(None)
