"""The `headrace` fixture. pytest loads this for every run, so the engine is imported only on use."""

import inspect
from collections.abc import Iterator
from typing import Any

import pytest


@pytest.fixture
def headrace(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Any]:
    """The real Headrace engine in this process, on a clock that moves only by `advance`."""
    from headrace_cli.testing import AsyncHeadrace, SyncHeadrace
    from headrace_store.sqlite import Sqlite

    kind = AsyncHeadrace if inspect.iscoroutinefunction(request.function) else SyncHeadrace
    with kind(Sqlite(tmp_path_factory.mktemp("headrace"))) as fixture:
        yield fixture
