"""DocumentService."""

from itertools import accumulate

from headrace import values, wire
from headrace.errors import InvalidArgument, InvalidState, NotFound
from headrace.v1 import documents_pb2 as pb
from headrace.v1 import documents_pb2_grpc
from headrace_runtime import paging, rpc
from headrace_store import documents
from headrace_store.database import Database, Row
from headrace_store.events import timestamp

_LONGEST_NAME = 512


class DocumentApi(documents_pb2_grpc.DocumentServiceServicer):
    def __init__(self, db: Database, limit: int) -> None:
        self._db, self._limit = db, limit

    @rpc.refusing
    async def PutDocument(
        self, request: pb.PutDocumentRequest, context: rpc.Context
    ) -> pb.PutDocumentResponse:
        values.check_size(len(request.data), self._limit, "the document")
        if not await documents.put(self._db, _checked(request.name), request.data, request.only_new):
            raise InvalidState(f"there is already a document named {request.name!r}; it was left as it is")
        return pb.PutDocumentResponse()

    @rpc.refusing
    async def GetDocument(
        self, request: pb.GetDocumentRequest, context: rpc.Context
    ) -> pb.GetDocumentResponse:
        if not (rows := await documents.named(self._db, [_checked(request.name)])):
            raise _no_such_document(request.name)
        return pb.GetDocumentResponse(document=_view(rows[0]))

    @rpc.refusing
    async def ListDocuments(
        self, request: pb.ListDocumentsRequest, context: rpc.Context
    ) -> pb.ListDocumentsResponse:
        size, after = paging.page_size(request.page_size), paging.last_of(request.page_token, str.isprintable)
        async with self._db.snapshot() as db:
            found = await documents.sizes(
                db, request.prefix and _checked(request.prefix), after or "", size + 1
            )
            starts = accumulate((length for _, length in found), initial=0)
            names = [
                name
                for (name, _), start in zip(found[:size], starts, strict=False)
                if start < wire.MESSAGE_BYTES
            ]
            rows = await documents.named(db, names)
        token = paging.token_of(names[-1]) if len(names) < len(found) else None
        return pb.ListDocumentsResponse(documents=map(_view, rows), next_page_token=token)

    @rpc.refusing
    async def DeleteDocument(
        self, request: pb.DeleteDocumentRequest, context: rpc.Context
    ) -> pb.DeleteDocumentResponse:
        if not await documents.drop(self._db, _checked(request.name)):
            raise _no_such_document(request.name)
        return pb.DeleteDocumentResponse()


def _view(row: Row) -> pb.Document:
    name, stored_at, data = row
    return pb.Document(name=name, data=data, stored_at=timestamp(stored_at))


def _checked(name: str) -> str:
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise InvalidArgument(
            f"{name!r:.200} cannot name a document; use 1 to {_LONGEST_NAME} printable characters"
        )
    return name


def _no_such_document(name: str) -> NotFound:
    return NotFound(f"there is no document named {name!r}; check the name")
