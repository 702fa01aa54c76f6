import pytest


@pytest.fixture
async def db(new_db):
    await new_db.open()
    yield new_db
    await new_db.close()
