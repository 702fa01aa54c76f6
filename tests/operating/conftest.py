import pytest

from tests.operating.scene import Scene, connector


@pytest.fixture
def scene(clocked, engine, new_db, request):
    where = new_db.where if engine == "sqlite" else request.getfixturevalue("database_url")
    return Scene(clocked, connector(engine, where))
