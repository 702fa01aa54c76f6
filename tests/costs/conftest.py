import pytest

from tests.costs.tap import Tap


@pytest.fixture
def engine():
    return "postgres"


@pytest.fixture
def clocked(clocked):
    """A loaded machine must not make a step look hung."""
    clocked.patience = "30s"
    return clocked


@pytest.fixture
def tap(monkeypatch):
    return Tap(monkeypatch)
