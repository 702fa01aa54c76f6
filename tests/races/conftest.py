import pytest

from headrace import Client


@pytest.fixture
def engine():
    """SQLite has one writer, so only PostgreSQL is evidence about races."""
    return "postgres"


@pytest.fixture
async def second(stack):
    """The address of a second scheduler."""
    return (await stack.add_scheduler()).grpc_address


@pytest.fixture
async def clients(stack, second):
    """A client for each scheduler."""
    async with Client(intake_address=stack.address, scheduler_address=second) as other:
        yield stack.client, other
