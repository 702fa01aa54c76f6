import grpc
import pytest

from headrace import wire
from headrace.errors import HeadraceError, Unavailable


@pytest.mark.parametrize(
    ("details", "kind"), [("Internal error from Core", Unavailable), ("a bug", HeadraceError)]
)
def test_a_write_that_meets_the_end_of_its_stream_is_an_outage_and_other_internal_errors_are_not(
    details, kind
):
    empty = grpc.aio.Metadata()
    failed = grpc.aio.AioRpcError(grpc.StatusCode.INTERNAL, empty, empty, details)

    assert type(wire.error_of_call(failed, "intake", "somewhere")) is kind
