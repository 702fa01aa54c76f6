"""The `headrace` fixture. pytest loads this for every run, so the engine is imported only on use."""

import inspect
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest


@pytest.fixture(scope="session")
def _headrace_empty(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with an empty database. Copying it is much quicker than making the schema again."""
    from headrace_store.sqlite import Sqlite

    Sqlite(folder := tmp_path_factory.mktemp("headrace")).migrate()
    return folder


@pytest.fixture
def headrace(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory, _headrace_empty: Path
) -> Iterator[Any]:
    """The real Headrace engine in this process, on a clock that moves only by `advance`."""
    from headrace_cli.testing import AsyncHeadrace, SyncHeadrace
    from headrace_store.sqlite import Sqlite

    kind = AsyncHeadrace if inspect.iscoroutinefunction(request.function) else SyncHeadrace
    folder = shutil.copytree(_headrace_empty, tmp_path_factory.mktemp("headrace"), dirs_exist_ok=True)
    with kind(Sqlite(folder)) as fixture:
        yield fixture
