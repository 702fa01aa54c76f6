"""`client.documents`"""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from headrace import values
from headrace.client import blocking, rpcs
from headrace.client.transport import Transport
from headrace.v1 import documents_pb2 as pb


@dataclass(slots=True)
class Document:
    name: str
    data: bytes
    stored_at: datetime

    def json(self) -> Any:
        return values.decode(self.data, f"document {self.name!r}")


class Documents:
    """Small named values that are kept until they are deleted, such as settings that all workers share."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def put(self, name: str, data: Any, *, only_new: bool = False) -> None:
        """Store bytes as they are, and anything else as JSON. With `only_new`, a name in use is `InvalidState`."""
        request = pb.PutDocumentRequest(
            name=values.encodable(name), data=values.body_of(data), only_new=only_new
        )
        await self._transport.call(rpcs.PUT_DOCUMENT, request)

    async def get(self, name: str) -> Document:
        """One document."""
        request = pb.GetDocumentRequest(name=values.encodable(name))
        return _read((await self._transport.call(rpcs.GET_DOCUMENT, request)).document)

    async def list(self, prefix: str = "") -> AsyncIterator[Document]:
        """The documents whose names start with `prefix`, by name."""
        request = pb.ListDocumentsRequest(prefix=values.encodable(prefix))
        async for page in self._transport.pages(rpcs.LIST_DOCUMENTS, request):
            for document in page.documents:
                yield _read(document)

    async def delete(self, name: str) -> None:
        """Delete one document."""
        await self._transport.call(
            rpcs.DELETE_DOCUMENT, pb.DeleteDocumentRequest(name=values.encodable(name))
        )


def _read(document: pb.Document) -> Document:
    return Document(document.name, document.data, document.stored_at.ToDatetime(UTC))


class SyncDocuments(blocking.Blocking):
    put = blocking.method(Documents.put)
    get = blocking.method(Documents.get)
    list = blocking.iterator(Documents.list)
    delete = blocking.method(Documents.delete)
